import datetime as dt
import shutil

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from regimes.core.errors import BadInputError, RegimesError
from regimes.core.findings import Kind
from regimes.core.simulation import random_walks
from regimes.tasks.queries import StaleDataWarning, open_home, panel
from regimes.tasks.queries.past_days import of_batch
from support.bars import LAST_DAY, assert_same, market, scaled
from support.homes import day, run

pytestmark = pytest.mark.filterwarnings("ignore::regimes.core.findings.StaleDataWarning")
EARLIER = day("2024-02-05")


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    """One home on an earlier day, and then on the last. In between, AAA jumps like a split."""
    folder, days = tmp_path_factory.mktemp("panel"), pl.date_range(day("2023-10-01"), LAST_DAY, eager=True)
    coin = random_walks(1, len(days), 1, days).with_columns(ticker=pl.lit("BTC-USD"))
    stocks = market("SPY", "AAA", "^VIX", bars=110)
    bars = pl.concat([scaled(stocks, 0.5, (pl.col("ticker") == "AAA") & (pl.col("date") > day("2024-02-20")), 2), coin])
    run(folder / "earlier", bars, as_of=EARLIER)
    run(shutil.copytree(folder / "earlier", folder / "later"), bars)
    return open_home(folder / "earlier"), open_home(folder / "later")


def test_a_row_has_its_labels_and_the_macro_row_then_in_force(homes):
    earlier, later = homes
    rows = later.panel().collect()
    labels = later.sql("FROM regime_snapshots WHERE ticker <> '^VIX' ORDER BY ticker, date")
    assert_frame_equal(rows.select(labels.columns), labels)
    vix = dict(later.sql("SELECT date, close FROM prices WHERE ticker = '^VIX'").rows())
    known = [max(each for each in vix if each <= date) for date in rows["date"]]
    assert rows["macro_date"].to_list() == known != rows["date"].to_list()
    assert rows["vix"].to_list() == pytest.approx([vix[date] for date in known], abs=1e-4)
    assert_same(later.panel(end=EARLIER).collect(), earlier.panel().collect())


def test_outcomes_come_only_when_asked_and_are_named_apart(homes):
    plain, rows = (homes[1].panel("spy", start="2024-02-01", outcomes=each).collect() for each in (False, True))
    assert_frame_equal(rows.select(pl.exclude("^forward_.*$")), plain)
    closes = homes[1].sql("SELECT close FROM prices WHERE ticker = 'SPY' AND date >= '2024-02-01' ORDER BY date")[
        "close"
    ]
    assert rows["forward_return_5"].to_list() == pytest.approx([*closes[6:] / closes[1:-5] - 1, *[None] * 6])
    assert rows["forward_fall_21"][0] == pytest.approx(closes[1:22].min() / closes[0] - 1)


@pytest.mark.parametrize(
    "ask",
    [
        lambda rows: rows.filter(pl.col("rsi") > 55, pl.col("ticker") != "AAA").select("date", "forward_return_5"),
        lambda rows: rows.filter(pl.col("forward_return_5") > 0).select("vix").head(70),
        lambda rows: rows.head(60).filter(pl.col("date") > EARLIER).select("regime"),
        lambda rows: rows.filter(pl.col("rsi") > pl.col("rsi").mean()).select(pl.len()),
        lambda rows: rows.filter(date=dt.date(1999, 1, 1)),
    ],
)
def test_a_lazy_question_gets_what_the_whole_frame_gives(homes, monkeypatch, ask):
    whole = homes[1].panel(outcomes=True).collect()
    monkeypatch.setattr(panel, "_BATCH_CELLS", 1000)
    assert_frame_equal(ask(homes[1].panel(outcomes=True)).collect(), ask(whole))


def test_it_reads_the_newest_run_and_never_two(homes, tmp_path, monkeypatch):
    home = shutil.copytree(homes[0].home.root, tmp_path / "home")
    rows = open_home(home).panel().select("date")
    assert rows.head(1).collect().height == 1

    def publish(batch):
        shutil.copy(homes[1].home.published, tmp_path / "new").replace(home / "regimes.duckdb")
        return of_batch(batch)

    with monkeypatch.context() as patch, pytest.raises(RegimesError, match="collect it again"):
        patch.setattr(panel, "_BATCH_CELLS", 1000)
        patch.setattr(panel, "of_batch", publish)
        rows.collect()
    assert rows.max().collect().item() == LAST_DAY


def test_it_warns_of_age_and_doubt_and_refuses_what_it_lacks(homes):
    def kinds(**given):
        with pytest.warns(StaleDataWarning) as caught:
            homes[1].panel(**given)
        return {each.message.finding.kind for each in caught} & {Kind.OUT_OF_DATE, Kind.POSSIBLE_SPLIT}

    assert kinds() == {Kind.OUT_OF_DATE, Kind.POSSIBLE_SPLIT}
    assert kinds(end=EARLIER) == kinds(tickers=pl.Series(["SPY"]), end=LAST_DAY) == set()
    for message, given in {
        "did you mean AAA": {"tickers": ["SPY", "AAB"]},
        "never been in this home's universe": {"tickers": "^VIX"},
        "after the end": {"start": LAST_DAY, "end": EARLIER},
    }.items():
        with pytest.raises(BadInputError, match=message):
            homes[1].panel(**given)
