"""The `[macro]` and `[wild_cards]` tables of `regimes.toml`."""

import datetime as dt
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Protocol, Self

from pydantic import Field, ValidationInfo, create_model, field_validator, model_validator

from regimes.core.calendars import ALWAYS_OPEN, NYSE, Calendars, hours_of
from regimes.core.clock import Clock, half_hour_near
from regimes.core.macro.releases import ReleaseRule
from regimes.core.macro.thresholds import EconomySettings, Thresholds
from regimes.core.macro.voter import Voter
from regimes.core.macro.voters import VOTERS
from regimes.core.macro.voters.own import OwnVoter
from regimes.core.news.settings import NewsSettings
from regimes.core.section import Count, OwnName, Positive, Section, Share, Window
from regimes.core.settings import MarketSettings
from regimes.core.symbols import BENCHMARK, CONTEXT, exchange_of, is_plain

BUILT_IN_SERIES = {name: rule for voter in VOTERS for name, rule in voter.series.items()}

DaysAround = Annotated[int, Field(ge=0, le=30)]
_AFTER_HOURS_MINUTES, _QUARTER_OF_SEVEN_DAYS = 240, 91


_WEIGHTS: dict[str, Any] = {voter.name: (Share, Field(voter.weight, description=voter.meaning)) for voter in VOTERS}


class VoteWeights(create_model("Weights", __base__=Section, **_WEIGHTS)):  # type: ignore[misc]
    """Each voter's share of `risk_score`. They add up to 1."""

    @model_validator(mode="after")
    def _check_total(self) -> Self:
        if not math.isclose(total := sum(self.model_dump().values()), 1, abs_tol=1e-6):
            raise ValueError(f"the vote's weights must add up to 1, but add up to {total:g}")
        return self


class MacroSettings(Thresholds):
    """The macro snapshot."""

    own_voters: dict[OwnName, OwnVoter] = {}
    """Your own voters, by name."""
    releases: Annotated[dict[str, ReleaseRule], Field(validate_default=True)] = BUILT_IN_SERIES
    """Release rules by series id. Entries add to the built-in ones, or amend the fields that they name."""
    weights: VoteWeights = VoteWeights()

    @property
    def voters(self) -> list[Voter]:
        """Every voter, with the weight that these settings give it. The whole calculation reads this list."""
        own = [one.voter(name, self.releases.get(one.series or "")) for name, one in self.own_voters.items()]
        left = max(1 - sum(voter.weight for voter in own), 0)
        return [*(replace(voter, weight=left * getattr(self.weights, voter.name)) for voter in VOTERS), *own]

    def on_exchange(self, exchange: str) -> Self:
        """With that market's defaults, where the user has set nothing."""
        until = half_hour_near(hours_of(exchange).closes, _AFTER_HOURS_MINUTES)
        # A quarter, in the home's rows.
        days = _QUARTER_OF_SEVEN_DAYS if exchange == ALWAYS_OPEN else EconomySettings().rate_change_days
        tables = {
            "sessions": self.sessions.with_defaults(after_hours_until=max(until, self.sessions.pre_market_from)),
            "economy": self.economy.with_defaults(rate_change_days=days),
        }
        return self.with_defaults(known_by=Clock.usual(exchange).known_by).model_copy(update=tables)

    def with_delays(self, known: Mapping[str, Mapping[dt.date, dt.datetime]]) -> Self:
        """Adds known delays, by series, to the release rules. A rule's own win."""
        releases = {
            name: rule.model_copy(update={"delays": {**known.get(name, {}), **rule.delays}})
            for name, rule in self.releases.items()
        }
        return self.model_copy(update={"releases": releases})

    @field_validator("own_voters")
    @classmethod
    def _leave_room(cls, voters: dict[str, OwnVoter]) -> dict[str, OwnVoter]:
        if taken := sorted(voters.keys() & _WEIGHTS.keys()):
            raise ValueError(f"{taken[0]} is a built-in voter: choose another name")
        if (total := sum(voter.weight for voter in voters.values())) > 1 + 1e-9:
            raise ValueError(f"the weights may add up to 1 at most, but add up to {total:g}")
        return voters

    @field_validator("releases")
    @classmethod
    def _add_own_lags(cls, rules: dict[str, ReleaseRule], info: ValidationInfo) -> dict[str, ReleaseRule]:
        rules = dict(rules)
        for name, voter in info.data.get("own_voters", {}).items():
            if voter.series and voter.lag_days is not None:
                rule = rules.setdefault(
                    voter.series, ReleaseRule(frequency="daily", business_days_later=voter.lag_days)
                )
                if rule.is_monthly or rule.business_days_later != voter.lag_days:
                    raise ValueError(f"{voter.series} has another release rule already: take lag_days out of {name}")
        for name, voter in info.data.get("own_voters", {}).items():
            if voter.series and voter.series not in rules:
                raise ValueError(f"the voter {name} needs lag_days, or a rule here for {voter.series}")
        return rules

    @field_validator("releases", mode="before")
    @classmethod
    def _add_to_built_in(cls, entries: Any) -> Any:
        if not isinstance(entries, dict):
            return entries
        rules: dict[str, Any] = dict(BUILT_IN_SERIES)
        for name, entry in entries.items():
            series_id = str(name).strip().upper()
            built_in = BUILT_IN_SERIES.get(series_id)
            rules[series_id] = built_in.model_dump() | entry if built_in and isinstance(entry, dict) else entry
        return rules


class WildCardSettings(Section):
    """What raises a wild card. Moves are fractions: 0.03 is 3%."""

    meeting_days: DaysAround = 1
    """A Fed decision is flagged for this many calendar days on either side."""
    event_days: DaysAround = 1
    """An event from the user's file is flagged for this many calendar days on either side."""
    headline_hours: Annotated[int, Field(ge=1, le=168)] = 24
    """A headline keeps its flag up for this many hours."""
    min_stories: Count = 1
    """Different stories on a subject that it takes to raise its flag."""
    yen_rise: Positive = 0.03
    """A rise of the yen by this much or more, while SPY falls, is a liquidity flag."""
    yen_bars: Window = 5
    """Bars over which the yen's rise and SPY's fall are measured."""
    vix_jump: Positive = 0.4
    """A one-day rise of the VIX by this much or more is a liquidity flag."""
    dollar_move: Positive = 0.03
    """A move of the dollar index by this much or more, either way, is a currency flag."""
    dollar_bars: Window = 5
    """Bars over which the dollar's move is measured."""
    max_missing_bars: Annotated[int, Field(ge=0)] = 2
    """A move of several days is not measured across more missing bars than this."""


class HomeSettings(Protocol):
    """The part of a home's settings that the market's rows and its exchange rates depend on."""

    @property
    def calendars(self) -> Calendars: ...
    @property
    def clock(self) -> Clock: ...
    @property
    def macro(self) -> MacroSettings: ...
    @property
    def market(self) -> MarketSettings: ...
    @property
    def news(self) -> NewsSettings: ...
    @property
    def wild_cards(self) -> WildCardSettings: ...


def macro_symbols(settings: HomeSettings) -> list[str]:
    """The markets to fetch and to list in `macro_inputs`."""
    voted_on = (symbol for voter in settings.macro.voters for symbol in voter.symbols if symbol != BENCHMARK)
    return list(dict.fromkeys([settings.market.benchmark, *CONTEXT, *voted_on]))


def whose_hours(symbol: str, settings: HomeSettings) -> str:
    """The exchange by which a market's bars are final. A benchmark such as a file's `DAX` keeps the home's."""
    if symbol == settings.market.benchmark and (is_plain(symbol) or not exchange_of(symbol)):
        return settings.clock.exchange
    return exchange_of(symbol) or NYSE
