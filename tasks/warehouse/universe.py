"""The `universe_membership` table: who is in the universe, and when."""

import datetime as dt
import json

import polars as pl

from regimes.core.symbols import US_FUNDS
from regimes.tasks.warehouse.database import Database

WHOLE_MARKET = "us"
LISTED_FUNDS = "listed_funds"
_ON_DAY = "FROM universe_membership WHERE coalesce(start_date <= $day, true) AND coalesce(end_date >= $day, true)"


def is_whole_market(db: Database) -> bool:
    return db.state("universe") == WHOLE_MARKET


def ever_in_universe(db: Database) -> list[str]:
    return db.column("SELECT DISTINCT ticker FROM universe_membership ORDER BY ticker")


def open_members(db: Database) -> list[str]:
    """Those whose stay has no end, or everyone if all have one."""
    query = "SELECT DISTINCT ticker FROM universe_membership WHERE end_date IS NULL"
    return db.column(query) or ever_in_universe(db)


def unlisted_funds(db: Database) -> set[str]:
    """SPY and QQQ, unless the user's universe names them."""
    return {*US_FUNDS} - {*json.loads(db.state(LISTED_FUNDS) or "[]")}


def members_on(db: Database, day: dt.date) -> list[str]:
    return db.column(f"SELECT DISTINCT ticker {_ON_DAY} ORDER BY ticker", day=day)


def universe_with_last_bars(db: Database, bars: pl.DataFrame, day: dt.date) -> list[tuple[str, str, dt.date]]:
    """That day's tickers, each with its exchange and the last of its `bars` by then."""
    return db.rows(
        f"""
        SELECT ticker, exchange, max(date) FROM tickers LEFT JOIN (FROM bars WHERE date <= $day) USING (ticker)
        WHERE ticker IN (SELECT ticker {_ON_DAY}) GROUP BY ALL ORDER BY ticker
        """,
        bars=bars,
        day=day,
    )
