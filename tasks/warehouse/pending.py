"""The queue of snapshots to compute. It is written with the inputs that cause it, so a kill loses no work."""

import datetime as dt
import json
from enum import StrEnum

import polars as pl

from regimes.core.labels.table import context_symbols
from regimes.core.markets import US
from regimes.tasks.warehouse.database import Database

BEGINNING = dt.date(1800, 1, 1)
EVERY_MEMBER = None


class Cause(StrEnum):
    """In rising order: of several causes, the last is the one that a revision names."""

    LATE_DATA = "late_data"
    RESTATEMENT = "restatement"
    SETTINGS = "settings"


def queue(db: Database, work: list[tuple[str | None, dt.date, Cause]]) -> None:
    # The stored method's benchmark is the one that the snapshots read. Adopting another queues them all.
    context = context_symbols(json.loads(db.state("method") or "{}").get("market.benchmark", US.benchmark))
    queue_alone(db, [*work, *((EVERY_MEMBER, since, cause) for ticker, since, cause in work if ticker in context)])


def queue_alone(db: Database, work: list[tuple[str | None, dt.date, Cause]]) -> None:
    """For a change that leaves the closes as they are, so that no other ticker reads it."""
    schema = {"ticker": pl.String, "since": pl.Date, "cause": pl.String}
    db.insert("pending_recompute", pl.DataFrame(work, schema, orient="row"))


def strongest_cause(db: Database, tickers: list[str]) -> Cause:
    """Among the work queued for these tickers or for every member."""
    cause = db.value(
        "SELECT max(cause) FROM pending_recompute WHERE ticker IS NULL OR ticker IN $tickers", tickers=tickers
    )
    return Cause(cause or Cause.LATE_DATA)
