"""The record of recent runs, and the lock that allows one at a time.

It lies outside DuckDB, whose file a run keeps locked, so that `status` works during a run.
"""

import datetime as dt
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from typing import Any

from filelock import FileLock, Timeout
from pydantic import AliasChoices, BaseModel, Field, TypeAdapter, ValidationError, computed_field

from regimes.core.bars.coverage import Coverage, GateError
from regimes.core.errors import RegimesError, message_of
from regimes.core.findings import Finding, Kind
from regimes.tasks.home import Home
from regimes.tasks.home.atomic import replacing
from regimes.tasks.home.outcome import Outcome

_RUNS_KEPT = 30
# Longer than `status` holds the lock to look at it, so that a reader never turns a run away.
_LOCK_WAIT_SECONDS = 0.5


class RunInProgressError(RegimesError):
    """Another run holds the home."""


class Status(StrEnum):
    RUNNING = "running"
    PUBLISHED = "published"
    PARTIAL = "partial"
    BLOCKED = "blocked"
    FAILED = "failed"
    INTERRUPTED = "interrupted"
    UNDONE = "undone"

    @property
    def stands(self) -> bool:
        """Whether the run has ended, and has not been taken back."""
        return self not in (Status.RUNNING, Status.UNDONE)

    @property
    def has_published(self) -> bool:
        return self in (Status.PUBLISHED, Status.PARTIAL)


class PossibleSplits(BaseModel):
    tickers: int
    """How many members are in that doubt."""
    lines: dict[str, str]
    """For the first few, the line of `[bars.splits]` that settles it."""
    has_table: bool
    """Whether the settings have that table already."""


class Run(BaseModel):
    run_id: int
    started_at: dt.datetime
    version: str | None = None
    status: Status = Status.RUNNING
    is_simulated: bool = False
    finished_at: dt.datetime | None = None
    as_of: dt.date | None = None
    message: str | None = None
    stage: str | None = None
    counts: Counter[str] = Field(default_factory=Counter)
    """`prices_stored`, `macro_deferred` and so on, and `snapshots`, `revisions` and `PROVIDER_requests`."""
    timings: dict[str, float] = {}
    coverage: Coverage | None = None
    failures: dict[str, str] = {}
    """What could not be fetched or was refused. Any of these makes a published run partial."""
    unknown_symbols: list[str] = []
    stale_inputs: list[str] = []
    overdue_inputs: list[str] = []
    possible_splits: PossibleSplits | None = None
    rate_warnings: list[Finding] = []
    """The exchange rates that the home needs, and that are missing or stale."""
    findings: list[Finding] = Field(default=[], validation_alias=AliasChoices("findings", "notes"))
    settings: dict[str, Any] = {}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def notes(self) -> list[str]:
        """A missing benchmark is more than a note: `run_findings` tells it."""
        return [finding.message for finding in self.findings if finding.kind is not Kind.NO_BENCHMARK]

    @property
    def status_once_published(self) -> Status:
        return Status.PARTIAL if self.failures else Status.PUBLISHED

    def add(self, outcome: Outcome) -> None:
        self.counts.update(outcome.counts)
        self.findings += outcome.findings
        self.failures |= outcome.failures
        self.unknown_symbols += outcome.unknown_symbols

    def rows(self, kind: str) -> int:
        return sum(count for name, count in self.counts.items() if name.endswith(f"_{kind}"))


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
    _write(home, [*others, run])


def amend(home: Home, run_ids: Collection[int], **changes: object) -> None:
    """Call it with the lock held."""
    runs = _with_dead_runs_closed(_read(home))
    _write(home, [run.model_copy(update=changes) if run.run_id in run_ids else run for run in runs])


@contextmanager
def recorded(home: Home, run: Run) -> Iterator[None]:
    """Keeps the run's record true, however it ends."""
    record(home, run)
    try:
        yield
    except BaseException as error:
        if not run.status.has_published:
            is_stop = not isinstance(error, Exception)
            run.status = (
                Status.INTERRUPTED if is_stop else Status.BLOCKED if isinstance(error, GateError) else Status.FAILED
            )
            run.message = f"stopped at: {run.stage or 'start-up'}" if is_stop else message_of(error)
        raise
    finally:
        run.finished_at = dt.datetime.now(dt.UTC)
        # On a full disk the record cannot be saved either, and the first error is the one to report.
        with suppress(OSError):
            record(home, run)


def _read(home: Home) -> list[Run]:
    try:
        return _RUNS.validate_json((home.work / "runs.json").read_bytes())
    except (FileNotFoundError, ValidationError):
        # The `runs` table holds the lasting record, so a lost journal must not stop the nights.
        return []


def _write(home: Home, runs: list[Run]) -> None:
    # However many have failed since, the last that published tells a lost file from a new home.
    last_published = [run for run in runs if run.status.has_published][-1:]
    older = [run for run in runs[:-_RUNS_KEPT] if run in last_published]
    with replacing(home.work / "runs.json") as path:
        path.write_bytes(_RUNS.dump_json([*older, *runs[-_RUNS_KEPT:]]))


def _with_dead_runs_closed(runs: list[Run]) -> list[Run]:
    for run in runs:
        if run.status is Status.RUNNING:
            run.status, run.message = Status.INTERRUPTED, f"its process died at: {run.stage or 'start-up'}"
    return runs
