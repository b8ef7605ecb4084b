"""The closed vocabularies of the macro snapshot."""

import polars as pl

from regimes.core.labels import DECIMALS, Label


class Freshness(Label):
    FRESH = "fresh"
    RECENT = "recent"
    STALE = "stale"
    MISSING = "missing"


class Move(Label):
    UP = "up"
    DOWN = "down"
    FLAT = "flat"
    UNKNOWN = "unknown"


class VixSignal(Label):
    FEAR = "fear"
    NORMAL = "normal"
    CALM = "calm"
    UNKNOWN = "unknown"


class InflationTrend(Label):
    RISING = "rising"
    FALLING = "falling"
    STABLE = "stable"
    UNKNOWN = "unknown"


class FedStance(Label):
    HAWKISH = "hawkish"
    DOVISH = "dovish"
    NEUTRAL = "neutral"
    UNKNOWN = "unknown"


class YieldCurve(Label):
    INVERTED = "inverted"
    FLAT = "flat"
    NORMAL = "normal"
    UNKNOWN = "unknown"


class RegionSentiment(Label):
    BULLISH = "bullish"
    BEARISH = "bearish"
    NEUTRAL = "neutral"
    UNAVAILABLE = "unavailable"


class GapBias(Label):
    GAP_UP = "gap_up"
    GAP_DOWN = "gap_down"
    FLAT = "flat"
    UNCERTAIN = "uncertain"
    UNKNOWN = "unknown"


class Session(Label):
    PRE_MARKET = "pre_market"
    REGULAR = "regular"
    AFTER_HOURS = "after_hours"
    CLOSED = "closed"


class Relevance(Label):
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"
    NONE = "none"


class RiskRegime(Label):
    RISK_ON = "risk_on"
    RISK_OFF = "risk_off"
    NEUTRAL = "neutral"
    TRANSITIONING = "transitioning"


class MacroBias(Label):
    BULLISH = "bullish"
    BEARISH = "bearish"
    NONE = "none"


def rounded(figure: pl.Expr) -> pl.Expr:
    return figure.round(DECIMALS)


def first_match(*cases: tuple[pl.Expr, Label], otherwise: Label) -> pl.Expr:
    """The label of the first case that holds. A null condition does not hold."""
    return pl.coalesce(*(pl.when(holds).then(label.lit()) for holds, label in cases), otherwise.lit())


def banded(figure: pl.Expr, band: float, labels: type[Label]) -> pl.Expr:
    """One of four labels, declared in this order: above the band, below it, within it, no figure."""
    above, below, within, unknown = labels
    figure = rounded(figure)
    return first_match(
        (figure > band, above), (figure < -band, below), (figure.is_not_null(), within), otherwise=unknown
    )
