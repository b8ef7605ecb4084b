"""Who is in the universe, and when."""

import datetime as dt

import polars as pl

from regimes.core.schemas import UNIVERSE
from regimes.core.symbols import CONTEXT_ONLY, QQQ, SPY
from regimes.tasks.context import Context
from regimes.tasks.reference import load_starter_universe
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.pending import BEGINNING, Cause, queue
from regimes.tasks.warehouse.published import published_date
from regimes.tasks.warehouse.tickers import DETAILS, describe, exchange_code

IS_MEMBER_ON_DAY = "coalesce(start_date <= $day, true) AND coalesce(end_date >= $day, true)"


def update_universe(context: Context) -> None:
    """A universe that the user names is remembered. Until then it is whatever has been loaded."""
    db, listed = context.db, context.staged.universe
    in_files = [ticker for ticker in context.staged.price_rows if ticker is not None]
    is_live = not context.request.offline and not context.request.prices
    with db.transaction():
        before = set(everyone(db))
        if listed is not None:
            _replace(context, listed)
            db.set_state("universe", "chosen")
        elif db.state("universe") is None:
            starter = load_starter_universe() if is_live and not before else UNIVERSE.to_frame()
            describe(db, starter.select(DETAILS.names()), overrides=True)
            _add(db, [*starter["ticker"], *(ticker for ticker in in_files if ticker not in CONTEXT_ONLY)])
        _add(db, [ticker for ticker in (SPY, QQQ) if is_live or ticker in in_files])
        queue(
            db,
            [(ticker, BEGINNING, Cause.LATE_DATA) for ticker in set(everyone(db)) - before if ticker != SPY],
        )


def everyone(db: Database) -> list[str]:
    """Every ticker that is or ever was a member."""
    return db.frame("SELECT DISTINCT ticker FROM universe_membership ORDER BY ticker")["ticker"].to_list()


def members_on(db: Database, day: dt.date) -> list[str]:
    query = f"SELECT DISTINCT ticker FROM universe_membership WHERE {IS_MEMBER_ON_DAY} ORDER BY ticker"
    return db.frame(query, day=day)["ticker"].to_list()


def _add(db: Database, tickers: list[str]) -> None:
    named = pl.DataFrame([{"ticker": ticker} for ticker in sorted(set(tickers))], DETAILS)
    describe(db, named, overrides=False)
    db.execute(
        "INSERT INTO universe_membership (ticker) "
        "SELECT ticker FROM named ANTI JOIN universe_membership USING (ticker)",
        named=named,
    )


def _replace(context: Context, listed: pl.DataFrame) -> None:
    """A ticker that is no longer listed keeps its history: its spell ends on the last published day."""
    db, spells = context.db, listed.select("ticker", "start_date", "end_date").unique(maintain_order=True)
    describe(db, listed.select(DETAILS.names()), overrides=True)
    if unknown := sorted(name for name in listed["exchange"].drop_nulls().unique() if not exchange_code(name)):
        context.run.notes.append(f"no calendar is known for {', '.join(unknown)}, so the symbols decide the exchange")
    db.execute("DELETE FROM universe_membership WHERE ticker IN (SELECT ticker FROM spells)", spells=spells)
    removed = {"day": published_date(db) or BEGINNING, "kept": [SPY, QQQ]}
    db.execute("UPDATE universe_membership SET end_date = least(end_date, $day) WHERE ticker NOT IN $kept", **removed)
    db.execute(
        "DELETE FROM universe_membership WHERE end_date <= $beginning OR end_date < start_date",
        beginning=BEGINNING,
    )
    db.insert("universe_membership", spells)
