"""A ticker against the market, and the verdict on trading it."""

import polars as pl

from regimes.core.columns import Column, Unit, label, number
from regimes.core.settings import MarketSettings
from regimes.core.symbols import QQQ
from regimes.core.vocabulary import DECIMALS, Advice, Alignment, Direction, Linkage, Signal, Stance, first_match

COLUMNS = (
    label(
        "cross_asset_alignment",
        Alignment,
        "{market.direction_bars}-bar direction against {market.benchmark}'s, and in a US home QQQ's too",
        is_withheld=True,
    ),
    label("intermarket_divergence", Linkage, "Timing against {market.benchmark}"),
    label("direction", Direction, "The side to take, from technical_signal alone", is_withheld=True),
    label("macro_stance", Stance, "What the market's regime makes of direction", is_withheld=True),
    number("conviction", Unit.ZERO_TO_ONE, "Size of technical_score, raised or cut by macro_stance", is_withheld=True),
    Column(
        "signals_disagree",
        pl.Boolean,
        "Whether rsi_signal says buy while direction is short, or sell while it is long",
        note="NULL on a stale row.",
        is_withheld=True,
    ),
)

MACRO_COLUMNS = pl.Schema(
    {
        "date": pl.Date(),
        "market_regime": pl.String(),
        "confidence": pl.Float64(),
        "benchmark_direction": pl.String(),
        "qqq_direction": pl.String(),
    }
)


def market_signs(macro: pl.DataFrame) -> pl.DataFrame:
    """What a ticker's verdict needs of each macro row, with its labels as +1, 0 and -1."""

    def sign(name: str, signs: dict[str, int]) -> pl.Expr:
        return pl.col(name).cast(pl.String).replace_strict(signs, default=None, return_dtype=pl.Int8)

    directions = {"up": 1, "flat": 0, "down": -1}
    return macro.sort("date").select(
        "date",
        risk_sign=sign("market_regime", {"risk_on": 1, "risk_off": -1}),
        benchmark_sign=sign("benchmark_direction", directions),
        qqq_sign=sign("qqq_direction", directions),
        macro_certainty=pl.col("confidence") / 100,
    )


def with_verdict(labelled: pl.LazyFrame, settings: MarketSettings) -> pl.LazyFrame:
    """Needs the columns of `market_signs`. The macro verdict changes conviction, never direction."""
    signal, risk, certainty = pl.col("technical_signal"), pl.col("risk_sign"), pl.col("macro_certainty")
    side = (signal == Signal.BULLISH.lit()).cast(pl.Int8) - (signal == Signal.BEARISH.lit()).cast(pl.Int8)
    is_supported, is_challenged = side * risk > 0, side * risk < 0
    scale = (
        pl.when(is_supported)
        .then(1 + settings.support_boost * certainty)
        .when(is_challenged)
        .then(1 - settings.challenge_cut * certainty)
        .otherwise(1.0)
    )
    return labelled.with_columns(
        cross_asset_alignment=_alignment(settings),
        intermarket_divergence=_linkage(settings),
        direction=first_match(
            (side > 0, Direction.LONG), (side < 0, Direction.SHORT), (side == 0, Direction.NONE), otherwise=None
        ),
        macro_stance=first_match(
            (is_supported, Stance.SUPPORTS), (is_challenged, Stance.CHALLENGES), otherwise=Stance.NEUTRAL
        ),
        conviction=(pl.col("technical_score").abs() * scale).clip(upper_bound=1).round(DECIMALS),
    )


def signals_disagree() -> pl.Expr:
    action, direction = pl.col("rsi_action"), pl.col("direction")
    buys_a_short = (action == Advice.BUY.lit()) & (direction == Direction.SHORT.lit())
    return buys_a_short | ((action == Advice.SELL.lit()) & (direction == Direction.LONG.lit()))


def _alignment(settings: MarketSettings) -> pl.Expr:
    move, first = pl.col("recent_return"), pl.col("benchmark_sign")
    second = pl.col("qqq_sign") if QQQ in settings.aligned_with else first
    own = (move > settings.direction_band).cast(pl.Int8) - (move < -settings.direction_band).cast(pl.Int8)
    return first_match(
        (move.is_null() | first.is_null() | second.is_null(), Alignment.UNKNOWN),
        ((first == second) & (first == own), Alignment.ALIGNED),
        ((first == second) & (first == -own), Alignment.DIVERGENT),
        otherwise=Alignment.MIXED,
    )


def _linkage(settings: MarketSettings) -> pl.Expr:
    same_day, lead, lag = (pl.col(f"{name}_correlation").abs() for name in ("market", "lead", "lag"))
    reach = settings.correlation_threshold
    return first_match(
        (same_day.is_null() | lead.is_null() | lag.is_null(), Linkage.UNKNOWN),
        ((same_day < reach) & (lead < reach) & (lag < reach), Linkage.DECOUPLED),
        ((same_day >= lead) & (same_day >= lag), Linkage.IN_SYNC),
        (lead >= lag, Linkage.LEADING),
        otherwise=Linkage.LAGGING,
    )
