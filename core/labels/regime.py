"""The regime tree, and its confirmation."""

import polars as pl

from regimes.core.columns import label
from regimes.core.settings import RegimeSettings
from regimes.core.vocabulary import MarketRegime, TrendDirection

COLUMNS = (
    label("regime", MarketRegime, "The day's regime", is_required=True),
    label("confirmed_regime", MarketRegime, "The latest regime that held for {regime.confirmation_bars} bars in a row"),
    label(
        "trend_direction",
        TrendDirection,
        "The trend rule alone, whatever the volatility",
        note="A trend needs adx above {regime.adx_threshold:g}, and is_trading.",
    ),
)


def trend_direction(settings: RegimeSettings) -> pl.Expr:
    return (
        pl.when((pl.col("adx") <= settings.adx_threshold) | ~pl.col("is_trading"))
        .then(TrendDirection.NONE.lit())
        .when(pl.col("cumulative_return") > 0)
        .then(TrendDirection.UP.lit())
        .otherwise(TrendDirection.DOWN.lit())
    )


def regime(settings: RegimeSettings) -> pl.Expr:
    """The first rule that holds; null while there is no volatility."""
    return (
        pl.when(pl.col("volatility").is_null())
        .then(None)
        .when(pl.col("volatility") > settings.volatility_threshold)
        .then(MarketRegime.VOLATILE.lit())
        .when(pl.col("trend_direction") == TrendDirection.UP.lit())
        .then(MarketRegime.TRENDING_UP.lit())
        .when(pl.col("trend_direction") == TrendDirection.DOWN.lit())
        .then(MarketRegime.TRENDING_DOWN.lit())
        .when(pl.col("hurst") < settings.hurst_threshold, "is_trading")
        .then(MarketRegime.MEAN_REVERTING.lit())
        .otherwise(MarketRegime.SIDEWAYS.lit())
    )


def confirmed_regime(settings: RegimeSettings) -> pl.Expr:
    """The latest regime in this `history` that held for enough bars in a row, or that is `known_confirmed`."""
    current, history = pl.col("regime"), pl.col("history")
    back = settings.confirmation_bars - 1
    run = current.to_physical().rle_id()
    has_held = (run == run.shift(back)) & (history == history.shift(back))
    confirmed = pl.coalesce("known_confirmed", pl.when(has_held).then(current))
    confirmed_in = pl.when(confirmed.is_not_null()).then(history).forward_fill()
    return pl.when(confirmed_in == history).then(confirmed.forward_fill())
