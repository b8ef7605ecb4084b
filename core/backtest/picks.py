"""What random picks of the same forecast risk would have made in each trade's place."""

import numpy as np
from numpy.typing import NDArray

from regimes.core.backtest.exits import ExitFinder, ExitReason
from regimes.core.backtest.market import MarketBars, Places
from regimes.core.schemas import Floats

# A band holds the root of the day's members, within these. In a smaller one a trade is too much its own yardstick.
_BAND_SIZES = (10, 25)
# No forecast counts as calmer or wilder than these, and a missing one counts as the calmest.
_RISKS = (0.01, 50)
_RISK_BITS, _BAR_BITS, _STEPS_A_DOUBLING = 15, 31, 2048
_STRETCH = 100_000


def random_picks(finder: ExitFinder, signals: Places) -> tuple[Floats, Places]:
    """For each trade, the net return of its band: the members that were nearest to it in risk on its signal day.

    The band is traded in equal parts, on the trade's side and for as many bars, with a stake that evens out what is
    left of the difference in risk. The trade is one of its band, so buying everything has no edge.
    Also gives the possible split in each pick that was left out. A pick is one member on one day.
    """
    market, members = finder.market, _members_in_order(finder)
    starts, sizes = _bands(market, members, signals)
    signed_bars = finder.sides(signals) * finder.planned_bars(signals)
    # Trades that share a band, a side and a length share their picks.
    kinds = starts * (2 * finder.rules.hold + 1) + signed_bars
    _, firsts, kind = np.unique(kinds, return_index=True, return_inverse=True)
    (gains, risks), left_out = np.empty((2, len(firsts))), [signals[:0]]
    for part in np.array_split(np.arange(len(firsts)), sizes[firsts].sum() // _STRETCH + 1):
        trades = firsts[part]
        which, place = np.nonzero(np.arange(sizes[trades].max(initial=0)) < sizes[trades, None])
        bars = members[starts[trades][which] + place] % (1 << _BAR_BITS)
        # Bars are read much faster in the order in which they lie in memory.
        bars, which = np.divmod(np.sort(bars * _STRETCH + which), _STRETCH)
        planned = signed_bars[trades][which]
        picks = finder.exits_of(bars, np.abs(planned), np.sign(planned))
        is_closed, holds_split = picks.reason != ExitReason.STILL_OPEN, market.split_from(picks.entry) <= picks.bar
        left_out.append(bars[is_closed & holds_split])
        counts = is_closed & ~holds_split
        gains[part], risks[part] = (np.bincount(which, each * counts) for each in (picks.gain, _risk(market, bars)))
    splits = market.split_from(market.fill_after(np.unique(np.concatenate(left_out))))
    stakes = _risk(market, signals) / np.where(risks > 0, risks, np.nan)[kind]
    return gains[kind] * stakes - 2 * finder.rules.cost, splits


def _risk(market: MarketBars, bars: Places) -> Floats:
    known = market.risk[bars].astype(float) if len(market.risk) else np.zeros(len(bars))
    return np.fmin(np.fmax(known, _RISKS[0]), _RISKS[1])


def _keys(market: MarketBars, bars: Places) -> NDArray[np.int64]:
    """The day, the risk and the bar as one number, which sorts many times faster and leaner than three."""
    steps = (_STEPS_A_DOUBLING * np.log2(_risk(market, bars) / _RISKS[0])).astype(np.int64)
    return (((market.day[bars].astype(np.int64) << _RISK_BITS) + steps) << _BAR_BITS) + bars


def _members_in_order(finder: ExitFinder) -> NDArray[np.int64]:
    """The keys of all that could be picked."""
    is_member = finder.market.is_member
    keys, count = np.empty(np.count_nonzero(is_member), np.int64), 0
    for start in range(0, len(is_member), _STRETCH):
        bars = finder.can_be_traded(start + np.flatnonzero(is_member[start : start + _STRETCH]))
        keys[count : count + len(bars)] = _keys(finder.market, bars)
        count += len(bars)
    keys[:count].sort()
    return keys[:count]


def _bands(market: MarketBars, members: NDArray[np.int64], signals: Places) -> tuple[Places, Places]:
    """Where each signal's band starts among the members, and its size. A day's bands differ in size by 1 at most."""
    days = market.day[signals].astype(np.int64)
    first, end = (np.searchsorted(members, day << (_RISK_BITS + _BAR_BITS)) for day in (days, days + 1))
    count, rank = end - first, np.searchsorted(members, _keys(market, signals)) - first
    bands = np.maximum(count // np.sqrt(count).astype(np.int64).clip(*_BAND_SIZES), 1)
    band = ((rank + 1) * bands - 1) // count
    start = band * count // bands
    return first + start, (band + 1) * count // bands - start
