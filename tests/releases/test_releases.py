"""What each release stored still opens, and what a program wrote against it still works."""

import errno
import gzip
import json
import shutil
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import duckdb
import polars as pl
import pytest
from filelock import FileLock

from regimes.tasks.home import Home
from regimes.tasks.home.journal import exclusive
from regimes.tasks.queries import open_home
from regimes.tasks.sources.shipped import load_starter_universe
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.revisions import published_labels
from support import release
from support.bars import assert_same, market, scaled
from support.faults import killed
from support.homes import (
    assert_same_labels,
    assert_same_tables,
    configure,
    fingerprint,
    query,
    regimes,
    run,
    table,
    tables,
)

DOCUMENTED = {
    "regimes.core": "BadInputError Detection MarketRegime Method Opinion RegimesError Strategy TooFewBarsError "
    "compute_snapshots detect_regime signal_where",
    "regimes.core.simulation": "random_walks",
    "regimes.tasks.queries": "open_home",
    "regimes.tasks.verdict": "Explanation MacroVerdict explain_ticker macro_verdict",
}
COLUMNS = "SELECT table_name, column_name, data_type FROM duckdb_columns() WHERE NOT internal"
MACROS = "SELECT function_name, parameters FROM duckdb_functions() WHERE NOT internal"


@pytest.fixture(scope="module", params=sorted(Path(__file__).parent.glob("*.json")), ids=lambda path: path.stem)
def kept(request, tmp_path_factory):
    """The home as the release left it, a copy that a reader has upgraded, and one that has run for five more days."""
    folder, promises = tmp_path_factory.mktemp("release"), json.loads(request.param.read_text())
    old, upgraded, continued = folder / "old", folder / "upgraded", folder / "continued"
    (old / "work").mkdir(parents=True)
    with duckdb.connect(old / "regimes.duckdb", config={"storage_compatibility_version": "v1.0.0"}) as db:
        db.execute(gzip.decompress(request.param.with_suffix(".sql.gz").read_bytes()).decode())
    shutil.copy(old / "regimes.duckdb", old / "work/working.duckdb")
    (old / "work/runs.json").write_text(promises["journal"])
    said = regimes("scan", "--home", shutil.copytree(old, upgraded))
    assert said.code == 0, said.err
    result = regimes("run", "--home", shutil.copytree(old, continued), *release.run_flags(folder, release.DAYS[-1]))
    assert result.code == 0, result.err
    return SimpleNamespace(old=old, upgraded=upgraded, continued=continued, said=said.err, **promises)


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    """Today's homes for the same two days."""
    homes = {day: tmp_path_factory.mktemp("fresh") / "home" for day in (release.KEPT_DAY, release.DAYS[-1])}
    for day, home in homes.items():
        assert regimes("run", "--home", home, *release.run_flags(home.parent, day)).code == 0
    return SimpleNamespace(upgraded=homes[release.KEPT_DAY], continued=homes[release.DAYS[-1]])


@pytest.fixture
def old(kept, tmp_path):
    return shutil.copytree(kept.old, tmp_path / "old")


def assert_holds(new, old, path="answer"):
    """Every released field is there with its value. Sentences may be reworded, and lists of them may grow.

    A missing name or sector may have been filled in from a shipped list.
    """
    if isinstance(old, dict):
        for key, value in old.items():
            assert key in new, f"{path}.{key} is gone"
            assert_holds(new[key], value, f"{path}.{key}")
    elif isinstance(old, list) and not path.endswith((".notices", ".reasons")):
        assert len(new) == len(old), path
        for place, pair in enumerate(zip(new, old, strict=True)):
            assert_holds(*pair, f"{path}[{place}]")
    elif isinstance(old, list) or (isinstance(old, str) and " " in old) or path.endswith(".published_as_of"):
        assert type(new) is type(old), path
    elif path.endswith((".record.cases", ".record.mean_odds", ".record.came_true")):
        # The record is of real stocks, a few of which have calm or idle days.
        assert new == pytest.approx(old, rel=1e-3), path
    elif old is None and path.endswith((".name", ".sector")):
        assert new is None or new in load_starter_universe()[path.rpartition(".")[2]], path
    else:
        assert new == old, path


@pytest.mark.parametrize("module", DOCUMENTED)
def test_documented_names_import_from_their_old_paths(module):
    assert [name for name in DOCUMENTED[module].split() if not callable(getattr(import_module(module), name))] == []


def test_every_released_flag_is_still_taken(kept):
    today = release.flags()
    assert [(name, flag) for name, flags in kept.flags.items() for flag in flags if flag not in today[name]] == []


@pytest.mark.parametrize(("home", "runs", "files"), [("upgraded", [1], 1), ("continued", [1, 2], 2)])
def test_an_old_home_comes_to_equal_a_fresh_one(kept, fresh, home, runs, files):
    ours, theirs = getattr(kept, home), getattr(fresh, home)
    assert_same_tables(ours, theirs, "regime_snapshots", "macro_snapshots", "macro_inputs", "macro_votes", "prices")
    assert set(query(ours, COLUMNS).rows()) == set(query(theirs, COLUMNS).rows())
    assert table(ours, "label_revisions").is_empty()
    with Database(ours / "regimes.duckdb", read_only=True) as db:
        assert "doubt" in published_labels(db, "regime_snapshots")
    assert table(ours, "runs")["run_id"].to_list() == runs
    assert len(list(ours.rglob("*.duckdb*"))) == files


def test_the_upgrade_is_announced_and_happens_once(kept):
    assert "Upgrading this home" in kept.said and "takes as long as a backfill" in kept.said
    before = fingerprint(kept.upgraded)
    assert "Upgrading" not in regimes("scan", "--home", kept.upgraded).err and fingerprint(kept.upgraded) == before


def test_an_upgrade_survives_a_kill_publishes_no_draft_and_keeps_the_published_settings(old, fresh, monkeypatch):
    with duckdb.connect(old / "work/working.duckdb") as db:  # as a blocked run leaves it
        db.execute("INSERT INTO events (date) VALUES ('2024-01-02')")
    published = (old / "regimes.duckdb").read_bytes()
    with killed(old, 12, among_files=False):
        regimes("status", "--home", old)
    assert (old / "regimes.duckdb").read_bytes() == published and (old / "work/upgrade.duckdb").exists()
    with monkeypatch.context() as patch:
        patch.setenv("REGIMES_REGIME__WINDOW", "50")
        open_home(old)
    assert_same_labels(old, fresh.upgraded)
    assert table(old, "events").is_empty()
    run(old)
    assert len(table(old, "events")) == 1
    assert_same_labels(old, fresh.upgraded)


def test_an_upgrade_whose_checks_take_a_ticker_out_meets_the_gate(old):
    check = """
        [expectations.no_bbb]
        dataset = "prices"
        expectation = "ExpectColumnValuesToNotBeInSet"
        severity = "quarantine"
        arguments = { column = "close", value_set = %s }
    """
    closes = query(old, "SELECT close FROM prices WHERE ticker = 'BBB' ORDER BY date DESC LIMIT 2")["close"].to_list()
    configure(old, check % closes)
    published = (old / "regimes.duckdb").read_bytes()
    refused = regimes("scan", "--home", old)
    assert refused.code == 1 and "only 2 of 3" in refused.err and (old / "regimes.duckdb").read_bytes() == published

    configure(old, check % closes + "[gate]\nmin_current = 0.5")
    said = regimes("status", "--home", old).out
    assert "2 of 3 active tickers are current" in said and "2 bars of BBB" in said
    assert table(old, "runs")["current_tickers"].to_list() == [2]


def test_a_home_with_only_its_working_file_is_not_emptied_and_can_be_mended(old):
    (old / "regimes.duckdb").unlink()
    undone = regimes("undo", "--yes", "--home", old)
    assert undone.code == 1 and "is missing" in undone.err
    assert regimes("remove", "BBB", "--yes", "--home", old).code == 0
    assert table(old, "latest_scan")["ticker"].to_list() == ["AAA", "SPY"]


def test_a_reader_that_cannot_upgrade_says_why(old):
    before = fingerprint(old)
    with exclusive(Home(old)):
        held = regimes("scan", "--home", old)
    with mock.patch.object(FileLock, "acquire", side_effect=PermissionError(errno.EACCES, "Permission denied")):
        refused = regimes("scan", "--home", old)
    assert (held.code, held.out, refused.code, refused.out, fingerprint(old)) == (1, "", 1, "", before)
    assert "must be upgraded" in held.err and "in progress" in held.err and "have its owner run" in refused.err


def test_an_old_file_that_undo_brings_back_is_upgraded(kept, tmp_path):
    home = shutil.copytree(kept.continued, tmp_path / "home")
    shutil.copy(kept.old / "regimes.duckdb", home / "work/undo/before-2.duckdb")
    assert regimes("undo", "--yes", "--home", home).code == 0
    assert regimes("scan", "--home", home).out == regimes("scan", "--home", kept.upgraded).out


def test_new_views_reach_a_home_with_nothing_computed_again(fresh, tmp_path):
    home = shutil.copytree(fresh.upgraded, tmp_path / "home")
    with Database(home / "regimes.duckdb") as db:
        db.execute("DROP VIEW latest_scan; DELETE FROM warehouse_state WHERE key IN ('release', 'blueprint')")
    result = regimes("scan", "--home", home)
    assert "Upgrading" in result.err and "Computing" not in result.err
    assert result.out == regimes("scan", "--home", fresh.upgraded).out


def test_stored_settings_that_no_longer_work_give_way_to_todays(fresh, tmp_path):
    home = shutil.copytree(fresh.upgraded, tmp_path / "home")
    with Database(home / "regimes.duckdb") as db:
        db.set_state("published_run", db.state("published_run").replace('"adx_period"', '"retired"'))
        db.set_state("release", "0.2.0")
    result = regimes("scan", "--home", home)
    assert result.code == 0 and "today's take their place" in result.err


@pytest.mark.parametrize("has_draft", [False, True])
def test_an_old_books_risk_comes_to_be_that_of_its_measured_part(tmp_path, has_draft):
    configure(home := tmp_path / "home", '[portfolio]\nfile = "book.csv"')
    (home / "book.csv").write_text("ticker,value\nAAA,6000\nBBB,2000\nUNKNOWN,2000\n")
    unlisted_split = (pl.col("ticker") == "BBB") & (pl.col("date") > release.KEPT_DAY)
    run(home, scaled(market("AAA", "BBB", "SPY"), 0.5, unlisted_split, volume=2))
    today = tables(home, "portfolio_totals", "portfolio_snapshots")
    assert today[0]["measured_share"].item() == 0.8 and today[1]["doubt"].count() == 1
    with Database(home / "regimes.duckdb") as db:
        db.execute("""
            UPDATE portfolio_totals
            SET volatility = volatility * 0.8, var_1d = var_1d * 0.8, var_21d = var_21d * 0.8, beta = beta * 0.8;
            ALTER TABLE portfolio_totals DROP measured_value; ALTER TABLE portfolio_totals DROP measured_share;
            ALTER TABLE portfolio_totals DROP benchmark;
            ALTER TABLE portfolio_snapshots DROP doubt; ALTER TABLE portfolio_snapshots DROP doubt_date;
            DELETE FROM warehouse_state WHERE key IN ('release', 'blueprint')
        """)
    if has_draft:
        with Database(shutil.copy(home / "regimes.duckdb", home / "work/working.duckdb")) as db:
            db.execute("INSERT INTO events (date) VALUES ('2024-01-02')")
    open_home(home)
    if has_draft:
        configure(home, "")
        run(home)
        assert len(table(home, "events")) == 1
    for upgraded, rows in zip(tables(home, "portfolio_totals", "portfolio_snapshots"), today, strict=True):
        assert_same(upgraded.select(rows.columns), rows)


def test_a_past_book_keeps_its_doubt_when_labels_gain_a_column(tmp_path):
    configure(home := tmp_path / "home", '[portfolio]\nfile = "book.csv"')
    (home / "book.csv").write_text("ticker,value\nAAA,6000\n")
    run(home, market("AAA", "SPY"))
    with Database(home / "regimes.duckdb") as db:
        db.execute("""
            UPDATE portfolio_snapshots SET doubt = 'possible_split';
            ALTER TABLE regime_snapshots DROP is_new_high;
            DELETE FROM warehouse_state WHERE key IN ('release', 'blueprint')
        """)
    assert "Computing" in regimes("scan", "--home", home).err
    assert table(home, "portfolio_snapshots")["doubt"].to_list() == ["possible_split"]


def test_released_tables_views_and_macros_stay(kept):
    assert set(query(kept.old, COLUMNS).rows()) <= set(query(kept.continued, COLUMNS).rows())
    today = dict(query(kept.continued, MACROS).rows())
    for name, parameters in query(kept.old, MACROS).rows():
        assert today[name][: len(parameters)] == parameters


@pytest.mark.parametrize("name", ["regime_snapshots", "macro_snapshots", "macro_inputs", "prices"])
def test_released_rows_stay(kept, name):
    old = table(kept.old, name)
    columns = ", ".join(f'"{column}"' for column in old.columns)
    assert_same(
        query(kept.continued, f"SELECT {columns} FROM {name} WHERE date <= '{release.KEPT_DAY}' ORDER BY ALL"), old
    )


@pytest.mark.parametrize("home", ["upgraded", "continued"])
@pytest.mark.parametrize("line", release.QUESTIONS)
def test_released_answers_stay_before_and_after_the_next_run(kept, home, line):
    assert_holds(release.answer(getattr(kept, home), line), kept.answers[line])


def test_a_digest_can_be_read_before_the_next_run(kept, monkeypatch):
    monkeypatch.setenv("REGIMES_ALERTS__ENTERS", '["conviction"]')
    homes = (kept.upgraded, kept.continued)
    old, new = (regimes("alerts", "--home", home, "--date", release.KEPT_DAY) for home in homes)
    assert (old.code, old.out) == (0, new.out)
