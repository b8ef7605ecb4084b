"""Days like a given one: the nearest earlier macro rows, and what the benchmark did after each.

The figures were chosen on reason, before any result was seen, and count alike. Nothing here is fitted.
"""

import datetime as dt
from collections.abc import Iterator

import numpy as np
import polars as pl

from regimes.core.calendars import IS_WEEKEND
from regimes.core.columns import Column, Table, Unit, number, schema_of
from regimes.core.macro.labels import DAY
from regimes.core.macro.voters.economy import CPI, YIELD_2Y, YIELD_10Y
from regimes.core.method import Method
from regimes.core.risk.terms import MONTH, QUARTER, YEAR
from regimes.core.schemas import Floats
from regimes.core.symbols import VIX

MOST_DAYS, APART = 10, 63
# Half as far apart as two days taken at random, whose figures differ by the root of 2 deviations.
CLOSE = 0.7
OWN_FIGURES = ("return_1m", "return_12m", "from_high", "volatility")
BACKDROP = {
    "vix": "the VIX",
    "yield_spread": "the yield curve",
    "yield_2y_change": "the 2-year yield's move",
    "cpi_yoy": "inflation",
}
OUTCOMES = ("forward_return_21", "forward_return_63", "forward_volatility_21", "forward_fall_21")
_MEANINGS = (
    "return over the 21 bars after the next close",
    "return over the 63 bars after the next close",
    "yearly volatility over the next 21 bars",
    "lowest close of the next 21 bars, against that day's",
)
SIMILAR_DAYS = Table(
    "similar_days",
    f"One row per trading date and earlier day like it: up to {MOST_DAYS}, at least {APART} trading days apart. "
    "All that it holds was known on date, the outcomes too, which are defined as in forward_returns.",
    (
        DAY,
        Column("rank", pl.Int32, "Place among that date's days, 1 being the nearest", is_required=True),
        Column("similar_date", pl.Date, "The earlier day", is_required=True),
        number("distance", Unit.DEVIATIONS, "Root mean square of the differences between the two days' figures"),
        Column("is_close", pl.Boolean, f"Whether distance is {CLOSE} or less, half that of two days taken at random"),
        *(
            number(name, Unit.FRACTION, f"From similar_date, {{market.benchmark}}'s {meaning}")
            for name, meaning in zip(OUTCOMES, _MEANINGS, strict=True)
        ),
        Column("figures_left_out", pl.List(pl.String), f"Those not compared, of {', '.join(BACKDROP)}"),
    ),
)
_SCHEMA = schema_of(SIMILAR_DAYS.columns)
_DECIMALS = 6
# A figure that most of the history lacks would confine the search to the rest, unless that is long in itself.
_LONG_ENOUGH = 10 * YEAR
_LEAST_VARIANCE, _BARRED = 1e-10, 1e12
_DAYS_AT_ONCE = 64


def benchmark_days(bars: pl.DataFrame, seen: pl.DataFrame, method: Method) -> pl.DataFrame:
    """For each row `seen` of the benchmark in `macro_inputs`, oldest first, given its `date`, `adj_close`, `is_split`.

    The `OWN_FIGURES`, and the median of each outcome so far, are those of the `bar` that the row saw. The `OUTCOMES`
    LOOK AHEAD, to the bar of `complete_on`. Nothing is measured across a long gap or a possible split.
    """
    date, price, stretch = pl.col("date"), pl.col("adj_close"), pl.col("stretch")
    is_break = pl.col("is_split") | (date.diff().dt.total_days() > method.bars.history_gap_days).fill_null(False)
    year = method.regime.bars_a_year(IS_WEEKEND.cum_sum() / date.cum_count())
    volatility = (year * (price.log().diff() ** 2).rolling_mean(MONTH)).clip(0).sqrt()
    figures = (price.pct_change(MONTH), price.pct_change(YEAR), price / price.rolling_max(YEAR) - 1, volatility)
    outcomes = (
        price.pct_change(MONTH).shift(-MONTH - 1),
        price.pct_change(QUARTER).shift(-QUARTER - 1),
        volatility.shift(-MONTH),
        price.rolling_min(MONTH).shift(-MONTH) / price - 1,
    )
    behind, ahead = (pl.when(stretch == stretch.shift(back)) for back in (YEAR, -QUARTER - 1))
    bars = bars.with_columns(stretch=is_break.cum_sum()).select(
        date,
        *(behind.then(each).alias(name) for name, each in zip(OWN_FIGURES, figures, strict=True)),
        *(ahead.then(each.round(_DECIMALS)).alias(name) for name, each in zip(OUTCOMES, outcomes, strict=True)),
        complete_on=ahead.then(date.shift(-QUARTER - 1)),
    )
    usual = pl.col(OUTCOMES).shift(QUARTER + 1).rolling_median(len(bars) + 1, min_samples=1).name.prefix("usual_")
    return (
        seen.select(date, bar=pl.when(~pl.col("is_overdue")).then("observation_date"))
        .join(bars.select(*OWN_FIGURES, usual, bar=date), "bar", "left", maintain_order="left")
        .join(bars.drop(OWN_FIGURES), "date", "left", maintain_order="left")
    )


def similar_days(benchmark: pl.DataFrame, snapshots: pl.DataFrame) -> pl.DataFrame:
    """The rows of `SIMILAR_DAYS`, from those of `benchmark_days` and `macro_snapshots`."""
    if benchmark["return_12m"].count() < YEAR:
        return _SCHEMA.to_frame()
    days = benchmark.join(_backdrop(snapshots), "date", "left", maintain_order="left")
    # A rise from 10 to 20 is as large a change of mood as one from 20 to 40.
    figures = days.select(*OWN_FIGURES, *BACKDROP).with_columns(pl.col("volatility", "vix").clip(0.001).log())
    values = figures.to_numpy(writable=True)
    values[np.isnan(values[:, 0])] = np.nan
    values -= np.nan_to_num(values[np.isfinite(values).argmax(axis=0), range(figures.width)])  # keeps the sums small
    weights = _weights(values)
    bar, complete_on = (days[name].fill_null(dt.date.max).to_physical().to_numpy() for name in ("bar", "complete_on"))
    found = list(_nearest(values, weights, bar, complete_on))
    if not found:
        return _SCHEMA.to_frame()
    row, rank, other, distance = (np.concatenate(parts) for parts in zip(*found, strict=True))
    unused = pl.DataFrame(weights[:, -len(BACKDROP) :] == 0, list(BACKDROP), orient="row")
    left_out = pl.concat_list(pl.when(name).then(pl.lit(name)) for name in BACKDROP).list.drop_nulls()
    return (
        days.select(*OUTCOMES, similar_date="date")[other]
        .with_columns(
            date=days["date"][row],
            rank=rank,
            distance=distance.round(4),
            is_close=distance.round(4) <= CLOSE,
            figures_left_out=unused.select(left_out).to_series()[row],
        )
        .select(_SCHEMA.names())
        .cast(_SCHEMA)
        .sort("date", "rank")
    )


def _backdrop(snapshots: pl.DataFrame) -> pl.DataFrame:
    """An overdue input says nothing of the day."""

    def on_time(column: str, *inputs: str) -> pl.Expr:
        return pl.when(~pl.any_horizontal(pl.col("overdue_inputs").list.contains(each) for each in inputs)).then(column)

    return snapshots.select(
        "date",
        vix=on_time("vix", VIX),
        yield_spread=on_time("yield_spread", YIELD_2Y, YIELD_10Y),
        yield_2y_change=on_time("yield_2y", YIELD_2Y).diff(QUARTER),
        cpi_yoy=on_time("cpi_yoy", CPI),
    )


def _weights(values: Floats) -> Floats:
    """What each day multiplies a figure's squared difference by: one over its variance so far, or 0 to leave it out."""
    has, known = np.isfinite(values), np.nan_to_num(values)
    counts = has.cumsum(axis=0)
    mean, square = ((known**power).cumsum(axis=0) / counts.clip(1) for power in (1, 2))
    variance, days = square - mean**2, counts[:, :1]
    is_used = has & (days >= YEAR) & (counts >= np.minimum(days / 2, _LONG_ENOUGH)) & (variance > _LEAST_VARIANCE)
    return np.asarray(is_used / variance.clip(_LEAST_VARIANCE) / is_used.sum(axis=1, keepdims=True).clip(1))


def _nearest(values: Floats, weights: Floats, bar: Floats, complete_on: Floats) -> Iterator[tuple[Floats, ...]]:
    """Each day's row, a rank, the row of that rank, and its distance. Of equal days the earlier comes first."""
    known, around = np.nan_to_num(values), np.arange(1 - APART, APART)
    # As one product of matrices: w(a - b)^2 = wa^2 - 2wab + wb^2, and a bar on a day that lacks a figure in use.
    own = np.column_stack([(weights * known**2).sum(axis=1), -2 * weights * known, weights, _BARRED * (weights > 0)])
    theirs = np.column_stack([np.ones(len(known)), known, known**2, np.isnan(values)])
    asking = np.flatnonzero(weights.any(axis=1))
    for start in range(0, len(asking), _DAYS_AT_ONCE):
        rows = asking[start : start + _DAYS_AT_ONCE]
        earlier, each = np.arange(rows[-1] - APART + 1), np.arange(len(rows))
        squares = (own[rows] @ theirs[: len(earlier)].T).round(9)
        squares[(complete_on[earlier] > bar[rows, None]) | (earlier > rows[:, None] - APART)] = _BARRED
        for rank in range(1, MOST_DAYS + 1):
            other = squares.argmin(axis=1)
            least = squares[each, other]
            is_found = least < _BARRED / 2
            yield rows[is_found], np.full(is_found.sum(), rank), other[is_found], np.sqrt(least[is_found].clip(0))
            squares[each[:, None], (other[:, None] + around).clip(0, earlier[-1])] = _BARRED
