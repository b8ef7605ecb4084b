"""The draft that a run works on: a copy of the published file, or what an earlier run left unpublished."""

import datetime as dt
import filecmp
import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from regimes.core.errors import RegimesError
from regimes.tasks.home import Home
from regimes.tasks.home.atomic import replacing
from regimes.tasks.warehouse.damage import DamagedError, checksums_hold, fault_of
from regimes.tasks.warehouse.database import Database, delete_database, log_of
from regimes.tasks.warehouse.declarations import LAST_RUN
from regimes.tasks.warehouse.kept import has_published, keep_private, move_aside
from regimes.tasks.warehouse.published import earliest_day, open_published, published_date
from regimes.tasks.warehouse.schema import format_version
from regimes.tasks.warehouse.tables import Blueprint


class Draft(Database):
    """A draft that is open. What a run rejects or revises in it is recorded under that run."""

    replaces_run_id = 0
    """The run behind the published file; 0 if there is no healthy one."""

    def __init__(self, path: Path, run_id: int = 0, **config: Any) -> None:
        """`run_id` is 0 until a run has begun, and throughout an upgrade."""
        super().__init__(path, **config)
        self.run_id = run_id

    def begin_run(self, run_id: int) -> None:
        self.set_state("last_run", str(run_id))
        self.run_id = run_id


@dataclass(frozen=True)
class Lineage:
    last_run_id: int = 0
    """The last run that wrote to the file."""
    published_day: dt.date | None = None
    earliest_day: dt.date | None = None
    """The earliest day that the next run can be for."""
    market: str | None = None
    """`real` or `simulated`."""
    runs: tuple[tuple[int, dt.datetime], ...] = ()
    """The id and start of each run that went into it, up to the last that was ready to publish."""
    publications: int = 0
    """How many of those published."""

    def follows(self, other: "Lineage") -> bool:
        """Whether it is the other file, or grew out of it."""
        return not other.runs or other.runs[-1] in self.runs


def read_lineage(db: Database) -> Lineage:
    last_run_id = max(db.value(LAST_RUN), int(db.state("last_run") or 0))
    runs = tuple(db.rows("SELECT run_id, started_at FROM runs WHERE status <> 'undone' ORDER BY run_id"))
    publications = db.value("SELECT count(*) FROM runs WHERE status IN ('published', 'partial')")
    return Lineage(last_run_id, published_date(db), earliest_day(db), db.state("market"), runs, publications)


def lineage_of(path: Path) -> Lineage:
    with Database(path, read_only=True) as db:
        return read_lineage(db)


def published_lineage(home: Home) -> Lineage:
    with suppress(RegimesError, duckdb.Error), open_published(home) as db:
        return read_lineage(db)
    return Lineage()


def copy_published(home: Home, target: Path) -> None:
    """Damage that went unread would pass into every later file, and push the one good file out."""
    delete_database(target)
    with replacing(target, is_private=True, is_synced=False) as copy:
        shutil.copyfile(home.published, copy)
        # The copy is the one to open, since a client may have locked the original.
        if not checksums_hold(copy) and (fault := fault_of(copy)):
            raise DamagedError(home.published, fault)


def has_draft(home: Home) -> bool:
    """A mere copy of the published file, such as earlier releases keep between runs, is none."""
    if not (home.draft.exists() and home.published.exists()):
        return home.draft.exists()
    return log_of(home.draft).exists() or not filecmp.cmp(home.draft, home.published, shallow=False)


def clear_useless_draft(home: Home) -> str | None:
    """Leaves a draft only if a run should go on with it. Says so if it had to set one aside."""
    if not has_draft(home):
        delete_database(home.draft)
        return None
    if not (fault := fault_of(home.draft)):
        if lineage_of(home.draft).follows(published_lineage(home)):
            return None
        fault = "is older than the published file, or from another home"
    aside = move_aside(home.draft, home.work / "unusable.duckdb")
    return f"{home.draft} {fault}. It is kept as {aside}; give again any files that were not published"


@contextmanager
def open_draft(home: Home, blueprint: Blueprint, memory_limit: str) -> Iterator[Draft]:
    """Call it after `clear_useless_draft`. A new draft goes again unless a run begins in it."""
    is_new = not home.draft.exists()
    if is_new:
        _start_draft(home, blueprint)
    keep_private(home)
    with _flushed_meanwhile(home.draft):
        db = Draft(home.draft, memory_limit=memory_limit)
        try:
            if not format_version(db):
                raise DamagedError(home.published, "is empty")
            if is_new:
                db.replaces_run_id = read_lineage(db).last_run_id
            elif not fault_of(home.published):
                db.replaces_run_id = published_lineage(home).last_run_id
            yield db
        finally:
            db.close()
            if is_new and not db.run_id:
                delete_database(home.draft)


def _start_draft(home: Home, blueprint: Blueprint) -> None:
    if home.published.exists():
        copy_published(home, home.draft)
    elif has_published(home):
        raise DamagedError(home.published, "is missing")
    else:
        with replacing(home.draft, is_private=True) as empty:
            blueprint.write_empty_file(empty)


@contextmanager
def _flushed_meanwhile(path: Path) -> Iterator[None]:
    """So that publishing need not wait for the disk. Closing the file sooner would drop DuckDB's lock on it."""
    with ExitStack() as stack:
        if os.name == "posix":  # Windows would refuse DuckDB a file that is open
            file = stack.enter_context(path.open("rb"))
            stack.enter_context(ThreadPoolExecutor(1)).submit(os.fsync, file)
        yield
