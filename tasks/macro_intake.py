"""Validates FRED observations, and merges them into the stored vintages."""

import datetime as dt

import polars as pl

from regimes.core.macro.vintages import STORED, merge_observations, restamp
from regimes.core.schemas import OBSERVATIONS
from regimes.tasks.context import Context
from regimes.tasks.validation import Severity, never, present, validate, within
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.pending import Cause
from regimes.tasks.warehouse.quarantine import quarantine

_KEY = ("series_id", "observation_date", "realtime_start")
_LONGEST_WEEKEND = dt.timedelta(days=4)


def is_replay(cutoff: dt.datetime, fetched_at: dt.datetime) -> bool:
    """A fetch shows what is public now, which says nothing of what was on an earlier day being replayed."""
    return fetched_at - cutoff >= _LONGEST_WEEKEND


def stored_observations(db: Database) -> pl.DataFrame:
    return db.frame("FROM macro_observations").cast(STORED).sort("series_id", "observation_date", "vintage_date")


def take_in_observations(
    context: Context, rows: pl.DataFrame, previous_fetches: dict[str, dt.datetime | None] | None = None
) -> None:
    """`rows` is `OBSERVATIONS` with `source`, `line` and `unreadable`. A live fetch gives `previous_fetches`."""
    db, counts = context.db, context.run.counts
    is_live = previous_fetches is not None and not is_replay(context.cutoff, context.now)
    # What a live fetch has seen is kept even if it came out after the day's row, so that its time is on record.
    seen_at = context.now if is_live else context.cutoff
    with db.transaction():
        everything = stored_observations(db)
        for (series_id,), incoming in _valid(context, rows).partition_by("series_id", as_dict=True).items():
            stored = everything.filter(series_id=series_id)
            merged = merge_observations(
                stored,
                incoming.select(OBSERVATIONS.names()),
                cutoff=seen_at,
                seen_at=seen_at,
                is_live=is_live,
                settings=context.settings.macro,
                previous_fetch=(previous_fetches or {}).get(series_id),
            )
            counts["macro_stored"] += merged.stored
            counts["macro_repeated"] += merged.repeats + merged.blanks
            counts["macro_deferred"] += merged.deferred
            _write(db, series_id, stored, merged.observations)


def restamp_observations(context: Context) -> None:
    context.db.replace("macro_observations", restamp(stored_observations(context.db), context.settings.macro))


def _write(db: Database, series_id: str, stored: pl.DataFrame, merged: pl.DataFrame) -> None:
    if not stored.join(merged, on=stored.columns, how="anti", nulls_equal=True).is_empty():
        db.set_state("macro_cause", Cause.RESTATEMENT)
    elif len(stored) == len(merged):
        return
    db.execute("DELETE FROM macro_observations WHERE series_id = $series_id", series_id=series_id)
    db.insert("macro_observations", merged)


def _valid(context: Context, rows: pl.DataFrame) -> pl.DataFrame:
    value, reject = pl.col("value"), Severity.QUARANTINE
    newest = pl.max_horizontal("observation_date", "realtime_start")
    versions = pl.when(value.is_finite()).then(value.filter(value.is_finite()).n_unique().over(_KEY))
    checks = [
        never("unreadable_value", reject, pl.col("unreadable").is_not_null()),
        present("missing_series", pl.col("series_id")),
        present("missing_date", pl.col("observation_date")),
        within("future_date", reject, (newest - context.now.date()).dt.total_days(), max_value=0),
        never("non_finite_value", reject, ~value.is_finite()),
        within("conflicting_repeat", reject, versions, max_value=1),
    ]
    checked = validate(context, "macro", rows, checks)
    rejected = checked.drop_nulls("reason").with_columns(ticker="series_id", date="observation_date")
    quarantine(context, "macro", rejected, ["realtime_start", "value"])
    context.run.counts["macro_quarantined"] += len(rejected)
    return checked.filter(pl.col("reason").is_null())
