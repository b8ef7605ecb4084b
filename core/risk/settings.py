"""The settings of the price figures, the risk forecast and the exposure rule."""

from typing import Annotated

from pydantic import Field

from regimes.core.section import NonNegative, Section, Share, Window


class PriceSettings(Section):
    """Which tickers can be traded."""

    dollar_volume_bars: Window = 63
    """Bars behind `dollar_volume`."""
    liquid_dollar_volume: NonNegative = 1_000_000
    """`dollar_volume` from which a ticker `is_liquid`."""
    pinned_bars: Annotated[int, Field(ge=2, le=60)] = 10
    """Bars for which a price must have been still to be pinned."""
    pinned_range: Share = 0.01
    """A pinned stock's mean daily range is now below this share of its price, and was above it over the past year."""
    pinned_share: Share = 0.2
    """Share of the past year's mean daily range to which a pinned stock's has shrunk."""
    trust_range: Share = 0.0025
    """Mean daily range below which a ticker that trades in bursts is pinned, as a SPAC is by its trust. 0 is never."""
    trust_burst: Annotated[float, Field(ge=1)] = 4
    """A ticker trades in bursts when its mean money traded is over this multiple of `dollar_volume`."""


class RiskSettings(Section):
    """The forecast of risk over the next 21 bars."""

    fall: Annotated[float, Field(ge=0.01, le=0.5)] = 0.1
    """The fall that `fall_odds` is about."""
    use_vix: bool = True
    """Whether the forecast of a ticker on New York's calendar reads the VIX."""


class ExposureSettings(Section):
    """The rule behind `market_exposure`."""

    trend_bars: Annotated[tuple[Window, ...], Field(min_length=1)] = (63, 126, 252)
    """Lengths of SPY's returns, of which `exposure_trend` is the share above 0."""
    half_lives: Annotated[tuple[Window, ...], Field(min_length=1)] = (5, 20, 60)
    """Half-lives, in bars, of the means of squared returns that make SPY's present volatility."""
    usual_bars: Window = 2520
    """Most bars over which the median of that volatility is taken as usual."""
    band: Share = 0.15
    """Distance from the target beyond which the exposure moves to it."""
