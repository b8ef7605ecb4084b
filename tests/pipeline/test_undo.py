"""Every mistake can be taken back: `undo`, `remove`, `--replace` and renames. test_any_history.py mixes them."""

import io
import re
import shutil
import sys
from importlib.metadata import version
from pathlib import Path
from unittest.mock import ANY

import polars as pl
import pytest

from regimes.core.bars.coverage import GateError
from regimes.tasks.warehouse.damage import checksums_hold, fault_of
from regimes.tasks.warehouse.database import Database
from support.bars import LAST_DAY, market, sessions
from support.faults import full_disk
from support.homes import assert_same_labels, configure, day, fingerprint, query, regimes, run, table

DAYS = sessions(70)
BARS = market("A", "B", bars=70)
RIGHT = pl.DataFrame({"date": DAYS, "DGS10": 4.0})


def series(folder, rows):
    rows.write_csv(path := folder / "yields.csv")
    return [path]


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    """After one right run, and after a second with a mistyped ticker and a wrong series."""
    folder = tmp_path_factory.mktemp("undo")
    run(right := folder / "right", BARS, macro=series(folder, RIGHT))
    wrong = shutil.copytree(right, folder / "wrong")
    run(wrong, market("APPL", bars=70), macro=series(folder, RIGHT.with_columns(DGS10=40.0, DGS2=9.0)))
    return right, wrong


@pytest.fixture
def right(homes, fresh):
    return shutil.copytree(homes[0], fresh)


@pytest.fixture
def wrong(homes, home):
    return shutil.copytree(homes[1], home)


def warehouses(home):
    return {path.stem: path.read_bytes() for path in home.rglob("*.duckdb*")}


def block(home):
    """A run that takes C in, and does not publish."""
    with pytest.raises(GateError, match="the newest is of 2024-03-08"):
        run(home, market("C", bars=70), as_of=day("2025-03-07"), allow_partial=True)


def test_at_rest_a_home_holds_the_published_file_and_the_one_that_it_replaced(wrong, right):
    assert set(warehouses(right)) == {"regimes"} and set(warehouses(wrong)) == {"regimes", "before-2"}
    assert warehouses(wrong)["before-2"] == warehouses(right)["regimes"]


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_draft_is_continued_and_its_run_keeps_no_damaged_file(wrong, is_damaged):
    before = warehouses(wrong)
    block(wrong)
    if is_damaged:
        damage_a_table(wrong / "regimes.duckdb")
        assert "`regimes run` publishes the draft" in regimes("restore", "--home", wrong).err
    run(wrong, as_of=LAST_DAY)
    assert "C" in table(wrong, "latest_scan")["ticker"]
    kept = {"before-2": before["before-2"]} if is_damaged else {"before-4": before["regimes"]}
    assert warehouses(wrong) == {"regimes": ANY, **kept}
    assert table(wrong, "runs")["version"].to_list() == [version("regimes")] * 4


def test_undo_shows_what_it_drops_and_asks(wrong, monkeypatch):
    before = fingerprint(wrong)
    for answer in ("n\n", ""):
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        result = regimes("undo", "--home", wrong)
        assert (result.code, fingerprint(wrong)) == (1, before)
    assert "Run 2 for 2024-03-08" in result.out and "drops all 70 bars of APPL" in result.out
    assert "run again with --replace DGS10" in result.out


def test_undo_goes_back_run_by_run_to_an_empty_home(wrong, right):
    undone = (wrong / "regimes.duckdb").read_bytes()
    assert regimes("undo", "--yes", "--home", wrong).code == 0
    assert warehouses(wrong) == {"regimes": (right / "regimes.duckdb").read_bytes(), "undone": undone}
    status = regimes("status", "--home", wrong).out
    assert "undone" in status and "the last run" not in status
    assert [regimes("undo", "--yes", "--home", wrong).code for _ in range(2)] == [0, 2]
    assert "nothing is published" in regimes("scan", "--home", wrong).err


def test_undo_never_empties_a_home_whose_earlier_file_is_gone_or_damaged(wrong):
    (kept := wrong / "work/undo/before-2.duckdb").write_bytes(b"rubbish" * 5000)
    before = fingerprint(wrong)
    assert "is damaged" in regimes("undo", "--yes", "--home", wrong).err
    assert fingerprint(wrong) == before
    kept.unlink()
    result = regimes("undo", "--yes", "--home", wrong)
    assert result.code == 2 and "cannot be undone" in result.err


def test_a_day_with_no_active_ticker_is_never_published_and_its_inputs_can_be_undone(right):
    published = (right / "regimes.duckdb").read_bytes()
    block(right)
    assert "drops all 70 bars of C" in regimes("undo", "--yes", "--home", right).out
    assert warehouses(right) == {"regimes": published, "unpublished": ANY}


def test_such_a_day_from_the_first_release_binds_no_later_run(right, homes):
    with Database(right / "regimes.duckdb") as db:
        db.execute("UPDATE runs SET as_of = '2025-03-07', active_tickers = 0")
        db.set_state("published_as_of", "2025-03-07")
    assert run(right).as_of == LAST_DAY
    assert_same_labels(right, homes[0])


def test_remove_and_replace_leave_what_the_right_inputs_would_have(wrong, right, tmp_path):
    refused = regimes("remove", "APL", "--yes", "--home", wrong)
    assert refused.code == 2 and "did you mean APPL?" in refused.err
    assert regimes("remove", "A,B,APPL", "--yes", "--home", wrong).code == 2
    published = (wrong / "regimes.duckdb").stat().st_ino
    draft = shutil.copy(wrong / "regimes.duckdb", wrong / "work/working.duckdb")
    with Database(draft) as db:  # as a removal that was killed leaves it
        db.execute("DELETE FROM macro_observations WHERE series_id = 'DGS2'")
    result = regimes("remove", "appl", "dgs2", "--yes", "--home", wrong)
    assert result.code == 0 and f"APPL: 70 bars from {DAYS[0]} to {LAST_DAY}" in result.out
    assert [file.stat().st_ino for file in (wrong / "work/undo").iterdir()] == [published]
    run(wrong, macro=series(tmp_path, RIGHT), replace=["DGS10"])
    assert_same_labels(wrong, right)
    for name in ("prices", "tickers", "universe_membership", "macro_observations"):
        assert table(wrong, name).drop("source", strict=False).equals(table(right, name).drop("source", strict=False))
    reasons = query(wrong, "SELECT DISTINCT ticker, reason FROM quarantine ORDER BY ALL").rows()
    assert reasons == [("APPL", "removed"), ("DGS10", "replaced")]


def test_a_rename_onto_another_company_is_refused_and_one_that_is_taken_out_is_taken_back(right, homes, tmp_path):
    configure(right, '[universe.renames]\nA = "B"\nB2 = "TYPO"')
    (news := tmp_path / "news.csv").write_text("date,ticker,headline\n2024-03-01,B2,B2 beats forecasts\n")
    record = run(right, pl.concat([BARS, market("B2", bars=70, seed=1)]), news=[news])
    assert list(record.failures) == ["A"] and "do not fit B's" in record.failures["A"]
    assert table(right, "quarantine").is_empty()
    assert [set(table(right, name)["ticker"]) for name in ("latest_scan", "headlines")] == [
        {"A", "B", "TYPO"},
        {"TYPO"},
    ]
    configure(right, "")
    assert run(right).notes == ["B2 is no longer stored as TYPO: each has its own history back"]
    for name in ("tickers", "regime_snapshots", "universe_membership"):
        assert set(table(right, name)["ticker"]) == {"A", "B", "B2"}
    assert table(right, "headlines")["ticker"].to_list() == ["B2"]


def damage_a_table(path, *, is_in_use=True):
    """In a block of data, which opening the file does not read."""
    with Database(path) as db:
        db.execute("INSERT INTO events (date, description) SELECT '2000-01-01', md5(range::TEXT) FROM range(20000)")
        db.execute("CHECKPOINT")
        block = db.value("SELECT max(block_id) FROM pragma_storage_info('events') WHERE column_name = 'description'")
        size = db.value("SELECT block_size FROM pragma_database_size()")
        if not is_in_use:
            # Blocks in use after the freed ones keep DuckDB from cutting the file short.
            db.execute("CREATE TABLE later AS SELECT hash(range) FROM range(500000); CHECKPOINT; DROP TABLE events")
    with path.open("r+b") as file:
        file.seek(3 * 4096 + block * size + 100)
        file.write(b"\xa5" * 100)


def test_a_damaged_published_file_is_named_and_the_kept_one_is_used(wrong, right):
    damage_a_table(wrong / "regimes.duckdb")
    damaged = warehouses(wrong)["regimes"]
    for command in (["status", "--check"], ["sql", "SELECT max(description) FROM events"], ["run", "--offline"]):
        result = regimes(*command, "--home", wrong)
        assert result.code == 1 and "is damaged" in result.out + result.err, command
    result = regimes("restore", "--home", wrong)
    assert result.code == 0 and "regimes.duckdb is damaged" in result.err
    assert "Run 2 for 2024-03-08" in result.out and "Prices: 70 stored" in result.out
    assert warehouses(wrong) == {"regimes": warehouses(right)["regimes"], "unusable": damaged}


def test_with_no_healthy_file_restore_moves_nothing(right):
    (right / "regimes.duckdb").write_bytes(b"rubbish" * 5000)
    before, result = fingerprint(right), regimes("restore", "--home", right)
    assert (result.code, fingerprint(right)) == (1, before) and "Copy a backup" in result.err


def test_the_quick_check_agrees_with_duckdbs_and_leaves_it_the_last_word(right):
    path = right / "regimes.duckdb"
    assert checksums_hold(path)
    (short := right / "short.duckdb").write_bytes(path.read_bytes()[: -(2**18)])
    assert not checksums_hold(short)
    damage_a_table(path, is_in_use=False)
    assert not checksums_hold(path) and fault_of(path) is None


def test_an_older_draft_overwrites_no_published_run(wrong, right):
    shutil.copy(right / "regimes.duckdb", wrong / "work/working.duckdb")
    assert "is older than the published file" in run(wrong).failures["draft"]
    assert "APPL" in table(wrong, "latest_scan")["ticker"]
    assert warehouses(wrong)["unusable"] == warehouses(right)["regimes"]


def test_going_back_to_a_backup_sets_a_later_draft_aside(wrong, right):
    block(wrong)
    assert regimes("restore", "--home", wrong).code == 0 and "working" in warehouses(wrong)
    shutil.copy(right / "regimes.duckdb", wrong)
    assert "Run 2 for 2024-03-08" in regimes("restore", "--home", wrong).out
    assert set(warehouses(wrong)) == {"regimes", "before-2", "unpublished"}


def test_nothing_that_is_undone_is_lost(wrong, right):
    second, first = ((home / "regimes.duckdb").read_bytes() for home in (wrong, right))
    block(wrong)
    blocked = (wrong / "work/working.duckdb").read_bytes()
    said = [regimes("undo", "--yes", "--home", wrong).out for _ in range(3)]
    kept = [Path(re.search(r"kept as (.+);", text)[1]) for text in said]
    assert [path.read_bytes() for path in kept] == [blocked, second, first]

    shutil.copy(kept[1], wrong / "regimes.duckdb")
    assert regimes("restore", "--home", wrong).code == 0
    assert run(wrong).as_of == LAST_DAY and "APPL" in table(wrong, "latest_scan")["ticker"]
    assert {blocked, second, first} == {path.read_bytes() for path in wrong.glob("work/undo/*")}


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits")
def test_a_full_disk_is_named_and_moves_nothing(wrong, tmp_path):
    BARS.write_csv(prices := tmp_path / "good.csv")
    for command in (["undo", "--yes"], ["run", "--offline", "--direct", "--prices", prices], ["restore"]):
        if command == ["restore"]:
            (wrong / "regimes.duckdb").write_bytes(b"rubbish" * 5000)
        before = fingerprint(wrong)
        with full_disk(1000):
            result = regimes(*command, "--home", wrong)
        assert result.code == 1 and "the disk is full" in result.err and "good.csv" not in result.err
        assert fingerprint(wrong) == before


def test_the_words_in_a_path_or_a_value_decide_nothing(homes, tmp_path):
    home = shutil.copytree(homes[1], tmp_path / "Sherlock: No space left on device, corrupt checksum")
    result = regimes("sql", "SELECT 'corrupt'::INTEGER", "--home", home)
    assert result.code == 2 and "damaged" not in result.err
    (home / "regimes.duckdb").write_bytes(b"rubbish" * 5000)
    assert "regimes restore" in regimes("scan", "--home", home).err
    assert regimes("restore", "--home", home).code == 0
    assert (home / "regimes.duckdb").read_bytes() == (homes[0] / "regimes.duckdb").read_bytes()
