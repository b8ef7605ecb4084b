"""Faults that strike a command inside this process, which is many times as quick as a process for each."""

import itertools
import resource
import shutil
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest import mock

from regimes.tasks.warehouse.database import Database


class _Killed(BaseException):
    pass


@contextmanager
def watching(reach):
    """Calls `reach` before each statement with its first word, and before each change of a file with its paths."""

    def watched(plain):
        def call(subject, *arguments, **given):
            if isinstance(subject, Database):
                reach(arguments[0].split()[0])
            # The journal is saved at every step, and would use up all the points.
            elif "runs.json" not in subject.name:
                reach(" ".join(["FILE", *(Path(path).name for path in (subject, *arguments))]))
            return plain(subject, *arguments, **given)

        return call

    with ExitStack() as stack:
        for owner, name in ((Database, "execute"), (Path, "replace"), (Path, "unlink"), (Path, "hardlink_to")):
            stack.enter_context(mock.patch.object(owner, name, watched(getattr(owner, name))))
        yield


@contextmanager
def killed(home, point, *, among_files):
    """Leaves the home as a kill would: as it is on the disk before that statement or change of a file, from 1."""
    passed, frozen, over = itertools.count(1), home.with_name("frozen"), []

    def reach(name):
        if not over and name.startswith("FILE") == among_files and next(passed) == point:
            over.append(subprocess.run(["cp", "-a", home, frozen], check=True))
            raise _Killed

    with suppress(_Killed), watching(reach):
        yield True
    if over:
        shutil.rmtree(home)
        frozen.rename(home)


@contextmanager
def full_disk(room):
    """A limit on the size of files fails the same writes, and needs no mount."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        yield True
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
