"""What the context markets' prices say: directions, fear, and the day in Asia and Europe."""

import polars as pl

from regimes.core.macro.inputs import IS_USABLE, usable
from regimes.core.macro.labels import GapBias, Move, RegionSentiment, VixSignal, banded, first_match, rounded
from regimes.core.macro.settings import MacroSettings, Vix
from regimes.core.symbols import ASIA, DOLLAR, EUROPE, QQQ, SPY, VIX


def bar_figures(bars: pl.DataFrame, symbol: str, settings: MacroSettings) -> pl.DataFrame:
    """One symbol's bars, oldest first, with the figures that the labels read."""
    price = pl.col("adj_close")
    return (
        bars.filter(pl.col("ticker") == symbol)
        .sort("date")
        .select(
            "date",
            "close",
            move=price / price.shift(settings.markets.return_bars) - 1,
            day_move=price / price.shift() - 1,
            ratio=pl.col("close") / pl.col("close").rolling_mean(settings.vix.mean_bars),
        )
    )


def market_labels(views: dict[str, pl.DataFrame], settings: MacroSettings) -> pl.DataFrame:
    bands = settings.markets
    figures = pl.concat(
        [
            usable(views[SPY], "spy", "move"),
            usable(views[QQQ], "qqq", "move"),
            usable(views[DOLLAR], "dxy", "move"),
            usable(views[VIX], "vix", "ratio"),
            _region("asia", [views[symbol] for symbol in ASIA]),
            _region("europe", [views[symbol] for symbol in EUROPE]),
        ],
        how="horizontal",
    )
    return figures.with_columns(
        spy_direction=banded(pl.col("spy_move"), bands.spy_band, Move),
        qqq_direction=banded(pl.col("qqq_move"), bands.qqq_band, Move),
        dxy_direction=banded(pl.col("dxy_move"), bands.dollar_band, Move),
        vix="vix_value",
        vix_signal=_vix_signal(settings.vix),
        asia_sentiment=banded(pl.col("asia_move"), bands.region_band, RegionSentiment),
        europe_sentiment=banded(pl.col("europe_move"), bands.region_band, RegionSentiment),
    ).with_columns(gap_bias=_gap_bias())


def _region(name: str, views: list[pl.DataFrame]) -> pl.DataFrame:
    # A one-day return says nothing about today once a newer session has closed.
    counts = IS_USABLE & pl.col("is_current") & pl.col("day_move").is_not_null()
    markets = [usable(view, str(number), "day_move", where=counts) for number, view in enumerate(views)]
    return pl.concat(markets, how="horizontal").select(
        pl.mean_horizontal("^.*_day_move$").alias(f"{name}_move"),
        pl.mean_horizontal("^.*_weight$").alias(f"{name}_weight"),
        pl.max_horizontal("^.*_date$").alias(f"{name}_date"),
    )


def _vix_signal(limits: Vix) -> pl.Expr:
    level, ratio = rounded(pl.col("vix_value")), rounded(pl.col("vix_ratio"))
    is_spike = (level >= limits.spike_level) & (ratio > limits.spike_ratio)
    is_lull = (level < limits.lull_level) & (ratio < limits.lull_ratio)
    return first_match(
        ((level >= limits.fear_level) | is_spike, VixSignal.FEAR),
        ((level < limits.calm_level) | is_lull, VixSignal.CALM),
        (ratio.is_not_null(), VixSignal.NORMAL),
        otherwise=VixSignal.UNKNOWN,
    )


def _gap_bias() -> pl.Expr:
    def both(sentiment: RegionSentiment) -> pl.Expr:
        return pl.all_horizontal(pl.col("asia_sentiment", "europe_sentiment") == sentiment.value)

    return first_match(
        (both(RegionSentiment.BULLISH), GapBias.GAP_UP),
        (both(RegionSentiment.BEARISH), GapBias.GAP_DOWN),
        (both(RegionSentiment.NEUTRAL), GapBias.FLAT),
        (both(RegionSentiment.UNAVAILABLE), GapBias.UNKNOWN),
        otherwise=GapBias.UNCERTAIN,
    )
