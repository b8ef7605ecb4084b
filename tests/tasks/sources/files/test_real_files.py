import datetime as dt

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from regimes.core.schemas import BARS
from regimes.tasks.sources.files.names import list_files
from regimes.tasks.sources.files.news import read_headlines
from regimes.tasks.sources.files.options import ReadOptions
from regimes.tasks.sources.files.prices import read_prices
from regimes.tasks.sources.files.series import read_series
from regimes.tasks.sources.files.universe import read_universe


def rows(reader, path):
    frame = reader(path, ReadOptions()).rows.collect()
    assert frame["unreadable"].count() == 0
    return frame


EXPORTS = [
    ("alphavantage_daily_adjusted_AAPL", "AAPL", 100, "2023-05-03", 167.45),
    ("german_semicolon_DAX", "DAX", 150, "2016-03-21", 9925.89),
    ("investing_com_AAPL", "AAPL", 150, "2024-12-31", 250.42),
    ("investing_com_SP500", "SP500", 150, "2025-03-21", 5667.56),
    ("metatrader4_EURUSD1440", "EURUSD", 150, "2021-03-29", 1.17642),
    ("nasdaq_com_AAPL", "AAPL", 20, "2020-05-22", 318.89),
    ("stooq_spy_us_d", "SPY", 150, "2020-01-02", 300.272),
    ("tradingview_SPX", "SPX", 150, "2021-05-06", 4201.63),
    ("yahoo_web_DX-Y.NYB_nulls", "DX-Y.NYB", 150, "2020-01-02", 96.85),
    ("yahoo_web_SIVB", "SIVB", 60, "2023-03-10", 106.04),
    ("yfinance_download_multiindex_QQQ", "QQQ", 150, "2020-01-02", 216.16),
    ("yfinance_history_tz_NVDA", "NVDA", 150, "2024-02-01", 63.00914),
]


@pytest.mark.parametrize(("name", "ticker", "count", "day", "close"), EXPORTS)
def test_vendors_exports(real_data, name, ticker, count, day, close):
    bars = rows(read_prices, real_data / "exports" / f"{name}.csv")
    assert bars["ticker"].to_list() == [ticker] * count
    assert bars["date"].drop_nulls().n_unique() == count
    assert bars.filter(date=dt.date.fromisoformat(day))["close"].item() == pytest.approx(close, abs=1e-5)


def test_old_and_new_fred_files_give_the_same_rows(real_data):
    old, new = (rows(read_series, real_data / "exports" / f"fred_{age}_DGS10.csv") for age in ("old", "new"))
    assert_frame_equal(old, new)
    assert (old.height, old["value"].to_list()[:2]) == (150, [None, 3.95])


def test_series_match_a_plain_reading(real_data):
    for path in list_files(real_data / "market/fred") + list_files(real_data / "market/fred/vintages"):
        series = rows(read_series, path)
        assert series["series_id"].unique().to_list() == [path.stem]
        assert series["value"].to_list() == pl.read_csv(path, infer_schema_length=None)[:, -1].to_list()


def test_long_parquet_comes_through_unchanged(real_data):
    for path in list_files(real_data / "market/prices"):
        assert_frame_equal(rows(read_prices, path).select(BARS.names()), pl.read_parquet(path).cast(BARS))


def test_universes(real_data):
    members = rows(read_universe, real_data / "exports/universe/sp500_constituents.csv")
    assert members.height == 503
    assert members.filter(ticker="BRK-B").select("sector", "start_date").rows() == [("Financials", None)]
    spells = rows(read_universe, real_data / "exports/universe/sp500_ticker_start_end.csv")
    assert (spells.height, spells["end_date"][1]) == (1230, dt.date(2017, 6, 19))


def test_headlines(real_data):
    google, yahoo = (rows(read_headlines, path) for path in list_files(real_data / "market/news"))
    local_time = pl.col("published_at").dt.convert_time_zone("America/New_York").dt.time()
    ends_the_day = local_time == dt.time(23, 59, 59)
    assert (google.filter(ends_the_day).height, google["publisher"][0]) == (10273, "Bloomberg")
    assert (yahoo.height, yahoo.filter(ends_the_day).height) == (6555, 791)
