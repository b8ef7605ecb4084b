"""The closed vocabularies of the macro snapshot, and how figures become labels and words."""

import polars as pl

from regimes.core.columns import Column
from regimes.core.vocabulary import Label, first_match, rounded

DAY = Column("date", pl.Date, "Trading day of the home's market", is_required=True)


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


def banded(figure: pl.Expr, band: float, labels: type[Label]) -> pl.Expr:
    """One of four labels, declared in this order: above the band, below it, within it, no figure."""
    above, below, within, unknown = labels
    figure = rounded(figure)
    return first_match(
        (figure > band, above), (figure < -band, below), (figure.is_not_null(), within), otherwise=unknown
    )


def fixed(figure: pl.Expr) -> pl.Expr:
    """As text, with two decimals."""
    return rounded(figure).round(2).cast(pl.Decimal(38, 2), strict=False).cast(pl.String)


def signed(figure: pl.Expr) -> pl.Expr:
    return ("+" + fixed(figure)).str.replace("+-", "-", literal=True)


def percent(fraction: pl.Expr) -> pl.Expr:
    return signed(rounded(fraction) * 100) + "%"


def regime_in_words(regime: str | None, leaving: str | None, heading: str | None) -> str:
    """`transitioning` says nothing without its direction."""
    return f"{regime} from {leaving} towards {heading}" if leaving else regime or "unknown"
