"""Adjusts prices for splits, dividends and changes of unit, each exactly once."""

import math
from collections.abc import Mapping
from enum import StrEnum

import polars as pl

from regimes.core.bars.adjusted_close import is_bent
from regimes.core.bars.histories import number_bars
from regimes.core.bars.jumps import find_jumps, listed_splits, rows_near
from regimes.core.bars.tape import Tape
from regimes.core.settings import BarSettings

_ADDED = ("adj_close", "adj_volume", "repair", "doubt")


class Basis(StrEnum):
    """What a source has done to its prices, where it gives no adjusted close."""

    AS_GIVEN = "as_given"
    """Not known, so listed dividends may already be in them and are not applied."""
    SPLIT_ADJUSTED = "split_adjusted"
    UNADJUSTED = "unadjusted"


def adjust(bars: pl.DataFrame, settings: BarSettings) -> pl.DataFrame:
    """Adds `adj_close` and `adj_volume`, on the basis of each history's newest bar, `repair` and `doubt`.

    `bars` is valid and sorted by ticker and date. It has the source's prices, `volume`, `dividend`, `split` and
    `source_adj_close`, and its `basis`.
    `repair` is `split` or `unit` on a bar whose jump from the one before was taken out. `doubt` names a warning.
    """
    close, given, is_first = pl.col("close"), pl.col("source_adj_close"), pl.col("position") == 0
    columns = [name for name in bars.columns if name not in _ADDED]
    bars = _with_falls(number_bars(bars.select(columns), settings.history_gap_days), settings)
    tape = Tape(bars, settings)
    jumps = find_jumps(tape, tape.column("fall"))
    bars = bars.with_columns(
        price_split=_spread(jumps.splits, len(bars)),
        volume_split=_spread(jumps.splits | _splits_in_adjusted_close(tape), len(bars)),
        unit=_spread(jumps.units, len(bars)),
        doubt=pl.repeat(None, len(bars), dtype=pl.String, eager=True).scatter(
            list(jumps.doubts), pl.Series(list(jumps.doubts.values()), dtype=pl.String)
        ),
    )

    unit, split = pl.col("unit"), pl.col("price_split")
    # The dividend is per share of its own day, so the close before it is brought to that day's basis.
    payout = pl.col("dividend") / (close.shift() / pl.col("volume_split") / unit)
    is_paid = (pl.col("basis") != Basis.AS_GIVEN) & given.is_null() & ~is_first & payout.is_between(0, 1, closed="none")
    straightened = pl.when("is_bent").then((pl.col("fall") - pl.col("base_fall")).exp()).otherwise(1.0)
    bars = bars.with_columns(
        price_step=pl.when(is_paid).then(1 - payout).otherwise(1.0) * straightened / split / unit,
        repair=pl.when(split != 1).then(pl.lit("split")).when(unit != 1).then(pl.lit("unit")),
        doubt=pl.coalesce("doubt", pl.when("is_bent").then(pl.lit("adj_close_jump"))),
    )
    return bars.select(
        *columns,
        "repair",
        "doubt",
        adj_close=pl.col("base") * _product_of_later(bars, "price_step"),
        adj_volume=pl.col("volume") * _product_of_later(bars, "volume_split"),
    )


def _with_falls(bars: pl.DataFrame, settings: BarSettings) -> pl.DataFrame:
    """`base` is the close as the source has adjusted it, and `fall` the believed fall in logarithms."""
    close, given = pl.col("close"), pl.col("source_adj_close")
    factor, has_none = given / close, bars["source_adj_close"].null_count() == len(bars)
    if bars["source_adj_close"].null_count():
        factor = pl.lit(1.0) if has_none else factor.forward_fill().backward_fill().over("history")
    return (
        bars.with_columns(
            base=pl.coalesce(given, close * factor, close),
            is_as_traded=given.is_null() & (pl.col("basis") == Basis.UNADJUSTED),
            is_adjusted=given.is_not_null() | (pl.col("basis") == Basis.SPLIT_ADJUSTED),
        )
        .with_columns(
            pl.when(pl.col("position") > 0).then((pl.col(name).shift() / pl.col(name)).log()).alias(f"{name}_fall")
            for name in ("close", "base")
        )
        .with_columns(is_bent=False if has_none else is_bent(settings))
        .with_columns(fall=pl.when("is_bent").then("close_fall").otherwise("base_fall"))
    )


def _splits_in_adjusted_close(tape: Tape) -> dict[int, float]:
    """The listed splits that the source has taken out of its adjusted close, and left in its closes and volumes."""
    taken_out, settings = tape.column("close_fall") - tape.column("fall"), tape.settings
    return {
        row: ratio
        for listed, ratio in listed_splits(tape)
        for row in rows_near(tape, listed, settings.split_slip_bars)
        if abs(taken_out[row] / math.log(ratio) - 1) < settings.split_tolerance
    }


def _spread(ratios: Mapping[int, float], length: int) -> pl.Series:
    return pl.ones(length, eager=True).scatter(list(ratios), pl.Series(list(ratios.values()), dtype=pl.Float64))


def _product_of_later(bars: pl.DataFrame, steps: str) -> pl.Expr:
    if (bars[steps] == 1).all():
        return pl.lit(1.0)
    return pl.col(steps).shift(-1, fill_value=1.0).cum_prod(reverse=True).over("history")
