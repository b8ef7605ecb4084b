"""Finishes a run's draft, and publishes it."""

import datetime as dt
import json
from typing import Any

import polars as pl

from regimes.tasks.home import Home
from regimes.tasks.home.atomic import replacing
from regimes.tasks.home.journal import Run, recent_runs
from regimes.tasks.home.outcome import ROW_COUNTS
from regimes.tasks.settings.pipeline import ComputeSettings
from regimes.tasks.warehouse.database import Database, delete_database, identifier, literal
from regimes.tasks.warehouse.draft import Draft
from regimes.tasks.warehouse.kept import publish_run
from regimes.tasks.warehouse.schema import mark_up_to_date

# DuckDB reuses freed space, but seldom hands it back.
_TOLERATED_GROWTH = 1.2
# Under this, a file grows by whole blocks and would be rewritten most nights, to save next to nothing.
_SMALL_FILE_BYTES = 16_000_000
_AS_THEY_ARE = {"run_id", "as_of", "started_at", "finished_at", "message", "is_simulated", "notes", "version"}


def finish_draft(db: Draft, home: Home, run: Run) -> None:
    """Makes the draft exactly what readers are to see, but for its alerts."""
    this_run = run.model_copy(update={"status": run.status_once_published, "finished_at": dt.datetime.now(dt.UTC)})
    # The published file has the last word on its own run, which may have died before it could say so.
    settled = (run.run_id, db.replaces_run_id)
    runs = [*(other for other in recent_runs(home) if other.run_id not in settled), this_run]
    with db.transaction():
        # An earlier run's row is corrected only if that run died between here and the rename.
        db.execute(
            "MERGE INTO runs USING journal USING (run_id) "
            "WHEN MATCHED AND runs.status <> journal.status AND journal.status <> 'undone' "
            "THEN UPDATE SET status = journal.status, message = journal.message "
            "WHEN NOT MATCHED THEN INSERT BY NAME",
            journal=pl.DataFrame(list(map(_row, runs)), infer_schema_length=None),
        )
        ready_for_readers(db, this_run)


def ready_for_readers(db: Database, run: Run) -> None:
    assert db.value("SELECT count(*) FROM pending_recompute") == 0, "a published file has no work left to do"
    db.set_state("published_as_of", str(run.as_of))
    db.set_state("published_run", run.model_dump_json())
    mark_up_to_date(db)


def publish_draft(db: Draft, home: Home, settings: ComputeSettings) -> None:
    """It can be tried again, as when Windows refuses to replace a file that a reader has open."""
    if db.is_open:
        close_compactly(db, settings.memory_limit)
    publish_run(home, db.run_id, settings.undo_runs, replaces_healthy_file=bool(db.replaces_run_id))


def close_compactly(db: Database, memory_limit: str) -> None:
    """Closes the file, and rewrites it if a bar takes up much more room than it did when the file was last new."""
    is_bloated = _is_bloated(db)
    # Closing would do this too, but would not report a full disk.
    db.execute("CHECKPOINT")
    db.close()
    if is_bloated:
        with replacing(db.path) as path:
            delete_database(path)
            with Database(path, memory_limit=memory_limit) as new:
                target = identifier(new.value("SELECT current_database()"))
                new.execute(f"ATTACH {literal(str(db.path))} AS bloated (READ_ONLY)")
                new.execute(f"COPY FROM DATABASE bloated TO {target}; DETACH bloated; CHECKPOINT")
                new.set_state("bytes_a_bar", str(_bytes_a_bar(new)))
                new.execute("CHECKPOINT")


def _is_bloated(db: Database) -> bool:
    db.execute("CHECKPOINT")
    if db.path.stat().st_size < _SMALL_FILE_BYTES:
        return False
    now, when_new = _bytes_a_bar(db), float(db.state("bytes_a_bar") or "inf")
    if now * _TOLERATED_GROWTH < when_new:
        db.set_state("bytes_a_bar", str(now))
    return now > _TOLERATED_GROWTH * when_new


def _bytes_a_bar(db: Database) -> float:
    return db.path.stat().st_size / max(int(db.value("SELECT count(*) FROM prices")), 1)


def _row(run: Run) -> dict[str, Any]:
    return {
        **run.model_dump(include=_AS_THEY_ARE),
        **{name: json.dumps(getattr(run, name)) for name in ("counts", "timings", "failures", "settings")},
        **{f"rows_{kind}": run.rows(kind) for kind in ROW_COUNTS},
        "rows_read": sum(map(run.rows, ROW_COUNTS)),
        "status": run.status.value,
        "active_tickers": run.coverage and run.coverage.active,
        "current_tickers": run.coverage and run.coverage.current,
    }
