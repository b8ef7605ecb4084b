"""Takes a home back to before its last run, inputs included."""

import datetime as dt
from dataclasses import dataclass
from pathlib import Path

import duckdb

from regimes.core.errors import BadInputError, RegimesError
from regimes.tasks.home import Home
from regimes.tasks.home.journal import Run, Status, exclusive, mark_undone, recent_runs
from regimes.tasks.warehouse.damage import fault_of, is_obstacle
from regimes.tasks.warehouse.database import Database, delete_database
from regimes.tasks.warehouse.kept import keep_private, kept_files, replace_published, set_aside, unused
from regimes.tasks.warehouse.published import open_published
from regimes.tasks.warehouse.working import Contents, has_draft, read_contents

_HOLDINGS = {
    "bars": "SELECT ticker, bars FROM tickers",
    "observations": "SELECT series_id, count(*) FROM macro_observations GROUP BY ALL",
    "headlines": "SELECT '', count(*) FROM headlines HAVING count(*) > 0",
    "events": "SELECT '', count(*) FROM events HAVING count(*) > 0",
}
Holdings = dict[str, dict[str, int]]
"""For each kind of input, the number of rows under each ticker or series."""
_NOTHING: Holdings = {kind: {} for kind in _HOLDINGS}


@dataclass(frozen=True)
class Undo:
    """What an undo would do."""

    runs: list[Run]
    """Those that it takes back, as far as the journal knows them."""
    source: Path | None
    """The file to go back to; None for an empty home."""
    day: dt.date | None
    """The date that is published afterwards."""
    now: Holdings
    then: Holdings


def plan_undo(home: Home) -> Undo:
    if not (home.working.exists() or home.published.exists()):
        raise BadInputError(f"there is no run to undo in {home.root}")
    with exclusive(home):
        return _plan(home)


def undo_run(home: Home, plan: Undo) -> list[Path]:
    """Returns where the undone files are kept. It only renames, in an order that a kill can break anywhere."""
    with exclusive(home):
        if _plan(home) != plan:
            raise RegimesError("the home has changed in the meantime, so nothing was undone: look again")
        if plan.source and (fault := fault_of(plan.source)):
            raise RegimesError(f"nothing was undone, because {plan.source} {fault}")
        kept = [set_aside(home.working, home.kept / "unpublished.duckdb")] if has_draft(home) else []
        delete_database(home.working)
        mark_undone(home, [run.run_id for run in plan.runs])
        for run_id, path in kept_files(home).items():
            # Kept by a run that then failed to publish.
            if path != plan.source and any(run.run_id == run_id for run in plan.runs):
                path.unlink()
        if plan.source != home.published and home.published.exists():
            kept.append(unused(home.kept / "undone.duckdb"))
            replace_published(home, plan.source, keep_as=kept[-1])
        keep_private(home)
    return kept


def _plan(home: Home) -> Undo:
    runs = [run for run in recent_runs(home) if run.status is not Status.UNDONE]
    published, published_holdings = Contents(), _NOTHING
    if home.published.exists() or kept_files(home):
        with open_published(home) as db:
            published, published_holdings = read_contents(db), _holdings(db)
    draft, now = _look_into(home.working) or (Contents(), published_holdings)
    source: Path | None = None
    target, then = Contents(), _NOTHING
    # What a blocked or failed run took in is only in the draft.
    if published.runs and max([draft.last_run_id, *(run.run_id for run in runs)]) > published.last_run_id:
        source, target, then = home.published, published, published_holdings
    elif published.publications > 1:
        source, target, then = _file_before(home, published)
    undone = [run for run in runs if run.run_id > target.last_run_id]
    return Undo(undone, source, target.published_day, now, then)


def _file_before(home: Home, published: Contents) -> tuple[Path, Contents, Holdings]:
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


def _look_into(path: Path) -> tuple[Contents, Holdings] | None:
    """None if the file is lost or damaged."""
    try:
        with Database(path, read_only=True) as db:
            return read_contents(db), _holdings(db)
    except duckdb.Error as error:
        if is_obstacle(error):
            raise
        return None


def _holdings(db: Database) -> Holdings:
    return {kind: dict(db.rows(query)) for kind, query in _HOLDINGS.items()}
