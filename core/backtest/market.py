"""Every ticker's bars, end to end in flat arrays. A bar is known by its place in them."""

import datetime as dt
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regimes.core.schemas import Flags, Floats
from regimes.core.settings import BarSettings

Places = NDArray[np.signedinteger]
_FIGURES = ("open", "high", "low", "close", "atr_ratio", "risk")
_FLAGS = ("is_at_close", "is_member", "is_exit", "is_short", "is_halted", "is_split")


@dataclass(frozen=True)
class MarketBars:
    ticker: Places
    day: Places
    """Days since 1970."""
    open: Floats
    """Where an order fills. NaN if none does."""
    high: Floats
    low: Floats
    """Like the high, NaN on a halted bar, and empty unless a stop or a target needs it."""
    close: Floats
    atr_ratio: Floats
    """Empty unless a distance is in ATRs."""
    risk: Floats
    """The volatility by which random picks are matched. NaN if it is not known."""
    is_at_close: Flags
    """Whether `open` is the close, for want of any opens."""
    is_member: Flags
    """Whether a screen could have picked the bar: it has a label, and its ticker was in the universe."""
    is_exit: Flags
    is_short: Flags
    """Whether a hit on the bar is sold short, where each has its own side."""
    last: Places
    """The last bar of each bar's history that traded."""
    has_stopped: Flags
    """Whether the ticker has stopped trading by the end, so that no bar is still to come after that last one."""
    next_fill: Places
    """The first bar from this one on where an order fills, in any history. It runs to one place past the end."""
    possible_splits: Places
    """The bars that jumped as a split does, and then the place past the end."""

    @classmethod
    def of(cls, bars: pl.DataFrame, end: dt.date, settings: BarSettings) -> "MarketBars":
        """`bars` is adjusted and sorted by `ticker`, a number, and `date`. A flag that it lacks is false.

        It is emptied a column at a time, so that a whole market is never in memory twice.
        """
        ticker, day = (bars.drop_in_place(name).to_physical().to_numpy() for name in ("ticker", "date"))
        columns: dict[str, Any] = dict.fromkeys(_FIGURES, np.empty(0)) | dict.fromkeys(_FLAGS, np.zeros(len(day), bool))
        columns |= {name: bars.drop_in_place(name).to_numpy() for name in columns if name in bars}
        is_first = np.ones(len(day), bool)
        is_first[1:] = (np.diff(ticker) != 0) | (np.diff(day) > settings.history_gap_days)
        firsts = np.flatnonzero(is_first)
        lengths, places = np.diff(firsts, append=len(day)), np.arange(len(day) + 1, dtype=np.int32)
        lasts = np.maximum.reduceat(places[:-1] * (is_first | ~columns.pop("is_halted")), firsts)
        missed = np.busday_count(day[lasts].astype("datetime64[D]"), np.datetime64(end))
        places[:-1][np.isnan(columns["open"])] = len(day)
        return cls(
            ticker,
            day,
            last=np.repeat(lasts, lengths),
            has_stopped=np.repeat(missed > settings.carry_sessions, lengths),
            next_fill=np.minimum.accumulate(places[::-1])[::-1],
            possible_splits=np.append(np.flatnonzero(columns.pop("is_split")), len(day)),
            **columns,
        )

    def fill_after(self, bars: Places, later: Places | int = 1) -> Places:
        """Where an order that is due so many bars later fills. It is past `last` if none does."""
        due: Places = np.minimum(bars + later, np.maximum(bars, self.last[bars]) + 1)
        return self.next_fill[due]

    def with_a_fill(self, bars: Places) -> Places:
        """Those that can be acted on."""
        return bars[self.fill_after(bars) <= self.last[bars]]

    def split_from(self, entries: Places) -> Places:
        """The first possible split, in any history, that is still to come when these are filled."""
        return self.possible_splits[np.searchsorted(self.possible_splits, entries + self.is_at_close[entries])]


def by_day(days: Places) -> dict[int, Places]:
    """The places in `days` of each day, in order."""
    order = np.argsort(days, kind="stable")
    found, starts = np.unique(days[order], return_index=True)
    return dict(zip(found.tolist(), np.split(order, starts[1:]), strict=False))
