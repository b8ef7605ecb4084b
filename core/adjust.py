"""Adjusts prices for splits, dividends and changes of unit, each exactly once."""

import math
from enum import StrEnum

import polars as pl

from regimes.core.settings import BarSettings
from regimes.core.snapshots import number_bars

_UNIT = 100


class Basis(StrEnum):
    """What a source has done to its prices, where it gives no adjusted close."""

    AS_GIVEN = "as_given"
    """Not known, so listed dividends may already be in them and are not applied."""
    SPLIT_ADJUSTED = "split_adjusted"
    UNADJUSTED = "unadjusted"


def adjust(bars: pl.DataFrame, settings: BarSettings) -> pl.DataFrame:
    """Adds `adj_close` and `adj_volume`, on the basis of each history's newest bar, and `repair`.

    `bars` is valid and sorted by ticker and date. It has the source's `close`, `volume`, `dividend`, `split` and
    `source_adj_close`, and its `basis`.
    `repair` is `split` or `unit` on a bar whose jump from the one before was taken out.
    """
    close, given, is_first = pl.col("close"), pl.col("source_adj_close"), pl.col("position") == 0
    columns = [name for name in bars.columns if name not in ("adj_close", "adj_volume", "repair")]
    bars = number_bars(bars.select(columns), settings.history_gap_days)

    factor = given / close
    if given_nulls := bars["source_adj_close"].null_count():
        factor = pl.lit(1.0) if given_nulls == len(bars) else factor.forward_fill().backward_fill().over("history")
    bars = bars.with_columns(base=pl.coalesce(given, close * factor, close)).with_columns(
        pl.when(~is_first).then((pl.col(name).shift() / pl.col(name)).log()).alias(f"{name}_fall")
        for name in ("close", "base")
    )
    bars = bars.with_columns(
        price_split=_unshown_splits(bars, "base_fall", settings),
        volume_split=_unshown_splits(bars, "close_fall", settings),
    )

    fall = pl.col("base_fall") - pl.col("price_split").log()
    is_new_unit = (fall.abs() - math.log(_UNIT)).abs() < settings.unit_tolerance
    unit = pl.when(is_new_unit).then(pl.lit(float(_UNIT)) ** fall.sign()).otherwise(1.0)
    # The dividend is per share of its own day, so the close before it is brought to that day's basis.
    payout = pl.col("dividend") / (close.shift() / pl.col("volume_split") / unit)
    is_paid = (pl.col("basis") != Basis.AS_GIVEN) & given.is_null() & ~is_first & payout.is_between(0, 1, closed="none")
    bars = bars.with_columns(
        price_step=pl.when(is_paid).then(1 - payout).otherwise(1.0) / pl.col("price_split") / unit,
        repair=pl.when(pl.col("price_split") != 1).then(pl.lit("split")).when(is_new_unit).then(pl.lit("unit")),
    )
    return bars.select(
        *columns,
        "repair",
        adj_close=pl.col("base") * _product_of_later(bars, "price_step"),
        adj_volume=pl.col("volume") * _product_of_later(bars, "volume_split"),
    )


def _product_of_later(bars: pl.DataFrame, steps: str) -> pl.Expr:
    if (bars[steps] == 1).all():
        return pl.lit(1.0)
    return pl.col(steps).shift(-1, fill_value=1.0).cum_prod(reverse=True).over("history")


def _unshown_splits(bars: pl.DataFrame, fall: str, settings: BarSettings) -> pl.Series:
    """Each bar's ratio if its `fall` is a listed split that the prices do not yet show, else 1.

    A source may restate only part of a history, or restate it twice, so a large split is also looked for on the
    bars around its date, either way up. There the match must be three times as close, to spare real crashes.
    """
    ratios = pl.ones(len(bars), eager=True)
    if not (bars["split"] > 0).any():
        return ratios
    size, offset = pl.col("split").log(), pl.col("offset")
    reach = pl.when(size.abs() >= math.log(settings.large_split)).then(settings.split_search_bars).otherwise(0)
    is_adjusted = pl.col("source_adj_close").is_not_null() | (pl.col("basis") == Basis.SPLIT_ADJUSTED)
    candidates = (
        bars.select("history", "split", is_adjusted=is_adjusted)
        .with_row_index("listed")
        .filter(pl.col("split") > 0, pl.col("split") != 1)
        .filter(~pl.col("is_adjusted") | (size.abs() >= math.log(settings.small_split)))
        .with_columns(offset=pl.int_ranges(-reach, reach + 1))
        .explode("offset")
        .with_columns(row=pl.col("listed") + offset)
        .filter(pl.col("row").is_between(0, len(bars) - 1))
    )
    found = bars.select(found_in="history", fall=fall)[candidates["row"]]
    is_reversed = (pl.col("fall") * size < 0) & (reach > 0)
    miss = (pl.col("fall").abs() / size.abs() - 1).abs()
    is_plain = (offset == 0) & (pl.col("fall") * size > 0)
    matches = candidates.hstack(found).filter(
        pl.col("found_in") == pl.col("history"),
        pl.when(is_plain)
        .then(miss < settings.split_tolerance)
        .otherwise((reach > 0) & (miss < settings.split_tolerance / 3)),
    )
    matches = matches.select("row", ratio=pl.when(is_reversed).then(1 / pl.col("split")).otherwise("split"))
    return ratios.scatter(matches["row"], matches["ratio"])
