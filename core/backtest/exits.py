"""Where a trade ends, and at what price. The screen's trades and the random picks both come here."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from regimes.core.backtest.market import MarketBars, Places
from regimes.core.backtest.rules import TradingRules
from regimes.core.schemas import Flags, Floats

# Against rounding: a low that is exactly at the stop touches it, however the prices were scaled.
_TOUCH = 1e-12
_STRETCH = 500_000


class ExitReason(IntEnum):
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
    """A side is 1 for a long, and -1 for a short."""

    def __init__(self, market: MarketBars, rules: TradingRules) -> None:
        self.market, self.rules = market, rules
        self._exit_signals = np.append(np.flatnonzero(market.is_exit), len(market.day) + rules.hold)
        self._stop_bars = {side: self._first_touches(side) for side in rules.sides if rules.stop}

    def planned_bars(self, entries: Places) -> Places:
        """How long the trades last if neither a stop, a halt nor the end of the bars comes between."""
        signals = self._exit_signals[np.searchsorted(self._exit_signals, entries)]
        bars: Places = np.where(signals <= self.market.last[entries], signals + 1 - entries, self.rules.hold)
        return np.minimum(bars, self.rules.hold)

    def exits(self, entries: Places, bars: Places, sides: Places) -> Exits:
        """Of trades that begin at these bars' opens, and are planned to last so many bars. The three broadcast."""
        market, rules = self.market, self.rules
        planned, last = market.fill_after(entries, bars), market.last[entries]
        bar, is_at_open = np.minimum(planned, last), planned <= last
        price = np.where(is_at_open, market.open[bar], market.close[bar])
        reason = np.where(
            is_at_open,
            np.where(bars < rules.hold, ExitReason.EXIT_WHERE, ExitReason.HOLD).astype(np.int8),
            np.where(market.has_stopped[entries], ExitReason.STOPPED_TRADING, ExitReason.STILL_OPEN).astype(np.int8),
        )
        if self._stop_bars:
            touches = self._stop_bars
            touched = np.select([sides == side for side in touches], [each[entries] for each in touches.values()])
            is_stopped = (touched >= 0) & (touched < planned + market.is_at_close[bar])
            fill, is_gap = self._stop_fills(touched, self._level(entries, sides), sides)
            bar, is_at_open = np.where(is_stopped, touched, bar), np.where(is_stopped, is_gap, is_at_open)
            price = np.where(is_stopped, fill, price)
            reason[is_stopped] = ExitReason.STOP
        return Exits(bar, price, is_at_open, reason, sides * (price / market.open[entries] - 1) - 2 * rules.cost)

    def _level(self, entries: Places, sides: Places | int) -> Floats:
        return self.market.open[entries] * (1 - sides * (self.rules.stop or 0))  # type: ignore[operator]

    def _stop_fills(self, bars: Places, levels: Floats, sides: Places) -> tuple[Floats, Flags]:
        """The prices, and which are opens. With no open to go by, only a whole range beyond the level shows a gap."""
        market = self.market
        opening, best = market.open[bars], np.where(sides > 0, market.high[bars], market.low[bars])
        has_open = ~np.isnan(opening) & ~market.is_at_close[bars]
        is_gap = _is_through(np.where(has_open, opening, best), levels, sides)
        prices = np.where(is_gap, np.where(has_open, opening, market.close[bars]), levels)
        return prices, is_gap & ~np.isnan(opening)

    def _first_touches(self, side: int) -> Places:
        """For an entry on each bar, the first bar that reaches its stop before its hold is over, or -1."""
        market = self.market
        worst, touches = market.low if side > 0 else market.high, np.full(len(market.day), -1, np.int32)
        for start in range(0, len(touches), _STRETCH):
            entries: Places = start + np.flatnonzero(~np.isnan(market.open[start : start + _STRETCH]))
            levels, bars = self._level(entries, side), entries + market.is_at_close[entries]
            ends = np.minimum(market.fill_after(entries, self.rules.hold), market.last[entries])
            goes_on = bars <= ends
            while goes_on.any():
                entries, levels, bars, ends = entries[goes_on], levels[goes_on], bars[goes_on], ends[goes_on]
                is_through = _is_through(worst[bars], levels, side)
                touches[entries[is_through]] = bars[is_through]
                goes_on, bars = ~is_through & (bars < ends), bars + 1
        return touches


def _is_through(prices: Floats, levels: Floats, sides: Places | int) -> Flags:
    return sides * prices <= levels * (sides + _TOUCH)
