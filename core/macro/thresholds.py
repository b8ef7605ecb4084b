"""The tables of `[macro]` that voters read. `settings.py` adds those that depend on who the voters are."""

import datetime as dt
from typing import Annotated

from pydantic import Field

from regimes.core.macro.releases import Days, LocalTime, SteadyTime
from regimes.core.risk.exposure import ExposureSettings
from regimes.core.section import NonNegative, Percent, Positive, Section, Share, Window
from regimes.core.symbols import DOLLAR, VIX

Minutes = Annotated[int, Field(ge=0, le=360)]


class StalenessSettings(Section):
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

    never_falling = (
        ("recent_from", "stale_from"),
        ("stale_weight", "recent_weight", "fresh_weight"),
        ("daily_overdue_after", "daily_missing_after"),
        ("monthly_overdue_after", "monthly_missing_after"),
    )


class DirectionSettings(Section):
    """Directions of the context markets."""

    return_bars: Window = 20
    """Bars in the return that gives the benchmark, SPY, QQQ and the dollar a direction."""
    spy_band: NonNegative = 0.01
    """The benchmark and SPY are each flat while their return is within this of zero."""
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


class VixSettings(Section):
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

    never_falling = (("calm_level", "spike_level", "fear_level"), ("calm_level", "lull_level", "fear_level"))


class EconomySettings(Section):
    """Inflation, the Fed and the yield curve. Bands and levels are in percentage points."""

    inflation_months: Annotated[int, Field(ge=1, le=60)] = 3
    """Months over which the change in the year-on-year rate is taken."""
    inflation_band: NonNegative = 0.25
    """Inflation is stable while that change is within this of zero."""
    rate_change_days: Window = 63
    """Trading days over which the change in the 2-year yield and in fed funds is taken. For coins, 91."""
    fed_funds_values: Annotated[int, Field(ge=1, le=250)] = 21
    """Daily values in the median that smooths fed funds."""
    fed_band: NonNegative = 0.35
    """The Fed is neutral while the two changes add up to within this of zero."""
    inverted_below: float = 0.0
    """The curve is inverted when 10Y - 2Y is below this."""
    flat_below: float = 0.5
    """The curve is flat when 10Y - 2Y is below this."""

    never_falling = (("inverted_below", "flat_below"),)


class SessionHours(Section):
    """The home market's trading day, in its local time, and how much Asia and Europe matter during it."""

    pre_market_from: SteadyTime = dt.time(4)
    """Start of the pre-market."""
    after_hours_until: SteadyTime = dt.time(20)
    """End of the after hours: by default four hours after the close."""
    opening_minutes: Minutes = 120
    """Minutes after the open during which the regions' relevance is medium."""
    high_weight: Share = 1.0
    """Share of the international vote that counts before the open."""
    medium_weight: Share = 0.6
    """Share of the international vote that counts just after the open."""
    low_weight: Share = 0.3
    """Share of the international vote that counts later in the day."""

    never_falling = (("pre_market_from", "after_hours_until"), ("low_weight", "medium_weight", "high_weight"))


class VerdictSettings(Section):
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


class Thresholds(Section):
    known_by: LocalTime = dt.time(18)
    """A trading day's row uses what was public at this local time: by default two hours after the market's close."""
    staleness: StalenessSettings = StalenessSettings()
    markets: DirectionSettings = DirectionSettings()
    vix: VixSettings = VixSettings()
    economy: EconomySettings = EconomySettings()
    sessions: SessionHours = SessionHours()
    verdict: VerdictSettings = VerdictSettings()
    exposure: ExposureSettings = ExposureSettings()
