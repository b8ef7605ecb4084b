"""Closes the working file on a complete run, and puts a copy of it in the published one's place."""

import datetime as dt
import json
from typing import Any

import polars as pl

from regimes.tasks.context import Context
from regimes.tasks.journal import FATES, Run, Status, recent_runs
from regimes.tasks.warehouse.compaction import compact_if_bloated
from regimes.tasks.warehouse.database import Database, identifier
from regimes.tasks.warehouse.published import copy_database
from regimes.tasks.warehouse.schema import create_views


def outcome(run: Run) -> Status:
    return Status.PARTIAL if run.failures else Status.PUBLISHED


def seal(context: Context) -> None:
    """Makes the working file exactly what readers are to see."""
    db = context.db
    assert db.value("SELECT count(*) FROM pending_recompute") == 0, "a published file has no work left to do"
    _read_every_block(db)
    create_views(db)
    this_run = context.run.model_copy(update={"status": outcome(context.run), "finished_at": dt.datetime.now(dt.UTC)})
    runs = [*(run for run in recent_runs(context.home) if run.run_id != this_run.run_id), this_run]
    rows = pl.DataFrame([_row(run) for run in runs], infer_schema_length=None)
    with db.transaction():
        # An earlier run's row is corrected only if that run died between here and the copy.
        db.execute(
            "MERGE INTO runs USING journal USING (run_id) "
            "WHEN MATCHED AND runs.status <> journal.status "
            "THEN UPDATE SET status = journal.status, message = journal.message "
            "WHEN NOT MATCHED THEN INSERT BY NAME",
            journal=rows,
        )
        db.set_state("published_as_of", context.as_of.isoformat())
        db.set_state("published_run", this_run.model_dump_json())
    db.execute("CHECKPOINT")
    db.close()


def _read_every_block(db: Database) -> None:
    """DuckDB checks a block when it reads it. Damage that went unread would be copied over the one good file."""
    for (table,) in db.rows("SELECT table_name FROM duckdb_tables()"):
        db.execute(f"SELECT bit_xor(hash(COLUMNS(*))) FROM {identifier(table)}")


def compact(context: Context) -> None:
    compact_if_bloated(context.home.working, context.settings.compute.memory_limit)


def publish(context: Context) -> None:
    copy_database(context.home.working, context.home.published)
    context.run.status = outcome(context.run)


def _row(run: Run) -> dict[str, Any]:
    return {
        **run.model_dump(include={"run_id", "as_of", "started_at", "finished_at", "message", "is_simulated", "notes"}),
        **{name: json.dumps(getattr(run, name)) for name in ("counts", "timings", "failures", "settings")},
        **{f"rows_{fate}": run.rows(fate) for fate in FATES},
        "rows_read": sum(map(run.rows, FATES)),
        "status": run.status.value,
        "active_tickers": run.coverage and run.coverage.active,
        "current_tickers": run.coverage and run.coverage.current,
    }
