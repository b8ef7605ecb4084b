"""Takes a home back to a kept file, inputs included: to undo a run, or because the published file is damaged."""

import datetime as dt
from dataclasses import dataclass
from pathlib import Path

import duckdb

from regimes.core.errors import BadInputError, RegimesError
from regimes.tasks.home import Home
from regimes.tasks.home.journal import Run, Status, amend, exclusive, recent_runs
from regimes.tasks.warehouse.damage import fault_of, is_obstacle
from regimes.tasks.warehouse.database import Database, delete_database
from regimes.tasks.warehouse.draft import Lineage, has_draft, lineage_of, read_lineage
from regimes.tasks.warehouse.kept import has_published, keep_private, kept_files, move_aside, replace_published, unused
from regimes.tasks.warehouse.published import NothingPublishedError, open_published

_COUNTS = {
    "bars": "SELECT ticker, bars FROM tickers",
    "observations": "SELECT series_id, count(*) FROM macro_observations GROUP BY ALL",
    "headlines": "SELECT '', count(*) FROM headlines HAVING count(*) > 0",
    "events": "SELECT '', count(*) FROM events HAVING count(*) > 0",
    "earnings dates": "SELECT ticker, count(*) FROM earnings_dates GROUP BY ALL",
    "exchange rates": "SELECT base || '/' || currency, count(*) FROM exchange_rates GROUP BY ALL",
}
RowCounts = dict[str, dict[str, int]]
"""For each kind of input, the number of rows under each ticker or series."""
_NOTHING: RowCounts = {kind: {} for kind in _COUNTS}


@dataclass(frozen=True)
class Undo:
    """What an undo would do."""

    runs: list[Run]
    """Those that it takes back, as far as the journal knows them."""
    source: Path | None
    """The file to go back to; None for an empty home."""
    day: dt.date | None
    """The date that is published afterwards."""
    now: RowCounts
    then: RowCounts
    replaced_rates: dict[str, int]
    """By pair, how many exchange rates get their earlier value back."""


@dataclass(frozen=True)
class Restored:
    day: dt.date | None
    source: Path
    """The healthy file that was used."""
    faults: list[str]
    lost: list[Run]
    """The published runs that the home no longer holds, as far as the journal knows them."""
    set_aside: list[Path]


def plan_undo(home: Home) -> Undo:
    if not (home.draft.exists() or home.published.exists()):
        raise BadInputError(f"there is no run to undo in {home.root}")
    with exclusive(home):
        return _plan(home)


def undo_run(home: Home, plan: Undo) -> list[Path]:
    """Returns where the undone files are kept."""
    with exclusive(home):
        if _plan(home) != plan:
            raise RegimesError("the home has changed in the meantime, so nothing was undone: look again")
        if plan.source and (fault := fault_of(plan.source)):
            raise RegimesError(f"nothing was undone, because {plan.source} {fault}")
        undone = _go_back(home, plan.source, plan.runs, home.kept / "undone.duckdb")
        # Kept by a run that then failed to publish.
        for run_id in kept_files(home).keys() & {run.run_id for run in plan.runs}:
            kept_files(home)[run_id].unlink()
    return undone


def restore_home(home: Home) -> Restored:
    """A healthy published file stays. If that is a backup, the runs that came after it are taken back."""
    if not (has_published(home) or home.draft.exists()):
        raise NothingPublishedError(home)
    faults = []
    with exclusive(home):
        for source in (home.published, *filter(Path.exists, [home.draft]), *kept_files(home).values()):
            if not (fault := fault_of(source)):
                break
            faults.append(f"{source} {fault}")
        else:
            advice = f"Copy a backup to {home.published}, and restore again. To start afresh, use a new --home."
            raise RegimesError("\n".join([*faults, advice]))
        if source == home.draft:
            raise RegimesError(f"{faults[0]}, but nothing is lost: `regimes run` publishes the draft, {source}")
        lineage = lineage_of(source)
        lost = [run for run in recent_runs(home) if run.run_id > lineage.last_run_id and run.status.has_published]
        aside = _go_back(home, source, lost, home.work / "unusable.duckdb") if faults or lost else []
    return Restored(lineage.published_day, source, faults, lost, aside)


def _go_back(home: Home, source: Path | None, runs: list[Run], keep_as: Path) -> list[Path]:
    """Returns the files that it set aside. It only renames, in an order that a kill can break anywhere."""
    # The next run would go on with the draft, and so bring those runs back.
    aside = [move_aside(home.draft, home.kept / "unpublished.duckdb")] if has_draft(home) else []
    delete_database(home.draft)
    amend(home, [run.run_id for run in runs], status=Status.UNDONE)
    if source != home.published:
        kept = unused(keep_as) if home.published.exists() else None
        replace_published(home, source, kept)
        aside += filter(None, [kept])
    keep_private(home)
    return aside


def _plan(home: Home) -> Undo:
    runs = [run for run in recent_runs(home) if run.status is not Status.UNDONE]
    published, published_counts = Lineage(), _NOTHING
    if has_published(home):
        with open_published(home) as db:
            published, published_counts = read_lineage(db), _counts(db)
    in_draft = _look_into(home.draft)
    draft, now = in_draft or (Lineage(), published_counts)
    source: Path | None = None
    target, then = Lineage(), _NOTHING
    # What a blocked or failed run took in is only in the draft.
    if published.runs and max([draft.last_run_id, *(run.run_id for run in runs)]) > published.last_run_id:
        source, target, then = home.published, published, published_counts
    elif published.publications > 1:
        source, target, then = _file_before(home, published)
    undone = [run for run in runs if run.run_id > target.last_run_id]
    has_rates = now["exchange rates"] and then["exchange rates"]
    replaced = _replaced_rates(home.draft if in_draft else home.published, source) if source and has_rates else {}
    return Undo(undone, source, target.published_day, now, then, replaced)


def _replaced_rates(*paths: Path) -> dict[str, int]:
    """A count of rows does not show them."""
    rates = []
    for path in paths:
        with Database(path, read_only=True) as db:
            rates.append(db.frame("SELECT base || '/' || currency AS pair, date, rate FROM exchange_rates"))
    both = rates[0].join(rates[1], on=["pair", "date"])
    return dict(both.filter(both["rate"] != both["rate_right"]).group_by("pair").len().sort("pair").rows())


def _file_before(home: Home, published: Lineage) -> tuple[Path, Lineage, RowCounts]:
    for run_id, path in kept_files(home).items():
        if run_id <= published.last_run_id:
            if not (found := _look_into(path)):
                raise RegimesError(f"the last run cannot be undone, because {path} is damaged")
            if published.follows(found[0]) and found[0].last_run_id < published.last_run_id:
                return path, *found
    raise BadInputError(
        f"the home as it was before run {published.last_run_id} is not kept, so that run cannot be undone. "
        "`regimes remove` and `regimes run --replace` mend one ticker or series; compute.undo_runs keeps more runs"
    )


def _look_into(path: Path) -> tuple[Lineage, RowCounts] | None:
    """None if the file is lost or damaged."""
    try:
        with Database(path, read_only=True) as db:
            return read_lineage(db), _counts(db)
    except duckdb.Error as error:
        if is_obstacle(error):
            raise
        return None


def _counts(db: Database) -> RowCounts:
    """A kept file may be of a release that lacked a table."""
    tables = set(db.column("SELECT table_name FROM duckdb_tables()"))
    return _NOTHING | {kind: dict(db.rows(query)) for kind, query in _COUNTS.items() if tables & set(query.split())}
