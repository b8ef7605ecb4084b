"""The `[macro]` table of `regimes.toml`."""

import datetime as dt
import math
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from regimes.core.section import NonNegative, Percent, Positive, Section, Share, Window
from regimes.core.symbols import DOLLAR, VIX

CPI, CORE_CPI, PCE, CORE_PCE = "CPIAUCSL", "CPILFESL", "PCEPI", "PCEPILFE"
YIELD_2Y, YIELD_10Y, FED_FUNDS = "DGS2", "DGS10", "DFF"


def _refuse_zone(time: dt.time) -> dt.time:
    if time.tzinfo is not None:
        raise ValueError("give New York's time of day, without a zone")
    if dt.time(1) <= time < dt.time(3):
        raise ValueError("times from 01:00 to 02:59 are skipped or repeated when the clocks change")
    return time


NewYorkTime = Annotated[dt.time, AfterValidator(_refuse_zone)]
Minutes = Annotated[int, Field(ge=0, le=360)]
Days = Annotated[int, Field(ge=1, le=5000)]


def _require_ascending(section: Section, *names: str) -> None:
    values = [getattr(section, name) for name in names]
    if values != sorted(values):
        raise ValueError(f"expected {' <= '.join(names)}, but they are {', '.join(map(str, values))}")


class ReleaseRule(Section):
    """When a series' values become public."""

    frequency: Literal["daily", "monthly"]
    """`daily` follows federal business days; `monthly` follows vintages, and is estimated without them."""
    time: NewYorkTime = dt.time(8, 30)
    """New York time of the release."""
    business_days_later: Annotated[int, Field(ge=0, le=60)] = 1
    """Daily: federal business days from the observation to its release."""
    months_later: Annotated[int, Field(ge=1, le=24)] = 1
    """Monthly: months from the observation to its estimated release."""
    day: Annotated[int, Field(ge=1, le=28)] = 24
    """Monthly: day of the month of the estimated release."""
    overdue_after: Days | None = None
    """This series' own overdue limit: business days if daily, calendar days if monthly."""
    missing_after: Days | None = None
    """This series' own age in days beyond which it is missing."""

    @property
    def is_monthly(self) -> bool:
        return self.frequency == "monthly"


_BUILT_IN_RULES = {
    **dict.fromkeys((CPI, CORE_CPI), ReleaseRule(frequency="monthly")),
    **dict.fromkeys((PCE, CORE_PCE), ReleaseRule(frequency="monthly", months_later=2, day=5)),
    **dict.fromkeys((YIELD_2Y, YIELD_10Y, FED_FUNDS), ReleaseRule(frequency="daily", time=dt.time(16, 15))),
}
BUILT_IN_SERIES = tuple(_BUILT_IN_RULES)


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


class VoteWeights(Section):
    """Each voter's share of `risk_score`. They add up to 1."""

    spy: Share = 0.25
    """SPY's direction."""
    qqq: Share = 0.15
    """QQQ's direction."""
    vix: Share = 0.30
    """The VIX's signal."""
    dollar: Share = 0.05
    """The dollar index's direction, reversed."""
    yield_curve: Share = 0.10
    """An inverted yield curve, which only ever votes against risk."""
    policy: Share = 0.10
    """Inflation and the Fed, when they point the same way."""
    international: Share = 0.05
    """Asia and Europe."""
    news: Share = 0.0
    """The tone of the headlines. It is 0 because news has no history to weigh it by."""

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
    releases: dict[str, ReleaseRule] = _BUILT_IN_RULES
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

    @field_validator("releases", mode="before")
    @classmethod
    def _add_to_built_in(cls, entries: Any) -> Any:
        if not isinstance(entries, dict):
            return entries
        rules: dict[str, Any] = dict(_BUILT_IN_RULES)
        for name, entry in entries.items():
            series_id = str(name).strip().upper()
            built_in = _BUILT_IN_RULES.get(series_id)
            rules[series_id] = built_in.model_dump() | entry if built_in and isinstance(entry, dict) else entry
        return rules
