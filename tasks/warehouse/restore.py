"""The way back from a damaged or lost published file: the file that its run replaced."""

import datetime as dt
from dataclasses import dataclass
from pathlib import Path

from regimes.core.errors import RegimesError
from regimes.tasks.home import Home
from regimes.tasks.home.journal import Run, exclusive, mark_undone, recent_runs
from regimes.tasks.warehouse.damage import fault_of
from regimes.tasks.warehouse.kept import keep_private, kept_files, replace_published, set_aside, unused
from regimes.tasks.warehouse.published import NothingPublishedError
from regimes.tasks.warehouse.working import contents_of


@dataclass(frozen=True)
class Restored:
    day: dt.date | None
    source: Path
    """The healthy file that was used."""
    faults: list[str]
    lost: list[Run]
    """The published runs that the home no longer holds, as far as the journal knows them."""
    set_aside: list[Path]


def restore_home(home: Home) -> Restored:
    """A healthy published file stays. If that is a backup, the runs that came after it are taken back."""
    if not (home.published.exists() or home.working.exists() or kept_files(home)):
        raise NothingPublishedError(home)
    faults, aside = [], []
    with exclusive(home):
        for source in (home.published, *filter(Path.exists, [home.working]), *kept_files(home).values()):
            if not (fault := fault_of(source)):
                break
            faults.append(f"{source} {fault}")
        else:
            raise RegimesError("\n".join([*faults, f"Copy a backup to {home.published}, and restore again."]))
        if source == home.working:
            raise RegimesError(f"{faults[0]}, but nothing is lost: `regimes run` publishes the draft, {source}")
        contents = contents_of(source)
        lost = [run for run in recent_runs(home) if run.run_id > contents.last_run_id and run.status.has_published]
        if lost:
            # The next run would go on with it, and so bring those runs back.
            if home.working.exists():
                aside.append(set_aside(home.working, home.kept / "unpublished.duckdb"))
            mark_undone(home, [run.run_id for run in lost])
        if source != home.published:
            damaged = unused(home.work / "unusable.duckdb") if home.published.exists() else None
            replace_published(home, source, damaged)
            aside += filter(None, [damaged])
        keep_private(home)
    return Restored(contents.published_day, source, faults, lost, aside)
