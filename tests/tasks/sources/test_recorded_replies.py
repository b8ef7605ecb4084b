"""The clients on replies recorded from the real services, and the fake server against those replies."""

import datetime as dt
import json
from xml.etree import ElementTree

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from regimes.core.schemas import OBSERVATIONS
from regimes.tasks.sources.errors import FetchError, UnknownSymbolError
from regimes.tasks.sources.interface import Dataset
from support.providers import CHARTS, FRED, KEY, NEWS, Reply
from support.providers.asking import ask, bars, headlines, observations

day = dt.date.fromisoformat

# File: symbol, bars, first and last day, currency, calendar.
RECORDED_CHARTS = {
    "AAPL_split_dividend": ("AAPL", 49, "2020-08-31", "2020-11-06", "USD", "XNYS"),
    "NVDA_split": ("NVDA", 252, "2021-02-01", "2022-01-28", "USD", "XNYS"),
    "WSU.DE": ("WSU.DE", 3, "2023-08-04", "2023-08-08", "EUR", "XETR"),
    "OCDO.L_pence": ("OCDO.L", 1, "2020-01-02", "2020-01-02", "GBp", "XLON"),
    "EURUSD": ("EURUSD=X", 3, "2020-01-01", "2020-01-03", "USD", "24/5"),
    "MSFT": ("MSFT", 127, "2025-04-30", "2025-10-29", "USD", "XNYS"),
    "GSPC_index": ("^GSPC", 750, "2023-04-21", "2026-04-17", "USD", "XNYS"),
    "JKSE_index": ("^JKSE", 707, "2023-04-26", "2026-04-20", "IDR", "XIDX"),
}


@pytest.fixture
def wire(real_data):
    return lambda name: (real_data / "wire" / name).read_text()


def paths(value, above=()):
    """Where each leaf of a JSON document lies, without list positions or the timestamps that key events."""
    if isinstance(value, dict):
        return {path for key, inner in value.items() for path in paths(inner, (*above, key.strip("0123456789")))}
    if isinstance(value, list):
        return {path for inner in value for path in paths(inner, above)}
    return {above}


def names(text):
    return {(node.tag, name) for node in ElementTree.fromstring(text).iter() for name in ("", *node.attrib)}


@pytest.mark.parametrize("name", RECORDED_CHARTS)
def test_the_client_reads_a_recorded_chart(providers, yahoo, wire, name):
    symbol, count, first, last, currency, exchange = RECORDED_CHARTS[name]
    recorded = wire(f"yahoo/chart_{name}.json")
    providers.fail(CHARTS, Reply(200, recorded))
    delivery = ask(yahoo(), Dataset.PRICES, symbol)
    assert (delivery.rows.height, *delivery.rows["date"][[0, -1]]) == (count, day(first), day(last))
    assert delivery.details.select("currency", "exchange").rows() == [(currency, exchange)]
    served = json.loads(recorded)["chart"]["result"][0]["indicators"]
    assert delivery.rows["close"].to_list() == served["quote"][0]["close"]


def test_the_fake_chart_has_the_recorded_shape_stamps_and_events(providers, yahoo, wire):
    recorded = wire("yahoo/chart_AAPL_split_dividend.json")
    providers.fail(CHARTS, Reply(200, recorded))
    real = json.loads(recorded)
    adjusted = real["chart"]["result"][0]["indicators"]["adjclose"][0]["adjclose"]
    providers.bars = rows = bars(yahoo(), "AAPL").with_columns(adj_close=pl.Series(adjusted))
    assert rows.filter(pl.col("dividend") + pl.col("split") > 0).select("date", "dividend", "split").rows() == [
        (day("2020-08-31"), 0, 4),
        (day("2020-11-06"), 0.205, 0),
    ]
    providers.heal()
    fake = json.loads(providers.answer("/v8/finance/chart/AAPL?period1=0&period2=2000000000", b"").body)
    assert paths(fake) <= paths(real)
    for part in ("timestamp", "indicators", "events"):
        assert fake["chart"]["result"][0][part] == real["chart"]["result"][0][part]


def test_yahoos_404(providers, yahoo, wire):
    real = wire("yahoo/chart_error_404_transcribed.json")
    assert json.loads(providers.answer("/v8/finance/chart/GONE", b"").body) == json.loads(real)
    providers.fail(CHARTS, Reply(404, real))
    with pytest.raises(UnknownSymbolError):
        bars(yahoo(), "GONE")


def test_the_retired_news_layout_is_a_failure_and_not_a_quiet_day(providers, yahoo, wire):
    providers.fail(NEWS, Reply(200, wire("yahoo/news_AAPL_latest.json")))
    with pytest.raises(FetchError):
        headlines(yahoo(), "AAPL")


def test_the_client_reads_recorded_fred_replies(providers, fred, wire):
    providers.fail("SP500", Reply(200, wire("fred/observations_SP500.xml")))
    providers.fail("GONE", Reply(400, wire("fred/error_400_no_such_series.xml")))
    rows = observations(fred(now=dt.datetime(2015, 6, 29, tzinfo=dt.UTC)), "SP500", day("2015-06-28"))
    assert rows.row(0) == ("SP500", day("2014-09-02"), day("2015-06-28"), 2002.28)
    assert rows.height == 4
    with pytest.raises(UnknownSymbolError):
        observations(fred(), "GONE")


def test_the_fake_fred_has_the_recorded_shapes_and_real_time_periods(providers, wire):
    recorded = json.loads(wire("fred/observations_GDP_all_releases_cut.json"))["observations"]
    rows = [
        (
            "GDP",
            day(row["date"]),
            day(row["realtime_start"]),
            None if row["value"] == "." else float(row["value"]),
        )
        for row in recorded
    ]
    providers.observations = pl.DataFrame(rows, OBSERVATIONS, orient="row")

    def body(call, series_id="GDP"):
        query = f"series_id={series_id}&api_key={KEY}&realtime_start=1776-07-04&realtime_end=9999-12-31"
        return providers.answer(f"/api.stlouisfed.org/fred/series/{call}?{query}", b"").body

    assert [row.attrib for row in ElementTree.fromstring(body("observations"))] == recorded
    assert names(body("observations")) <= names(wire("fred/observations_SP500.xml"))
    assert names(body("vintagedates")) <= names(wire("fred/vintagedates_EXJPUS.xml"))
    assert names(body("observations", "GONE")) == names(wire("fred/error_400_no_such_series.xml"))


def test_a_saved_public_file_is_read(providers, fred, real_data):
    providers.fail(FRED, Reply(200, (real_data / "market/fred/DGS10.csv").read_bytes()))
    rows = observations(fred(None), "DGS10")
    assert (rows.height, rows["value"].null_count()) == (16_799, 716)


def test_real_cpi_vintages_come_through_whole(providers, fred, real_data):
    saved = pl.read_csv(real_data / "market/fred/vintages/CPIAUCSL.csv", try_parse_dates=True)
    providers.observations = saved.select(
        series_id=pl.lit("CPIAUCSL"), observation_date="date", realtime_start="realtime_start", value="value"
    )
    assert_frame_equal(observations(fred(), "CPIAUCSL"), providers.observations, check_row_order=False)
