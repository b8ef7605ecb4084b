"""The `earnings_dates` table: reports that came, and announcements of coming ones."""

from collections.abc import Iterable

import polars as pl

from regimes.core.schemas import EARNINGS
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.draft import Draft
from regimes.tasks.warehouse.quarantine import quarantine
from regimes.tasks.warehouse.tickers import ticker_frame

_STORED = pl.Schema({**EARNINGS, "source": pl.String()})


def stored_earnings(db: Database, tickers: Iterable[str]) -> pl.DataFrame:
    query = "FROM earnings_dates SEMI JOIN named USING (ticker)"
    return db.frame(query, named=ticker_frame(list(tickers))).cast(_STORED)


def add_earnings(db: Database, rows: pl.DataFrame) -> None:
    db.insert("earnings_dates", rows.select(_STORED.names()))


def set_earnings_aside(db: Draft, rows: pl.DataFrame, reason: str) -> None:
    """Moves these stored rows to quarantine."""
    if rows.is_empty():
        return
    blanks = {"line": pl.lit(None, pl.Int64), "unreadable": pl.lit(None, pl.String)}
    quarantine(db, "earnings", rows.with_columns(reason=pl.lit(reason), **blanks), EARNINGS.names())
    is_same = " AND ".join(f"stored.{name} IS NOT DISTINCT FROM gone.{name}" for name in _STORED)
    db.execute(f"DELETE FROM earnings_dates AS stored USING gone WHERE {is_same}", gone=rows)
