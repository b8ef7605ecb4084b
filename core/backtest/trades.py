"""Which hits become trades, and what random picks would have made in their place."""

import numpy as np
import polars as pl

from regimes.core.backtest.exits import ExitFinder, Reason
from regimes.core.backtest.rules import Rules
from regimes.core.backtest.tape import Places, Tape, by_day
from regimes.core.figures.windows import Floats

EXIT_REASONS = pl.Enum([reason.name.lower() for reason in Reason])
IS_OPEN = pl.col("exit_reason") == Reason.STILL_OPEN.name.lower()
_NEVER = np.iinfo(np.int32).max


def trade(tape: Tape, hits: Places, rules: Rules) -> pl.DataFrame:
    """A row for each trade, in order of entry. `hits` are bars, with those of a day in the screen's order.

    A trade that is still open has its last close for an exit.
    """
    finder, entries = ExitFinder(tape, rules), tape.with_next_bar(hits) + 1
    if rules.max_positions is None:
        entries = _one_at_a_time(finder, np.sort(entries))
    else:
        entries = _while_there_is_room(finder, entries, rules.max_positions)
    entries = entries[np.lexsort((entries, tape.day[entries]))]
    planned = finder.planned_bars(entries)
    exits = finder.exits(entries, planned)
    return pl.DataFrame(
        {
            "ticker": tape.ticker[entries],
            "signal_date": pl.Series(tape.day[entries - 1]).cast(pl.Date),
            "entry_date": pl.Series(tape.day[entries]).cast(pl.Date),
            "exit_date": pl.Series(tape.day[exits.bar]).cast(pl.Date),
            "net_return": exits.net_return,
            "bars": exits.bar - entries,
            "exit_reason": pl.Series(EXIT_REASONS.categories, dtype=EXIT_REASONS).gather(exits.reason),
            "entry_price": tape.open[entries],
            "exit_price": exits.price,
            "baseline_return": _random_picks(finder, entries, planned),
            "entry_bar": entries,
            "is_exit_at_open": exits.is_at_open,
        }
    ).fill_nan(None)


def _one_at_a_time(finder: ExitFinder, entries: Places) -> Places:
    """Walks all the histories at once, each from a trade to the first hit that it leaves room for."""
    last = finder.tape.last[entries]
    current = np.flatnonzero(np.diff(last, prepend=-1))
    taken = [current]
    while len(current):
        exits = finder.exits(entries[current], finder.planned_bars(entries[current]))
        following = np.searchsorted(entries, exits.bar + ~exits.is_at_open)
        is_found = following < len(entries)
        following, current = following[is_found], current[is_found]
        current = following[last[following] == last[current]]
        taken.append(current)
    return entries[np.concatenate(taken)]


def _while_there_is_room(finder: ExitFinder, entries: Places, most: int) -> Places:
    tape, taken = finder.tape, [entries[:0]]
    held, free_from = tape.ticker[:0], tape.day[:0]
    for day, places in by_day(tape.day[entries]).items():
        held, free_from = held[free_from > day], free_from[free_from > day]
        if len(held) == most:
            continue
        new = entries[places]
        new = new[~np.isin(tape.ticker[new], held)][: most - len(held)]
        exits = finder.exits(new, finder.planned_bars(new))
        frees = np.where(exits.reason == Reason.STILL_OPEN, _NEVER, tape.day[exits.bar] + ~exits.is_at_open)
        held, free_from = np.append(held, tape.ticker[new]), np.append(free_from, frees)
        taken.append(new)
    return np.concatenate(taken)


def _random_picks(finder: ExitFinder, entries: Places, planned: Places) -> Floats:
    """For each trade, the mean net return of its signal day's members, held for as many bars with the same stop."""
    tape, means = finder.tape, np.full(len(entries), np.nan)
    members = tape.with_next_bar(np.flatnonzero(tape.is_member).astype(np.int32))
    members_on = by_day(tape.day[members])
    for day, trades in by_day(tape.day[entries - 1]).items():
        lengths, which = np.unique(planned[trades], return_inverse=True)
        picks = finder.exits(members[members_on[day], None] + 1, lengths)
        is_closed = picks.reason != Reason.STILL_OPEN
        with np.errstate(invalid="ignore"):
            means[trades] = (picks.net_return.sum(axis=0, where=is_closed) / is_closed.sum(axis=0))[which]
    return means
