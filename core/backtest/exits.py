"""Where a trade ends, and at what price. The screen's trades and the random picks both come here."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from regimes.core.backtest.market import MarketBars, Places
from regimes.core.backtest.rules import TradingRules
from regimes.core.distances import level_at
from regimes.core.schemas import Flags, Floats

# Against rounding: a low that is exactly at the stop touches it, however the prices were scaled.
_TOUCH = 1e-12
# Many trades are walked a few bars at a step, and a few trades many bars, so that a step fits the processor's cache.
_BARS_A_STEP, _SHORTEST_STEP = 16_000, 8


class ExitReason(IntEnum):
    HOLD = 0
    EXIT_WHERE = 1
    STOP = 2
    TRAIL = 3
    TARGET = 4
    STOPPED_TRADING = 5
    STILL_OPEN = 6


@dataclass(frozen=True)
class Exits:
    entry: Places
    bar: Places
    price: Floats
    is_at_open: Flags
    reason: Places
    gain: Floats
    """Before costs."""


class ExitFinder:
    """A trade is known by its signal's bar. A side is 1 for a long, and -1 for a short."""

    def __init__(self, market: MarketBars, rules: TradingRules) -> None:
        self.market, self.rules = market, rules
        self._exit_signals = np.append(np.flatnonzero(market.is_exit), len(market.day) + rules.hold)

    def can_be_traded(self, signals: Places) -> Places:
        """Those that have a fill, and an ATR if a distance needs one."""
        signals = self.market.with_a_fill(signals)
        return signals[self.market.atr_ratio[signals] > 0] if self.rules.needs_atr else signals

    def planned_bars(self, signals: Places) -> Places:
        """How long the trades last if neither a level, a halt nor the end of the bars comes between."""
        entries = self.market.fill_after(signals)
        ends = self._exit_signals[np.searchsorted(self._exit_signals, entries)]
        bars: Places = np.where(ends <= self.market.last[entries], ends + 1 - entries, self.rules.hold)
        return np.minimum(bars, self.rules.hold)

    def sides(self, signals: Places) -> Places:
        short = self.rules.short
        return np.where(self.market.is_short[signals] if short is None else np.full(len(signals), short), -1, 1)

    def exits(self, signals: Places) -> Exits:
        return self.exits_of(signals, self.planned_bars(signals), self.sides(signals))

    def exits_of(self, signals: Places, bars: Places, sides: Places) -> Exits:
        """Of trades that are planned to last so many bars."""
        market, rules, entries = self.market, self.rules, self.market.fill_after(signals)
        planned, last = market.fill_after(entries, bars), market.last[entries]
        bar, is_at_open = np.minimum(planned, last), planned <= last
        price = np.where(is_at_open, market.open[bar], market.close[bar])
        reason = np.where(
            is_at_open,
            np.where(bars < rules.hold, ExitReason.EXIT_WHERE, ExitReason.HOLD).astype(np.int8),
            np.where(market.has_stopped[entries], ExitReason.STOPPED_TRADING, ExitReason.STILL_OPEN).astype(np.int8),
        )
        for side in rules.sides if rules.levels else ():
            own = np.flatnonzero(sides == side)
            ends = bar[own] - (is_at_open[own] & ~market.is_at_close[bar[own]])
            touched, levels = self._first_touches(signals[own], entries[own], ends, side)
            is_touched = touched >= 0
            own, touched = own[is_touched], touched[is_touched]
            bar[own] = touched
            price[own], is_at_open[own], reason[own] = self._fills(touched, *levels[:, is_touched], side=side)
        return Exits(entries, bar, price, is_at_open, reason, sides * (price / market.open[entries] - 1))

    def _first_touches(self, signals: Places, entries: Places, ends: Places, side: int) -> tuple[Places, Floats]:
        """The first bar up to `ends` that reaches a level, or -1, and the stop, trail and target in force on it."""
        market, rules = self.market, self.rules
        worst, best = (market.low, market.high) if side > 0 else (market.high, market.low)
        further = np.fmax if side > 0 else np.fmin
        peak, bars = market.open[entries], entries + market.is_at_close[entries]
        atr = market.atr_ratio[signals] * market.close[signals] if rules.needs_atr else np.zeros(len(signals))
        stop, trail, target = levels = np.array(
            [
                np.full(len(peak), np.nan) if distance is None else level_at(distance, peak, atr, direction)
                for distance, direction in ((rules.stop, -side), (rules.trail, -side), (rules.target, side))
            ]
        )
        touches, walking = np.full(len(entries), -1), np.flatnonzero(bars <= ends)
        while len(walking):
            starts, end = bars[walking], ends[walking]
            width = min(max(_BARS_A_STEP // len(walking), _SHORTEST_STEP), (end - starts).max() + 1)
            # A row for each bar of the step, and a column for each trade.
            step = starts + np.arange(width)[:, None]
            floors = stop[walking]
            if rules.trail is not None:
                peaks = further.accumulate(np.vstack([peak[walking], best.take(step, mode="clip")]))
                # A bar's own high may have come after its low, so it moves the trail only from the next bar on.
                trails, peak[walking] = level_at(rules.trail, peaks[:-1], atr[walking], -side), peaks[-1]
                floors = further(floors, trails)
            is_reached = _is_through(worst.take(step, mode="clip"), floors, side)
            if rules.target is not None:
                is_reached |= _is_through(best.take(step, mode="clip"), target[walking], -side)
            is_reached &= step <= end
            is_over = is_reached.any(axis=0)
            rows = is_reached[:, is_over].argmax(axis=0)
            touches[walking[is_over]] = starts[is_over] + rows
            if rules.trail is not None:
                trail[walking[is_over]] = trails[rows, is_over]
            bars[walking] = starts + width
            walking = walking[~is_over & (starts + width <= end)]
        return touches, levels

    def _fills(
        self, bars: Places, stop: Floats, trail: Floats, target: Floats, *, side: int
    ) -> tuple[Floats, Flags, Places]:
        """The prices, which of them are opens, and the reasons.

        Nobody knows whether a bar's high or its low came first, so the stop is taken to, unless the bar opened beyond
        the target. With no open to go by, only a whole range beyond a level shows a gap.
        """
        market = self.market
        worst, best = (market.low[bars], market.high[bars])[::side]
        opening, is_trail = market.open[bars], np.isnan(stop) | (side * trail > side * stop)
        floor, has_open = np.where(is_trail, trail, stop), ~np.isnan(opening) & ~market.is_at_close[bars]
        is_gap_to_target = _is_through(np.where(has_open, opening, worst), target, -side)
        is_gap = is_gap_to_target | _is_through(np.where(has_open, opening, best), floor, side)
        is_target = is_gap_to_target | ~_is_through(worst, floor, side)
        prices = np.where(is_gap, np.where(has_open, opening, market.close[bars]), np.where(is_target, target, floor))
        reasons = np.where(is_target, ExitReason.TARGET, np.where(is_trail, ExitReason.TRAIL, ExitReason.STOP))
        return prices, is_gap & ~np.isnan(opening), reasons


def _is_through(prices: Floats, levels: Floats, side: int) -> Flags:
    """At or below the levels, or at or above them if `side` is -1. A NaN is never through."""
    return prices <= levels * (1 + _TOUCH) if side > 0 else prices >= levels * (1 - _TOUCH)
