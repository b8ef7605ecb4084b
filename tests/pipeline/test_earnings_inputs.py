"""How dates of earnings come in. What the snapshots make of them is tested with the calculation."""

import datetime as dt

import polars as pl
import pytest

from regimes.core.calendars import NYSE, Calendars
from regimes.core.simulation import random_walks
from regimes.tasks.compute.rebuild import blueprint_of
from regimes.tasks.intake.earnings.confirmed import ConfirmedDates
from regimes.tasks.intake.route import Route
from regimes.tasks.intake.timing import RunTime
from regimes.tasks.settings import Settings
from regimes.tasks.settings.request import RunRequest
from regimes.tasks.sources.files.options import ReadOptions
from regimes.tasks.sources.files.source import Files
from regimes.tasks.sources.interface import Dataset
from regimes.tasks.sources.yahoo import Yahoo, YahooSettings
from regimes.tasks.warehouse.draft import Draft
from support.homes import configure, day, query, regimes, row_counts, run
from support.providers import HTML, QUOTES, RATE_LIMIT, Providers

DAYS = Calendars().sessions(NYSE, day("2024-01-02"), day("2024-03-08"))["date"]
BARS = pl.concat(
    random_walks(1, len(DAYS), seed=seed, days=DAYS).with_columns(ticker=pl.lit(name))
    for seed, name in enumerate(("AAA", "BBB", "CCC", "DDD"))
)
SETTINGS = Settings()
STORED = "SELECT concat_ws(' ', ticker, date, is_after_close, 'since ' || announced_on) FROM earnings_dates ORDER BY 1"


def at(text):
    """In New York's winter."""
    return dt.datetime.fromisoformat(f"{text}-05:00").astimezone(dt.UTC)


def stored(home):
    return query(home, STORED).to_series().to_list()


def written(path, *lines, header="ticker,date,time"):
    path.write_text("\n".join([header, *lines, ""]))
    return [path]


class Warehouse:
    """The route alone, in a home that has bars of AAA."""

    def __init__(self, db, folder):
        self.db, self.folder = db, folder

    def load(self, *lines, on="2024-03-05", now=None, name="e.csv", replace=(), **header):
        """Returns the counts, and leaves in `queued` what this load queued."""
        paths = {Dataset.EARNINGS: written(self.folder / name, *lines, **header)}
        files = Files(paths, None, ReadOptions(), basis=None, folder=self.folder)
        return self.follow(Route, files, on, now, replace=replace)

    def follow(self, kind, source, on, now=None, settings=SETTINGS, **request):
        time, counts = RunTime.at(at(now or f"{on} 18:30"), settings).on(day(on)), {}
        route = kind(self.db, source, Dataset.EARNINGS, RunRequest(**request), settings, time)
        self.db.execute("DELETE FROM pending_recompute")
        for fetched in map(route.fetch, route.plan()[0]):
            counts = route.store(fetched, fetched.check()).counts
        self.queued = dict(self.db.rows("SELECT ticker, min(since)::VARCHAR FROM pending_recompute GROUP BY ALL"))
        return tuple(counts.get(f"earnings_{name}", 0) for name in ("stored", "repeated", "deferred", "quarantined"))

    @property
    def stored(self):
        return self.db.column(STORED)


@pytest.fixture
def house(tmp_path):
    blueprint_of(SETTINGS, ()).write_empty_file(path := tmp_path / "draft.duckdb")
    with Draft(path, threads=1) as db:
        db.begin_run(1)
        db.execute(
            "INSERT INTO tickers (ticker, exchange, is_exchange_declared, bars) VALUES ('AAA', 'XNYS', false, 9)"
        )
        yield Warehouse(db, tmp_path)


def test_every_row_is_counted_and_a_second_load_queues_nothing(house):
    lines = ["AAA,2023-11-02,amc", "AAA,2023-11-02,", "AAA,2024-02-01,", "ZZZ,2024-02-02,", "AAA,2024-03-06,"]
    lines += [",2024-02-01,", "AAA,,", "AAA,2042-02-01,", "AAA,2024-02-30,"]
    assert house.load(*lines, now="2024-06-03 18:30") == (3, 1, 1, 4)
    assert house.stored == ["AAA 2023-11-02 true", "AAA 2024-02-01", "ZZZ 2024-02-02"]
    assert house.queued == {"AAA": "2023-11-02"}
    assert (house.load(*lines, now="2024-06-03 18:30"), house.queued) == ((0, 4, 1, 4), {})
    reasons = house.db.column("SELECT reason FROM quarantine ORDER BY line")
    assert reasons == ["missing_ticker", "missing_date", "future_date", "unreadable_value"]


def test_a_time_is_judged_by_its_own_exchanges_close(house):
    house.load(
        "AAA,2023-11-22,13:30", "AAA,2023-11-24,13:30", "AAA,2024-01-26 00:30Z,", "AAA,2024-02-24,17:00",
        "VOD.L,2024-02-05,16:45", "VOD.L,2024-02-06 11:00-05:00,",
    )  # fmt: skip
    assert house.stored == [
        "AAA 2023-11-22 false", "AAA 2023-11-24 true", "AAA 2024-01-25 true", "AAA 2024-02-24 false",
        "VOD.L 2024-02-05 true", "VOD.L 2024-02-06 false",
    ]  # fmt: skip
    assert house.db.value("SELECT min(reported_at) FROM earnings_dates WHERE ticker = 'VOD.L'") == at(
        "2024-02-05 11:45"
    )


@pytest.mark.parametrize(
    ("now", "since"),
    [("2024-03-01 18:30", "01"), ("2024-03-04 09:29", "01"), ("2024-03-04 09:31", "04"), ("2024-03-06 08:00", "06")],
)
def test_a_coming_date_is_known_to_the_runs_day_only_until_the_next_open(house, now, since):
    house.load("AAA,2024-03-07,", on="2024-03-01", now=now)
    assert house.stored == [f"AAA 2024-03-07 since 2024-03-{since}"]
    assert house.queued == ({"AAA": "2024-03-01"} if since == "01" else {})


def test_an_announcement_moves_and_becomes_a_report_and_its_past_stays(house):
    assert house.load("AAA,2024-03-06,amc", "AAA,2024-06-05,", on="2024-03-01") == (1, 0, 1, 0)
    assert (house.load("AAA,2024-03-06,amc", "AAA,2024-06-05,", on="2024-03-04"), house.queued) == ((0, 1, 1, 0), {})
    for on in ("2024-03-05", "2024-03-07"):
        house.load("AAA,2024-03-07,amc", "AAA,2024-06-05,", on=on)
        assert house.queued == {"AAA": on}
    assert house.stored == [
        "AAA 2024-03-06 true since 2024-03-01", "AAA 2024-03-07 true", "AAA 2024-03-07 true since 2024-03-05",
        "AAA 2024-06-05 since 2024-03-07",
    ]  # fmt: skip


def test_a_report_later_tonight_is_an_announcement_until_its_time(house):
    house.load("AAA,2024-03-05,20:00")
    assert house.stored == ["AAA 2024-03-05 true since 2024-03-05"]


@pytest.mark.parametrize(("on", "later"), [("2024-03-04", "2024-03-27"), ("2024-03-05", "2024-07-26")])
def test_a_mistyped_coming_date_goes(house, on, later):
    house.load("AAA,2024-03-26,", on="2024-03-04")
    house.load(f"AAA,{later},", on=on)
    assert (house.stored, house.queued) == ([f"AAA {later} since {on}"], {"AAA": "2024-03-04"})


def test_a_coming_date_goes_when_the_file_says_that_the_report_came_sooner(house):
    house.load("AAA,2024-03-05,", on="2024-02-20")
    house.load("AAA,2024-02-28,", on="2024-02-29")
    assert house.stored == ["AAA 2024-02-28"]


def test_stated_announcements_count_from_their_day_and_a_moved_date_is_no_report(house):
    lines = ["AAA,2024-02-01,2024-01-04", "AAA,2024-02-08,2024-01-22", "AAA,2024-05-02,2024-04-04"]
    load = {"header": "ticker,date,announced_on", "now": "2024-06-03 18:30"}
    assert house.load(*lines, "AAA,2023-11-02,2023-11-03", **load) == (2, 0, 1, 1)
    assert house.stored == ["AAA 2024-02-01 since 2024-01-04", "AAA 2024-02-08", "AAA 2024-02-08 since 2024-01-22"]
    house.load("AAA,2024-02-01,2024-01-09", *lines[1:], **load)
    assert (house.stored[0], house.queued) == ("AAA 2024-02-01 since 2024-01-09", {"AAA": "2024-01-04"})


@pytest.mark.parametrize(
    ("name", "dates", "replace", "kept", "since"),
    [
        ("e.csv", ["03-04"], (), ["01-03", "01-24", "02-28", "03-04"], "03-04"),
        ("e.csv", ["01-03", "01-24", "02-26"], (), ["01-03", "01-24", "02-26"], "02-26"),
        ("other.csv", ["01-03", "01-25", "02-28"], (), ["01-03", "01-25", "02-28"], "01-24"),
        ("other.csv", ["01-02"], (), ["01-02", "01-03", "01-24", "02-28"], "01-02"),
        ("other.csv", ["02-28"], ("AAA",), ["02-28"], "01-03"),
    ],
)
def test_a_file_corrects_the_days_that_it_spans(house, name, dates, replace, kept, since):
    house.load("AAA,2024-01-03,", "AAA,2024-01-24,", "AAA,2024-02-28,", "ZZZ,2024-01-24,")
    house.load(*(f"AAA,2024-{date}," for date in dates), name=name, replace=replace)
    assert house.stored == [*(f"AAA 2024-{date}" for date in kept), "ZZZ 2024-01-24"]
    assert house.queued == {"AAA": f"2024-{since}"}
    aside = house.db.column("SELECT strftime(date, '%m-%d') FROM quarantine WHERE reason = 'replaced' ORDER BY 1")
    assert aside == sorted({"01-03", "01-24", "02-28"} - {*kept})


def test_a_file_leaves_a_providers_reports_alone_unless_it_replaces_them(house):
    house.db.execute("INSERT INTO earnings_dates (ticker, date, source) VALUES ('AAA', '2024-01-24', 'yahoo')")
    for replace, count in (((), 3), (("AAA",), 2)):
        house.load("AAA,2024-01-03,", "AAA,2024-02-28,", replace=replace)
        assert len(house.stored) == count


def test_renames_removal_and_undo(home, tmp_path):
    dates = written(tmp_path / "e.csv", "OLD,2024-01-24,", "AAA,2024-02-28,", "BBB,2024-02-01,")
    configure(home, "[universe.renames]\nOLD = 'AAA'\n")
    run(home, BARS, earnings=dates)
    assert stored(home) == ["AAA 2024-01-24", "AAA 2024-02-28", "BBB 2024-02-01"]
    again = run(home, earnings=dates)
    assert (row_counts(again, "earnings"), again.counts["snapshots"]) == ((0, 3, 0, 0), 0)

    configure(home, "")
    assert "BBB: 1 earnings dates from 2024-02-01" in regimes("remove", "BBB", "--home", home, "--yes").out
    assert stored(home) == ["AAA 2024-02-28", "OLD 2024-01-24"]
    assert query(home, "SELECT ticker, reason FROM quarantine WHERE dataset = 'earnings'").rows() == [
        ("BBB", "removed")
    ]
    assert "brings back all 1 earnings dates of BBB" in regimes("undo", "--home", home, "--yes").out
    assert "Earnings: 0 stored, 3 repeated" in regimes("status", "--home", home).out


def test_the_inbox_reads_an_unchanged_list_until_its_dates_have_come(home, tmp_path, in_memory):
    (folder := tmp_path / "dates").mkdir()
    configure(home, "[inbox]\nquiet_seconds = 0\n")
    written(folder / "a.csv", "AAA,2024-01-03,", "AAA,2024-03-06,")
    written(folder / "b.csv", "AAA,2024-01-24,")

    def night(date):
        bars = BARS.filter(pl.col("date") <= day(date))
        record = run(home, bars, earnings=[folder], changed_only=True, now=at(f"{date} 18:30"))
        return sum(row_counts(record, "earnings"))

    assert [night(f"2024-03-0{n}") for n in (5, 6, 7)] == [3, 3, 0]
    written(folder / "a.csv", "AAA,2024-01-03,bmo", "AAA,2024-03-06,")
    night("2024-03-07")
    assert stored(home) == [
        "AAA 2024-01-03 false",
        "AAA 2024-01-24",
        "AAA 2024-03-06",
        "AAA 2024-03-06 since 2024-03-05",
    ]


def quote(start, end=None, *, is_estimate=False):
    stamps = {"earningsTimestampStart": at(start).timestamp(), "earningsTimestampEnd": at(end or start).timestamp()}
    return {**stamps, "isEarningsDateEstimate": is_estimate}


@pytest.fixture
def providers():
    with Providers() as providers:
        yield providers


@pytest.fixture
def ask_yahoo(house, providers):
    """Returns the symbols of each request. AAA, BBB and CCC are near a report, and ZZZ is no member."""
    house.db.execute(
        "INSERT INTO tickers (ticker, exchange, is_exchange_declared, bars) VALUES ('BBB', 'XNYS', false, 9), "
        "('CCC', 'XNYS', false, 9), ('DDD', 'XNYS', false, 9), ('VOD.L', 'XLON', false, 9);"
        "INSERT INTO universe_membership (ticker) SELECT ticker FROM tickers"
    )
    near = [f"{name},2023-12-14," for name in ("AAA", "BBB", "VOD.L", "ZZZ")]
    house.load(*near, "CCC,2023-03-14,", "CCC,2024-02-27,", "DDD,2024-02-01,")

    def ask(on, now=None, **more):
        providers.log.clear()
        house.follow(ConfirmedDates, Yahoo(YahooSettings(**providers.settings), house.folder, None), on, now, **more)
        return [one.query["symbols"] for one in providers.log if one.route == QUOTES]

    return ask


def test_only_a_date_that_yahoo_calls_confirmed_is_stored_and_only_when_it_is_news(house, providers, ask_yahoo):
    providers.quotes = {
        "AAA": quote("2024-03-14 16:00"),
        "BBB": quote("2024-03-14 16:00", is_estimate=True),
        "CCC": quote("2024-03-14 08:00", "2024-03-18 08:00"),
    }
    assert ask_yahoo("2024-03-01", "2024-03-04 18:30", as_of=day("2024-03-01")) == []
    assert (ask_yahoo("2024-03-04"), house.queued) == (["AAA,BBB,CCC"], {"AAA": "2024-03-04"})
    providers.quotes |= {"BBB": quote("2024-03-13 08:30"), "CCC": quote("2024-02-27 08:00")}
    ask_yahoo("2024-03-04", "2024-03-05 12:00")
    providers.quotes |= {"AAA": quote("2024-03-15 16:00"), "CCC": quote("2024-03-11 19:00")}
    ask_yahoo("2024-03-06")
    assert [row for row in house.stored if "since" in row] == [
        "AAA 2024-03-14 true since 2024-03-04", "AAA 2024-03-15 true since 2024-03-06",
        "BBB 2024-03-13 false since 2024-03-05", "CCC 2024-03-12 since 2024-03-06",
    ]  # fmt: skip
    assert (ask_yahoo("2024-03-07"), ask_yahoo("2024-03-08"), house.queued) == ([], ["AAA,BBB,CCC"], {})


def test_yahoo_is_asked_for_the_watched_and_not_for_the_users_own_dates(house, ask_yahoo):
    house.load("AAA,2024-03-14,", name="coming.csv")
    assert ask_yahoo("2024-03-08", settings=Settings(fetch={"watch_list": ["DDD"]})) == ["BBB,CCC,DDD"]


def test_yahoo_is_asked_for_every_stock_with_no_reports_whatever_is_held(house, ask_yahoo):
    house.db.execute(
        "INSERT INTO tickers (ticker, exchange, is_exchange_declared, bars, kind) "
        "VALUES ('EEE', 'XNYS', false, 9, 'stock'), ('FUND', 'XNYS', false, 9, 'fund');"
        "INSERT INTO universe_membership (ticker) VALUES ('EEE'), ('FUND');"
        "CREATE OR REPLACE TEMP TABLE portfolio_snapshots AS SELECT 'DDD' AS ticker, DATE '2024-03-07' AS date"
    )
    assert ask_yahoo("2024-03-08") == ["AAA,BBB,CCC,EEE"]


def test_a_live_run_asks_yahoo_and_its_failure_is_only_a_note(home, tmp_path, in_memory, providers):
    settings = "".join(f"{name} = {value!r}\n" for name, value in providers.settings.items())
    configure(home, f"[fetch]\nmarket_news = ['SPY']\n[yahoo]\n{settings}[ecb]\n{settings}")
    night = {
        "earnings": written(tmp_path / "e.csv", "AAA,2023-12-14,"),
        "macro": written(tmp_path / "DGS10.csv", "2024-03-01,4.1", header="date,DGS10"),
        "now": at("2024-03-08 18:30"),
    }
    providers.quotes = {"AAA": quote("2024-03-14 16:00")}
    for fault, cause in ((HTML, "malformed"), (RATE_LIMIT, "429")):
        providers.fail(QUOTES, fault)
        record = run(home, BARS, offline=False, **night)
        assert record.status == "published"
        # CCC and DDD are real stocks, with no reports here.
        assert any("no coming earnings dates for 3 of 3" in note and cause in note for note in record.notes)
        providers.heal()
    run(home, BARS, offline=False, **night)
    assert stored(home) == ["AAA 2023-12-14", "AAA 2024-03-14 true since 2024-03-08"]
