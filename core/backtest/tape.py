"""Every ticker's bars, end to end in flat arrays. A bar is known by its place in them."""

import datetime as dt
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regimes.core.figures.windows import Floats
from regimes.core.settings import BarSettings

Places = NDArray[np.signedinteger]
Flags = NDArray[np.bool_]
_COLUMNS = ("ticker", "date", "open", "close", "worst", "is_member", "is_exit")


@dataclass(frozen=True)
class Tape:
    ticker: Places
    day: Places
    """Days since 1970."""
    open: Floats
    close: Floats
    worst: Floats | None
    """The low, or the high for a short. Only a stop needs it."""
    is_member: Flags
    """Whether a screen could have picked the bar: it has a label, and its ticker was in the universe."""
    is_exit: Flags
    last: Places
    """The last bar of each bar's history."""
    has_stopped: Flags
    """Whether the ticker has stopped trading by the end, so that no bar is still to come after that last one."""

    @classmethod
    def of(cls, bars: pl.DataFrame, end: dt.date, settings: BarSettings) -> "Tape":
        """`bars` is adjusted and sorted by `ticker`, a number, and `date`. It has a column for each given field.

        It is emptied a column at a time, so that a whole market is never in memory twice.
        """
        columns = {name: bars.drop_in_place(name).to_physical().to_numpy() for name in _COLUMNS if name in bars}
        ticker, day = columns.pop("ticker"), columns.pop("date")
        is_last = np.ones(len(day), bool)
        is_last[:-1] = (np.diff(ticker) != 0) | (np.diff(day) > settings.history_gap_days)
        lasts = np.flatnonzero(is_last).astype(np.int32)
        lengths = np.diff(lasts, prepend=-1)
        missed = np.busday_count(day[lasts].astype("datetime64[D]"), np.datetime64(end))
        return cls(
            ticker,
            day,
            columns["open"],
            columns["close"],
            columns.get("worst"),
            columns["is_member"],
            columns["is_exit"],
            np.repeat(lasts, lengths),
            np.repeat(missed > settings.carry_sessions, lengths),
        )

    def with_next_bar(self, bars: Places) -> Places:
        """Those that can be acted on."""
        return bars[self.last[bars] > bars]


def by_day(days: Places) -> dict[int, Places]:
    """The places in `days` of each day, in order."""
    order = np.argsort(days, kind="stable")
    found, starts = np.unique(days[order], return_index=True)
    return dict(zip(found.tolist(), np.split(order, starts[1:]), strict=False))
