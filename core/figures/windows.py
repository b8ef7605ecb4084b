"""Rolling and smoothed figures over many price histories laid end to end in one array.

No running total crosses from one history to the next. A window is built by merging shorter windows, so it
depends on its own values alone: not on a neighbour priced a million times higher, nor on where the array
starts. NaN stands for "not yet known", and spreads to every window that holds it.
"""

from functools import cache
from typing import Self

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from regimes.core.schemas import Flags, Floats, Ints

_BLOCK = 16
# Small enough that BLAS multiplies on the calling thread, and leaves the other cores to other histories.
_BLOCKS_PER_PRODUCT = 64
# Few enough that the comparisons stay in the cache, and that their count fits a byte.
_LAGS_PER_COUNT = 32
_FEW_WINDOWS = 0.1
# Values this close to each other, relative to their size, differ by rounding alone.
_ROUNDING = 1e-10


class Histories:
    """Where each history lies. Each is padded to whole blocks with repeats of its last bar."""

    def __init__(self, lengths: Ints) -> None:
        self.spans = -(-lengths // _BLOCK) * _BLOCK
        self.spans[-1] += -self.spans.sum() % (_BLOCK * _BLOCKS_PER_PRODUCT)
        self.starts = np.cumsum(self.spans) - self.spans
        self.position = np.arange(self.spans.sum()) - np.repeat(self.starts, self.spans)
        last = np.repeat(lengths - 1, self.spans)
        self.is_bar = self.position <= last
        self.source_row = np.repeat(np.cumsum(lengths) - lengths, self.spans) + np.minimum(self.position, last)
        self._block_position = self.position[::_BLOCK] // _BLOCK
        self._leading: dict[int, Ints] = {}

    @classmethod
    def starting_where(cls, is_first: Flags) -> Self:
        return cls(np.diff(np.flatnonzero(is_first), append=len(is_first)))

    def lay_out(self, column: pl.Series) -> Floats:
        values: Floats = np.asarray(column.to_numpy(), np.float64).take(self.source_row)
        return values

    def leading(self, bars: int) -> Ints:
        """Indices of each history's first `bars` bars."""
        if bars not in self._leading:
            steps = np.arange(bars)
            self._leading[bars] = (self.starts[:, None] + steps)[steps < self.spans[:, None]]
        return self._leading[bars]

    def from_bar(self, position: int, tail: Floats) -> Floats:
        """`tail` aligned with the end of the array, and unknown before `position` in each history."""
        values = np.empty(len(self.position))
        values[len(values) - len(tail) :] = tail
        values[self.leading(position)] = np.nan
        return values

    def earlier(self, values: Floats, bars: int = 1) -> Floats:
        """y[t] = x[t - bars]"""
        return self.from_bar(bars, values[:-bars])

    def smooth(self, values: Floats, period: int, alpha: float, first: int) -> Floats:
        """y[t] = alpha x[t] + (1 - alpha) y[t - 1], from y[first] = the mean of the last `period` values."""
        seeds = self.starts[self.spans > first] + first
        inflow = values * alpha
        inflow[self.leading(first)] = 0
        inflow[seeds] = values[seeds[:, None] - np.arange(period)].mean(axis=1)

        # Within a block the recursion is a matrix product. What each block inherits is a far shorter
        # recursion over the blocks' ends, solved by doubling the reach.
        response = _block_response(alpha)
        blocks = inflow.reshape(-1, _BLOCKS_PER_PRODUCT, _BLOCK)
        ends = (blocks @ response[:, -1].copy()).ravel()
        reach, decay = 1, (1 - alpha) ** _BLOCK
        while decay > 1e-30 and reach < len(ends):
            inherited = ends[:-reach] * decay
            inherited[self._block_position[reach:] < reach] = 0
            ends[reach:] += inherited
            reach, decay = 2 * reach, decay**2
        inflow[_BLOCK::_BLOCK] += np.where(self._block_position[1:] > 0, ends[:-1] * (1 - alpha), 0)
        smoothed: Floats = (blocks @ response).ravel()
        smoothed[self.leading(first)] = np.nan
        return smoothed


@cache
def _block_response(alpha: float) -> Floats:
    steps = np.arange(_BLOCK)
    response: Floats = np.triu((1 - alpha) ** np.abs(steps - steps[:, None]))
    return response


def _split(window: int) -> tuple[int, int]:
    """The largest power of two below `window`, and the rest: windows of different lengths then share parts."""
    older = 1 << ((window - 1).bit_length() - 1)
    return older, window - older


class Sums:
    """Rolling sums of one array, or its highs with `np.maximum`. A result is shorter: one value a full window."""

    def __init__(self, values: Floats, merge: np.ufunc = np.add) -> None:
        self._known, self._merge = {1: values}, merge

    def over(self, window: int) -> Floats:
        """y[i] = sum(x[i : i + window])"""
        if window not in self._known:
            older, newer = _split(window)
            self._known[window] = self._merge(self.over(older)[:-newer], self.over(newer)[older:])
        return self._known[window]


class Moments:
    """Rolling means and deviations of one array, merged pairwise so that nothing large is subtracted."""

    def __init__(self, histories: Histories, values: Floats) -> None:
        self._histories = histories
        self._known = {1: (values, np.zeros_like(values))}

    def mean(self, window: int) -> Floats:
        """y[t] = the sum of the last `window` values / window"""
        return self._histories.from_bar(window - 1, self._merged(window)[0])

    def deviation(self, window: int, *, sample: bool) -> Floats:
        """y[t] = sqrt(sum((x - mean)^2) / n) over the last n = `window` values, or / (n - 1) for a sample."""
        mean, squares = self._merged(window)
        deviation = np.sqrt(squares * (1 / (window - sample)))
        deviation[deviation <= _ROUNDING * np.abs(mean)] = 0
        return self._histories.from_bar(window - 1, deviation)

    def _merged(self, window: int) -> tuple[Floats, Floats]:
        """The mean and sum((x - mean)^2). Two parts' sums add up, with (gap between their means)^2 n1 n2 / n."""
        if window not in self._known:
            older, newer = _split(window)
            (old_mean, old_squares), (new_mean, new_squares) = self._merged(older), self._merged(newer)
            step = new_mean[older:] - old_mean[:-newer]
            mean = step * (newer / window)
            mean += old_mean[:-newer]
            step *= step
            step *= older * newer / window
            step += old_squares[:-newer]
            step += new_squares[older:]
            self._known[window] = mean, step
        return self._known[window]


def rolling_sum(histories: Histories, values: Floats, window: int) -> Floats:
    """y[t] = x[t] + x[t - 1] + ... + x[t - window + 1]"""
    return histories.from_bar(window - 1, Sums(values).over(window))


def mean_of_up_to(histories: Histories, sums: Sums, window: int, fewest: int) -> Floats:
    """The mean of the last `window` values, or of all so far from the `fewest`th. A history's first bar has none."""
    mean = histories.from_bar(window, sums.over(window) / window)
    counts = np.arange(1, window)
    rows = histories.starts[:, None] + counts
    is_early = (counts >= fewest) & (counts < histories.spans[:, None])
    mean[rows[is_early]] = (sums.over(1).take(rows, mode="clip").cumsum(axis=1) / counts)[is_early]
    return mean


def squared_deviations(squares: Floats, total: Floats, count: int) -> Floats:
    """sum((x - mean)^2) = sum(x^2) - sum(x)^2 / count; NaN when all the values are equal."""
    deviations = total * total
    deviations *= -1 / count
    deviations += squares
    deviations[deviations <= _ROUNDING * squares] = np.nan
    return deviations


def rolling_percentile(histories: Histories, values: Floats, window: int) -> Floats:
    """y[t] = 100 (1 + lower + equal / 2) / window, counting the window's other values against x[t]."""
    if len(values) < window:
        return np.full_like(values, np.nan)
    windows, is_full = sliding_window_view(values, window), ~np.isnan(Sums(values).over(window))
    ranks = np.where(is_full, 1.0, np.nan)
    # On a night, few windows are full.
    if is_full.mean() < _FEW_WINDOWS:
        tied = np.flatnonzero(is_full)
        ranks[tied] += (windows[tied] < windows[tied, -1:]).sum(axis=1)
    else:
        lower, is_repeated = _count_lower(values, window)
        ranks += lower
        tied = np.flatnonzero(is_repeated & is_full)
    ranks[tied] += (windows[tied, :-1] == windows[tied, -1:]).sum(axis=1) / 2
    return histories.from_bar(window - 1, ranks * (100 / window))


def _count_lower(values: Floats, window: int) -> tuple[NDArray[np.unsignedinteger], Flags]:
    """How many of each window's values are below its newest, and whether that value occurs anywhere else."""
    # Comparing every pair is ten times as fast as keeping a sorted window, once the values are small integers.
    distinct, order, repeats = np.unique(np.fmin(values, np.inf), return_inverse=True, return_counts=True)
    windows = sliding_window_view(order.astype(np.min_scalar_type(len(distinct))), window)
    newest = windows[:, -1]
    lower = np.zeros(len(windows), np.min_scalar_type(window))
    for start in range(0, window, _LAGS_PER_COUNT):
        is_lower = windows.T[start : start + _LAGS_PER_COUNT] < newest
        lower += is_lower.view(np.uint8).sum(axis=0, dtype=np.uint8)
    return lower, repeats[newest] > 1
