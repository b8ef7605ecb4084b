"""Running the product in a test, as a user would."""

import contextlib
import datetime as dt
import io
import os
import subprocess
import sys
from dataclasses import dataclass
from unittest import mock

from regimes.cli.app import main
from regimes.flows import runner
from regimes.tasks.home import Home
from regimes.tasks.home.outcome import ROW_COUNTS
from regimes.tasks.settings.request import RunRequest
from regimes.tasks.warehouse.published import open_published
from support.bars import assert_same

COMMAND = [sys.executable, "-c", "from regimes.cli.app import main; main()"]


@dataclass
class Result:
    code: int
    out: str
    err: str


def regimes(*arguments):
    """The command, in this process."""
    out, err, code = io.StringIO(), io.StringIO(), 0
    argv = mock.patch.object(sys, "argv", ["regimes", *map(str, arguments)])
    with argv, contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main()
        except SystemExit as stop:
            code = stop.code or 0
    return Result(code, out.getvalue(), err.getvalue())


def regimes_process(*arguments, env=None, **options):
    """The command, in a process of its own."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=600,
        **options,
    )
    return Result(done.returncode, done.stdout, done.stderr)


def run(home, bars=None, *, now=None, offline=True, **request):
    """A direct run, on a frame of bars if given. Returns its record."""
    if bars is not None:
        path = home.with_name(f"{home.name}-bars.parquet")
        bars.write_parquet(path)
        request["prices"] = [path]
    return runner.run(Home(home), RunRequest(offline=offline, **request), direct=True, now=now)


def query(home, sql, **given):
    with open_published(Home(home)) as db:
        return db.frame(sql, **given)


def configure(home, toml):
    home.mkdir(parents=True, exist_ok=True)
    (home / "regimes.toml").write_text(toml)


def day(text):
    return dt.date.fromisoformat(text)


def tables(home, *names):
    """Opening a home takes longer than reading a small table."""
    with open_published(Home(home)) as db:
        return [db.frame(f"FROM {name} ORDER BY ALL") for name in names]


def table(home, name):
    return tables(home, name)[0]


def assert_same_tables(home, other, *names):
    for ours, theirs in zip(tables(home, *names), tables(other, *names), strict=True):
        # A column that an upgrade adds comes last.
        by_name = ours.select(sorted(ours.columns, key=theirs.columns.index))
        assert_same(by_name, theirs)


def assert_same_labels(home, other):
    assert_same_tables(home, other, "regime_snapshots", "macro_snapshots", "macro_votes")


def row_counts(record, dataset="prices"):
    """Stored, repeated, deferred, quarantined."""
    return tuple(record.counts[f"{dataset}_{kind}"] for kind in ROW_COUNTS)


def fingerprint(home):
    """Every file's bytes, apart from the lock's."""
    return {path: path.read_bytes() for path in home.rglob("*") if path.is_file() and path.suffix != ".lock"}
