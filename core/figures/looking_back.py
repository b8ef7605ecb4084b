"""The arithmetic of a screen's functions, over many histories laid end to end."""

import numpy as np
import polars as pl

from regimes.core.figures.windows import Histories, Moments, Sums
from regimes.core.schemas import Floats, Ints

# Vendors round their adjusted closes, so two equal quotes come back about this far apart.
SAME_PRICE = 1e-6
# After so many periods an EMA keeps a part in 500 million of a bar, so no earlier ones are read.
EMA_MEMORY_PERIODS = 10
# So many values stay in the processor's cache.
_STRETCH = 16_000
_MERGES = {"sma": np.add, "times": np.add, "highest": np.maximum, "lowest": np.minimum}


def over_window(function: str, position: Ints, values: Floats, bars: int) -> Floats:
    """A window holds each value and the `bars` - 1 before it, and gives NaN unless all of those are known.

    `position` is counted from 0 in each history.
    """
    found = np.full_like(values, np.nan)
    if function == "ago":
        found[bars:] = values[:-bars]
        return _from_bar(bars, position, found)
    values = np.where(np.isinf(values), np.nan, values)
    if function == "stdev" and bars == 1:
        return found
    if function == "ema":
        return _ema(position, values, bars)
    for start in range(0, len(values) - bars + 1, _STRETCH):
        stretch = values[start : start + _STRETCH + bars - 1]
        found[start + bars - 1 : start + len(stretch)] = _of_full_windows(function, stretch, bars)
    return _from_bar(bars - 1, position, found)


def _of_full_windows(function: str, values: Floats, bars: int) -> Floats:
    if function == "stdev":
        whole = Histories(np.array([len(values)]))
        return Moments(whole, values.take(whole.source_row)).deviation(bars, sample=True)[bars - 1 : len(values)]
    merged = Sums(values, _MERGES[function]).over(bars)
    return merged / bars if function == "sma" else merged


def _from_bar(first: int, position: Ints, values: Floats) -> Floats:
    values[position < first] = np.nan
    return values


def _ema(position: Ints, values: Floats, bars: int) -> Floats:
    """TA-Lib's, which starts from the mean of the first values. It starts afresh after an unknown one."""
    found, is_known = np.full_like(values, np.nan), ~np.isnan(values)
    if is_known.any():
        runs = Histories.starting_where(((position == 0) | ~np.roll(is_known, 1))[is_known])
        smoothed = runs.smooth(values[is_known].take(runs.source_row), bars, 2 / (bars + 1), bars - 1)
        found[is_known] = smoothed[runs.is_bar]
    # What is left of a change before that would tell `> 0` how many bars had been read.
    row = np.arange(len(values))
    unchanged = row - np.maximum.accumulate(row * (values != np.roll(values, 1)))
    return np.where((unchanged >= EMA_MEMORY_PERIODS * bars) & ~np.isnan(found), values, found)


def gap(first: Floats, second: Floats) -> Floats:
    """`first` - `second` as a share of the larger, which is 0 between prices that are the same."""
    share: Floats = (first - second) / np.maximum(np.abs(first), np.abs(second))
    share[(np.abs(share) <= SAME_PRICE) | (first == second)] = 0
    # Against an infinite value, only the side can be told.
    unknown = np.flatnonzero(np.isnan(share))
    share[unknown] = np.sign(first[unknown] - second[unknown])
    return share


def percentile(values: pl.Expr) -> pl.Expr:
    """From 1 to 99, as `relative_strength` is. Those that only rounding tells apart share their places."""
    place = values.cast(pl.Float32).rank("average")
    return (1 + 99 * (2 * place - 1).cast(pl.Int64) // (2 * values.count())).cast(pl.Int32)
