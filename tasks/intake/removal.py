"""Takes a ticker or a series out of a home, as if it had never come."""

from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from regimes.core.errors import BadInputError
from regimes.tasks.home import Home
from regimes.tasks.home.outcome import Outcome, noted
from regimes.tasks.intake.merging import set_aside
from regimes.tasks.intake.renames import under_own_symbols
from regimes.tasks.intake.series import set_series_aside
from regimes.tasks.settings import Settings
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.draft import Draft
from regimes.tasks.warehouse.earnings import set_earnings_aside, stored_earnings
from regimes.tasks.warehouse.renamed import joined_symbols
from regimes.tasks.warehouse.universe import ever_in_universe

_STORED = """
    SELECT ticker, 'bars', bars, first_date, last_date FROM tickers
    UNION ALL
    SELECT series_id, 'observations', count(*), min(observation_date), max(observation_date)
    FROM macro_observations GROUP BY ALL
    UNION ALL
    SELECT ticker, 'earnings dates', count(*), min(date), max(date) FROM earnings_dates GROUP BY ALL
"""


def describe_removal(home: Home, names: Sequence[str]) -> list[str]:
    """A line for each thing that would go. Refuses a name that the home does not hold."""
    held: dict[tuple[str, str], tuple[Any, ...]] = {}
    joined: dict[str, str] = {}
    # A removal that was interrupted has left the draft, and is still published.
    for path in filter(Path.exists, (home.published, home.draft)):
        with Database(path, read_only=True) as db:
            held |= {row[:2]: row for row in db.rows(_STORED)}
            joined |= joined_symbols(db)
            members = {*ever_in_universe(db)}
    stored = held.values()
    known = {*(name for name, *_ in stored), *joined}
    if unknown := [name for name in names if name not in known]:
        guess = "".join(f"; did you mean {name}?" for name in get_close_matches(unknown[0], known, 1))
        raise BadInputError(f"{home.root} holds no ticker or series {', '.join(unknown)}{guess}")
    if members and members <= {*names}:
        raise BadInputError(
            "that would leave no ticker to publish: load the right one first, or take the run back with `regimes undo`"
        )
    return [
        *(
            f"{name}: {rows:,} {kind}"
            + (f" from {first} to {last}" if rows else "")
            + (", and labels" if name in members and kind == "bars" else "")
            for name, kind, rows, first, last in stored
            if name in names
        ),
        *(f"{name}: its part of {joined[name]}'s history" for name in names if name in joined),
    ]


def remove_names(db: Draft, names: Sequence[str], settings: Settings) -> Outcome:
    """A symbol goes with those that are stored under it. The rows stay in quarantine."""
    symbols = [*names, *(old for old, new in joined_symbols(db).items() if new in names)]
    with under_own_symbols(db, settings, symbols) as renames:
        tickers = db.column("SELECT ticker FROM tickers WHERE ticker IN $symbols", symbols=symbols)
        set_aside(db, tickers, "removed")
        set_earnings_aside(db, stored_earnings(db, symbols), "removed")
        for table in ("tickers", "universe_membership", "quality_warnings"):
            db.execute(f"DELETE FROM {table} WHERE ticker IN $symbols", symbols=symbols)
        db.execute("DELETE FROM feeds WHERE name IN $symbols", symbols=symbols)
        set_series_aside(db, list(names), "removed")
    return noted(f"removed {', '.join(names)}; the rows are in quarantine", *renames)
