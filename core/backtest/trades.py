"""Which hits become trades."""

import numpy as np
import polars as pl

from regimes.core.backtest.exits import ExitFinder, ExitReason
from regimes.core.backtest.market import MarketBars, Places, by_day
from regimes.core.backtest.picks import random_picks
from regimes.core.backtest.rules import TradingRules

EXIT_REASONS = pl.Enum([reason.name.lower() for reason in ExitReason])
IS_OPEN = pl.col("exit_reason") == ExitReason.STILL_OPEN.name.lower()
_NEVER = np.iinfo(np.int32).max


def trade(market: MarketBars, hits: Places, rules: TradingRules) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A row for each trade, in order of entry, and for each possible split with the `trades` and `picks` it left out.

    `hits` are bars, with those of a day in the screen's order. A trade that is still open has its last close for an
    exit. One that is left out still takes up its place, since nobody knew of the jump beforehand.
    """
    finder = ExitFinder(market, rules)
    signals = finder.can_be_traded(hits)
    # Several hits can wait for the same fill, as in a halt. The first is the one that is traded.
    in_turn = np.sort(signals)
    is_first = np.diff(market.fill_after(in_turn), prepend=-1) > 0
    if rules.max_positions is None:
        signals = _one_at_a_time(finder, in_turn[is_first])
    else:
        signals = _while_there_is_room(finder, signals[~np.isin(signals, in_turn[~is_first])], rules.max_positions)
    entries = market.fill_after(signals)
    splits = market.split_from(entries)
    holds_split = splits <= finder.exits(signals).bar
    order = np.lexsort((entries, market.day[entries]))
    signals, entries = (bars[order[~holds_split[order]]] for bars in (signals, entries))
    exits, (baseline, splits_in_picks) = finder.exits(signals), random_picks(finder, signals)
    trades = {
        "ticker": market.ticker[entries],
        "signal_date": _dates(market, signals),
        "entry_date": _dates(market, entries),
        "exit_date": _dates(market, exits.bar),
        "net_return": exits.gain - 2 * rules.cost,
        "bars": exits.bar - entries,
        "exit_reason": pl.Series(EXIT_REASONS.categories, dtype=EXIT_REASONS).gather(exits.reason),
        "entry_price": market.open[entries],
        "exit_price": exits.price,
        "baseline_return": baseline,
        "side": pl.Series(["long", "short"]).gather((finder.sides(signals) < 0).astype(np.int8)),
        "entry_bar": entries,
        "is_exit_at_open": exits.is_at_open,
    }
    return pl.DataFrame(trades).fill_nan(None), _left_out(market, trades=splits[holds_split], picks=splits_in_picks)


def _dates(market: MarketBars, bars: Places) -> pl.Series:
    return pl.Series(market.day[bars]).cast(pl.Date)


def _one_at_a_time(finder: ExitFinder, signals: Places) -> Places:
    """Walks all the histories at once, each from a trade to the first hit that it leaves room for."""
    entries, last = finder.market.fill_after(signals), finder.market.last[signals]
    current = np.flatnonzero(np.diff(last, prepend=-1))
    taken = [current]
    while len(current):
        exits = finder.exits(signals[current])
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
        exits = finder.exits(new)
        frees = np.where(exits.reason == ExitReason.STILL_OPEN, _NEVER, market.day[exits.bar] + ~exits.is_at_open)
        held, free_from = np.append(held, market.ticker[new]), np.append(free_from, frees)
        taken.append(new)
    return np.concatenate(taken)


def _left_out(market: MarketBars, **splits: Places) -> pl.DataFrame:
    bars = np.unique(np.concatenate(list(splits.values())))
    counts = {name: np.bincount(np.searchsorted(bars, each), minlength=len(bars)) for name, each in splits.items()}
    return pl.DataFrame({"ticker": market.ticker[bars], "date": _dates(market, bars), **counts})
