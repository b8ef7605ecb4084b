"""The record of recent runs, and the lock that allows one at a time.

It lies outside DuckDB, whose file a run keeps locked, so that `status` works during a run.
"""

import datetime as dt
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Any

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from regimes.core.coverage import Coverage
from regimes.core.errors import RegimesError
from regimes.tasks.atomic import replacing
from regimes.tasks.home import Home

_RUNS_KEPT = 30
# Longer than `status` holds the lock to look at it, so that a reader never turns a run away.
_LOCK_WAIT_SECONDS = 0.5

FATES = ("stored", "repeated", "deferred", "quarantined")


class RunInProgressError(RegimesError):
    """Another run holds the home."""


class Status(StrEnum):
    RUNNING = "running"
    PUBLISHED = "published"
    PARTIAL = "partial"
    BLOCKED = "blocked"
    FAILED = "failed"
    INTERRUPTED = "interrupted"

    @property
    def has_published(self) -> bool:
        return self in (Status.PUBLISHED, Status.PARTIAL)


class Run(BaseModel):
    run_id: int
    started_at: dt.datetime
    status: Status = Status.RUNNING
    is_simulated: bool = False
    finished_at: dt.datetime | None = None
    as_of: dt.date | None = None
    message: str | None = None
    stage: str | None = None
    counts: Counter[str] = Field(default_factory=Counter)
    """`prices_stored`, `macro_deferred` and so on, and `snapshots`, `revisions` and `yahoo_requests`."""
    timings: dict[str, float] = {}
    coverage: Coverage | None = None
    failures: dict[str, str] = {}
    """What could not be fetched or was refused. Any of these makes a published run partial."""
    unknown_symbols: list[str] = []
    stale_inputs: list[str] = []
    overdue_inputs: list[str] = []
    notes: list[str] = []
    settings: dict[str, Any] = {}

    def rows(self, fate: str) -> int:
        return sum(count for name, count in self.counts.items() if name.endswith(f"_{fate}"))


_RUNS = TypeAdapter(list[Run])


@contextmanager
def exclusive(home: Home) -> Iterator[None]:
    """Holds the home for one run. The system lets go of the lock when the process dies, however it dies."""
    home.work.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(home.work / "run.lock").acquire(timeout=_LOCK_WAIT_SECONDS)
    except Timeout:
        raise RunInProgressError(f"another run is in progress in {home.root}; `regimes status` shows it") from None
    with held:
        yield


def recent_runs(home: Home) -> list[Run]:
    """Oldest first. A run that was killed shows as interrupted."""
    runs = _read(home)
    if runs and runs[-1].status is Status.RUNNING:
        try:
            with FileLock(home.work / "run.lock", timeout=0):
                return _with_dead_runs_closed(_read(home))
        except (Timeout, OSError):
            pass
    return runs


def record(home: Home, run: Run) -> None:
    """Saves the state of the run that holds the lock."""
    others = _with_dead_runs_closed([other for other in _read(home) if other.run_id != run.run_id])
    with replacing(home.work / "runs.json") as draft:
        draft.write_bytes(_RUNS.dump_json([*others, run][-_RUNS_KEPT:]))


def _read(home: Home) -> list[Run]:
    try:
        return _RUNS.validate_json((home.work / "runs.json").read_bytes())
    except (FileNotFoundError, ValidationError):
        # The `runs` table holds the lasting record, so a lost journal must not stop the nights.
        return []


def _with_dead_runs_closed(runs: list[Run]) -> list[Run]:
    for run in runs:
        if run.status is Status.RUNNING:
            run.status, run.message = Status.INTERRUPTED, f"its process died at: {run.stage or 'start-up'}"
    return runs
