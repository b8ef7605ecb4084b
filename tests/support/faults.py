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
def killed(home, point, *, among_files):
    """Leaves the home as a kill would: as it is on the disk before that statement or change of a file, from 1."""
    passed, frozen, over = itertools.count(1), home.with_name("frozen"), []

    def watching(plain):
        def call(subject, *arguments, **given):
            # The journal is saved at every step, and would use up all the points.
            if not (over or "runs.json" in str(subject)) and next(passed) == point:
                over.append(subprocess.run(["cp", "-a", home, frozen], check=True))
                raise _Killed
            return plain(subject, *arguments, **given)

        return call

    watched = [(Path, "replace"), (Path, "unlink"), (Path, "hardlink_to")] if among_files else [(Database, "execute")]
    with ExitStack() as stack, suppress(_Killed):
        for owner, name in watched:
            stack.enter_context(mock.patch.object(owner, name, watching(getattr(owner, name))))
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
