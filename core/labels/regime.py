"""The regime tree, and its confirmation."""

from collections.abc import Mapping

import polars as pl

from regimes.core.columns import Unit, label, number
from regimes.core.settings import RegimeSettings
from regimes.core.vocabulary import MarketRegime, TrendDirection, first_match

COLUMNS = (
    label("regime", MarketRegime, "The day's regime", is_required=True),
    label("confirmed_regime", MarketRegime, "The latest regime that held for {regime.confirmation_bars} bars in a row"),
    label(
        "trend_direction",
        TrendDirection,
        "The trend rule alone, whatever the volatility",
        note="A trend needs adx above {regime.adx_threshold:g}, and is_trading.",
    ),
    number(
        "volatility_threshold",
        Unit.FRACTION,
        "Volatility above which the regime is volatile",
        note="It is {regime.volatility_threshold:g}, unless regime.volatility_thresholds names a group of the ticker.",
    ),
)


def trend_direction(settings: RegimeSettings) -> pl.Expr:
    return first_match(
        ((pl.col("adx") <= settings.adx_threshold) | ~pl.col("is_trading"), TrendDirection.NONE),
        (pl.col("cumulative_return") > 0, TrendDirection.UP),
        otherwise=TrendDirection.DOWN,
    )


def volatility_threshold(settings: RegimeSettings, of_groups: Mapping[str, float]) -> pl.Expr:
    usual = pl.lit(settings.volatility_threshold, pl.Float64)
    return pl.col("ticker").replace_strict(of_groups, default=usual, return_dtype=pl.Float64) if of_groups else usual


def regime(settings: RegimeSettings) -> pl.Expr:
    """The first rule that holds; null while there is no volatility."""
    return first_match(
        (pl.col("volatility").is_null(), None),
        (pl.col("volatility") > pl.col("volatility_threshold"), MarketRegime.VOLATILE),
        (pl.col("trend_direction") == TrendDirection.UP.lit(), MarketRegime.TRENDING_UP),
        (pl.col("trend_direction") == TrendDirection.DOWN.lit(), MarketRegime.TRENDING_DOWN),
        ((pl.col("hurst") < settings.hurst_threshold) & pl.col("is_trading"), MarketRegime.MEAN_REVERTING),
        otherwise=MarketRegime.SIDEWAYS,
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
