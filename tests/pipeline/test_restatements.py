"""Files that disagree with what is stored."""

import polars as pl
import pytest

from support.bars import LAST_DAY, assert_same, market, on, scaled, sessions, where
from support.homes import assert_same_labels, configure, query, row_counts, run, table

pytestmark = pytest.mark.usefixtures("in_memory")

DATE, DAYS = pl.col("date"), sessions(300)
BARS = market("A").with_columns(adj_close="close", dividend=0.0, split=0.0)
OLD = BARS.filter(DATE <= DAYS[-6])


def restated(bars, factor, condition=True):
    return where(scaled(bars, factor, condition, volume=1 / factor), condition, adj_close=pl.col("adj_close") * factor)


def with_dividend(bars, ex_date, share=0.02):
    paid = where(bars, DATE == ex_date, dividend=pl.col("close").shift() * share)
    return where(paid, DATE < ex_date, adj_close=pl.col("adj_close") * (1 - share))


def causes(home):
    return set(table(home, "label_revisions")["cause"])


SPLIT = where(restated(BARS, 0.25), DATE == DAYS[-3], split=4.0)


@pytest.mark.parametrize(
    ("final", "delivered"),
    [
        pytest.param(SPLIT, 300, id="a split, the whole file"),
        pytest.param(SPLIT, 15, id="a split, a short overlap"),
        pytest.param(SPLIT, 6, id="a split, one shared bar"),
        pytest.param(SPLIT, 5, id="a split, no overlap"),
        pytest.param(restated(BARS, 100), 15, id="another unit"),
        pytest.param(with_dividend(BARS, DAYS[-3]), 15, id="a dividend"),
        pytest.param(with_dividend(BARS, DAYS[-3]), 5, id="a dividend, no overlap"),
        pytest.param(with_dividend(BARS, DAYS[-5]), 5, id="a dividend at the seam"),
    ],
)
def test_a_new_basis_changes_no_past_label(backfill, home, fresh, final, delivered):
    backfill(home, OLD)
    assert not run(home, final.tail(delivered)).failures
    backfill(fresh, final)
    # With no shared bar, only inference puts the split at the seam.
    doubts = table(home, "regime_snapshots").drop_nulls("doubt").select("date", "doubt", "doubt_date")
    is_inferred = final is SPLIT and delivered == 5
    assert doubts.rows() == [(day, "repaired", DAYS[-5]) for day in DAYS[-5:]] * is_inferred
    assert_same(*(table(place, "regime_snapshots").drop("doubt", "doubt_date") for place in (home, fresh)))
    assert_same(*(table(place, "macro_snapshots") for place in (home, fresh)))
    assert_same(*(table(place, "prices").select("adj_close", "adj_volume") for place in (home, fresh)))
    assert causes(home) == set()


def test_two_downloads_in_one_run_are_put_on_one_basis(backfill, home, fresh, tmp_path):
    SPLIT.tail(15).write_csv(tmp_path / "a.csv")
    OLD.write_csv(tmp_path / "b.csv")
    backfill(fresh, SPLIT)
    for _ in range(2):
        record = run(home, prices=[tmp_path / "a.csv", tmp_path / "b.csv"])
        assert_same_labels(home, fresh)
        assert_same(*(table(place, "prices").select("close") for place in (home, fresh)))
    assert row_counts(record) == (0, 310, 0, 0)


@pytest.mark.parametrize("final", [restated(BARS, 0.25), with_dividend(BARS, DAYS[-3])], ids=["split", "dividend"])
def test_a_folder_of_overlapping_downloads_is_put_on_the_newest_basis(backfill, home, fresh, tmp_path, final):
    (folder := tmp_path / "downloads").mkdir()
    BARS.head(-20).write_csv(folder / "history.csv")
    for later in (15, 10, 5):
        BARS.head(-later).tail(10).write_csv(folder / f"{later}.csv")
    final.tail(10).write_csv(folder / "0.csv")
    backfill(fresh, final)
    for _ in range(2):
        record = run(home, prices=[folder])
        assert not record.failures and row_counts(record)[3] == 0
        assert_same(*(table(place, "prices").select("close", "adj_close") for place in (home, fresh)))


def test_adjusted_prices_that_begin_on_an_ex_date_keep_its_dividend(home):
    paid = with_dividend(with_dividend(BARS, DAYS[-40]), DAYS[-20])
    run(home, paid)
    assert not run(home, scaled(paid, pl.col("adj_close") / pl.col("close")).drop("adj_close").tail(40)).failures
    assert_same(table(home, "prices").select("adj_close"), paid.select("adj_close"))


def test_a_split_listed_on_a_rejected_row_is_no_crash(home):
    traded = where(scaled(BARS, 4, DATE < DAYS[-9]), DATE == DAYS[-9], split=4.0, low=-1.0).drop("adj_close")
    assert row_counts(run(home, traded))[3] == 1
    assert_same(table(home, "prices").select("adj_close"), BARS.filter(DATE != DAYS[-9]).select("adj_close"))


def test_a_wobbling_adjusted_close_is_a_repeat(backfill, home):
    backfill(home, BARS)
    wobble = 1 + 1e-5 * (pl.int_range(300) * 1.7).sin()
    record = run(home, BARS.with_columns(pl.col("adj_close") * wobble))
    assert (row_counts(record), record.counts["snapshots"]) == ((0, 300, 0, 0), 0)


@pytest.mark.parametrize(
    ("delivered", "factor"), [(slice(None), 1.6), (slice(-40, -39), 1.1), (slice(-45, None), 1.0001)]
)
def test_an_isolated_difference_is_a_correction(backfill, home, fresh, delivered, factor):
    corrected = restated(BARS, factor, DATE == DAYS[-40])
    backfill(home, BARS)
    assert row_counts(run(home, corrected[delivered]))[0] == 1
    run(fresh, corrected)
    assert_same_labels(home, fresh)
    if factor > 1.01:
        assert causes(home) == {"restatement"}
        assert table(home, "label_revisions")["date"].min() == DAYS[-40]


@pytest.mark.parametrize(
    "delivery",
    [
        pytest.param(restated(BARS, 0.5, DATE >= DAYS[40]), id="a ratio on part of the history"),
        pytest.param(restated(BARS, 0.5, DATE >= DAYS[-7]), id="a ratio on the last two stored bars"),
        pytest.param(restated(BARS, 0.5).tail(6), id="one shared bar and no split listed"),
        pytest.param(market("A", seed=9), id="another company"),
    ],
)
def test_anything_else_is_refused_until_the_user_accepts_it(backfill, home, fresh, delivery):
    backfill(home, OLD)
    before = table(home, "prices")
    record = run(home, delivery, as_of=LAST_DAY, allow_partial=True)
    assert (record.status, sum(row_counts(record))) == ("partial", len(delivery))
    assert "--replace A" in record.failures["A"]
    assert table(home, "prices").equals(before)
    assert set(table(home, "quarantine")["reason"]) == {"inconsistent_history"}

    run(home, delivery, replace=["A"])
    run(fresh, delivery)
    assert table(home, "regime_snapshots").equals(table(fresh, "regime_snapshots"))
    assert len(table(home, "quarantine").filter(reason="replaced")) == len(OLD)


def test_a_late_bar_replaces_its_carried_row(home, fresh):
    bars = market("A", "B", "SPY")
    run(home, bars.filter(~on("A", DAYS[-3])))
    carried = table(home, "regime_snapshots").filter("is_stale").row(0, named=True)
    assert (carried["date"], carried["price_date"], carried["stale_sessions"]) == (DAYS[-3], DAYS[-4], 1)
    assert carried["adx"] == table(home, "regime_snapshots").filter(on("A", DAYS[-4]))["adx"].item()
    assert {
        value for name, value in carried.items() if name.endswith(("_signal", "conviction")) or name == "direction"
    } == {None}
    run(home, bars)
    run(fresh, bars)
    assert_same_labels(home, fresh)
    revision = query(home, "SELECT ticker, date, old_value, new_value FROM label_revisions WHERE label = 'is_stale'")
    assert (revision.rows(), causes(home)) == ([("A", DAYS[-3], "true", "false")], {"late_data"})


def test_a_macro_input_recomputes_every_ticker(home, fresh):
    bars = market("A", "B", "SPY", "QQQ", "^VIX")
    run(home, bars.filter(pl.col("ticker") != "^VIX"))
    run(home, bars.filter(ticker="^VIX"))
    run(fresh, bars)
    assert_same_labels(home, fresh)
    revised = table(home, "label_revisions")
    assert set(revised.filter(label="macro_stance")["ticker"]) == {"A", "B", "SPY", "QQQ"}
    assert set(revised.filter(label="vix_signal")["old_value"]) == {"unknown"}


def test_a_file_of_closes_does_not_flatten_stored_bars(backfill, home):
    backfill(home, BARS)
    assert row_counts(run(home, BARS.select("ticker", "date", "close"))) == (0, 300, 0, 0)


def test_dividends_are_applied_under_unadjusted_alone(home, fresh, tmp_path):
    paid = with_dividend(BARS, DAYS[-30])
    run(home, paid.drop("adj_close"), unadjusted=True)
    run(fresh, paid)
    assert_same_labels(home, fresh)
    run(tmp_path / "as-given", paid.drop("adj_close"))
    assert table(tmp_path / "as-given", "prices")["adj_close"].equals(BARS["close"])


def test_a_changed_symbol_counts_once(backfill, home, fresh):
    backfill(home, OLD)
    configure(home, '[universe.renames]\na = "NEW"\n')
    renamed = BARS.with_columns(ticker=pl.lit("NEW"))
    run(home, pl.concat([BARS.tail(8), renamed.tail(3)]))
    run(fresh, renamed)
    assert_same_labels(home, fresh)
    assert [table(home, name)["ticker"].to_list() for name in ("tickers", "universe_membership")] == [["NEW"], ["NEW"]]


def test_real_splits_restate_real_histories(home, fresh, real_data):
    later = real_data / "market/restated/stocks_auto_adjusted_2024-12-06.parquet"
    tickers = pl.read_parquet(later)["ticker"].unique().to_list()
    run(home, pl.read_parquet(real_data / "market/prices/stocks.parquet").filter(pl.col("ticker").is_in(tickers)))
    before = table(home, "prices").select("ticker", "date", was=pl.col("adj_close").pct_change().over("ticker"))
    assert not run(home, prices=[later]).failures
    run(fresh, prices=[later])
    recent = DATE >= DAYS[0].replace(year=2020)
    assert_same(*(table(place, "regime_snapshots").filter(recent) for place in (home, fresh)))
    moves = table(home, "prices").with_columns(now=pl.col("adj_close").pct_change().over("ticker"))
    assert moves.join(before, on=["ticker", "date"]).select((pl.col("now") - pl.col("was")).abs().max()).item() < 1e-3
