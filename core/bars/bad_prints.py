"""Bad prints: a few bars far from the price, on no heavy volume, after which the price is back where it was."""

import math
from collections.abc import Mapping
from itertools import islice
from statistics import median

import numpy as np
import polars as pl

from regimes.core.bars.histories import IS_SAME_TICKER, number_bars
from regimes.core.bars.tape import TRADED_SHARE, USUAL_BARS, Tape, is_unit_sized
from regimes.core.bars.validity import EVENT_COLUMNS
from regimes.core.schemas import Floats
from regimes.core.settings import BadPrintSettings, BarSettings

_BACK_SHARE = 1 / 3
_NO_VOLUME = 0.01
_ORDINARY_VOLUME = 2
_SETTLED_BARS = 5


def may_end_a_print(settings: BadPrintSettings) -> pl.Expr:
    """Whether a bar is far enough from the one before to be the way back from a bad print."""
    return IS_SAME_TICKER & (pl.col("close").log().diff().abs() >= (1 - _BACK_SHARE) * math.log(settings.smallest))


def find_bad_prints(bars: pl.DataFrame, settings: BarSettings, subunits: Mapping[str, bool] | None = None) -> pl.Series:
    """Whether each bar is one. `bars` is valid, and sorted by ticker and date.

    Each is judged on the day that the price comes back, from the bars kept until then. So bars that come one night at
    a time end as they would in one piece.
    """
    found: set[int] = set()
    ends = bars.select(may_end_a_print(settings.bad_prints).arg_true()).to_series()
    if len(ends):
        tape = Tape(number_bars(bars, settings.history_gap_days), settings, subunits or {})
        level = np.log(tape.column("close"))
        for end in ends:
            kept = (row for row in range(end - 1, tape.first_row(end) - 1, -1) if row not in found)
            found.update(_print_before(tape, level, end, list(islice(kept, settings.bad_prints.bars + USUAL_BARS))))
    return pl.repeat(False, len(bars), eager=True).scatter(sorted(found), True).alias("is_bad_print")


def _print_before(tape: Tape, level: Floats, end: int, kept: list[int]) -> list[int]:
    """`kept` has the rows before `end`, newest first."""
    smallest = math.log(tape.settings.bad_prints.smallest)
    for count in range(1, min(tape.settings.bad_prints.bars + 1, len(kept))):
        run, before = kept[:count], kept[count : count + USUAL_BARS]
        if (miss := abs(level[end] - level[before[0]])) >= smallest:
            continue
        away = level[run] - level[before[0]]
        is_back = miss < _BACK_SHARE * np.abs(away).min()
        # After a real spike, the ordinary price would itself look like a print.
        was_settled = abs(level[before[0]] - median(level[before[:_SETTLED_BARS]])) < smallest
        if is_back and was_settled and _is_print(tape, run, away, before, end, level[end] - level[run[0]]):
            return run
    return []


def _is_print(tape: Tape, run: list[int], away: Floats, before: list[int], end: int, way_back: float) -> bool:
    settings, volume = tape.settings.bad_prints, tape.volume[run]
    share = float(volume.max()) / tape.usual_volume(before)
    if share <= _NO_VOLUME:
        needed = settings.on_no_volume
    elif is_unit_sized(np.append(away, way_back), tape.settings).all() and tape.may_change_unit(end):
        return False  # `adjust` puts these bars in the unit of the others
    elif share <= _ORDINARY_VOLUME:
        needed = settings.on_ordinary_volume
    elif not (volume > 0).any():
        needed = settings.on_unknown_volume
    else:
        needed = settings.on_heavy_volume if (away < 0).all() else math.inf
    if not (tape.volume[before] > 0).mean() >= TRADED_SHARE:
        # Where trades are rare, one far from the last may well be real.
        needed = max(needed, settings.on_unknown_volume)
    # A stale quote is no witness against a trade.
    is_contradicted = not ((volume > 0).any() and tape.volume[end] == 0)
    is_vouched_for = any(row in tape.declared for row in (*run, end))
    if np.abs(away).min() < math.log(needed) or not is_contradicted or is_vouched_for:
        return False
    # The day's event would be lost with its bar.
    return not any((tape.bars[event][row] or 0) > 0 for event in EVENT_COLUMNS for row in run)
