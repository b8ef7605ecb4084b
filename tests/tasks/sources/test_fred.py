import datetime as dt
import logging
import traceback
import urllib.request

import fredapi
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from regimes.core.schemas import OBSERVATIONS
from regimes.tasks.sources.errors import FetchError, UnknownSymbolError, WrongKeyError
from regimes.tasks.sources.fred import DEFAULT_SERIES
from support import providers as fake
from support.providers import FRED, KEY, Reply
from support.providers.asking import observations

day = dt.date.fromisoformat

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


def test_the_requests_are_those_of_freds_manual(providers, fred):
    observations(fred(), "CPI")
    query = {"series_id": "CPI", "offset": "0", "api_key": KEY}
    whole = {"realtime_start": "1776-07-04", "realtime_end": "9999-12-31"}
    assert [(request.path, request.query) for request in providers.log] == [
        ("/api.stlouisfed.org/fred/series/vintagedates", query),
        ("/api.stlouisfed.org/fred/series/observations", query | whole),
    ]


def test_extra_series_follow_the_defaults_and_count_once(fred):
    assert fred(extra_series=[" unrate", "DFF", "UNRATE"]).series == (*DEFAULT_SERIES, "UNRATE")


def test_a_key_gives_every_vintage_with_blanks_as_null(fred):
    assert_frame_equal(observations(fred(), "CPI"), CPI)


@pytest.mark.parametrize("since", ["2020-01-01", "2023-12-12", "2023-12-13", "2024-02-09", "2024-02-10", "2024-03-12"])
def test_a_night_takes_one_request_and_returns_no_clipped_row(providers, fred, since):
    client = fred()
    assert_frame_equal(observations(client, "CPI", day(since)), CPI.filter(pl.col("realtime_start") >= day(since)))
    assert client.requests == len(providers.log) == 1


@pytest.mark.parametrize("since", ["2024-03-13", "2024-03-14"])
def test_an_evening_run_does_not_ask_about_freds_tomorrow(fred, since):
    evening = dt.datetime(2024, 3, 13, 2, tzinfo=dt.UTC)
    assert_frame_equal(observations(fred(now=evening), "CPI", day(since)), CPI.clear())


@pytest.mark.parametrize(("vintages", "since"), [(1990, None), (1991, None), (4500, None), (4500, day("2013-01-01"))])
def test_over_2000_vintages_all_arrive_with_their_true_dates(providers, fred, vintages, since):
    providers.observations = rows = daily(vintages)
    expected = rows.filter(pl.col("realtime_start") >= (since or dt.date.min))
    assert_frame_equal(observations(fred(), "DFF", since), expected)


def test_over_100_000_rows_are_paged(providers, fred):
    # The newest row lies on the second page, behind rows that are clipped.
    providers.observations = rows = daily(100_050)
    assert_frame_equal(observations(fred(), "DFF", day("2024-01-01")), rows.tail(72))
    assert [request.query["offset"] for request in providers.log] == ["0", "100000"]


def test_a_night_leaves_fredapi_only_what_is_new_to_parse(providers, fred, monkeypatch):
    parsed, all_releases = [], fredapi.Fred.get_series_all_releases

    def watched(*arguments):
        parsed.append(all_releases(*arguments))
        return parsed[-1]

    monkeypatch.setattr(fredapi.Fred, "get_series_all_releases", watched)
    providers.observations = daily(500)
    assert observations(fred(), "DFF", day("2024-03-11")).height == 2
    assert [len(frame) for frame in parsed] == [2]


def test_a_window_of_blanks_alone_gives_nulls(providers, fred):
    providers.observations = rows = CPI.head(4)
    providers.today = day("2024-01-11")
    assert_frame_equal(observations(fred(), "CPI", day("2024-01-11")), rows.tail(1))


def test_urllib_and_fredapi_are_left_as_they_were_under_a_proxy(providers, fred, monkeypatch):
    installed = []
    monkeypatch.setenv("HTTPS_PROXY", providers.url)
    monkeypatch.setattr(urllib.request, "install_opener", installed.append)
    observations(fred(), "CPI")
    assert installed == [] and fredapi.fred.urlopen is urllib.request.urlopen


def test_a_reply_that_stops_short_of_its_count_fails(providers, fred):
    row = '<observation realtime_start="2024-03-12" date="2024-02-01" value="1"/>'
    providers.fail(FRED, Reply(200, f'<observations count="2" offset="0">{row}</observations>'))
    with pytest.raises(FetchError):
        observations(fred(), "CPI", day("2024-03-01"))


@pytest.mark.parametrize("since", [None, day("2024-03-01")])
def test_a_series_without_vintages_gives_its_latest_values(providers, fred, since):
    providers.observations = LATEST
    assert_frame_equal(observations(fred(), "CPI", since), LATEST)


@pytest.mark.parametrize("key", [None, "", " "])
def test_without_a_key_the_public_file_gives_latest_values(providers, fred, key):
    assert_frame_equal(observations(fred(key), "CPI", day("2024-03-01")), LATEST)
    assert [request.path for request in providers.log] == ["/fred.stlouisfed.org/graph/fredgraph.csv"]


def test_the_older_public_layout_is_read(providers, fred):
    providers.fail(FRED, Reply(200, "DATE,CPI\n2024-01-01,.\n2024-01-02,3.95\n"))
    assert observations(fred(None), "CPI")["value"].to_list() == [None, 3.95]


def test_a_wrong_key_is_named_and_not_retried(providers, fred):
    with pytest.raises(WrongKeyError, match="FRED_API_KEY is not a valid key"):
        observations(fred("0" * 32), "CPI")
    assert len(providers.log) == 1


FAULTS = {name: getattr(fake, name) for name in ("SERVER_ERROR", "HTML", "EMPTY", "NO_BARS", "STALL")} | {
    "ECHO": Reply(400, f'<error code="400" message="Cannot serve ?api_key={KEY}"/>'),
    "ECHO_IN_ROW": Reply(200, f'<observations count="1" offset="0"><observation date="{KEY}"/></observations>'),
    "OTHER_SERIES": Reply(200, "observation_date,GDP\n2024-01-01,1\n"),
    "TEXT_VALUE": Reply(200, "observation_date,CPI\n2024-01-01,1\n2024-02-01,soon\n"),
}


@pytest.mark.parametrize("key", [KEY, None], ids=["api", "csv"])
@pytest.mark.parametrize("fault", ["NO_BARS", "ECHO", "ECHO_IN_ROW", "OTHER_SERIES", "TEXT_VALUE"])
def test_a_reply_that_is_not_the_series_is_a_failed_fetch(providers, fred, key, fault):
    providers.fail(FRED, FAULTS[fault])
    with pytest.raises(FetchError, match="FRED gave no data for CPI") as caught:
        observations(fred(key), "CPI", day("2024-03-01"))
    assert not isinstance(caught.value, UnknownSymbolError)


@pytest.mark.parametrize(
    ("series_id", "fault"), [("C PI", None), ("GONE", None), *(("CPI", fault) for fault in [*FAULTS, "RATE_LIMIT"])]
)
def test_the_key_is_in_no_message_log_or_traceback(providers, fred, series_id, fault, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    providers.fail("CPI", FAULTS.get(fault, fake.RATE_LIMIT))
    client = fred(timeout_seconds=0.1 if fault == "STALL" else 30)
    with pytest.raises(FetchError) as caught:
        observations(client, series_id, day("2024-03-01"))
    with_locals = traceback.TracebackException.from_exception(caught.value, capture_locals=True)
    assert KEY not in "".join([*with_locals.format(), caplog.text, *capfd.readouterr(), repr(vars(client))])
    assert caught.value.__context__ is None
