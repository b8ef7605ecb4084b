"""What an indicator is made of: the columns that it declares, and a formula over `Bars`."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from regimes.core.columns import Column, Warmup
from regimes.core.figures.windows import Histories
from regimes.core.method import Method
from regimes.core.schemas import Floats
from regimes.core.vocabulary import DECIMALS, SHORT_DECIMALS

# An average move this small, relative to the price, is the fading echo of moves long past: prices are flat.
FLAT = 1e-13
# After this many periods, Wilder's smoothing keeps e^-30 of where it started: less than rounding.
WILDER_WARMUP_PERIODS = 30
# An EMA of the same period forgets twice as fast.
EMA_WARMUP_PERIODS = 15

Figures = Iterator[tuple[str, Floats]]
"""Each figure's name and values, NaN where unknown. A boolean is 0 or 1, and a label its place in `allowed`."""

_CLOSES = pl.Schema({"date": pl.Date(), "adj_close": pl.Float64()})


class Bars:
    """Many tickers' bars as arrays, laid out by `histories`, whose windows never reach into another ticker."""

    def __init__(self, frame: pl.DataFrame, context: Mapping[str, pl.DataFrame]) -> None:
        self.frame, self._context = frame, context
        self.histories = Histories.starting_where(frame["position"].to_numpy() == 0)
        self.close = self.column("adj_close")
        self.returns = self.change(1)

    def column(self, name: str) -> Floats:
        """One of `MARKED_BARS`. Its `open`, `high`, `low` and `close` are the source's own."""
        return self.histories.lay_out(self.frame[name])

    def evaluate(self, formula: pl.Expr) -> Floats:
        """A Polars expression over those columns, which knows nothing of where a history ends."""
        return self.histories.lay_out(self.frame.select(formula).to_series())

    def change(self, bars: int) -> Floats:
        """The adjusted close over that of so many bars earlier, less 1."""
        return self.close / self.histories.earlier(self.close, bars) - 1

    def closes_of(self, symbol: str) -> pl.DataFrame:
        """The `date` and `adj_close` of a symbol in an indicator's `context`, on its own days. It may be empty."""
        return self._context.get(symbol, _CLOSES.to_frame())

    def context(self, symbol: str, figure: pl.Expr, *, max_age_days: int) -> Floats:
        """A figure of `closes_of(symbol)`, as it stood on each bar's day; NaN once it is too old."""
        known = self.closes_of(symbol).select("date", figure=figure.cast(pl.Float64))
        return self.histories.lay_out(recent_on(self.frame["date"], known, max_age_days)["figure"])


def newest_on(days: pl.Series, rows: pl.DataFrame) -> pl.DataFrame:
    """For each of `days`, in any order, the last of the sorted `rows` whose `date` is no later; else nulls."""
    # NumPy's search is quick on runs of rising days.
    places = np.searchsorted(rows["date"].to_physical().to_numpy(), days.to_physical().to_numpy(), side="right")
    return pl.concat([rows.clear(1), rows])[places]


def recent_on(days: pl.Series, rows: pl.DataFrame, max_age_days: int) -> pl.DataFrame:
    """`newest_on`, with nulls in place of a row that is older than this."""
    latest = newest_on(days, rows)
    return latest.select(pl.when((days - latest["date"]).dt.total_days() <= max_age_days).then(pl.all()))


def shortened(values: Floats) -> Floats:
    """Rounded in two steps, so that a tie falls the same way whatever the last binary digit."""
    return values.round(DECIMALS).round(SHORT_DECIMALS)


Formula = Callable[[Bars, Method], Figures]


@dataclass(frozen=True)
class Indicator:
    formula: Formula
    columns: tuple[Column, ...]
    """The figures that are stored. The rules can read any others that the formula yields."""
    context: tuple[str, ...]
    """The other symbols whose closes it reads. A change in those recomputes every ticker."""
    is_windowed: bool = False
    """Whether no bar beyond its columns' warm-up has any effect on it. A nightly run then gives it no others."""


def indicator(
    *columns: Column, context: tuple[str, ...] = (), is_windowed: bool = False, warmup: Warmup | None = None
) -> Callable[[Formula], Indicator]:
    """A `warmup` here is that of every column."""
    columns = tuple(replace(column, warmup=warmup or column.warmup) for column in columns)
    return partial(Indicator, columns=columns, context=context, is_windowed=is_windowed)
