"""Where a trade ends, and at what price. The screen's trades and the random picks both come here."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from regimes.core.backtest.rules import Rules
from regimes.core.backtest.tape import Flags, Places, Tape
from regimes.core.figures.windows import Floats

# Against rounding: a low that is exactly at the stop touches it, however the prices were scaled.
_TOUCH = 1e-12
_STRETCH = 500_000


class Reason(IntEnum):
    HOLD = 0
    EXIT_WHERE = 1
    STOP = 2
    STOPPED_TRADING = 3
    STILL_OPEN = 4


@dataclass(frozen=True)
class Exits:
    bar: Places
    price: Floats
    is_at_open: Flags
    reason: Places
    net_return: Floats


class ExitFinder:
    def __init__(self, tape: Tape, rules: Rules) -> None:
        self.tape, self.rules = tape, rules
        self._exit_signals = np.append(np.flatnonzero(tape.is_exit), len(tape.day) + rules.hold)
        self._stop_bars = None if rules.stop is None else self._first_touches()

    def planned_bars(self, entries: Places) -> Places:
        """How long the trades last if neither a stop nor the end of the bars comes first."""
        signals = self._exit_signals[np.searchsorted(self._exit_signals, entries)]
        bars: Places = np.where(signals <= self.tape.last[entries], signals + 1 - entries, self.rules.hold)
        return np.minimum(bars, self.rules.hold)

    def exits(self, entries: Places, bars: Places) -> Exits:
        """Of trades that begin at these bars' opens, and are planned to last so many bars. The two broadcast."""
        tape, rules = self.tape, self.rules
        planned, last = entries + bars, tape.last[entries]
        bar, is_at_open = np.minimum(planned, last), planned <= last
        price = np.where(is_at_open, tape.open[bar], tape.close[bar])
        reason = np.where(
            is_at_open,
            np.where(bars < rules.hold, Reason.EXIT_WHERE, Reason.HOLD).astype(np.int8),
            np.where(tape.has_stopped[entries], Reason.STOPPED_TRADING, Reason.STILL_OPEN).astype(np.int8),
        )
        if self._stop_bars is not None:
            touched, level = self._stop_bars[entries], self._level(entries)
            is_stopped = (touched >= 0) & (touched < planned)
            is_gap = self._is_through(tape.open[touched], level)
            bar, is_at_open = np.where(is_stopped, touched, bar), np.where(is_stopped, is_gap, is_at_open)
            price = np.where(is_stopped, np.where(is_gap, tape.open[touched], level), price)
            reason[is_stopped] = Reason.STOP
        return Exits(bar, price, is_at_open, reason, rules.side * (price / tape.open[entries] - 1) - 2 * rules.cost)

    def _level(self, entries: Places) -> Floats:
        return self.tape.open[entries] * (1 - self.rules.side * (self.rules.stop or 0))

    def _is_through(self, prices: Floats, levels: Floats) -> Flags:
        return prices >= levels * (1 - _TOUCH) if self.rules.short else prices <= levels * (1 + _TOUCH)

    def _first_touches(self) -> Places:
        """For an entry on each bar, the first bar of its hold that reaches its stop, or -1."""
        tape = self.tape
        assert tape.worst is not None
        touches = np.full(len(tape.day), -1, np.int32)
        for start in range(0, len(touches), _STRETCH):
            entries: Places = np.arange(start, min(start + _STRETCH, len(touches)))
            levels, room = self._level(entries), tape.last[entries] - entries
            for later in range(min(self.rules.hold, room.max() + 1)):
                is_through = self._is_through(tape.worst[entries + later], levels)
                touches[entries[is_through]] = entries[is_through] + later
                goes_on = ~is_through & (room > later)
                entries, levels, room = entries[goes_on], levels[goes_on], room[goes_on]
        return touches
