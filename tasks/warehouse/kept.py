"""The files that runs replaced, and those that were set aside. Keeping one copies nothing."""

import stat
from contextlib import suppress
from itertools import chain, count
from pathlib import Path

from regimes.tasks.home import Home
from regimes.tasks.home.atomic import PRIVATE_FILE, PRIVATE_FOLDER, link_or_copy, move_over
from regimes.tasks.home.journal import recent_runs
from regimes.tasks.warehouse.database import log_of


def kept_files(home: Home) -> dict[int, Path]:
    """By the run that replaced each, newest first."""
    found = {int(path.stem.removeprefix("before-")): path for path in home.kept.glob("before-[0-9]*.duckdb")}
    return dict(sorted(found.items(), reverse=True))


def has_published(home: Home) -> bool:
    """Whether the home has a published file, or has lost it."""
    return bool(home.published.exists() or kept_files(home)) or any(
        run.status.has_published for run in recent_runs(home)
    )


def replace_published(home: Home, source: Path | None, keep_as: Path | None = None) -> None:
    """Renames a closed file into the published one's place, which is at no time empty. None leaves it empty."""
    if keep_as:
        keep_as.unlink(missing_ok=True)
        link_or_copy(home.published, keep_as)
    # A client that had the old file open for writing may have left a log, which would replay onto this one.
    log_of(home.published).unlink(missing_ok=True)
    if source:
        move_over(source, home.published)
    else:
        home.published.unlink(missing_ok=True)
    keep_private(home)


def publish_run(home: Home, run_id: int, undo_runs: int, *, replaces_healthy_file: bool) -> None:
    """The draft becomes the published file, and that becomes the newest of the `undo_runs` that are kept."""
    is_kept = undo_runs and replaces_healthy_file
    for path in kept_files(home).values():
        # Left by a run that died before it published.
        if home.published.exists() and path.samefile(home.published):
            path.unlink()
    replace_published(home, home.draft, home.kept / f"before-{run_id}.duckdb" if is_kept else None)
    # The labels are out by now, and the next run tries again.
    with suppress(OSError):
        for path in list(kept_files(home).values())[undo_runs:]:
            path.unlink()


def move_aside(path: Path, name: Path) -> Path:
    """Moves a file and its log to `name`, or to a numbered one. Only the user deletes these."""
    aside = unused(name)
    aside.parent.mkdir(exist_ok=True)
    path.replace(aside)
    with suppress(FileNotFoundError):
        log_of(path).replace(log_of(aside))
    return aside


def unused(path: Path) -> Path:
    """`path`, with a number if it is taken."""
    names = chain([path], (path.with_stem(f"{path.stem}-{number}") for number in count(2)))
    return next(name for name in names if not name.exists())


def keep_private(home: Home) -> None:
    """The other files hold what the published one does, so none may be more open than it."""
    with suppress(OSError):
        # That also covers the logs and spills that DuckDB creates.
        if not home.published.stat().st_mode & stat.S_IROTH:
            home.work.chmod(PRIVATE_FOLDER)
    for path in (*home.work.glob("*.duckdb"), *home.kept.glob("*.duckdb")):
        with suppress(OSError):
            if not (home.published.exists() and path.samefile(home.published)):
                path.chmod(PRIVATE_FILE)
