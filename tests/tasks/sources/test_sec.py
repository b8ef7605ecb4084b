"""The SEC's client against the loopback server, on the recorded replies and on made-up companies."""

import datetime as dt
import json
from functools import partial

import polars as pl
import pytest
from pydantic import ValidationError

from regimes.core.calendars import NEW_YORK
from regimes.tasks.sources.errors import FetchError, NotAskedError, OutageError, RateLimitedError
from regimes.tasks.sources.interface import Dataset, Wanted
from regimes.tasks.sources.sec.replies import known_at
from regimes.tasks.sources.sec.settings import SecSettings
from support.homes import day
from support.providers import EMPTY, HTML, RATE_LIMIT, SERVER_ERROR, STALL, Providers, Reply
from support.providers.replies import as_json
from support.providers.sec import CONTACT, FILINGS, LATEST, THROTTLED, Company, filed

TESLA = 1318605


@pytest.fixture
def sec(connect, providers):
    providers.edgar.companies = [Company(cik, f"Co {cik}", [], [filed("2024-01-25 16:05")]) for cik in range(1, 31)]
    return partial(connect, "sec", contact=CONTACT)


@pytest.fixture
def recorded(providers, real_data):
    folder = real_data / "wire/sec"
    providers.edgar.recorded = {
        "CIK0001318605.json": (folder / "submissions_TSLA_2022.json").read_bytes(),
        "company_tickers_exchange.json": (folder / "company_tickers_exchange_2023-05.json").read_bytes(),
    }
    return providers.edgar.recorded


def deliver(source, *ciks, since=None):
    return source.deliver(Dataset.EARNINGS, [Wanted(f"T{n}", since, cik=cik) for n, cik in enumerate(ciks)])


def times(delivery):
    assert not delivery.failures
    return delivery.rows["reported_at"].dt.convert_time_zone(NEW_YORK.key).dt.strftime("%F %H:%M").to_list()


def test_teslas_recording_gives_its_reports_and_its_industry(sec, recorded, real_data):
    source = sec()
    delivery = deliver(source, TESLA, since=day("2014-01-01"))
    assert times(delivery)[-2:] == ["2022-10-03 06:05", "2022-10-19 17:15"]
    listed = pl.read_csv(real_data / "companies/earnings_2012_2019_with_timing.csv", infer_schema=False)
    after_close = listed.filter(symbol="TSLA", release_time="post")["date"].str.to_date("%m/%d/%y")
    evenings = {day(time[:10]) for time in times(delivery) if time[11:] >= "16:00"}
    known = {date for date in after_close if date.year >= 2014}
    assert len(known) == 23 and known <= evenings
    assert source.take_described().rows() == [
        ("TSLA", TESLA, "Tesla, Inc.", 3711, day("2024-03-12"), day("2005-02-17"))
    ]
    assert source.requests == 1


def test_the_cap_holds_on_every_8k_in_the_recording_in_either_time_zone(recorded):
    recent = json.loads(recorded["CIK0001318605.json"])["filings"]["recent"]
    early = []
    for form, filed_on, text in zip(recent["form"], recent["filingDate"], recent["acceptanceDateTime"], strict=True):
        true = dt.datetime.fromisoformat(text).replace(tzinfo=NEW_YORK)
        night = dt.datetime.combine(day(filed_on), dt.time(18), NEW_YORK)
        for spelt in (text, f"{true.astimezone(dt.UTC):%FT%T}.000Z") if form == "8-K" else ():
            known = known_at(spelt, day(filed_on))
            assert known <= night
            early += [(filed_on, (true - known).seconds)] if known < true else []
    # Its sending began before 17:30.
    assert early == [("2019-04-19", 69)] * 2


def test_the_recorded_list_of_symbols(sec, recorded):
    symbols = sec().symbols()
    assert symbols.filter(cik=1652044)["ticker"].to_list() == ["GOOGL", "GOOG"]
    assert symbols.filter(ticker="BRK-B").select("cik", "name").row(0) == (1067983, "BERKSHIRE HATHAWAY INC")


@pytest.mark.parametrize(
    ("accepted", "filed_on", "in_new_york"),
    [
        ("2024-07-25T16:05:00.000Z", "2024-07-25", "2024-07-25 16:05"),
        ("2024-07-25T20:05:00.000Z", "2024-07-25", "2024-07-25 17:30"),
        ("2024-07-25T20:05:00.000Z", "2024-07-26", "2024-07-25 20:05"),
        ("2024-01-27T00:30:00.000Z", "2024-01-29", "2024-01-27 00:30"),
        ("2024-07-25T20:05:00+00:00", "2024-07-25", "2024-07-25 16:05"),
        # The SEC may grant an earlier filing date, on which nobody could read it.
        ("2024-07-26T09:00:00.000Z", "2024-07-25", "2024-07-26 09:00"),
    ],
)
def test_a_time_is_read_late_but_within_its_filing_day(accepted, filed_on, in_new_york):
    assert known_at(accepted, day(filed_on)) == filed(in_new_york).accepted


def test_only_an_8k_with_results_is_a_report(sec, providers):
    others = [("8-K/A", "2.02"), ("8-K", "5.02,9.01"), ("6-K", ""), ("10-Q", "")]
    providers.edgar.companies[0].filings += [filed("2024-02-01 09:00", *other) for other in others]
    assert times(deliver(sec(), 1)) == ["2024-01-25 16:05"]


def test_older_files_are_read_as_far_as_wanted_and_once_for_all_share_classes(sec, providers):
    providers.edgar.file_size = 2
    providers.edgar.companies[0].filings = [filed(f"{year}-02-03 08:00") for year in range(2015, 2023)]
    delivery = deliver(sec(), 1, 1, since=day("2018-01-01"))
    assert times(delivery) == [f"{year}-02-03 08:00" for year in range(2018, 2023)] * 2
    assert providers.asked(FILINGS) == ["1", "1-submissions-001", "1-submissions-002"]

    providers.fail("1-submissions-002", SERVER_ERROR)
    delivery = deliver(sec(), 1)
    assert delivery.rows.is_empty() and list(delivery.failures) == ["T0"]


def changed(**columns):
    recent = {"form": ["8-K"], "items": ["2.02"], "filingDate": ["2024-01-25"], "acceptanceDateTime": [""]} | columns
    return as_json({"cik": "1", "name": "Co", "tickers": [], "sic": "", "filings": {"recent": recent, "files": []}})


@pytest.mark.parametrize(
    "fault",
    [HTML, EMPTY, SERVER_ERROR, as_json([]), changed(items=None), changed(form=[]), changed(filingDate=["25/1/24"])],
)
def test_a_reply_that_is_not_the_data_is_retried_and_fails_alone(sec, providers, fault):
    providers.fail("1", fault)
    delivery = deliver(sec(), 1, 2)
    assert isinstance(delivery.failures["T0"], OutageError) and delivery.rows["ticker"].to_list() == ["T1"]
    assert providers.asked(FILINGS) == ["1", "1", "1", "2"]


def test_a_filing_with_no_time_has_its_date(sec, providers):
    providers.fail("1", changed())
    assert deliver(sec(), 1).rows.select("date", "reported_at").rows() == [(day("2024-01-25"), None)]


@pytest.mark.parametrize("refusal", [RATE_LIMIT, THROTTLED])
def test_it_keeps_under_ten_a_second_backs_off_and_stops_once_refused(sec, providers, waits, refusal):
    providers.fail("3", refusal)
    source = sec(**SecSettings().model_dump(include={"throttle_seconds", "rate_limit_backoff_seconds"}))
    failures = deliver(source, 1, 2, 3, 4).failures
    assert {name: type(error) for name, error in failures.items()} == {"T2": RateLimitedError, "T3": NotAskedError}
    assert waits == [0.125, 0.125, 30, 60]
    assert source.latest(source.now) is None and providers.asked(FILINGS) == ["1", "2", "3", "3", "3"]
    assert source.requests == len(providers.log) == 5


@pytest.mark.parametrize(
    ("fault", "settings", "requests"),
    [(HTML, {}, 10), (Reply(404, ""), {}, 10), (STALL, {"timeout_seconds": 0.02}, 4)],
)
def test_a_general_failure_ends_the_asking(sec, providers, fault, settings, requests):
    providers.fail(FILINGS, fault)
    source = sec(retries=0, **settings)
    assert len(deliver(source, *range(1, 31)).failures) == 30 and source.requests == requests


def test_it_stops_when_its_time_is_up(sec):
    delivery = deliver(sec(throttle_seconds=0.1, most_minutes=0.25 / 60), *range(1, 31))
    assert 1 <= len(delivery.rows) <= 4 and "sec.most_minutes" in str(delivery.failures["T29"])


def test_the_latest_filings_are_paged_as_far_as_wanted(sec, providers):
    first = filed("2024-03-11 06:00").accepted
    minutes = [first + dt.timedelta(minutes=n) for n in range(450)]
    providers.edgar.companies[0].filings = [filed(f"{at:%F %T}", "8-K", "8.01") for at in minutes]
    providers.edgar.companies[1].filings = [filed("2024-03-11 12:00:30"), filed("2024-03-11 11:00:30")]
    providers.edgar.companies[2].filings = [filed("2024-03-11 12:00:30", "8-K", "")]
    latest = sec().latest(minutes[200])
    assert (latest.since, latest.until, len(providers.asked(LATEST))) == (minutes[153], minutes[-1], 3)
    assert latest.reports == dict.fromkeys((2, 3), filed("2024-03-11 12:00:30").accepted)

    providers.fail(LATEST, HTML, after=1)
    assert sec().latest(minutes[200]).since == minutes[352]


def test_the_address_goes_to_the_sec_alone(sec, providers, monkeypatch):
    deliver(sec(), 1)
    assert providers.log[0].agent == f"regimes {CONTACT}" and CONTACT not in repr(sec().settings)
    with Providers() as elsewhere:
        # With no mirror, a session would follow a redirect.
        monkeypatch.setattr("regimes.tasks.sources.sec._SYMBOLS", f"{providers.url}/www.sec.gov/moved")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        providers.fail(LATEST, Reply(302, "", {"Location": elsewhere.url}))
        with pytest.raises(FetchError, match="302"):
            sec(base_url=None, throttle_seconds=0.11).symbols()
    assert elsewhere.log == []


@pytest.mark.parametrize(
    "fields",
    [
        *({"contact": text} for text in ("me", "me@home", "Me <me@example.org>", "me@example.org\r\nX: 1", "é@a.org")),
        {"throttle_seconds": 0.1},
    ],
)
def test_nonsense_is_refused(fields):
    with pytest.raises(ValidationError):
        SecSettings(**fields)
