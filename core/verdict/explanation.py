"""The explanation of a ticker's label, as a typed object."""

import datetime as dt
from typing import Literal

from regimes.core.macro.labels import RiskRegime
from regimes.core.risk.model import Driver
from regimes.core.risk.terms import ForecastBasis
from regimes.core.verdict.models import Answer, StrategyView, Warnings
from regimes.core.vocabulary import (
    Advice,
    Alignment,
    Direction,
    Doubt,
    Linkage,
    MarketRegime,
    Playbook,
    Signal,
    Stance,
    TrendDirection,
)


class TreeTest(Answer):
    """One test in the regime tree."""

    figure: str
    value: float | None
    comparison: Literal[">", "<"]
    threshold: float
    holds: bool


class Boundary(Answer):
    """A figure that would change the label by crossing its threshold, if the others stayed as they are."""

    regime: MarketRegime
    figure: str
    value: float
    threshold: float
    distance: float
    """The threshold less the value."""
    typical_moves: float | None
    """The distance in the figure's mean daily changes over the regime's window."""


class RegimeRun(Answer):
    """The unbroken run of bars with this regime."""

    since: dt.date
    bars: int
    previous_regime: MarketRegime | None


class RsiReading(Answer):
    """What one regime's rule makes of the ticker's RSI."""

    regime: MarketRegime
    period: int
    oversold: float
    overbought: float
    signal: Advice | None
    confidence: float | None


class Rsi(Answer):
    value: float | None
    applied: RsiReading
    elsewhere: tuple[RsiReading, ...]
    """The same number under the other regimes' rules."""


class StrategyShare(StrategyView):
    weight: float
    share: float | None
    """Its part of the ensemble's total of weight times confidence."""
    contribution: float | None
    """`share`, signed by the signal. The contributions add up to the score."""


class MarketView(Answer):
    """The ticker against the market."""

    date: dt.date
    market_regime: RiskRegime | None
    transition_from: RiskRegime | None
    transition_to: RiskRegime | None
    confidence: float
    direction: Direction | None
    macro_stance: Stance | None
    conviction: float | None
    cross_asset_alignment: Alignment | None
    intermarket_divergence: Linkage | None
    beta: float | None
    market_correlation: float | None
    stale_inputs: tuple[str, ...]


class PriceView(Answer):
    """As in `latest_scan`."""

    close: float
    return_1d: float | None
    return_1m: float | None
    return_3m: float | None
    return_6m: float | None
    return_12m: float | None
    from_high: float | None
    relative_strength: int | None
    dollar_volume: float | None
    is_liquid: bool | None
    is_pinned: bool | None


class OddsRecord(Answer):
    """How odds from `lowest` to `highest` fared on liquid US stocks, in years that the model was not fitted on."""

    first_year: int
    last_year: int
    lowest: float
    highest: float
    cases: int
    mean_odds: float
    came_true: float


class RiskView(Answer):
    """The forecast for the next 21 bars, taken apart."""

    volatility_forecast: float
    volatility: float
    """The trailing figure, for comparison."""
    var_1d: float
    var_21d: float
    short_var_1d: float
    short_var_21d: float
    """The same two for a short, whose loss is a rise."""
    fall: float
    fall_odds: float
    forecast_basis: ForecastBasis
    usual: float | None
    """The forecast on a typical day for this ticker. Times all of `drivers`, it is `volatility_forecast`."""
    drivers: dict[Driver, float]
    """Strongest first; 1.2 raises the forecast by a fifth."""
    record: OddsRecord | None
    """Null if `fall` is not the size that the shipped record is about."""


class Explanation(Answer):
    """Why a ticker has its label on a day, and how near it is to another."""

    ticker: str
    name: str | None
    date: dt.date
    price_date: dt.date
    is_stale: bool
    stale_sessions: int
    is_trading: bool
    doubt: Doubt | None
    doubt_date: dt.date | None
    published_as_of: dt.date
    is_out_of_date: bool
    is_simulated: bool
    warnings: Warnings
    regime: MarketRegime
    confirmed_regime: MarketRegime | None
    trend_direction: TrendDirection | None
    is_trend_from_fall: bool | None
    strategy: Playbook
    path: tuple[TreeTest, ...]
    hurst_percentile: float | None
    next_labels: tuple[Boundary, ...]
    """Nearest first."""
    spell: RegimeRun
    rsi: Rsi
    technical_signal: Signal | None
    technical_score: float | None
    technical_confidence: float | None
    signal_threshold: float
    strategies: dict[str, StrategyShare]
    macro: MarketView
    signals_disagree: bool
    """Whether the RSI's signal and `direction` point opposite ways."""
    price: PriceView
    risk: RiskView | None
    """Null for a ticker that is not trading."""
