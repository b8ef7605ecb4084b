"""Every figure that a label rests on, for many tickers at once."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from itertools import pairwise

import numpy as np
import polars as pl

from regimes.core.columns import Column
from regimes.core.figures.indicator import Bars, Indicator
from regimes.core.method import Method
from regimes.core.schemas import Floats
from regimes.core.vocabulary import DECIMALS

_INDICATOR_FILES = (
    "ranges",
    "hurst",
    "averages",
    "volatility",
    "returns",
    "market",
    "doubt",
    "breadth",
)
INDICATORS = tuple(
    found
    for file in _INDICATOR_FILES
    for found in vars(import_module(f"{__name__}.{file}")).values()
    if isinstance(found, Indicator)
)
FIGURE_COLUMNS = {column.name: column for indicator in INDICATORS for column in indicator.columns}

# A group of this many bars stays in the processor's cache, and with fewer the threads mostly wait for the GIL.
_GROUP_BARS = 75_000
_TIER_BARS = 70


def compute_figures(
    bars: pl.DataFrame,
    method: Method,
    context: Mapping[str, pl.DataFrame],
    indicators: Sequence[Indicator] = INDICATORS,
) -> pl.DataFrame:
    """One row of figures for each bar whose `is_wanted` is true, rounded, and null where unknown.

    `bars` is `MARKED_BARS`, sorted by ticker and date, with `position` counted from 0 in each history.
    `context` has the `date` and `adj_close` of any of the symbols that the indicators read.
    """
    tiers: defaultdict[int, list[Indicator]] = defaultdict(list)
    for indicator in indicators:
        tiers[_reach(indicator, method) if indicator.is_windowed else len(bars)].append(indicator)
    # Tiers that need the same bars share a pass: in a backfill, all of them.
    passes: dict[int, tuple[pl.DataFrame, list[Indicator]]] = {}
    for reach in sorted(tiers, reverse=True):
        bars = _near_wanted(bars, reach)
        passes.setdefault(len(bars), (bars, []))[1].extend(tiers[reach])
    return pl.concat((_figures(near, method, context, some) for near, some in passes.values()), how="horizontal")


def is_near(is_marked: pl.Series, reach: int) -> pl.Series:
    """Whether a row is marked, or is one of the `reach` before a marked one."""
    return is_marked.replace(False, None).backward_fill(reach).fill_null(False) if reach else is_marked


def _reach(indicator: Indicator, method: Method) -> int:
    """Its warm-up, rounded up so that several indicators have the same."""
    return math.ceil(max((column.warmup(method) for column in indicator.columns), default=0) / _TIER_BARS) * _TIER_BARS


def _near_wanted(bars: pl.DataFrame, reach: int) -> pl.DataFrame:
    """The wanted bars and the `reach` before each, numbered as if their histories began there."""
    if reach >= len(bars) or (is_read := is_near(bars["is_wanted"], reach)).all() or not is_read.any():
        return bars
    is_first = ((bars["position"] == 0) | ~is_read.shift(fill_value=False)).filter(is_read)
    row = pl.int_range(pl.len(), dtype=pl.Int32)
    return bars.filter(is_read).with_columns(position=row - (row * is_first).cum_max())


def _figures(
    bars: pl.DataFrame, method: Method, context: Mapping[str, pl.DataFrame], indicators: Sequence[Indicator]
) -> pl.DataFrame:
    starts = np.flatnonzero(bars["position"].to_numpy() == 0)
    _, first_in_group = np.unique(starts // _GROUP_BARS, return_index=True)
    groups = [bars[start:end] for start, end in pairwise([*starts[first_in_group].tolist(), len(bars)])]
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return pl.concat(
            pool.map(partial(_group_figures, method=method, context=context, indicators=indicators), groups)
        )


def _group_figures(
    frame: pl.DataFrame, method: Method, context: Mapping[str, pl.DataFrame], indicators: Sequence[Indicator]
) -> pl.DataFrame:
    """Each indicator frees its working arrays before the next begins, so the same memory serves them all."""
    with np.errstate(all="ignore"):
        bars = Bars(frame, context)
        is_wanted = bars.histories.is_bar.copy()
        is_wanted[bars.histories.is_bar] = frame["is_wanted"].to_numpy()
        columns = {column.name: column for indicator in indicators for column in indicator.columns}
        figures = (figure for indicator in indicators for figure in indicator.formula(bars, method))
        return pl.DataFrame([_series(name, values[is_wanted], columns.get(name)) for name, values in figures])


def _series(name: str, values: Floats, column: Column | None) -> pl.Series:
    values.round(DECIMALS, out=values)
    values[np.isinf(values)] = np.nan
    series = pl.Series(name, values, nan_to_null=True)
    if column is None or column.dtype == pl.Float64:
        return series
    if column.allowed:
        return pl.Series(name, column.allowed, column.dtype).gather(series.cast(pl.UInt32))
    return series.cast(column.dtype)
