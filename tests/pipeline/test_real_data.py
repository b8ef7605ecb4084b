"""Expected values were worked out with TA-Lib and pandas."""

import shutil

import polars as pl
import pytest

from support.bars import assert_same, on, scaled
from support.homes import day, query, run, table


@pytest.mark.parametrize(
    ("ticker", "date", "expected"),
    [
        ("SPY", "2008-10-10", ("trending_down", 0.3811, 41.6962, 0.3886, 20.5108, "hold", -0.6186)),
        ("SPY", "2017-12-15", ("trending_up", 0.0553, 30.7166, 0.3233, 73.4219, "weak_sell", -0.0518)),
        ("SPY", "2020-03-16", ("volatile", 0.4640, 42.4617, 0.5315, 28.6742, "hold", -0.6333)),
        ("XOM", "2018-12-21", ("mean_reverting", 0.2271, 24.9725, 0.2136, 23.6953, "buy", -0.1576)),
        ("AAPL", "2020-08-31", ("trending_up", 0.3654, 57.5273, 0.3594, 78.4353, "weak_sell", 0.4561)),
        ("GME", "2021-01-27", ("volatile", 3.7598, 61.7703, 0.1633, 99.3101, "weak_sell", 0.1817)),
    ],
)
def test_known_snapshots(real_home, ticker, date, expected):
    columns = "regime, volatility, adx, hurst, rsi, rsi_signal, technical_score"
    found = query(
        real_home, f"SELECT {columns} FROM regime_snapshots WHERE ticker = $t AND date = $d", t=ticker, d=day(date)
    )
    assert found.row(0) == pytest.approx(expected, abs=5e-5)


def test_known_macro_rows(real_home):
    rows = {str(row["date"]): row for row in table(real_home, "macro_snapshots").iter_rows(named=True)}
    names = ("market_regime", "risk_score", "confidence", "inflation_trend", "fed_stance_implied", "yield_curve_signal")
    for date, expected in {
        "2008-10-10": ("risk_off", -0.7650, 85.90, "rising", "dovish", "normal"),
        "2017-12-15": ("risk_on", 0.6925, 81.55, "stable", "hawkish", "normal"),
        "2022-07-12": ("risk_off", -0.4675, 68.05, "rising", "hawkish", "inverted"),
        "2024-03-08": ("risk_on", 0.4500, 67.00, "stable", "neutral", "inverted"),
    }.items():
        assert tuple(rows[date][name] for name in names) == pytest.approx(expected, abs=5e-5)
    found = [rows[date]["cpi_yoy"] for date in ("2022-07-12", "2022-07-13", "2023-02-24")]
    assert found == pytest.approx([8.5164, 8.9952, 6.3272], abs=5e-5)


def test_delisted_tickers_get_ten_carried_rows(real_home):
    carried = query(
        real_home, "SELECT ticker, count(*), max(date) FROM regime_snapshots WHERE is_stale GROUP BY 1 ORDER BY 1"
    )
    assert carried.rows() == [("SIVB", 10, day("2023-03-24")), ("TWTR", 10, day("2022-11-10"))]


def test_real_faults_are_sorted_and_real_crashes_survive(real_home):
    assert table(real_home, "quarantine").select("ticker", "reason").rows() == [("TWTR", "missing_price")] * 5
    warnings = {(ticker, str(date), check) for _, ticker, date, check in table(real_home, "quality_warnings").rows()}
    crashes = ["AAPL 2000-09-29", "MSTR 2000-03-20", "AIG 2008-09-15", "OXY 2020-03-09", "AMC 2021-01-27"]
    assert warnings >= {
        ("TWTR", "2021-05-05", "outside_high_low"),
        ("TWTR", "2015-09-22", "zero_volume"),
        ("SMCI", "2019-10-11", "flat_bar"),
        ("JPY=X", "2008-08-08", "gap"),
        *((*crash.split(), "huge_move") for crash in crashes),
    }
    assert query(real_home, "SELECT count(repair) FROM prices").item() == 0


def test_running_on_through_the_shutdown(real_home, real_data, home):
    market = real_data / "market"
    shutil.copytree(real_home, home)
    run(home, prices=[market / "prices"], macro=[market / "fred", market / "fred/vintages"], as_of=day("2026-01-30"))
    rows = table(home, "macro_snapshots")
    december, january = (rows.filter(date=day(date)).row(0, named=True) for date in ("2025-12-10", "2026-01-30"))
    assert (december["cpi_yoy"], january["cpi_yoy"]) == pytest.approx((3.0226, 2.6533), abs=5e-5)
    assert "CPIAUCSL" in december["overdue_inputs"] and "CPIAUCSL" not in january["overdue_inputs"]
    assert table(home, "label_revisions").is_empty()


def test_apples_split_undone_gives_the_same_labels(real_data, home, fresh):
    bars = pl.read_parquet(real_data / "market/prices/stocks.parquet").filter(
        pl.col("date").dt.year() == 2020, ticker="AAPL"
    )
    bars = bars.drop("adj_close")
    assert bars.filter(on("AAPL", day("2020-08-31")))["split"].item() == 4
    run(home, scaled(bars, 4, pl.col("date") < day("2020-08-31"), volume=0.25))
    run(fresh, bars)
    assert_same(table(home, "regime_snapshots"), table(fresh, "regime_snapshots"))
