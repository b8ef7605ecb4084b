"""All or nothing: whatever breaks, the published file is the old one or the new one, and the next run completes."""

import os
import random
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path
from unittest import mock

import duckdb
import polars as pl
import pytest

from regimes.tasks.home import Home, journal
from regimes.tasks.home.journal import recent_runs
from regimes.tasks.warehouse import schema
from regimes.tasks.warehouse import tables as blueprints
from regimes.tasks.warehouse.database import Database
from support.bars import LAST_DAY, market, on, scaled, sessions
from support.faults import full_disk, watching
from support.forked import forked, kill_at, regimes_forked
from support.homes import COMMAND, configure, fingerprint, query, regimes, run, tables

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and limits")

TABLES = ("prices", "tickers", "regime_snapshots", "macro_snapshots", "macro_inputs", "universe_membership")
BARS = market("A", "B", "C", "SPY", "^VIX", bars=120)


def contents(home):
    *stored, revisions = tables(home, *TABLES, "label_revisions")
    return [rows.rows() for rows in (*stored, revisions.drop("run_id").sort(pl.all()))]


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """A published home, a night's flags with new bars, a split and a correction, and what they should lead to."""
    folder = tmp_path_factory.mktemp("faults")
    old, new = folder / "old", folder / "new"
    configure(old, "[compute]\nbatch_bars = 250\n")
    run(old, BARS, as_of=sessions(5)[0])
    night = scaled(scaled(BARS, 0.5, pl.col("ticker") == "A"), 1.2, on("B", sessions(30)[0]))
    night.write_parquet(folder / "night.parquet")
    flags = ["run", "--offline", "--direct", "--prices", folder / "night.parquet", "--home"]
    assert regimes(*flags, shutil.copytree(old, new)).code == 0
    return old, flags, contents(new)


@pytest.fixture
def night(scene, home):
    old, flags, _ = scene
    return [*flags, shutil.copytree(old, home)]


def assert_recovers(scene, home, night):
    assert regimes(*night).code == 0
    assert contents(home) == scene[2]


@pytest.mark.parametrize("is_first_run", [False, True])
def test_kill_9_at_seeded_points(scene, tmp_path, request, is_first_run):
    old, flags, _ = scene
    start, points = tmp_path / "start", []
    configure(start, (old / "regimes.toml").read_text()) if is_first_run else shutil.copytree(old, start)
    undisturbed = shutil.copytree(start, tmp_path / "undisturbed")
    # A new process has no empty file at hand.
    with mock.patch.dict(blueprints._empty_files, clear=True), watching(points.append):
        assert regimes(*flags, undisturbed).code == 0
    before, after = None if is_first_run else contents(old), contents(undisturbed)

    # The first run has the migration. Either way the commits and the publishing are the likeliest to go wrong.
    seeded, count = random.Random(is_first_run), request.config.getoption("--kill-points") // 2
    numbered = list(enumerate(points, 1))
    publishing = [number for number, name in numbered if "regimes.duckdb" in name]
    telling = [number for number, name in numbered if name == "CREATE"][:2] if is_first_run else publishing[::-1]
    anywhere = [number for number, name in numbered if name != "COMMENT" and number < publishing[0] - 6]
    certain = telling[: max(1, count // 6)]
    chosen = [(point, 0) for point in certain]
    chosen += [(point, seeded.uniform(0, 0.004)) for point in seeded.sample(anywhere, count - len(certain))]
    for point, delay in chosen:
        home = shutil.copytree(start, tmp_path / f"{point}-{delay}")
        assert regimes_forked(*flags, home, prepare=partial(kill_at, point, delay)).code == -signal.SIGKILL
        assert (contents(home) if (home / "regimes.duckdb").exists() else None) in (before, after), point
        statuses = [run.status for run in recent_runs(Home(home))]
        # A run has no record until its draft is open.
        assert "running" not in statuses and (statuses or is_first_run)
        # What it had read stays until the next run.
        assert point not in publishing or list(home.rglob("*.parquet"))
        assert regimes(*flags, home).code == 0
        assert contents(home) == after and not list(home.rglob("*.parquet")), point


def test_a_full_disk(scene, home, night):
    published = (home / "regimes.duckdb").read_bytes()
    for room in (1000, 300_000, len(published)):
        with full_disk(room):
            result = regimes(*night)
        assert (result.code, (home / "regimes.duckdb").read_bytes()) == (1, published)
        assert "File too large" in result.err
    assert_recovers(scene, home, night)


def test_a_full_disk_on_the_first_run(home, tmp_path):
    market("A", bars=5).select("ticker", "date", "close").write_csv(prices := tmp_path / "A.csv")
    first = ["run", "--offline", "--direct", "--prices", prices, "--home", home]
    with full_disk(8000):
        result = regimes(*first)
    assert result.code == 1 and "working.duckdb" in result.err
    assert regimes(*first).code == 0


def test_a_read_only_home(home, night):
    before = fingerprint(home)
    subprocess.run(["chmod", "-R", "a-w", home], check=True)
    # Root may write anywhere, unless it gives that up.
    command = [*(["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []), *COMMAND]
    done = subprocess.run([*command, *night], capture_output=True, text=True)
    reader = subprocess.run([*command, "status", "--home", home], capture_output=True, text=True)
    subprocess.run(["chmod", "-R", "u+w", home], check=True)
    assert (done.returncode, reader.returncode, fingerprint(home)) == (1, 0, before)
    assert "Permission denied" in done.stderr and "Traceback" not in done.stderr


def test_a_second_run_is_refused_and_a_stop_is_clean(scene, home, night):
    for number, stop in enumerate((signal.SIGINT, signal.SIGTERM), 2):
        with forked(*night) as (first, output):
            next(line for line in output if "Fetch prices" in line)
            os.kill(first.pid, signal.SIGSTOP)
            second, status = regimes(*night), regimes("status", "--home", home)
            os.kill(first.pid, stop)
            os.kill(first.pid, signal.SIGCONT)
            said = output.read()
        assert second.code == 1 and "another run is in progress" in second.err
        assert "running" in status.out
        assert first.exitcode == 1 and "Stopped" in said and "Traceback" not in said
        assert f"the last run ({number}) ended as interrupted" in regimes("status", "--home", home).out
    assert_recovers(scene, home, night)


def test_a_client_that_holds_the_file_for_writing_disturbs_nothing(scene, home, night):
    code = "import duckdb, sys; c = duckdb.connect(sys.argv[1]); c.sql('DELETE FROM prices'); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-u", "-c", code, home / "regimes.duckdb"], **pipes) as client:
        client.stdout.readline()
        try:
            assert_recovers(scene, home, night)
        finally:
            client.kill()


def overwrite_the_middle(path):
    size = path.stat().st_size
    with path.open("r+b") as file:
        file.seek(size // 2)
        file.write(b"\xa5" * (size // 3))


def replace_with_an_empty_database(path):
    path.unlink()
    duckdb.connect(path).close()


DAMAGES = [lambda path: path.write_bytes(b"rubbish" * 5000), overwrite_the_middle, replace_with_an_empty_database]


@pytest.mark.parametrize("damage", [Path.unlink, *DAMAGES])
def test_a_damaged_file_displaces_no_good_one_and_is_restored_from_the_kept_one(scene, home, damage):
    old, flags, _ = scene
    night, good = [*flags, shutil.copytree(old.with_name("new"), home)], (old / "regimes.duckdb").read_bytes()
    damage(home / "regimes.duckdb")
    result = regimes(*night)
    assert result.code == 1 and "regimes restore" in result.err
    assert [path.read_bytes() for path in home.glob("work/**/*.duckdb")] == [good]
    assert "the last run (3) ended as failed" in regimes("status", "--home", home).out
    result = regimes("restore", "--home", home)
    assert (result.code, (home / "regimes.duckdb").read_bytes()) == (0, good)
    assert "is lost" in result.out and f"Run 2 for {LAST_DAY}" in result.out
    if damage is overwrite_the_middle:
        assert_recovers(scene, home, night)


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_draft_is_set_aside_and_the_run_says_so(scene, home, night, damage):
    damage(Path(shutil.copy(home / "regimes.duckdb", home / "work/working.duckdb")))
    result = regimes(*night)
    assert result.code == 3 and "It is kept as" in result.err and (home / "work/unusable.duckdb").exists()
    assert contents(home) == scene[2]


def test_a_lost_file_with_none_kept_is_never_taken_for_a_new_home(home, night, monkeypatch):
    monkeypatch.setattr(journal, "_RUNS_KEPT", 2)
    (home / "regimes.duckdb").unlink()
    for _ in range(4):
        result = regimes(*night)
        assert result.code == 1 and "regimes.duckdb is missing" in result.err
    assert "Copy a backup" in regimes("restore", "--home", home).err
    assert list(home.rglob("*.duckdb")) == []


def test_a_lost_work_folder_loses_nothing(scene, home, night):
    shutil.rmtree(home / "work")
    assert_recovers(scene, home, night)


@pytest.mark.parametrize("state", [("format_version", "999"), ("release", "999.0.0 digest")])
def test_a_home_from_a_newer_release_is_refused_untouched(home, night, state):
    with Database(home / "regimes.duckdb") as db:
        db.set_state(*state)
    before = fingerprint(home)
    for arguments in (night, ["scan", "--home", home], ["restore", "--home", home]):
        result = regimes(*arguments)
        assert result.code == 2 and "newer release" in result.err
    assert fingerprint(home) == before


def test_a_migration_applies_whole_or_not_at_all(scene, home, night, monkeypatch):
    scripts = schema.scripts
    added = ["ALTER TABLE tickers ADD COLUMN isin VARCHAR", "SELECT error('halfway')"]
    monkeypatch.setattr(schema, "scripts", lambda folder: (*scripts(folder), *added))
    assert regimes(*night).code == 1
    with duckdb.connect(home / "work/working.duckdb", read_only=True) as db:
        assert "isin" not in db.table("tickers").columns
    added.pop()
    assert regimes(*night).code == 0
    assert query(home, "SELECT count(isin), count(*), max(last_date) FROM tickers").row(0) == (0, 5, LAST_DAY)
