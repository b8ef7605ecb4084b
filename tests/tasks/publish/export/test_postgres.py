import json
import shutil
import socket
import uuid
from collections import Counter
from pathlib import Path
from runpy import run_path
from unittest import mock

import duckdb
import psycopg
import pytest

from regimes.tasks.home import Home
from regimes.tasks.publish.export import postgres, send
from regimes.tasks.settings import load_settings
from support.bars import on, scaled
from support.homes import configure, day, query, regimes, run, tables

LABELS = 3 * (399 - 60)


@pytest.fixture
def url(postgres_server):
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{postgres_server}/postgres", autocommit=True) as pg:
        pg.execute(f"CREATE DATABASE {name}")
    return f"{postgres_server}/{name}"


@pytest.fixture
def pg(url):
    with psycopg.connect(url, autocommit=True) as connection:
        yield connection


def export(home, url, *flags):
    """The rows sent for each table."""
    result = regimes("export", "--home", home, "--to", url, *flags)
    assert result.code == 0, result.err
    return {line.split()[0]: int(line.split()[2]) for line in result.out.splitlines()[2:-1]}


def assert_equal(home, pg, wanted=None):
    wanted = wanted or load_settings(Home(home)).export.tables
    for table, ours in zip(wanted, tables(home, *wanted), strict=True):
        cursor = pg.execute(f"SELECT * FROM regimes.{table} LIMIT 0")
        names = [column.name for column in cursor.description if column.name != "_row"]
        cursor.execute(f"""SELECT "{'", "'.join(names)}" FROM regimes.{table}""")
        assert sorted(names) == sorted(ours.columns)
        lists = [ours.schema[name].is_nested() for name in names]
        theirs = (
            [json.loads(v) if v and is_list else v for v, is_list in zip(row, lists, strict=True)] for row in cursor
        )
        assert counted(theirs) == counted(ours.select(names).rows()), table


def counted(rows):
    return Counter(tuple(tuple(value) if isinstance(value, list) else value for value in row) for row in rows)


def row_versions(pg):
    return set(pg.execute("SELECT ticker, date, xmin::text FROM regimes.regime_snapshots"))


def test_a_night_and_a_restatement_send_only_changes_and_store_no_password(home, bars, url, pg, monkeypatch):
    assert export(home, url)["regime_snapshots"] == LABELS
    assert_equal(home, pg)
    assert set(export(home, url).values()) == {0}
    pg.execute("SET search_path = regimes")
    for sql in run_path(str(Path(__file__).parents[4] / "bi/starter.py"))["DATASETS"].values():
        assert pg.execute(sql).rowcount == len(query(home, sql)) > 0, sql

    first = row_versions(pg)
    run(home, bars)
    assert export(home, url)["regime_snapshots"] == 3
    assert_equal(home, pg)
    second = row_versions(pg)
    assert first < second

    monkeypatch.setenv("REGIMES_EXPORT__POSTGRES_URL", url)
    configure(home, '[export]\nnightly = true\nformat = "postgres"')
    assert run(home, scaled(bars, 1.2, on("AAA", day("2023-06-01")))).status == "published"
    assert query(home, "SELECT count(*) FROM label_revisions").item() > 0
    assert_equal(home, pg)
    assert not [path for path in home.rglob("*") if path.is_file() and b"test-secret" in path.read_bytes()]
    assert {(ticker, date.year) for ticker, date, _ in row_versions(pg) - second} == {("AAA", 2023), ("AAA", 2024)}


def test_removed_rows_changed_columns_and_odd_text(home, change, url, pg):
    configure(home, '[export]\ntables = ["regime_snapshots", "tickers", "latest_scan"]')
    export(home, url)
    pg.execute("CREATE VIEW mine AS SELECT ticker FROM regimes.regime_snapshots")
    for edit in (
        "DELETE FROM regime_snapshots WHERE ticker = 'BBB' OR date IN ('2023-06-01', '2024-03-07')",
        "ALTER TABLE regime_snapshots RENAME beta TO own_beta; ALTER TABLE regime_snapshots ALTER kurtosis TYPE TEXT",
        """UPDATE tickers SET sector = '', name = '=x''); DROP "é", %s \\' || chr(10) || '\\.' || chr(10)""",
    ):
        change(edit)
        export(home, url)
        assert_equal(home, pg)
    assert pg.execute("SELECT count(DISTINCT ticker) FROM mine").fetchall() == [(2,)]
    assert "Symbol" in pg.execute("SELECT col_description('regimes.tickers'::regclass, 1)").fetchall()[0][0]


def test_a_reader_sees_the_old_tables_until_all_are_in_even_if_it_fails(home, change, url, pg):
    configure(home, '[export]\ntables = ["regime_snapshots", "tickers", "latest_scan"]')
    export(home, url)
    change("UPDATE regime_snapshots SET rsi = 1")
    before, copy, seen = row_versions(pg), postgres._copy, []

    def look(connection, table, batches):
        seen.append(row_versions(pg))
        if table == '"latest_scan"':
            raise psycopg.OperationalError("the server went away")
        return copy(connection, table, batches)

    with mock.patch.object(postgres, "_copy", look):
        assert regimes("export", "--home", home, "--to", url).code == 1
    assert len(seen) > 2
    assert all(versions == before for versions in [*seen, row_versions(pg)])
    export(home, url)
    assert_equal(home, pg)


def test_lost_rows_return_and_only_our_own_tables_are_touched(home, url, pg):
    configure(home, '[export]\ntables = ["tickers", "regime_spells", "runs"]')
    export(home, url)
    pg.execute("DROP TABLE regimes.tickers; DELETE FROM regimes.regime_spells WHERE ticker = 'AAA'")
    pg.execute("CREATE TABLE regimes.prices AS SELECT 7 AS mine")
    configure(home, '[export]\ntables = ["tickers", "regime_spells"]')
    export(home, url)
    assert_equal(home, pg, ["tickers", "regime_spells"])
    assert "kept but not updated: runs." in regimes("export", "--home", home, "--to", url).err
    assert_equal(home, pg, ["runs"])
    export(home, url, "--prune")
    assert pg.execute("SELECT to_regclass('regimes.runs')").fetchall() == [(None,)]
    configure(home, '[export]\ntables = ["prices"]')
    assert "not made by an export" in regimes("export", "--home", home, "--to", url).err
    assert pg.execute("SELECT * FROM regimes.prices").fetchall() == [(7,)]


def refusal(home, url, *flags):
    result = regimes("export", "--home", home, "--to", url, *flags)
    assert result.code == 2
    return " ".join(result.err.split())


@pytest.mark.parametrize(
    ("own", "table"),
    [
        ("DROP TABLE tickers; CREATE TABLE tickers AS SELECT 7 AS bars; COMMENT ON TABLE tickers IS 'Mine'", "tickers"),
        ("ALTER TABLE tickers ADD target integer DEFAULT 7", "tickers"),
        (
            "CREATE TABLE notes (ticker text REFERENCES tickers ON DELETE CASCADE); INSERT INTO notes VALUES ('AAA')",
            "notes",
        ),
    ],
)
def test_what_the_user_made_is_never_replaced(home, url, pg, own, table):
    configure(home, '[export]\ntables = ["tickers"]')
    export(home, url)
    pg.execute(f"SET search_path = regimes; {own}")
    before = pg.execute(f"TABLE {table}").fetchall()
    assert "an export" in refusal(home, url, "--full", "--take-over")
    assert pg.execute(f"TABLE {table}").fetchall() == before


def without_keys_or_owner(pg):
    """The schema as release 50351ed left it."""
    pg.execute("DROP TABLE regimes._export_owner; ALTER TABLE regimes._export_tables DROP relation")
    for (name,) in pg.execute("SELECT name FROM regimes._export_tables").fetchall():
        pg.execute(f"ALTER TABLE regimes.{name} DROP CONSTRAINT {name}_pkey, DROP IF EXISTS _row")


def test_only_its_own_home_updates_a_schema(home, other_home, url, pg, tmp_path):
    names = ["tickers", "runs"]
    configure(home, f"[export]\ntables = {names}")
    export(home, url)
    assert "export of another home" in refusal(other_home, url)
    copy = shutil.copytree(home, tmp_path / "copy")
    for second in (other_home, copy):
        assert "--take-over" in refusal(second, url, "--prune")
    with duckdb.connect(home / "regimes.duckdb"):  # a home that cannot be opened has not moved
        assert "--take-over" in refusal(copy, url)
    assert_equal(home, pg, names)
    moved = home.rename(tmp_path / "moved")
    export(moved, url)
    export(other_home, url, "--take-over")
    assert_equal(other_home, pg, names)
    assert "export.postgres_schema" in refusal(moved, url)


def test_every_table_has_a_key_and_is_updated_behind_pgbouncer_in_a_publication(home, change, url, pg, pgbouncer):
    pooled = f"{pgbouncer}/{url.rpartition('/')[2]}"
    names = query(home, "SELECT DISTINCT table_name FROM data_dictionary")["table_name"].to_list()
    configure(home, f"[export]\ntables = {names}")
    export(home, pooled)
    without_keys_or_owner(pg)
    pg.execute(
        "INSERT INTO regimes.tickers SELECT * FROM regimes.tickers; CREATE PUBLICATION everything FOR ALL TABLES"
    )
    change("DELETE FROM regime_snapshots WHERE ticker = 'BBB'; DELETE FROM universe_membership WHERE ticker = 'BBB'")
    export(home, pooled)
    assert_equal(home, pg)
    # With no table to alter, nothing clears what the first of these would leave on the pool's connection.
    configure(home, f"[export]\ntables = {[name for name in names if name.startswith(('bi_', 'macro_'))]}")
    for _ in range(2):
        export(home, pooled)
    keyless = "SELECT tablename FROM pg_tables WHERE schemaname = 'regimes' EXCEPT SELECT table_name "
    keyless += "FROM information_schema.table_constraints WHERE constraint_type = 'PRIMARY KEY'"
    assert pg.execute(keyless).fetchall() == []


@pytest.mark.parametrize(("password", "code"), [("hunter2", 1), ("hunter2%zz", 2)])
def test_an_error_never_repeats_the_password(home, url, password, code):
    result = regimes("export", "--home", home, "--to", url.replace("test-secret", password))
    assert result.code == code
    assert "PostgreSQL" in result.err
    assert "hunter2" not in result.out + result.err


@pytest.mark.parametrize("password", ["a@hunter2", "a/hunter2"])
def test_an_unescaped_password_is_refused_before_connecting(home, password):
    with mock.patch.object(psycopg, "connect", side_effect=AssertionError):
        result = regimes("export", "--home", home, "--to", f"postgresql://me:{password}@127.0.0.1/db")
    assert result.code == 2
    assert "hunter2" not in result.err


def test_a_server_that_is_down_is_worth_a_retry(home):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"postgresql://me@127.0.0.1:{deaf.getsockname()[1]}/db"
        configure(home, f'[export]\nformat = "postgres"\npostgres_url = "{address}"')
        with pytest.raises(ConnectionError):
            send(Home(home), load_settings(Home(home)).export, memory_limit="200MB")
