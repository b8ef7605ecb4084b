"""The files that earlier runs published, kept for `regimes undo`. Each is a second name for the file, not a copy."""

from contextlib import suppress
from pathlib import Path

from regimes.tasks.home import Home
from regimes.tasks.warehouse.published import copy_database


def kept_files(home: Home) -> dict[int, Path]:
    """By the run that replaced each, newest first."""
    found = {int(path.stem.removeprefix("before-")): path for path in _folder(home).glob("before-[0-9]*.duckdb")}
    return dict(sorted(found.items(), reverse=True))


def undone_file(home: Home) -> Path:
    return _folder(home) / "undone.duckdb"


def keep_published(home: Home, run_id: int) -> None:
    """Call it before that run replaces the published file."""
    if home.published.exists():
        for path in kept_files(home).values():
            # Left by a run that died before it published.
            if path.samefile(home.published):
                path.unlink()
        link(home.published, _folder(home) / f"before-{run_id}.duckdb")


def drop_old_files(home: Home, keep: int) -> None:
    for path in (*list(kept_files(home).values())[keep:], undone_file(home)):
        # The labels are out by now, and the next run tries again.
        with suppress(OSError):
            path.unlink()


def link(source: Path, target: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    target.unlink(missing_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:  # exFAT and some network shares have no links
        copy_database(source, target)


def _folder(home: Home) -> Path:
    return home.work / "undo"
