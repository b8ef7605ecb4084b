"""Adjusts prices for splits, dividends and changes of unit, each exactly once."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from enum import StrEnum

import polars as pl

from regimes.core.bars.histories import number_bars
from regimes.core.bars.jumps import Jumps, find_jumps, listed_splits, rows_near, split_like_rows
from regimes.core.bars.tape import USUAL_BARS, Tape
from regimes.core.bars.validity import OHLC
from regimes.core.settings import BarSettings
from regimes.core.vocabulary import Doubt

_ADDED = ("repair", "bar_doubt", "doubt_lag", "warning", "adj_close", "adj_volume")
_NOISE, _CENT = 0.002, 0.01


class Basis(StrEnum):
    """What a source has done to its prices, where it gives no adjusted close."""

    AS_GIVEN = "as_given"
    """Not known, so listed dividends may already be in them and are not applied."""
    SPLIT_ADJUSTED = "split_adjusted"
    UNADJUSTED = "unadjusted"


def adjust(bars: pl.DataFrame, settings: BarSettings, subunits: Mapping[str, bool] | None = None) -> pl.DataFrame:
    """Adds `adj_close` and `adj_volume`, on the basis of each history's newest bar, and what was made of each jump.

    `bars` is valid and sorted by ticker and date. It has the source's prices, `volume`, `dividend`, `split` and
    `source_adj_close`, and its `basis`.
    `repair`, `bar_doubt` and `doubt_lag` are as in the table `prices`, and `warning` names anything else that is odd.
    """
    close, given, is_first = pl.col("close"), pl.col("source_adj_close"), pl.col("position") == 0
    columns = [name for name in bars.columns if name not in _ADDED]
    bars = _with_falls(number_bars(bars.select(columns), settings.history_gap_days), settings)
    tape = Tape(bars, settings, subunits or {})
    jumps = find_jumps(tape, tape.column("fall"))
    bars = bars.with_columns(
        price_split=_spread(jumps.splits, len(bars)),
        volume_split=_spread(jumps.splits | _splits_in_adjusted_close(tape), len(bars)),
        unit=_spread(jumps.units, len(bars)),
    )

    unit, split = pl.col("unit"), pl.col("price_split")
    # The dividend is per share of its own day, so the close before it is brought to that day's basis.
    payout = pl.col("dividend") / (close.shift() / pl.col("volume_split") / unit)
    is_paid = (pl.col("basis") != Basis.AS_GIVEN) & given.is_null() & ~is_first & payout.is_between(0, 1, closed="none")
    straightened = pl.when("is_bent").then((pl.col("fall") - pl.col("base_fall")).exp()).otherwise(1.0)
    bars = bars.with_columns(
        price_step=pl.when(is_paid).then(1 - payout).otherwise(1.0) * straightened / split / unit,
        repair=pl.when(split != 1).then(pl.lit("split")).when(unit != 1).then(pl.lit("unit")),
        warning=pl.when(_is_among(jumps.unseen))
        .then(pl.lit("declared_split_unseen"))
        .when("is_bent")
        .then(pl.lit("adj_close_jump")),
    )
    bars = bars.with_columns(
        adj_close=pl.col("base") * _product_of_later(bars, "price_step"),
        adj_volume=pl.col("volume") * _product_of_later(bars, "volume_split"),
    )
    return _with_doubts(bars, tape, jumps).select(*columns, *_ADDED)


def _with_doubts(bars: pl.DataFrame, tape: Tape, jumps: Jumps) -> pl.DataFrame:
    """What still jumps once the prices are adjusted, and what was adjusted on inference."""
    split_like = split_like_rows(replace(tape, bars=bars.with_columns(volume="adj_volume")))
    lags = jumps.kept | {row: 0 for row in split_like if row not in jumps.denied}
    doubts = dict.fromkeys({*jumps.inferred, *bars["is_bent"].arg_true()} - {*tape.declared}, Doubt.REPAIRED.value)
    doubts |= dict.fromkeys(lags, Doubt.POSSIBLE_SPLIT.value)
    rows, blank = list(doubts), pl.repeat(None, len(bars), eager=True)
    return bars.with_columns(
        bar_doubt=blank.cast(pl.String).scatter(rows, pl.Series(list(doubts.values()), dtype=pl.String)),
        doubt_lag=blank.cast(pl.Int16).scatter(rows, pl.Series([lags.get(row, 0) for row in rows], dtype=pl.Int16)),
    )


def _is_among(rows: Iterable[int]) -> pl.Expr:
    return pl.int_range(pl.len()).is_in(list(rows))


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
        .with_columns(is_bent=False if has_none else _is_bent(settings))
        .with_columns(fall=pl.when("is_bent").then("close_fall").otherwise("base_fall"))
    )


def _is_bent(settings: BarSettings) -> pl.Expr:
    """Whether a bar's return by the adjusted close (`base_fall`) must give way to that by the close (`close_fall`).

    An adjustment takes jumps out, so one that puts a jump in is wrong. And from day to day its factor can only stay
    or rise, reverse splits apart: one that keeps slipping has had its dividends subtracted, which inflates every move.
    """
    adjusted, plain, limit = pl.col("base_fall"), pl.col("close_fall"), math.log(settings.adj_close_jump)
    added = adjusted.abs() - plain.abs()
    slips = (adjusted - plain > _NOISE + _CENT / pl.min_horizontal("base", "close")) & (added > -limit)
    count = slips.fill_null(False).cum_sum()
    earlier = count.gather(pl.int_range(pl.len()) - pl.col("position").clip(upper_bound=USUAL_BARS))
    is_drifting = (count - earlier >= 2) & (added > -limit) & ((adjusted - plain).abs() > 1e-9)
    return (_with_way_back(added > limit, adjusted - plain, limit) | is_drifting).fill_null(False)


def _with_way_back(has_jumped: pl.Expr, step: pl.Expr, limit: float) -> pl.Expr:
    """A `step` of the factor that undoes the one before goes with it: one without the other would leave a jump."""
    row, is_large = pl.int_range(pl.len()), (step.abs() > limit).fill_null(False)
    last = (row * is_large).cum_max().shift(fill_value=0)
    is_near = row - last <= pl.col("position").clip(upper_bound=USUAL_BARS)
    is_back = is_large & is_near & ((step + step.gather(last)).abs() < _CENT)
    return pl.when(is_back).then(has_jumped.gather(last)).otherwise(has_jumped)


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


def rescale(
    bars: pl.DataFrame, price: float | pl.Expr, adjusted: float | pl.Expr, volume: float | pl.Expr
) -> pl.DataFrame:
    """`SOURCE_BARS` on another basis."""
    return bars.with_columns(
        pl.col(*OHLC, "dividend") * price, pl.col("source_adj_close") * adjusted, pl.col("volume") * volume
    )
