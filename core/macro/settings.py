"""The `[macro]` and `[wild_cards]` tables of `regimes.toml`."""

import datetime as dt
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Protocol, Self

from pydantic import Field, ValidationInfo, create_model, field_validator, model_validator

from regimes.core.calendars import Calendars
from regimes.core.macro.releases import Days, NewYorkTime, ReleaseRule
from regimes.core.macro.voter import Voter
from regimes.core.macro.voters import VOTERS
from regimes.core.macro.voters.own import OwnVoter
from regimes.core.news.settings import NewsSettings
from regimes.core.risk.settings import ExposureSettings
from regimes.core.section import Count, NonNegative, Percent, Positive, Section, Share, Window
from regimes.core.symbols import CONTEXT, DOLLAR, VIX

BUILT_IN_SERIES = {name: rule for voter in VOTERS for name, rule in voter.series.items()}

DaysAround = Annotated[int, Field(ge=0, le=30)]
Minutes = Annotated[int, Field(ge=0, le=360)]


def _require_ascending(section: Section, *names: str) -> None:
    values = [getattr(section, name) for name in names]
    if values != sorted(values):
        raise ValueError(f"expected {' <= '.join(names)}, but they are {', '.join(map(str, values))}")


class Staleness(Section):
    """How an input loses weight with age, and when its feed counts as broken."""

    recent_from: Days = 7
    """Age in days from which an input is `recent` and no longer `fresh`."""
    stale_from: Days = 14
    """Age in days from which an input is `stale`."""
    fresh_weight: Share = 1.0
    """Share of its vote that a fresh input keeps."""
    recent_weight: Share = 0.6
    """Share of its vote that a recent input keeps."""
    stale_weight: Share = 0.3
    """Share of its vote that a stale input keeps."""
    daily_overdue_after: Days = 3
    """A daily input is overdue after more of its own business days than this without a value."""
    monthly_overdue_after: Days = 45
    """A monthly input is overdue after more days than this without a release."""
    daily_missing_after: Days = 30
    """A daily input older than this many days is missing."""
    monthly_missing_after: Days = 120
    """A monthly input older than this many days is missing."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        _require_ascending(self, "recent_from", "stale_from")
        _require_ascending(self, "stale_weight", "recent_weight", "fresh_weight")
        _require_ascending(self, "daily_overdue_after", "daily_missing_after")
        _require_ascending(self, "monthly_overdue_after", "monthly_missing_after")
        return self


class Markets(Section):
    """Directions of the context markets."""

    return_bars: Window = 20
    """Bars in the return that gives SPY, QQQ and the dollar a direction."""
    spy_band: NonNegative = 0.01
    """SPY is flat while its return is within this of zero."""
    qqq_band: NonNegative = 0.015
    """QQQ is flat while its return is within this of zero."""
    dollar_band: NonNegative = 0.02
    """The dollar index is flat while its return is within this of zero."""
    region_band: NonNegative = 0.005
    """Asia or Europe is neutral while its mean daily return is within this of zero."""
    vix_settles_minutes: Minutes = 15
    """Minutes after New York's close at which the VIX's bar is final."""
    dollar_settles_minutes: Minutes = 60
    """Minutes after New York's close at which the dollar index's bar is final."""

    def settling(self, symbol: str) -> dt.timedelta:
        """How long after its exchange's close the symbol's bar is known."""
        minutes = {VIX: self.vix_settles_minutes, DOLLAR: self.dollar_settles_minutes}
        return dt.timedelta(minutes=minutes.get(symbol, 0))


class Vix(Section):
    """Fear and calm."""

    mean_bars: Window = 50
    """Bars in the mean that the VIX is compared with."""
    fear_level: Positive = 30
    """At or above this, the VIX is `fear` whatever its mean."""
    spike_level: Positive = 18
    """A spike counts as `fear` only at or above this."""
    spike_ratio: Annotated[float, Field(ge=1)] = 1.15
    """A spike is a VIX above this multiple of its mean."""
    calm_level: Positive = 15
    """Under this, the VIX is `calm` whatever its mean."""
    lull_level: Positive = 25
    """A lull counts as `calm` only under this."""
    lull_ratio: Share = 0.95
    """A lull is a VIX below this multiple of its mean."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        _require_ascending(self, "calm_level", "spike_level", "fear_level")
        _require_ascending(self, "calm_level", "lull_level", "fear_level")
        return self


class Economy(Section):
    """Inflation, the Fed and the yield curve. Bands and levels are in percentage points."""

    inflation_months: Annotated[int, Field(ge=1, le=60)] = 3
    """Months over which the change in the year-on-year rate is taken."""
    inflation_band: NonNegative = 0.25
    """Inflation is stable while that change is within this of zero."""
    rate_change_days: Window = 63
    """Trading days over which the change in the 2-year yield and in fed funds is taken."""
    fed_funds_values: Annotated[int, Field(ge=1, le=250)] = 21
    """Daily values in the median that smooths fed funds."""
    fed_band: NonNegative = 0.35
    """The Fed is neutral while the two changes add up to within this of zero."""
    inverted_below: float = 0.0
    """The curve is inverted when 10Y - 2Y is below this."""
    flat_below: float = 0.5
    """The curve is flat when 10Y - 2Y is below this."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        _require_ascending(self, "inverted_below", "flat_below")
        return self


class Sessions(Section):
    """New York's trading day, and how much Asia and Europe matter during it."""

    pre_market_from: NewYorkTime = dt.time(4)
    """Start of the pre-market."""
    after_hours_until: NewYorkTime = dt.time(20)
    """End of after-hours trading."""
    opening_minutes: Minutes = 120
    """Minutes after the open during which the regions' relevance is medium."""
    high_weight: Share = 1.0
    """Share of the international vote that counts before the open."""
    medium_weight: Share = 0.6
    """Share of the international vote that counts just after the open."""
    low_weight: Share = 0.3
    """Share of the international vote that counts later in the day."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        _require_ascending(self, "pre_market_from", "after_hours_until")
        _require_ascending(self, "low_weight", "medium_weight", "high_weight")
        return self


_WEIGHTS: dict[str, Any] = {voter.name: (Share, Field(voter.weight, description=voter.meaning)) for voter in VOTERS}


class VoteWeights(create_model("Weights", __base__=Section, **_WEIGHTS)):  # type: ignore[misc]
    """Each voter's share of `risk_score`. They add up to 1."""

    @model_validator(mode="after")
    def _check_total(self) -> Self:
        if not math.isclose(total := sum(self.model_dump().values()), 1, abs_tol=1e-6):
            raise ValueError(f"the vote's weights must add up to 1, but add up to {total:g}")
        return self


class Verdict(Section):
    """From daily scores to `market_regime`."""

    mean_days: Annotated[int, Field(ge=1, le=250)] = 5
    """Daily scores in `risk_score_mean`."""
    band: Share = 0.2
    """The market is risk_on or risk_off when that mean is beyond this."""
    swing: Annotated[float, Field(gt=0, le=2)] = 0.4
    """A mean inside the band is `transitioning` when it has moved by this much or more."""
    swing_days: Annotated[int, Field(ge=1, le=250)] = 5
    """Trading days over which that move is taken."""
    base_confidence: Percent = 40
    """Confidence of a verdict with no support; full support raises it to 100."""


class MacroSettings(Section):
    """The macro snapshot."""

    known_by: NewYorkTime = dt.time(18)
    """A trading day's row uses what was public at this New York time."""
    own_voters: dict[Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")], OwnVoter] = {}
    """Your own voters, by name."""
    releases: Annotated[dict[str, ReleaseRule], Field(validate_default=True)] = BUILT_IN_SERIES
    """Release rules by series id. Entries add to the built-in ones, or amend the fields that they name."""
    staleness: Staleness = Staleness()
    """How an input loses weight with age."""
    markets: Markets = Markets()
    """Directions of the context markets."""
    vix: Vix = Vix()
    """Fear and calm."""
    economy: Economy = Economy()
    """Inflation, the Fed and the yield curve."""
    sessions: Sessions = Sessions()
    """New York's trading day."""
    weights: VoteWeights = VoteWeights()
    """Each voter's share of the score."""
    verdict: Verdict = Verdict()
    """From daily scores to the market's regime."""
    exposure: ExposureSettings = ExposureSettings()
    """The rule behind `market_exposure`."""

    @property
    def voters(self) -> list[Voter]:
        """Every voter, with the weight that these settings give it. The whole calculation reads this list."""
        own = [one.voter(name, self.releases.get(one.series or "")) for name, one in self.own_voters.items()]
        left = max(1 - sum(voter.weight for voter in own), 0)
        return [*(replace(voter, weight=left * getattr(self.weights, voter.name)) for voter in VOTERS), *own]

    @property
    def symbols(self) -> list[str]:
        """The markets to fetch and to list in `macro_inputs`."""
        return list(dict.fromkeys([*CONTEXT, *(symbol for voter in self.voters for symbol in voter.symbols)]))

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
    """The part of a home's settings that the market's rows depend on."""

    @property
    def calendars(self) -> Calendars: ...
    @property
    def macro(self) -> MacroSettings: ...
    @property
    def news(self) -> NewsSettings: ...
    @property
    def wild_cards(self) -> WildCardSettings: ...
