"""Dirty bars give the same labels night by night, in one piece and through the library."""

import datetime as dt
import shutil

import duckdb
import polars as pl
import pytest

from regimes.core import compute_snapshots
from regimes.tasks.queries.published import read_published
from regimes.tasks.queries.scan.day_scan import day_scan
from support.bars import assert_same, on, scaled, where
from support.dirt import BARS, DATE, DAYS, frozen, listed, moved, printed, unsplit
from support.homes import assert_same_labels, assert_same_tables, configure, query, regimes, row_counts, run, table

CASES = {
    "CRASH": listed(moved(BARS, 105, 0.35, 20), 125, 1 / 3),
    "EARLY": listed(unsplit(BARS, 120, 1.5), 121, 1.5),
    "LATE": listed(unsplit(BARS, 121, 2), 120, 2),
    "PRINT": printed(BARS, 120, 0.003, 0),
    "PRINTS": printed(printed(BARS, 80, 7, 1), 120, 5, 0, count=2),
    "SPIKE": printed(BARS, 120, 4, 30),
    "OWING": BARS.with_columns(adj_close=pl.col("close") - 500 * (DATE < DAYS[70])),
    "BENT": BARS.with_columns(adj_close=pl.col("close") * pl.when(DATE < DAYS[121]).then(0.5).otherwise(1)),
    "HOLE": where(BARS, DATE >= DAYS[120], open=0.0),
    "TWICE": pl.concat([BARS, scaled(BARS.tail(1), 1, volume=1.01)]),
    "STILL": frozen(BARS, 118, 12),
}
DIRTY = pl.concat(bars.with_columns(ticker=pl.lit(name)) for name, bars in CASES.items())


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    home = tmp_path_factory.mktemp("dirty") / "home"
    return home, run(home, DIRTY)


def warnings(home, *names):
    found = table(home, "quality_warnings").filter(pl.col("check_name").is_in(names))
    return sorted(found.select("ticker", "date", "check_name").rows())


def test_every_row_is_accounted_for_and_every_change_is_told(whole):
    home, record = whole
    assert row_counts(record) == (len(DIRTY) - 5, 0, 0, 5)
    assert sorted(table(home, "quarantine").select("ticker", "date", "reason").rows()) == [
        ("PRINT", DAYS[120], "bad_print"),
        *(("PRINTS", DAYS[day], "bad_print") for day in (80, 120, 121)),
        ("TWICE", DAYS[-1], "superseded_repeat"),
    ]
    assert {note.split(":")[0] for note in record.notes} == set(CASES) - {"TWICE", "STILL"}
    assert warnings(home, "possible_split", "split_jump", "adj_close_jump") == [
        ("BENT", DAYS[121], "adj_close_jump"),
        ("CRASH", DAYS[105], "possible_split"),
        ("EARLY", DAYS[120], "split_jump"),
        ("LATE", DAYS[121], "split_jump"),
        ("SPIKE", DAYS[121], "possible_split"),
    ]
    volatile = query(home, "SELECT ticker FROM latest_scan WHERE regime = 'volatile' ORDER BY 1")
    assert volatile["ticker"].to_list() == ["CRASH", "SPIKE"]


def test_a_frozen_ticker_is_named_and_left_out_of_screens(whole):
    home, _ = whole
    behind = query(home, "SELECT ticker, status FROM ticker_coverage WHERE status <> 'current'")
    assert behind.rows() == [("STILL", "not_trading")]
    configure(home, "[screens.any]\nwhere = 'true'\n")
    scan = regimes("scan", "any", "--home", home, "--format", "csv")
    assert "STILL" not in scan.out and "HOLE" in scan.out
    with read_published(home) as published:
        left_out = set(CASES) - set(day_scan(published, DAYS[-1]).screens["any"].tickers)
    assert left_out == {"STILL", "CRASH", "SPIKE"}  # the last two for a possible split
    for result in (scan, regimes("explain", "STILL", "--home", home)):
        assert "Not trading, so without signals: STILL" in result.out + result.err


def test_the_library_agrees(whole):
    columns = ["ticker", "date", pl.col("regime", "direction").cast(pl.String), "volatility", "adx", "is_trading"]
    stored = table(whole[0], "regime_snapshots").filter(~pl.col("is_stale"))
    assert_same(compute_snapshots(DIRTY).select(columns), stored.select(columns))


@pytest.mark.usefixtures("in_memory")
def test_nightly_equals_backfill_and_only_the_days_in_question_are_revised(whole, home):
    since = dt.date.min
    for night in (DAYS[120], DAYS[121], DAYS[-1]):
        run(home, DIRTY.filter(DATE > since, DATE <= night))
        since = night
    assert_same_labels(home, whole[0])
    assert_same(table(home, "prices").drop("source"), table(whole[0], "prices").drop("source"))
    kinds = ("possible_split", "split_jump", "adj_close_jump", "filled_price")
    assert warnings(home, *kinds) == warnings(whole[0], *kinds)
    revised = set(table(home, "label_revisions").select("ticker", "date").rows())
    assert revised == {("EARLY", DAYS[120]), ("PRINT", DAYS[120]), ("PRINTS", DAYS[120]), ("PRINTS", DAYS[121])}

    # The same again changes nothing, and a new bad print does not displace the stored bar.
    again = run(home, pl.concat([DIRTY.remove(ticker="HOLE"), printed(DIRTY.filter(ticker="HOLE"), 90, 0.1, 0)]))
    assert (row_counts(again), again.counts["snapshots"]) == ((0, len(DIRTY) - 6, 0, 6), 0)
    assert [note.split(":")[0] for note in again.notes] == ["HOLE"]


@pytest.mark.parametrize("view", ["breadth_daily", "breadth_by_sector", "group_rotation"])
def test_breadth_leaves_out_a_ticker_that_is_not_trading(whole, view):
    counts = f"SELECT max(tickers) FROM {view} WHERE date IN ('{DAYS[110]}', '{DAYS[-1]}') GROUP BY date ORDER BY date"
    assert query(whole[0], counts).to_series().to_list() == [len(CASES), len(CASES) - 1]


@pytest.mark.usefixtures("in_memory")
def test_settings_declare_and_deny_a_split(whole, home):
    shutil.copytree(whole[0], home)
    configure(home, f"[bars.splits]\ncrash = {{ {DAYS[105]} = 3 }}\nLATE = {{ {DAYS[120]} = 1 }}\n")
    run(home)
    volatile = query(home, "SELECT ticker FROM latest_scan WHERE regime = 'volatile' ORDER BY 1")
    assert volatile["ticker"].to_list() == ["LATE", "SPIKE"]
    assert [row[0] for row in warnings(home, "possible_split", "split_jump")] == ["CRASH", "EARLY", "SPIKE"]


def test_what_the_first_release_repaired_wrongly_or_kept_is_corrected_by_the_next_run(whole, home):
    """The rows are put as b54908d stored them: the crash taken for a split, and the bad print kept."""
    shutil.copytree(whole[0], home)
    kept = DIRTY.filter(on("PRINT", DAYS[120])).with_columns(adj_close="close", adj_volume="volume")
    kept.write_parquet(rows := home / "print.parquet")
    with duckdb.connect(home / "regimes.duckdb") as db:
        db.execute(f"""
            UPDATE prices SET adj_close = close / 3, adj_volume = volume * 3
                WHERE ticker = 'CRASH' AND date < '{DAYS[105]}';
            UPDATE prices SET repair = 'split' WHERE ticker = 'CRASH' AND date = '{DAYS[105]}';
            UPDATE quality_warnings SET check_name = 'split_jump'
                WHERE ticker = 'CRASH' AND check_name = 'possible_split';
            UPDATE regime_snapshots SET regime = 'trending_up' WHERE ticker = 'CRASH' AND date >= '{DAYS[105]}';
            INSERT INTO prices BY NAME SELECT *, 'as_given' AS basis, 'old.csv' AS source FROM '{rows}';
            UPDATE tickers SET bars = 130 WHERE ticker = 'PRINT';
            DELETE FROM quarantine WHERE ticker = 'PRINT';
            UPDATE warehouse_state SET value = json_merge_patch(value, '{{"formulas": 1}}') WHERE key = 'method';
        """)
    record = run(home)
    assert f"CRASH: took back its adjustment for the jump on {DAYS[105]}" in record.notes
    assert_same_labels(home, whole[0])
    assert_same_tables(home, whole[0], "prices", "tickers")
    assert warnings(home, "possible_split", "split_jump") == warnings(whole[0], "possible_split", "split_jump")
    assert table(home, "quarantine").filter(ticker="PRINT")["reason"].to_list() == ["bad_print"]
