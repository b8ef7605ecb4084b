"""Replacing a file so that a reader, or a crash, meets the old one or the new one."""

import errno
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from regimes.tasks.home.refusals import raise_if_no_room

PRIVATE_FILE, PRIVATE_FOLDER = 0o600, 0o700


@contextmanager
def replacing(path: Path, *, is_private: bool = False, is_synced: bool = True) -> Iterator[Path]:
    """Yields an empty file beside `path` to write to, and moves it into place once it is on the disk.

    It is open to those whom the old one was open to. `is_private` settles that for a path with no file yet.
    Without `is_synced`, getting it onto the disk is left to the caller.
    """
    new = path.with_name(f".{path.name}.draft")
    new.unlink(missing_ok=True)  # a killed process may have left one
    try:
        new.touch(PRIVATE_FILE if is_private or path.exists() else 0o666, exist_ok=False)
        yield new
        if is_synced:
            _sync(new)
        copy_access(path, new)
        new.replace(path)
    except Exception:
        raise_if_no_room(new)
        raise
    finally:
        new.unlink(missing_ok=True)


def move_over(source: Path, path: Path) -> None:
    """As `replacing`, for a private file that is written already."""
    _sync(source)
    copy_access(path, source)
    try:
        if not path.exists() or source.stat().st_gid == path.stat().st_gid:
            source.replace(path)
            return
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
    # Only a file born in that folder is on its disk, or gets a group of which this user is no member.
    with replacing(path, is_private=True) as new:
        shutil.copyfile(source, new)
    source.unlink()


def link_or_copy(source: Path, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        path.hardlink_to(source)
    except OSError:  # FAT and many network drives have no links
        # Half a copy must not stand under that name.
        shutil.copy2(source, new := path.with_name(f".{path.name}.draft"), follow_symlinks=False)
        new.replace(path)


def _sync(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def copy_access(old: Path, new: Path) -> None:
    """Gives `new` the owner, group, mode and access list of `old`, as far as this user and this disk can."""
    if not old.exists():
        return
    wanted = old.stat()
    for owner in (wanted.st_uid, -1) if hasattr(os, "chown") else ():
        with suppress(OSError):
            os.chown(new, owner, wanted.st_gid)
    with suppress(OSError):
        if new.stat().st_gid == wanted.st_gid:
            shutil.copystat(old, new)
            os.utime(new)
        else:  # what one group was given must not pass to another
            new.chmod(stat.S_IMODE(wanted.st_mode) & ~stat.S_IRWXG)
