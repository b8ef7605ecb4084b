import datetime as dt
import json
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from regimes.core import compute_snapshots
from regimes.core.bars.validity import Between
from regimes.core.errors import RegimesError
from regimes.tasks.intake import bar_checks as price_intake
from regimes.tasks.intake.expectations import Check, Expectation, Severity, _great_expectations, judge, rejecting
from regimes.tasks.sources.interface import Dataset
from support.bars import LAST_DAY, PRICES, assert_same, market, on, scaled, sessions, where
from support.homes import configure, day, query, regimes, row_counts, run, table

DAY = sessions(20)[0]
CLOSE = pl.col("close")
REJECTED = {
    "NULL1": ({"close": None}, "missing_price"),
    "NAN1": ({"close": float("nan")}, "non_finite_price"),
    "INF": ({"close": float("inf")}, "non_finite_price"),
    "ZERO": ({"close": 0.0}, "non_positive_price"),
    "MINUS": ({"low": -1.0}, "non_positive_price"),
    "UPSIDE": ({"high": pl.col("low") * 0.9}, "high_below_low"),
    "VOL": ({"volume": -5.0}, "negative_volume"),
    "TALL": ({"high": pl.col("high") * 100}, "mixed_units"),
    "PENCE": ({"close": CLOSE / 100}, "mixed_units"),
    "POUNDS": ({"close": CLOSE * 100}, "mixed_units"),
}
KEPT = {
    "OUT": ({"open": pl.col("high") * 1.01}, {"outside_high_low"}),
    "QUIET": ({"volume": 0.0}, {"zero_volume"}),
    "FLAT": (dict.fromkeys(PRICES, CLOSE), {"flat_bar"}),
    "CRASH": ({name: pl.col(name) * 0.4 for name in (*PRICES, "adj_close")}, {"huge_move", "possible_split"}),
    "BLANK": ({"open": None, "high": float("nan"), "low": 0.0}, {"filled_price", "flat_bar"}),
    "STUB": ({"low": 0.001}, {"filled_price"}),
    "WICK": ({"low": CLOSE / 10}, {"far_high_low"}),
    "OWING": ({"adj_close": -1.0}, {"impossible_adj_close"}),
    "CLEAN": ({}, set()),
}


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    bars = market(*REJECTED, *KEPT, "TWICE", "SAME", "GIFT", bars=80).with_columns(adj_close="close", dividend=0.0)
    for ticker, (values, _) in (REJECTED | KEPT).items():
        bars = where(bars, on(ticker, DAY), **values)
    bars = where(bars, on("GIFT", DAY), dividend=CLOSE * 3)
    filler = where(bars.filter(on("SAME", day("2024-02-16"))), True, **dict.fromkeys(PRICES, CLOSE), volume=0.0)
    extra = [
        scaled(bars.filter(on("TWICE", DAY)), 1.01),
        bars.filter(on("SAME", DAY)),
        bars.filter(on("SAME", LAST_DAY)).with_columns(date=dt.date(2999, 1, 1)),
        filler.with_columns(date=day("2024-02-19")),
    ]
    home = tmp_path_factory.mktemp("validation") / "home"
    return home, run(home, pl.concat([bars, *extra]))


@pytest.mark.parametrize("ticker", REJECTED)
def test_an_impossible_bar_is_quarantined_and_its_day_skipped(loaded, ticker):
    home, _ = loaded
    assert table(home, "quarantine").filter(ticker=ticker).select("date", "reason").rows() == [
        (DAY, REJECTED[ticker][1])
    ]
    assert table(home, "prices").filter(on(ticker, DAY)).is_empty()
    assert table(home, "regime_snapshots").filter(on(ticker, sessions(20)[1]))["is_stale"].to_list() == [False]
    assert table(home, "quality_warnings").filter(ticker=ticker).select("date", "check_name").rows()[-1] == (
        sessions(20)[1],
        "gap",
    )


@pytest.mark.parametrize("ticker", KEPT)
def test_an_odd_bar_is_kept_with_a_warning(loaded, ticker):
    home, _ = loaded
    assert len(table(home, "prices").filter(ticker=ticker)) == 80
    assert set(table(home, "quality_warnings").filter(ticker=ticker)["check_name"]) == KEPT[ticker][1]


def test_repeats_the_future_filler_and_events(loaded):
    home, record = loaded
    rejected = table(home, "quarantine").filter(~pl.col("ticker").is_in(list(REJECTED)))
    assert sorted(rejected.select("ticker", "reason").rows()) == [
        ("GIFT", "impossible_dividend"),
        ("SAME", "future_date"),
        ("SAME", "holiday_filler"),
        ("TWICE", "conflicting_repeat"),
        ("TWICE", "conflicting_repeat"),
    ]
    assert table(home, "prices").filter(on("GIFT", DAY))["dividend"].to_list() == [None]
    assert row_counts(record) == (22 * 80 - 11, 1, 0, 14)


def test_the_values_as_they_came_and_the_results_are_stored(loaded):
    home, _ = loaded
    raw = {row["ticker"]: json.loads(row["raw_values"]) for row in table(home, "quarantine").iter_rows(named=True)}
    assert (raw["VOL"]["volume"], raw["INF"]["close"], raw["NULL1"]["close"]) == ("-5.0", "inf", None)
    results = table(home, "quality_results")
    assert results.filter(check_name="negative_volume").select("success", "failed_rows").rows() == [(False, 1)]
    assert results.filter(check_name="missing_date").select("success", "failed_rows").rows() == [(True, 0)]


def test_the_library_skips_the_bars_that_a_run_rejects(loaded):
    home, _ = loaded
    given = pl.read_parquet(home.with_name("home-bars.parquet")).filter(pl.col("ticker").is_in(list(REJECTED)))
    columns = ["ticker", "date", pl.col("regime").cast(pl.String), "adx"]
    stored = table(home, "regime_snapshots").filter(~pl.col("is_stale"), pl.col("ticker").is_in(list(REJECTED)))
    assert_same(compute_snapshots(given).select(columns), stored.select(columns))


OWN = """
[expectations.thin]
expectation = "ExpectColumnValuesToBeBetween"
arguments = { column = "volume", min_value = 100 }

[expectations.pennies]
expectation = "ExpectColumnValuesToBeBetween"
arguments = { column = "close", min_value = 1 }
severity = "quarantine"
"""


@pytest.mark.usefixtures("in_memory")
def test_a_users_own_expectations_warn_and_reject(home):
    configure(home, OWN)
    run(home, scaled(where(market("A", "B", bars=70), on("A", DAY), volume=5.0), 0.001, on("B", DAY)))
    assert table(home, "quarantine").select("ticker", "date", "reason").rows() == [("B", DAY, "own_pennies")]
    assert table(home, "quality_warnings").filter(ticker="A").select("date", "check_name").rows() == [(DAY, "own_thin")]


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("ValuesToBeBetween", "ValuesToBeNice", "ExpectColumnValuesToBeNice"),
        ("ValuesToBeBetween", "MeanToBeBetween", "one by one"),
        ('"volume"', '"turnover"', "turnover"),
        ("min_value = 100", "least = 100", "least"),
    ],
)
def test_a_senseless_expectation_is_refused_before_any_change(home, tmp_path, right, wrong, cause):
    configure(home, OWN.replace(right, wrong, 1))
    market("A", bars=5).write_csv(prices := tmp_path / "prices.csv")
    result = regimes("run", "--home", home, "--offline", "--direct", "--prices", prices)
    assert (result.code, (home / "work").exists()) == (2, False)
    assert "expectations.thin" in result.err and cause in result.err


def test_a_check_that_breaks_fails_the_run(home, monkeypatch):
    checks = price_intake.bar_checks
    broken = Check("dated", Severity.WARNING, [Between("date", 3)])
    monkeypatch.setattr(price_intake, "bar_checks", lambda *given: [*checks(*given), broken])
    with pytest.raises(RegimesError, match="dated itself broke"):
        run(home, market("A"))
    assert not (home / "regimes.duckdb").exists()


@pytest.mark.usefixtures("in_memory")
def test_bad_observations_are_quarantined(home, tmp_path):
    lines = ["2024-03-04,4.1", "2024-03-05,4.2", "2024-03-05,4.3", "2024-03-06,", "2024-03-08,4.4", "2999-01-01,4"]
    (series := tmp_path / "DGS10.csv").write_text("\n".join(["observation_date,DGS10", *lines]))
    assert row_counts(run(home, market("A"), macro=[series]), "macro") == (1, 1, 1, 3)
    assert sorted(table(home, "quarantine")["reason"]) == ["conflicting_repeat", "conflicting_repeat", "future_date"]
    assert query(home, "SELECT yield_10y FROM macro_snapshots ORDER BY date DESC LIMIT 1").item() == 4.1


def test_prices_alone_publish_with_unknown_macro_labels(loaded):
    columns = "market_regime, confidence, inflation_trend, vix_signal, spy_direction"
    assert query(loaded[0], f"SELECT DISTINCT {columns} FROM macro_snapshots").rows() == [(None, 0, *["unknown"] * 3)]


def test_threads_judge_their_own_rows():
    def failed(place):
        rows = pl.DataFrame({"close": [-1.0 if row == place else 1.0 for row in range(8)]})
        return set(
            judge(Dataset.PRICES, rows, [rejecting("negative", Between("close", 0))]).rows["negative"].arg_true()
        )

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(failed, [*range(8)] * 4)) == [{place} for place in range(8)] * 4


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        ("ExpectColumnValuesToBeInSet", {"column": "ticker", "value_set": ["A"]}),
        ("ExpectColumnValuesToNotBeNull", {"column": "volume"}),
        ("ExpectColumnValuesToBeBetween", {"column": "volume", "min_value": 2, "mostly": 0.1}),
        ("ExpectColumnValuesToBeIncreasing", {"column": "close"}),
        ("ExpectColumnValueZScoresToBeLessThan", {"column": "close", "threshold": 1, "double_sided": True}),
        ("ExpectColumnPairValuesToBeEqual", {"column_A": "close", "column_B": "volume"}),
        ("ExpectCompoundColumnsToBeUnique", {"column_list": ["ticker", "close"]}),
    ],
)
def test_an_expectation_fails_the_rows_that_great_expectations_own_validation_lists(kind, arguments):
    rows = pl.DataFrame({"ticker": [*"AABBB"], "close": [1.0, 3, 2, 2, 9], "volume": [1.0, None, 2, 1, 5]})
    ours = (
        judge(Dataset.PRICES, rows, [rejecting("own", Expectation(kind, arguments))]).rows["own"].arg_true().to_list()
    )
    gx, _ = _great_expectations()
    asset = gx.get_context(mode="ephemeral").data_sources.add_pandas("test").add_dataframe_asset("rows")
    batch = asset.add_batch_definition_whole_dataframe("batch").get_batch({"dataframe": rows.to_pandas()})
    theirs = batch.validate(getattr(gx.expectations, kind)(**arguments), result_format="COMPLETE")
    assert ours == theirs.result["unexpected_index_list"] != []
