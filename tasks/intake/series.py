"""Validates economic series, and merges them into the stored vintages."""

import datetime as dt
from collections.abc import Collection, Mapping

import polars as pl

from regimes.core.bars.validity import LARGEST, Between, Present
from regimes.core.macro.dating import STORED
from regimes.core.macro.vintages import merge_observations
from regimes.core.schemas import OBSERVATIONS
from regimes.tasks.home.outcome import Outcome, counted, noted
from regimes.tasks.intake.expectations import (
    IS_READABLE,
    QUARANTINED_VALUES,
    CheckSettings,
    Judged,
    expect,
    judge,
    rejecting,
)
from regimes.tasks.intake.timing import RunTime
from regimes.tasks.settings import Settings
from regimes.tasks.sources.interface import Dataset
from regimes.tasks.sources.shipped import load_release_delays
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.draft import Draft
from regimes.tasks.warehouse.pending import BEGINNING, Cause
from regimes.tasks.warehouse.quarantine import quarantine

_LONGEST_WEEKEND = dt.timedelta(days=4)


def is_replay(cutoff: dt.datetime, fetched_at: dt.datetime) -> bool:
    """A fetch shows what is public now, which says nothing of what was on an earlier day being replayed."""
    return fetched_at - cutoff >= _LONGEST_WEEKEND


def stored_observations(db: Database) -> pl.DataFrame:
    return db.frame("FROM macro_observations").cast(STORED).sort("series_id", "observation_date", "vintage_date")


def check_observations(delivered: pl.DataFrame, settings: CheckSettings, time: RunTime) -> list[Judged]:
    rows = delivered.unique([*OBSERVATIONS, "unreadable"], keep="first", maintain_order=True)
    key = ["series_id", "observation_date", "vintage"]
    is_unique = expect("ExpectCompoundColumnsToBeUnique", column_list=key, ignore_row_if="any_value_is_missing")
    checks = [
        IS_READABLE,
        rejecting("missing_series", Present("series_id")),
        rejecting("missing_date", Present("observation_date")),
        rejecting("future_date", Between("days_ahead", high=0)),
        rejecting("non_finite_value", Between("value", -LARGEST, LARGEST)),
        rejecting("conflicting_repeat", is_unique),
        *settings.own(Dataset.MACRO),
    ]
    measures = {
        "days_ahead": (pl.max_horizontal("observation_date", "realtime_start") - time.now.date()).dt.total_days(),
        # Two values conflict only if both are numbers. Latest values all share one vintage.
        "vintage": pl.when(pl.col("value").is_finite()).then(pl.col("realtime_start").fill_null(BEGINNING)),
    }
    rows = rows.with_columns(ticker="series_id", date="observation_date")
    return [judge(Dataset.MACRO, rows, checks, measures, repeated=len(delivered) - len(rows))]


def store_observations(
    db: Draft,
    valid: pl.DataFrame,
    settings: Settings,
    time: RunTime,
    previous_fetches: Mapping[str, dt.datetime | None] | None,
    replace: Collection[str],
) -> Outcome:
    """A live fetch gives `previous_fetches`: when each series was last seen. Those in `replace` start afresh."""
    is_live = previous_fetches is not None and not is_replay(time.cutoff, time.now)
    # What a live fetch has seen is kept even if it came out after the day's row, so that its time is on record.
    seen_at = time.now if is_live else time.cutoff
    macro = settings.macro.with_delays(load_release_delays())
    everything, outcome = stored_observations(db), Outcome()
    for (series_id,), incoming in valid.partition_by("series_id", as_dict=True).items():
        stored = everything.filter(series_id=series_id)
        merged = merge_observations(
            stored.clear() if series_id in replace else stored,
            incoming.select(OBSERVATIONS.names()),
            cutoff=seen_at,
            seen_at=seen_at,
            is_live=is_live,
            settings=macro,
            previous_fetch=(previous_fetches or {}).get(series_id),
        )
        if series_id in replace and merged.stored:
            set_series_aside(db, [series_id], "replaced")
            db.insert("macro_observations", merged.observations)
            outcome += noted(f"{series_id}: replaced; its old values are in quarantine")
        elif series_id not in replace:
            _write(db, series_id, stored, merged.observations)
            if previous_fetches is None:
                outcome += _note_wholesale_revision(series_id, stored, merged.observations)
        repeated = merged.repeats + merged.blanks
        outcome += counted(Dataset.MACRO, stored=merged.stored, repeated=repeated, deferred=merged.deferred)
    return outcome


def set_series_aside(db: Draft, series_ids: list[str], reason: str) -> None:
    """Moves their stored observations to quarantine."""
    rows = db.frame(
        "SELECT series_id AS ticker, observation_date AS date, vintage_date AS realtime_start, value, "
        "$reason AS reason, 'macro_observations' AS source, NULL::BIGINT AS line, NULL::VARCHAR AS unreadable "
        "FROM macro_observations WHERE series_id IN $series_ids",
        reason=reason,
        series_ids=series_ids,
    )
    quarantine(db, Dataset.MACRO, rows, QUARANTINED_VALUES[Dataset.MACRO])
    db.execute("DELETE FROM macro_observations WHERE series_id IN $series_ids", series_ids=series_ids)
    db.set_state("macro_cause", Cause.RESTATEMENT)


def _note_wholesale_revision(series_id: str, stored: pl.DataFrame, merged: pl.DataFrame) -> Outcome:
    """The right file after a wrong one looks like this, and mends no past label."""
    added = merged.drop_nulls("first_seen_at").join(
        stored, on=["observation_date", "vintage_date", "value"], how="anti"
    )
    revised = added.join(stored, on="observation_date", how="semi")["observation_date"].n_unique()
    if revised <= stored["observation_date"].n_unique() / 2:
        return Outcome()
    return noted(
        f"{series_id}: {revised:,} stored values differ, and count as revised only from this run's date. "
        f"If the earlier file was wrong, run again with --replace {series_id}"
    )


def _write(db: Database, series_id: str, stored: pl.DataFrame, merged: pl.DataFrame) -> None:
    if not stored.join(merged, on=stored.columns, how="anti", nulls_equal=True).is_empty():
        db.set_state("macro_cause", Cause.RESTATEMENT)
    elif len(stored) == len(merged):
        return
    db.execute("DELETE FROM macro_observations WHERE series_id = $series_id", series_id=series_id)
    db.insert("macro_observations", merged)
