"""The `earnings_dates` table: reports that came, and announcements of coming ones."""

import datetime as dt
import json
from collections.abc import Iterable

import polars as pl

from regimes.core.earnings.reports import LEEWAY
from regimes.core.findings import Kind, naming
from regimes.core.schemas import EARNINGS
from regimes.tasks.home.outcome import Outcome, noted
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.draft import Draft
from regimes.tasks.warehouse.quarantine import quarantine
from regimes.tasks.warehouse.tickers import ticker_frame

_STORED = pl.Schema({**EARNINGS, "source": pl.String()})
_MISSING = "reports_missing"
# Of the providers, only the SEC gives reports that came.
LISTED_BY_USER = (
    "SELECT ticker FROM earnings_dates WHERE announced_on IS NULL AND source <> 'sec' AND date > $day - 150"
)
# Some reports are always late, so only many at once tell of a source that has stopped.
_IN_DOUBT = f"""
    SELECT ticker FROM (
        SELECT ticker, next_earnings_date < date - $leeway AS is_overdue FROM regime_snapshots
        WHERE date = $day AND next_earnings_date IS NOT NULL
    ) QUALIFY is_overdue AND avg(is_overdue::INT) OVER () > 0.1
    UNION
    SELECT ticker FROM feeds JOIN regime_snapshots ON ticker = name AND date = $day
    WHERE provider = 'sec' AND history_from IS NOT NULL AND next_earnings_date IS NOT NULL
        AND greatest(delivered_for, (whole_until AT TIME ZONE 'America/New_York')::DATE) < $day
        AND ticker NOT IN ({LISTED_BY_USER})
    ORDER BY ticker
"""


def note_missing_reports(db: Database, day: dt.date) -> Outcome:
    """Once the day's rows are in: the tickers whose dates of earnings may be out of date."""
    tickers = db.column(_IN_DOUBT, day=day, leeway=LEEWAY)
    db.set_state(_MISSING, json.dumps(tickers))
    return noted(*naming(Kind.REPORTS_MISSING, tickers))


def missing_reports(db: Database) -> list[str]:
    return list(json.loads(db.state(_MISSING) or "[]"))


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
