"""The arithmetic of a screen's functions, over many histories laid end to end."""

import numpy as np
import polars as pl

from regimes.core.figures.windows import Histories, Moments, Sums
from regimes.core.schemas import Floats

# Vendors round their adjusted closes, so two equal quotes come back about this far apart.
SAME_PRICE = 1e-6
_MERGES = {"sma": np.add, "times": np.add, "highest": np.maximum, "lowest": np.minimum}


def over_window(function: str, histories: Histories, values: Floats, bars: int) -> Floats:
    """A window holds each value and the `bars` - 1 before it, and gives NaN unless all of those are known."""
    if function == "ago":
        earlier: Floats = np.where(histories.position[histories.is_bar] >= bars, np.roll(values, bars), np.nan)
        return earlier
    values = np.where(np.isinf(values), np.nan, values)
    if function == "ema":
        return _ema(histories, values, bars)
    laid_out = values.take(histories.source_row)
    if function == "stdev":
        found = Moments(histories, laid_out).deviation(bars, sample=True)
    else:
        found = histories.from_bar(bars - 1, Sums(laid_out, _MERGES[function]).over(bars))
    return found[histories.is_bar] / bars if function == "sma" else found[histories.is_bar]


def _ema(histories: Histories, values: Floats, bars: int) -> Floats:
    """TA-Lib's, which starts from the mean of the first values. It starts afresh after an unknown one."""
    found, is_known = np.full_like(values, np.nan), ~np.isnan(values)
    if is_known.any():
        is_first = (histories.position[histories.is_bar] == 0) | ~np.roll(is_known, 1)
        runs = Histories.starting_where(is_first[is_known])
        smoothed = runs.smooth(values[is_known].take(runs.source_row), bars, 2 / (bars + 1), bars - 1)
        found[is_known] = smoothed[runs.is_bar]
    return found


def gap(first: pl.Expr, second: pl.Expr) -> pl.Expr:
    """`first` - `second` as a share of the larger, which is 0 between prices that are the same."""
    share = (first - second) / pl.max_horizontal(first.abs(), second.abs())
    share = share.fill_nan((first > second).cast(pl.Float64) - (first < second))
    return share * (share.abs() > SAME_PRICE)


def percentile(values: pl.Expr) -> pl.Expr:
    """From 1 to 99, as `relative_strength` is. Those that only rounding tells apart share their places."""
    place = values.cast(pl.Float32).rank("average")
    return (1 + 99 * (2 * place - 1).cast(pl.Int64) // (2 * values.count())).cast(pl.Int32)
