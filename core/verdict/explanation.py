"""The explanation of a ticker's label, as a typed object."""

import datetime as dt
from typing import Literal

from regimes.core.labels import (
    Advice,
    Alignment,
    Direction,
    Linkage,
    MarketRegime,
    Playbook,
    Signal,
    Stance,
    TrendDirection,
)
from regimes.core.macro.labels import RiskRegime
from regimes.core.verdict.models import Answer, Notice, StrategyView


class Step(Answer):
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


class Spell(Answer):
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
    confidence: float
    direction: Direction | None
    macro_stance: Stance | None
    conviction: float | None
    cross_asset_alignment: Alignment | None
    intermarket_divergence: Linkage | None
    beta: float | None
    market_correlation: float | None
    stale_inputs: tuple[str, ...]


class Explanation(Answer):
    """Why a ticker has its label on a day, and how near it is to another."""

    ticker: str
    name: str | None
    date: dt.date
    price_date: dt.date
    is_stale: bool
    stale_sessions: int
    published_as_of: dt.date
    is_out_of_date: bool
    is_simulated: bool
    warnings: tuple[Notice, ...]
    regime: MarketRegime
    confirmed_regime: MarketRegime | None
    trend_direction: TrendDirection | None
    strategy: Playbook
    path: tuple[Step, ...]
    hurst_percentile: float | None
    next_labels: tuple[Boundary, ...]
    """Nearest first."""
    spell: Spell
    rsi: Rsi
    technical_signal: Signal | None
    technical_score: float | None
    technical_confidence: float | None
    signal_threshold: float
    strategies: dict[str, StrategyShare]
    macro: MarketView
