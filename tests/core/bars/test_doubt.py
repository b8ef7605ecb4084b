"""`doubt` and `doubt_date`, through the library."""

import polars as pl
import pytest

from regimes.core import Method, compute_snapshots, detect_regime
from regimes.core.bars.jumps import likely_ratio
from regimes.core.library import adjusted_bars
from support.bars import assert_same, market, scaled, sessions, where
from support.dirt import BARS, DATE, DAYS, listed, moved, unsplit

EVEN = BARS.with_columns(volume=3e6)
SELDOM = where(EVEN, pl.row_index() % 2 == 1, volume=0.0)
CLOSES = ("ticker", "date", "close")
SPLIT, REPAIRED = "possible_split", "repaired"


def named(bars, ticker):
    return bars.with_columns(ticker=pl.lit(ticker))


def judged(bars, **said):
    """The doubt of each marked day, and the return of day 90."""
    splits = {ticker: {DAYS[90]: ratio} for ticker, ratio in said.items()}
    adjusted = adjusted_bars(bars, Method(bars={"splits": splits}))
    marks = {DAYS.index_of(day): doubt for day, doubt in adjusted.select("date", "bar_doubt").drop_nulls().rows()}
    return marks, adjusted["adj_close"][90] / adjusted["adj_close"][89]


def wide(bars, times):
    return where(bars, DATE == DAYS[90], high=pl.col("low") * times)


@pytest.mark.parametrize(
    ("bars", "doubt", "move"),
    [
        pytest.param(moved(EVEN, 90, 1 / 2, 2), SPLIT, 1 / 2, id="halves on twice the volume"),
        pytest.param(moved(EVEN, 90, 1 / 2, 7), None, 1 / 2, id="halves on seven times"),
        pytest.param(moved(EVEN, 90, 3, 1), SPLIT, 3, id="an unlisted 1:3"),
        pytest.param(moved(EVEN, 90, 3, 3), None, 3, id="trebles on heavy volume"),
        pytest.param(wide(moved(EVEN, 90, 1 / 2, 2), 1.3), None, 1 / 2, id="halves on a wild day"),
        pytest.param(wide(moved(EVEN, 90, 20, 1), 1.5), SPLIT, 20, id="a 1:20 on a wild day"),
        pytest.param(moved(EVEN, 90, 2 / 3, 1.5), SPLIT, 2 / 3, id="an unlisted 3:2"),
        pytest.param(moved(EVEN, 90, 2 / 3, 4), None, 2 / 3, id="loses a third on news"),
        pytest.param(moved(EVEN, 90, 1 / 2, 9).select(CLOSES), SPLIT, 1 / 2, id="closes alone cannot clear it"),
        pytest.param(moved(EVEN, 90, 2 / 3, 1).select(CLOSES), None, 2 / 3, id="nor show a 3:2"),
        pytest.param(wide(moved(EVEN, 90, 1 / 2, 1), 1.4).drop("volume"), None, 1 / 2, id="a range can"),
        pytest.param(where(EVEN, DATE == DAYS[90], open=pl.col("open") * 2), None, 1, id="a stray open"),
        pytest.param(listed(moved(EVEN, 90, 1 / 2, 8), 90, 2), SPLIT, 1 / 2, id="a crash on a split's day"),
        pytest.param(listed(moved(EVEN, 90, 1 / 3, 10), 90, 3), SPLIT, 1 / 3, id="a deeper one"),
        pytest.param(listed(moved(EVEN, 90, 1 / 2, 5), 90, 2), REPAIRED, 1, id="a split on a busy day"),
        pytest.param(listed(moved(EVEN, 90, 1 / 2, 2), 90, 2), None, 1, id="a split on a plain day"),
        pytest.param(listed(unsplit(EVEN, 90, 2), 90, 2).drop("volume"), REPAIRED, 1, id="a split with no volume"),
        pytest.param(listed(unsplit(SELDOM, 90, 2), 90, 2), REPAIRED, 1, id="a split where trades are rare"),
        pytest.param(listed(moved(EVEN, 90, 1 / 6, 40), 90, 6), REPAIRED, 1, id="a large split on heavy volume"),
        pytest.param(listed(unsplit(EVEN, 90, 2), 92, 2), REPAIRED, 1, id="a split off its day"),
        pytest.param(listed(unsplit(EVEN, 90, 1 / 4), 90, 4), REPAIRED, 1, id="a split the wrong way up"),
        pytest.param(moved(EVEN, 90, 0.01, 1), SPLIT, 0.01, id="a calm 99% fall in dollars"),
        pytest.param(named(moved(EVEN, 90, 100, 1), "A.DE"), SPLIT, 100, id="a hundredfold rise in euros"),
        pytest.param(named(moved(EVEN, 90, 0.01, 1), "^FTSE"), SPLIT, 0.01, id="an index has no unit"),
        *(
            pytest.param(named(moved(EVEN, 90, 0.01, 1), ticker), REPAIRED, 1, id=ticker)
            for ticker in ("VOD.L", "npn.jo", "TEVA.TA")
        ),
    ],
)
def test_what_is_kept_and_what_is_doubted(bars, doubt, move):
    own = BARS["close"][90] / BARS["close"][89]
    assert judged(bars) == ({90: doubt} if doubt else {}, pytest.approx(own * move))


@pytest.mark.parametrize(("said", "doubts"), [(8, {}), (1, {}), (1 / 8, {90: SPLIT}), (2, {90: SPLIT})])
def test_the_users_word_ends_the_doubt_unless_a_jump_is_left(said, doubts):
    assert judged(named(unsplit(EVEN, 90, 8), "brk.b"), **{"BRK-B": said})[0] == doubts


def test_declaring_a_repair_confirms_it():
    assert judged(listed(unsplit(EVEN, 90, 2), 92, 2), A=2) == judged(EVEN)


def test_doubt_lasts_252_bars_and_a_later_repair_does_not_hide_a_possible_split():
    days, bars = sessions(500), market("A", "B", bars=500).with_columns(volume=3e6, split=0.0)
    for day in (30, 100):
        bars = scaled(bars, 1 / 2, (DATE >= days[day]) & (pl.col("ticker") == "A"))
    bars = scaled(where(bars, DATE == days[301], split=3.0), 3, DATE < days[300])
    rows = compute_snapshots(bars).filter(ticker="A").select("doubt", "doubt_date").rows()
    assert rows == [(SPLIT, days[30])] * 40 + [(SPLIT, days[100])] * 252 + [(REPAIRED, days[300])] * 148
    neighbour = compute_snapshots(bars).filter(ticker="B")["doubt"].to_list()
    assert neighbour == [None] * 240 + [REPAIRED] * 200
    found = detect_regime(bars.filter(DATE <= days[100], ticker="A"))
    assert (found.doubt, found.doubt_date) == (SPLIT, days[100])


def test_a_listing_puts_an_earlier_crash_in_doubt_only_from_its_own_day():
    bars = listed(moved(EVEN, 90, 1 / 2, 20), 100, 2)
    whole = compute_snapshots(bars)
    assert_same(compute_snapshots(bars.head(100)), whole.filter(DATE < DAYS[100]), tolerance=0)
    assert whole.drop_nulls("doubt").select("date", "doubt_date").rows() == [(day, DAYS[90]) for day in DAYS[100:]]


@pytest.mark.parametrize(
    ("gap", "fall", "listed_ratio", "ratio"),
    [
        (2.05, 1.7, None, 2),
        (1.01, 2.9, None, 3),
        (0.102, 0.08, 2, 0.1),
        (198, 204, None, 200),
        (1.3, 1.3, 1.324, 1.324),
    ],
)
def test_the_likely_ratio(gap, fall, listed_ratio, ratio):
    assert likely_ratio(gap, fall, listed_ratio) == pytest.approx(ratio)


def test_real_splits_are_doubted_once_undone_and_real_moves_are_not(real_data):
    bars = pl.read_parquet(real_data / "market/prices/*.parquet")
    found = adjusted_bars(bars, Method()).drop_nulls("bar_doubt")
    # Trades of a few shares each. So no crash or squeeze is in doubt, such as AAPL's in 2000 or AMC's in 2021.
    assert set(found["ticker"]) == {"MARA"} and found["volume"].max() < 20

    splits = bars.filter(pl.col("split") > 0, (pl.col("split") >= 2) | (pl.col("split") <= 1 / 2))
    later = pl.col("split").replace(0, 1).fill_null(1).shift(-1, fill_value=1).cum_prod(reverse=True).over("ticker")
    traded = scaled(bars.with_columns(later=later), pl.col("later"), volume=1 / pl.col("later"))
    undone = adjusted_bars(traded.drop("split", "adj_close"), Method()).join(splits, on=["ticker", "date"], how="semi")
    assert len(undone) == 51
    assert (undone["bar_doubt"] == SPLIT).sum() >= 49
