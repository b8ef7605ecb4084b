"""Everything that can turn a run away, done before the home changes; and the run's record, whatever its end."""

import datetime as dt
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from regimes.core.errors import BadInputError, RegimesError
from regimes.tasks.atomic import replacing
from regimes.tasks.config import Settings, load_settings
from regimes.tasks.context import Context
from regimes.tasks.gate import GateError, has_ended
from regimes.tasks.home import Home
from regimes.tasks.journal import Run, Status, exclusive, recent_runs, record
from regimes.tasks.own_strategies import load_own_strategies
from regimes.tasks.request import RunRequest
from regimes.tasks.staging import Staged, stage
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.published import is_simulated, open_published, published_date
from regimes.tasks.warehouse.schema import format_version, migrate

_SIGNS_OF_DAMAGE = ("corrupt", "checksum", "could not read")


class _UnusableError(RegimesError):
    """The working file is lost or damaged."""

    def __init__(self, home: Home, state: str) -> None:
        way_back = (
            "`regimes restore` rebuilds it from the published file"
            if home.published.exists()
            else "there is no published file to restore it from, so delete it and run again"
        )
        super().__init__(f"{home.working} {state}; {way_back}")


@contextmanager
def open_run(home: Home, request: RunRequest, now: dt.datetime | None = None) -> Iterator[Context]:
    now = now.astimezone(dt.UTC) if now else dt.datetime.now(dt.UTC)
    with ExitStack() as stack:
        # A second run is refused before it reads its files, and bad input leaves no new home behind.
        if was_in_use := home.work.exists():
            stack.enter_context(exclusive(home))
        settings = load_settings(home)
        own_strategies = load_own_strategies(home, settings)
        staged = stage(
            request,
            settings.universe.renames,
            Path(stack.enter_context(TemporaryDirectory(prefix="regimes-"))),
        )
        _check_request(home, request, staged, settings, now)
        if not was_in_use:
            stack.enter_context(exclusive(home))
        try:
            last_run_id, damage = _check_home(home, request), None
        except _UnusableError as error:
            # Raised once the run has a record, so that `status` shows it.
            last_run_id, damage = _last_published_run_id(home), error

        run = Run(
            run_id=max([last_run_id, *(run.run_id for run in recent_runs(home))]) + 1,
            started_at=now,
            is_simulated=request.is_simulated,
            settings=settings.behind_labels(),
        )
        stack.enter_context(_recorded(home, run))
        if damage:
            raise damage
        stack.enter_context(_naming_damage(home))
        if not home.working.exists():
            _create_working_file(home)
        db = stack.enter_context(Database(home.working, memory_limit=settings.compute.memory_limit))
        migrate(db)
        db.set_state("market", "simulated" if request.is_simulated else "real")
        yield Context(home, settings, request, staged, own_strategies, run, db)


def _create_working_file(home: Home) -> None:
    """Half a file, left by a full disk or a kill, would stop every later run."""
    Path(f"{home.working}.wal").unlink(missing_ok=True)
    with replacing(home.working) as draft:
        Database(draft).close()


@contextmanager
def _recorded(home: Home, run: Run) -> Iterator[None]:
    record(home, run)
    try:
        yield
    except BaseException as error:
        if not run.status.has_published:
            is_stop = not isinstance(error, Exception)
            run.status = (
                Status.INTERRUPTED if is_stop else Status.BLOCKED if isinstance(error, GateError) else Status.FAILED
            )
            run.message = f"stopped at: {run.stage or 'start-up'}" if is_stop else str(error) or type(error).__name__
        raise
    finally:
        run.finished_at = dt.datetime.now(dt.UTC)
        # On a full disk the record cannot be saved either, and the first error is the one to report.
        with suppress(OSError):
            record(home, run)


@contextmanager
def _naming_damage(home: Home) -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        if not any(sign in str(error).lower() for sign in _SIGNS_OF_DAMAGE):
            raise
        raise _UnusableError(home, f"is damaged ({error})") from error


def _check_request(home: Home, request: RunRequest, staged: Staged, settings: Settings, now: dt.datetime) -> None:
    settled_by = now - dt.timedelta(minutes=settings.fetch.settle_minutes)
    if request.as_of and not has_ended(settings.calendars, request.as_of, settled_by):
        raise BadInputError(f"--as-of {request.as_of}: that day's bars are not finished yet")
    if request.start and request.start >= (request.as_of or now.date()):
        raise BadInputError(f"--start {request.start} must be before the run's date")
    if (request.dask or settings.compute.dask) and not find_spec("prefect_dask"):
        raise BadInputError("computing on Dask needs the `dask` extra: install this package again with [dask]")
    if request.offline and not staged.price_rows and not (home.working.exists() or home.published.exists()):
        raise BadInputError(f"{home.root} holds no prices yet, so an offline run needs --prices")


def _check_home(home: Home, request: RunRequest) -> int:
    """The number of the last run that the working file knows of."""
    if not home.working.exists():
        if home.published.exists():
            raise _UnusableError(home, "is missing")
        return 0
    try:
        with Database(home.working, read_only=True) as db:
            if format_version(db) == 0:
                if home.published.exists():
                    raise _UnusableError(home, "is empty")
                return 0
            published, last_run_id = published_date(db), _last_run_id(db)
            holds_simulated = is_simulated(db) if db.state("market") else request.is_simulated
    except duckdb.Error as error:
        raise _UnusableError(home, f"cannot be opened ({error})") from error
    if holds_simulated != request.is_simulated:
        held = "the demo's simulated market" if holds_simulated else "real data"
        raise BadInputError(f"{home.root} holds {held}, and the two never share a home: name another with --home")
    if request.as_of and published and request.as_of < published:
        raise BadInputError(
            f"--as-of {request.as_of} is before the published {published}. "
            f"To look at the past, give --date {request.as_of} to scan, macro or explain"
        )
    return last_run_id


def _last_run_id(db: Database) -> int:
    return int(db.value("SELECT coalesce(max(run_id), 0) FROM runs"))


def _last_published_run_id(home: Home) -> int:
    with suppress(RegimesError, duckdb.Error), open_published(home) as db:
        return _last_run_id(db)
    return 0


def preview(home: Home, request: RunRequest) -> list[tuple[Path, dict[str, str]]]:
    """How each file would be understood."""
    with TemporaryDirectory(prefix="regimes-") as folder:
        return stage(request, load_settings(home).universe.renames, Path(folder)).understood
