"""Which hits become trades, and what random picks would have made in their place."""

import numpy as np
import polars as pl

from regimes.core.backtest.exits import ExitFinder, ExitReason, Exits
from regimes.core.backtest.market import MarketBars, Places, by_day
from regimes.core.backtest.rules import TradingRules
from regimes.core.schemas import Floats

EXIT_REASONS = pl.Enum([reason.name.lower() for reason in ExitReason])
IS_OPEN = pl.col("exit_reason") == ExitReason.STILL_OPEN.name.lower()
_NEVER = np.iinfo(np.int32).max


def trade(market: MarketBars, hits: Places, rules: TradingRules) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A row for each trade, in order of entry, and for each possible split with the `trades` and `picks` it left out.

    `hits` are bars, with those of a day in the screen's order. A trade that is still open has its last close for an
    exit. One that is left out still takes up its place, since nobody knew of the jump beforehand.
    """
    finder, signals = ExitFinder(market, rules), market.with_a_fill(hits)
    # Several hits can wait for the same fill, as in a halt. The first is the one that is traded.
    in_turn = np.sort(signals)
    is_first = np.diff(market.fill_after(in_turn), prepend=-1) > 0
    if rules.max_positions is None:
        signals = _one_at_a_time(finder, in_turn[is_first])
    else:
        signals = _while_there_is_room(finder, signals[~np.isin(signals, in_turn[~is_first])], rules.max_positions)
    entries = market.fill_after(signals)
    splits = market.split_from(entries)
    holds_split = splits <= _exits(finder, signals).bar
    order = np.lexsort((entries, market.day[entries]))
    signals, entries = (bars[order[~holds_split[order]]] for bars in (signals, entries))
    exits, (baseline, splits_in_picks) = _exits(finder, signals), _random_picks(finder, signals)
    trades = {
        "ticker": market.ticker[entries],
        "signal_date": _dates(market, signals),
        "entry_date": _dates(market, entries),
        "exit_date": _dates(market, exits.bar),
        "net_return": exits.net_return,
        "bars": exits.bar - entries,
        "exit_reason": pl.Series(EXIT_REASONS.categories, dtype=EXIT_REASONS).gather(exits.reason),
        "entry_price": market.open[entries],
        "exit_price": exits.price,
        "baseline_return": baseline,
        "side": pl.Series(["long", "short"]).gather((_sides(finder, signals) < 0).astype(np.int8)),
        "entry_bar": entries,
        "is_exit_at_open": exits.is_at_open,
    }
    return pl.DataFrame(trades).fill_nan(None), _left_out(market, trades=splits[holds_split], picks=splits_in_picks)


def _dates(market: MarketBars, bars: Places) -> pl.Series:
    return pl.Series(market.day[bars]).cast(pl.Date)


def _sides(finder: ExitFinder, signals: Places) -> Places:
    short = finder.rules.short
    return np.where(finder.market.is_short[signals] if short is None else np.full(len(signals), short), -1, 1)


def _exits(finder: ExitFinder, signals: Places) -> Exits:
    entries = finder.market.fill_after(signals)
    return finder.exits(entries, finder.planned_bars(entries), _sides(finder, signals))


def _one_at_a_time(finder: ExitFinder, signals: Places) -> Places:
    """Walks all the histories at once, each from a trade to the first hit that it leaves room for."""
    entries, last = finder.market.fill_after(signals), finder.market.last[signals]
    current = np.flatnonzero(np.diff(last, prepend=-1))
    taken = [current]
    while len(current):
        exits = _exits(finder, signals[current])
        following = np.searchsorted(entries, exits.bar + ~exits.is_at_open)
        is_found = following < len(entries)
        following, current = following[is_found], current[is_found]
        current = following[last[following] == last[current]]
        taken.append(current)
    return signals[np.concatenate(taken)]


def _while_there_is_room(finder: ExitFinder, signals: Places, most: int) -> Places:
    market, taken = finder.market, [signals[:0]]
    held, free_from = market.ticker[:0], market.day[:0]
    for day, places in by_day(market.day[market.fill_after(signals)]).items():
        held, free_from = held[free_from > day], free_from[free_from > day]
        if len(held) == most:
            continue
        new = signals[places]
        new = new[~np.isin(market.ticker[new], held)][: most - len(held)]
        exits = _exits(finder, new)
        frees = np.where(exits.reason == ExitReason.STILL_OPEN, _NEVER, market.day[exits.bar] + ~exits.is_at_open)
        held, free_from = np.append(held, market.ticker[new]), np.append(free_from, frees)
        taken.append(new)
    return np.concatenate(taken)


def _random_picks(finder: ExitFinder, signals: Places) -> tuple[Floats, Places]:
    """For each trade, the mean net return of its signal day's members, on its side and for as many bars.

    Also the possible split in each pick that was left out. A pick is one member on one day.
    """
    market, means, left_out = finder.market, np.full(len(signals), np.nan), [signals[:0]]
    signed_bars = _sides(finder, signals) * finder.planned_bars(market.fill_after(signals))
    members = market.with_a_fill(np.flatnonzero(market.is_member).astype(np.int32))
    members_on = by_day(market.day[members])
    for day, trades in by_day(market.day[signals]).items():
        kinds, which = np.unique(signed_bars[trades], return_inverse=True)
        entries = market.fill_after(members[members_on[day], None])
        picks, splits = finder.exits(entries, np.abs(kinds), np.sign(kinds)), market.split_from(entries)
        is_closed, holds_split = picks.reason != ExitReason.STILL_OPEN, splits <= picks.bar
        left_out.append(splits[(is_closed & holds_split).any(axis=1), 0])
        counts = is_closed & ~holds_split
        with np.errstate(invalid="ignore"):
            means[trades] = (picks.net_return.sum(axis=0, where=counts) / counts.sum(axis=0))[which]
    return means, np.concatenate(left_out)


def _left_out(market: MarketBars, **splits: Places) -> pl.DataFrame:
    bars = np.unique(np.concatenate(list(splits.values())))
    counts = {name: np.bincount(np.searchsorted(bars, each), minlength=len(bars)) for name, each in splits.items()}
    return pl.DataFrame({"ticker": market.ticker[bars], "date": _dates(market, bars), **counts})
