"""The closed vocabularies of a ticker's labels, and how figures become labels."""

from enum import StrEnum
from functools import cache, lru_cache

import polars as pl

# Figures are rounded to this many decimals before they meet a threshold, so ties fall alike in every run.
DECIMALS = 9
# A hundredth of a percent: enough for a return or a forecast that no rule reads, and far smaller to store.
SHORT_DECIMALS = 4

LEADING_LABELS = ("regime", "confirmed_regime", "technical_signal")


class Label(StrEnum):
    # Making these two afresh was a third of the cost of labelling a few tickers.
    @classmethod
    @cache
    def dtype(cls) -> pl.Enum:
        return pl.Enum([label.value for label in cls])

    @lru_cache(maxsize=None, typed=True)
    def lit(self) -> pl.Expr:
        return pl.lit(self.value, self.dtype())


def rounded(figure: pl.Expr) -> pl.Expr:
    return figure.round(DECIMALS)


def first_match(*cases: tuple[pl.Expr, Label | None], otherwise: Label | None) -> pl.Expr:
    """The label of the first case that holds. A null condition does not hold."""
    chosen = otherwise.lit() if otherwise else pl.lit(None)
    for holds, label in reversed(cases):
        chosen = pl.when(holds).then(label.lit() if label else None).otherwise(chosen)
    return chosen


class MarketRegime(Label):
    TRENDING_UP = "trending_up"
    TRENDING_DOWN = "trending_down"
    MEAN_REVERTING = "mean_reverting"
    VOLATILE = "volatile"
    SIDEWAYS = "sideways"
    BULL = TRENDING_UP
    BEAR = TRENDING_DOWN


class TrendDirection(Label):
    UP = "up"
    DOWN = "down"
    NONE = "none"


class Playbook(Label):
    TREND_FOLLOWING = "trend_following"
    MEAN_REVERSION = "mean_reversion"
    VOLATILITY_BREAKOUT = "volatility_breakout"
    RANGE_TRADING = "range_trading"


class Advice(Label):
    STRONG_BUY = "strong_buy"
    BUY = "buy"
    WEAK_BUY = "weak_buy"
    HOLD = "hold"
    WEAK_SELL = "weak_sell"
    SELL = "sell"
    STRONG_SELL = "strong_sell"

    @property
    def action(self) -> "Advice":
        """Buy, hold or sell, without the strength."""
        return Advice(self.value.rpartition("_")[2])


class Signal(Label):
    BULLISH = "bullish"
    NEUTRAL = "neutral"
    BEARISH = "bearish"


class VolatilityState(Label):
    LOW = "low"
    NORMAL = "normal"
    HIGH = "high"


class Alignment(Label):
    ALIGNED = "aligned"
    DIVERGENT = "divergent"
    MIXED = "mixed"
    UNKNOWN = "unknown"


class Linkage(Label):
    IN_SYNC = "in_sync"
    LEADING = "leading"
    LAGGING = "lagging"
    DECOUPLED = "decoupled"
    UNKNOWN = "unknown"


class Direction(Label):
    LONG = "long"
    SHORT = "short"
    NONE = "none"


class Stance(Label):
    SUPPORTS = "supports"
    CHALLENGES = "challenges"
    NEUTRAL = "neutral"


class Doubt(Label):
    POSSIBLE_SPLIT = "possible_split"
    REPAIRED = "repaired"
