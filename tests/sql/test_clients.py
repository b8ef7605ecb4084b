"""Other programs on the published file."""

import json
import os
import subprocess
import sys

import pytest

from support.bars import market
from support.homes import day, query, regimes, run

# Prints its version, and then each query's rows as sorted text.
CLIENT = """
import duckdb, json, sys
db = duckdb.connect(sys.argv[1], read_only=True, config={"autoinstall_known_extensions": False})
db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false").fetchall()
print(duckdb.__version__, flush=True)
for line in sys.stdin:
    rows = db.execute(f"SELECT COLUMNS(*)::VARCHAR FROM ({line})").fetchall()
    print(json.dumps(sorted(rows, key=str)), flush=True)
"""


def client(python, home):
    command = [python, "-I", "-c", CLIENT, home / "regimes.duckdb"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def ask(process, sql):
    print(sql, file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())


@pytest.fixture
def old_python():
    if not (python := os.environ.get("OLD_DUCKDB_PYTHON")):
        missing = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        missing("needs DuckDB 1.1: set OLD_DUCKDB_PYTHON to a Python that has it")
    return python


def test_duckdb_1_1_reads_every_view_and_gets_the_same_rows(old_python, awkward_home):
    views = query(awkward_home, "SELECT view_name FROM duckdb_views() WHERE NOT internal")["view_name"].to_list()
    assert "latest_scan" in views
    with client(old_python, awkward_home) as old, client(sys.executable, awkward_home) as new:
        assert old.stdout.readline().startswith("1.1.")
        new.stdout.readline()
        for relation in (*views, "scan_as_of(DATE '2023-06-03')"):
            assert ask(old, f"FROM {relation}") == ask(new, f"FROM {relation}") != [], relation
        assert ask(old, "SELECT date FROM macro_as_of(DATE '2024-05-05')") == [["2024-05-03"]]


def test_a_connection_held_open_does_not_disturb_a_run(tmp_path):
    home, bars, newest = tmp_path / "home", market("SPY", "AAA", bars=80), "SELECT max(date) FROM latest_scan"
    run(home, bars, as_of=day("2024-03-07"))
    with client(sys.executable, home) as dashboard:
        dashboard.stdout.readline()
        assert ask(dashboard, newest) == [["2024-03-07"]]
        assert run(home, bars).status == "published"
        assert ask(dashboard, newest) == [["2024-03-07"]]
        assert query(home, newest).item() == day("2024-03-08")


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM prices",
        "DROP VIEW latest_scan",
        "CREATE TABLE mine AS SELECT 1",
        "SELECT 1; UPDATE tickers SET name = 'x'",
        "EXPLAIN ANALYZE DELETE FROM prices",
        "COPY tickers TO '{folder}/out.csv'",
        "EXPLAIN ANALYZE COPY tickers TO '{folder}/out.csv'",
        "EXPORT DATABASE '{folder}/out'",
        "ATTACH '{folder}/other.duckdb'",
        "SET enable_external_access = true",
        "FROM query('DELETE FROM prices')",
    ],
)
def test_sql_changes_nothing_and_writes_no_file(awkward_home, tmp_path, statement):
    published = tmp_path / "regimes.duckdb"
    published.write_bytes(before := (awkward_home / published.name).read_bytes())
    assert regimes("sql", statement.format(folder=tmp_path), "--home", tmp_path).code == 2
    assert list(tmp_path.iterdir()) == [published]
    assert published.read_bytes() == before
