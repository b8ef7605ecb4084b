import datetime as dt
import logging
import socket
import traceback
import urllib.request

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from regimes.core.schemas import OBSERVATIONS
from regimes.tasks.sources.errors import FetchError, RateLimitedError, UnknownSymbolError, WrongKeyError
from support import providers as fake
from support.providers import FRED, KEY, Reply

day = dt.date.fromisoformat
NOW = dt.datetime(2024, 3, 12, 22, 30, tzinfo=dt.UTC)
BOTH_WAYS = pytest.mark.parametrize("key", [KEY, None], ids=["api", "csv"])

CPI = pl.DataFrame(
    [
        ("CPI", day("2023-10-01"), day("2023-12-12"), 307.6),  # older than the first vintage
        ("CPI", day("2023-11-01"), day("2023-12-12"), 307.9),
        ("CPI", day("2023-11-01"), day("2024-02-09"), 308.0),
        ("CPI", day("2023-12-01"), day("2024-01-11"), None),
        ("CPI", day("2024-01-01"), day("2024-02-13"), 309.7),
        ("CPI", day("2024-02-01"), day("2024-03-12"), 311.1),
    ],
    OBSERVATIONS,
    orient="row",
)
LATEST = CPI.filter(pl.col("value").ne_missing(307.9)).with_columns(realtime_start=pl.lit(None, pl.Date))


@pytest.fixture(autouse=True)
def _serve_cpi(providers):
    providers.observations, providers.today = CPI, day("2024-03-12")


def daily(count):
    dates = pl.date_range(day("2024-03-11") - dt.timedelta(count - 1), day("2024-03-11"), eager=True)
    return pl.DataFrame({"series_id": "DFF", "observation_date": dates}).with_columns(
        realtime_start=pl.col("observation_date") + dt.timedelta(days=1), value=pl.int_range(count) / 100
    )


def test_a_key_gives_every_vintage_with_blanks_as_null(fred):
    assert_frame_equal(fred().observations("CPI", None, NOW), CPI)


@pytest.mark.parametrize("since", ["2020-01-01", "2023-12-12", "2023-12-13", "2024-02-09", "2024-02-10", "2024-03-12"])
def test_a_night_takes_one_request_and_returns_no_clipped_row(providers, fred, since):
    client = fred()
    assert_frame_equal(client.observations("CPI", day(since), NOW), CPI.filter(pl.col("realtime_start") >= day(since)))
    assert client.requests == len(providers.log) == 1


@pytest.mark.parametrize("since", ["2024-03-13", "2024-03-14"])
def test_an_evening_run_does_not_ask_about_freds_tomorrow(fred, since):
    evening = dt.datetime(2024, 3, 13, 2, tzinfo=dt.UTC)
    assert_frame_equal(fred().observations("CPI", day(since), evening), CPI.clear())


@pytest.mark.parametrize(("vintages", "since"), [(1990, None), (1991, None), (4500, None), (4500, day("2013-01-01"))])
def test_over_2000_vintages_all_arrive_with_their_true_dates(providers, fred, vintages, since):
    providers.observations = rows = daily(vintages)
    expected = rows.filter(pl.col("realtime_start") >= (since or dt.date.min))
    assert_frame_equal(fred().observations("DFF", since, NOW), expected)


def test_over_100_000_rows_are_paged(providers, fred):
    # The newest row lies on the second page, behind rows that are clipped.
    providers.observations = rows = daily(100_050)
    assert_frame_equal(fred().observations("DFF", day("2024-01-01"), NOW), rows.tail(72))
    assert [request.query["offset"] for request in providers.log] == ["0", "100000"]


def test_a_reply_that_stops_short_of_its_count_fails(providers, fred):
    row = '<observation realtime_start="2024-03-12" date="2024-02-01" value="1"/>'
    providers.fail(FRED, Reply(200, f'<observations count="2" offset="0">{row}</observations>'))
    with pytest.raises(FetchError):
        fred().observations("CPI", day("2024-03-01"), NOW)


@pytest.mark.parametrize("since", [None, day("2024-03-01")])
def test_a_series_without_vintages_gives_its_latest_values(providers, fred, since):
    providers.observations = LATEST
    assert_frame_equal(fred().observations("CPI", since, NOW), LATEST)


@pytest.mark.parametrize("key", [None, "", " "])
def test_without_a_key_the_public_file_gives_latest_values(providers, fred, key):
    assert_frame_equal(fred(key).observations("CPI", day("2024-03-01"), NOW), LATEST)
    assert [request.path for request in providers.log] == ["/fred.stlouisfed.org/graph/fredgraph.csv"]


def test_the_older_public_layout_is_read(providers, fred):
    providers.fail(FRED, Reply(200, "DATE,CPI\n2024-01-01,.\n2024-01-02,3.95\n"))
    assert fred(None).observations("CPI", None, NOW)["value"].to_list() == [None, 3.95]


@BOTH_WAYS
def test_a_withdrawn_series_is_unknown_and_the_others_still_come(fred, key):
    client = fred(key)
    with pytest.raises(UnknownSymbolError, match="GONE"):
        client.observations("GONE", None, NOW)
    assert client.observations("CPI", None, NOW)["value"][-1] == 311.1


def test_a_wrong_key_is_named_and_not_retried(providers, fred):
    with pytest.raises(WrongKeyError, match="FRED_API_KEY is not a valid key"):
        fred("0" * 32).observations("CPI", None, NOW)
    assert len(providers.log) == 1


@BOTH_WAYS
def test_a_429_is_retried_and_then_reported(providers, fred, key):
    providers.fail(FRED, fake.RATE_LIMIT, times=5)
    with pytest.raises(RateLimitedError):
        fred(key).observations("CPI", None, NOW)
    assert not fred(key).observations("CPI", None, NOW).is_empty()


FAULTS = {name: getattr(fake, name) for name in ("SERVER_ERROR", "HTML", "EMPTY", "NO_BARS", "STALL")} | {
    "ECHO": Reply(400, f'<error code="400" message="Cannot serve ?api_key={KEY}"/>'),
    "ECHO_IN_ROW": Reply(200, f'<observations count="1" offset="0"><observation value="{KEY}"/></observations>'),
    "OTHER_SERIES": Reply(200, "observation_date,GDP\n2024-01-01,1\n"),
    "TEXT_VALUE": Reply(200, "observation_date,CPI\n2024-01-01,1\n2024-02-01,soon\n"),
}


@BOTH_WAYS
@pytest.mark.parametrize("fault", FAULTS)
def test_an_outage_is_a_failed_fetch(providers, fred, key, fault):
    providers.fail(FRED, FAULTS[fault])
    with pytest.raises(FetchError, match="FRED gave no data for CPI") as caught:
        fred(key, timeout_seconds=0.1 if fault == "STALL" else 30).observations("CPI", day("2024-03-01"), NOW)
    assert not isinstance(caught.value, UnknownSymbolError)


@pytest.mark.parametrize("series_id", ["CPI", "C PI", "GONE"])
@pytest.mark.parametrize("fault", [*FAULTS, "RATE_LIMIT"])
def test_the_key_is_in_no_message_log_or_traceback(providers, fred, series_id, fault, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    providers.fail("CPI", FAULTS.get(fault, fake.RATE_LIMIT))
    client = fred(timeout_seconds=0.1 if fault == "STALL" else 30)
    with pytest.raises(FetchError) as caught:
        client.observations(series_id, day("2024-03-01"), NOW)
    with_locals = traceback.TracebackException.from_exception(caught.value, capture_locals=True)
    assert KEY not in "".join([*with_locals.format(), caplog.text, *capfd.readouterr(), repr(vars(client))])
    assert caught.value.__context__ is None


def test_nothing_process_wide_is_changed(providers, fred, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", providers.url)
    before = socket.getdefaulttimeout(), urllib.request._opener
    fred().observations("CPI", None, NOW)
    assert (socket.getdefaulttimeout(), urllib.request._opener) == before
