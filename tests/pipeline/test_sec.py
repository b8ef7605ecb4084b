"""Runs whose prices come from files, and whose companies and reports come from the SEC on loopback."""

import datetime as dt

import polars as pl
import pytest

from regimes.core.calendars import NEW_YORK
from regimes.flows import steps
from regimes.tasks.home.summary import run_findings
from regimes.tasks.intake import request, sec
from regimes.tasks.sources.sec import Sec
from support.bars import market, sessions
from support.homes import assert_same_tables, day, fingerprint, query, regimes, row_counts, run
from support.providers import HTML, SERVER_ERROR, Providers
from support.providers.sec import CONTACT, FILINGS, LATEST, SYMBOLS, THROTTLED, Company, filed

DATE, DAYS = pl.col("date"), sessions(70)
MON, TUE, WED, THU, FRI = DAYS[-5:]
# No real company has these symbols or numbers.
TICKERS = ("QQA-A", "QQA-B", "QQB", "QQC")
A, B, C, NEW, OTHER = range(9_000_001, 9_000_006)
BARS = market(*TICKERS, bars=70)
PAST = ("2023-10-26 16:05", "2024-01-25 16:05")


@pytest.fixture
def providers(monkeypatch):
    with Providers() as server:
        for name, value in (server.env | {"REGIMES_SEC__CONTACT": CONTACT}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(request, "connect", lambda *given, first: {})
        past = [filed(time) for time in PAST]
        server.edgar.companies = [
            Company(A, "Two Classes", ["QQA-A", "QQA-B"], [*past]),
            Company(B, "Bee", ["QQB"], [*past]),
            Company(C, "Abroad", ["QQC"], [filed(PAST[0], "6-K", "")]),
            Company(OTHER, "Busy", [], [filed(f"{date} 17:00", "8-K", "8.01") for date in DAYS]),
        ]
        yield server


@pytest.fixture
def night(providers, home):
    def one_night(date, bars=BARS, time=dt.time(18, 30), place=home, **flags):
        providers.edgar.now = now = dt.datetime.combine(date, time, NEW_YORK)
        providers.log.clear()
        return run(place, bars.filter(date >= DATE), now=now, **{"offline": False} | flags)

    return one_night


@pytest.fixture
def unlabelled(in_memory, monkeypatch):
    """Runs end once they have taken their inputs in."""
    monkeypatch.setattr(steps, "_label", lambda *given: None)
    monkeypatch.setattr(steps, "_publish", lambda *given: None)


def reports(home, ticker):
    rows = query(home, "SELECT date FROM earnings_dates WHERE ticker = $ticker ORDER BY date", ticker=ticker)
    return [str(date) for date in rows["date"]]


def asked(providers):
    return [int(name) if name.isdigit() else name for name in providers.asked(FILINGS)]


def file(providers, cik, *filing):
    next(one for one in providers.edgar.companies if one.cik == cik).filings.append(filed(*filing))


@pytest.mark.usefixtures("in_memory")
def test_later_nights_ask_only_those_who_reported_and_equal_a_replay(providers, night, home, fresh):
    providers.edgar.zone = dt.UTC
    for cik, time in ((B, f"{TUE} 16:05"), (A, f"{TUE} 19:45"), (B, f"{THU} 07:00")):
        file(providers, cik, time)
    file(providers, A, f"{MON} 19:00", "8-K", "5.02")
    assert night(MON).counts["sec_requests"] == 4 and asked(providers) == [A, B, C]
    assert reports(home, "QQA-A") == reports(home, "QQA-B") == ["2023-10-26", "2024-01-25"]
    assert query(home, "SELECT name, cik FROM tickers WHERE ticker = 'QQB'").row(0) == ("Bee", B)

    record = night(TUE)
    assert (record.status, record.counts["sec_requests"], asked(providers)) == ("published", 3, [B])
    known = query(home, "SELECT reported_at, is_after_close FROM earnings_dates WHERE date = $day", day=TUE)
    assert known.rows() == [(filed(f"{TUE} 17:30").accepted, True)]
    # The one that came after that night's run.
    night(WED)
    assert asked(providers) == [A] and len(reports(home, "QQA-B")) == 3

    assert row_counts(night(FRI, place=fresh, as_of=WED), "earnings") == (9, 0, 1, 0)
    assert_same_tables(home, fresh, "earnings_dates", "regime_snapshots")
    night(FRI, place=fresh)
    assert asked(providers) == [B] and reports(fresh, "QQB")[-1] == str(THU)


@pytest.mark.usefixtures("unlabelled")
@pytest.mark.parametrize("trouble", ["short", "broken", "frozen"])
def test_everyone_is_asked_when_the_latest_filings_cannot_vouch_for_them(providers, night, home, trouble):
    night(MON)
    file(providers, B, f"{TUE} 07:00")
    if trouble == "short":
        providers.edgar.latest_size = 1
    else:
        page = "/www.sec.gov/?type=8-K&start=0&count=100"
        providers.fail(LATEST, HTML if trouble == "broken" else providers.answer(page, b"", {"User-Agent": CONTACT}))
    assert not night(TUE).failures
    assert asked(providers) == [A, B, C] and reports(home, "QQB")[-1] == str(TUE)


@pytest.mark.usefixtures("unlabelled")
def test_a_report_that_the_list_left_out_is_found_in_turn(providers, night, home, monkeypatch):
    monkeypatch.setattr(sec, "_TURNS_A_NIGHT", 2)
    night(DAYS[-20])
    # It is in the company's file, but too far down the list for any night to look.
    file(providers, B, f"{DAYS[-20]} 07:00")
    night(MON)
    assert asked(providers) == [A]
    night(TUE)
    assert asked(providers) == [B, C] and reports(home, "QQB").count(str(DAYS[-20])) == 1
    night(WED, refetch=True)
    assert asked(providers) == [A, B, C]


def test_a_refusal_blocks_nothing_and_is_told_and_the_next_run_resumes(providers, night, home, monkeypatch):
    monkeypatch.setattr(sec, "_BATCH_COMPANIES", 1)
    providers.fail(str(B), THROTTLED)
    record = night(MON)
    assert (record.status, asked(providers)) == ("partial", [A, B, B, B])
    assert query(home, "SELECT count(*) FROM regime_snapshots WHERE date = $day", day=MON).item() == len(TICKERS)
    assert "reports are missing or out of date for QQB, QQC: refused (HTTP 403)" in run_findings(record)[0].sentence()
    assert "QQB, QQC" in regimes("status", "--home", home).out and len(reports(home, "QQA-A")) == 2

    providers.heal()
    providers.fail(SYMBOLS, SERVER_ERROR)
    file(providers, A, f"{TUE} 07:00")
    assert list(night(TUE).failures) == ["companies"] and asked(providers) == [B, C, A]
    assert not [path for path, content in fingerprint(home).items() if CONTACT.encode() in content]


@pytest.mark.usefixtures("unlabelled")
def test_an_outage_or_an_offline_run_loses_nothing_and_says_what_is_missing(providers, night, home):
    night(MON)
    # It was accepted just before that run, and had yet to show.
    file(providers, B, f"{MON} 18:25")
    assert night(TUE, offline=True).notes == [
        f"earnings reports after {MON} are missing: the SEC was not asked, since the run is offline"
    ]
    assert providers.log == []
    providers.fail(FILINGS, HTML)
    assert "out of date for QQB:" in night(WED).failures["earnings"] and len(reports(home, "QQB")) == 2
    providers.heal()
    assert not night(THU).failures and asked(providers) == [B] and len(reports(home, "QQB")) == 3


@pytest.mark.usefixtures("unlabelled")
def test_older_files_are_fetched_once_and_again_for_older_prices_or_after_a_pause(providers, night, home):
    providers.edgar.file_size = 2
    providers.edgar.companies[1].filings = [filed(f"{year}-01-25 07:00") for year in range(2017, 2025)]
    night(DAYS[-20])
    assert asked(providers) == [A, B, C] and reports(home, "QQB") == ["2023-01-25", "2024-01-25"]
    file(providers, B, f"{DAYS[-19]} 07:00")
    for date in DAYS[-18:-16]:
        file(providers, B, f"{date} 07:00", "424B2", "")
    night(MON)
    assert f"{B}-submissions-001" in asked(providers) and reports(home, "QQB")[-1] == str(DAYS[-19])

    night(TUE, pl.concat([BARS.filter(pl.col("ticker") != "QQB"), market("QQB", bars=350)]), replace=["QQB"])
    assert asked(providers) == [B, f"{B}-submissions-001", f"{B}-submissions-002"]
    assert reports(home, "QQB")[0] == "2022-01-25"


@pytest.mark.usefixtures("unlabelled")
def test_a_symbol_that_changes_hands_keeps_each_holders_reports_for_its_own_days(providers, night, home):
    night(MON)
    providers.edgar.companies[1].tickers = []
    providers.edgar.companies.append(Company(NEW, "Holdings", ["QQB"], [filed("2024-02-15 07:00")]))
    file(providers, NEW, f"{TUE} 07:00")
    file(providers, B, f"{WED} 07:00")
    night(WED)
    assert asked(providers) == [NEW] and reports(home, "QQB") == ["2023-10-26", "2024-01-25", str(TUE)]
    night(THU, refetch=True)
    assert len(reports(home, "QQB")) == 3
    # The user says that the whole history is the new holder's.
    night(FRI, replace=["QQB"])
    assert reports(home, "QQB") == ["2024-02-15", str(TUE)]


@pytest.mark.usefixtures("unlabelled")
def test_an_earlier_holders_bars_get_none_of_todays_holders_reports(providers, night, home):
    long = market("QQB", "QQC", bars=700)
    is_old = DATE < day("2021-10-01")
    bars = pl.concat([BARS.filter(pl.col("ticker") != "QQC"), long.filter(is_old)])
    file(providers, B, "2021-09-01 07:00")
    file(providers, C, PAST[1])
    night(MON, bars.sort("ticker", "date"))
    assert reports(home, "QQB") == ["2023-10-26", "2024-01-25"] and reports(home, "QQC") == []


@pytest.mark.usefixtures("unlabelled")
def test_warrants_and_shells_get_no_reports_until_the_shell_is_a_company(providers, night, home):
    providers.edgar.companies[1].tickers.append("QQB-WT")
    providers.edgar.companies[0].sic = "6770"
    bars = market(*TICKERS, "QQB-WT", bars=70)
    night(MON, bars)
    assert query(home, "SELECT DISTINCT ticker FROM earnings_dates")["ticker"].to_list() == ["QQB"]
    providers.edgar.companies[0].sic = "3571"
    file(providers, A, f"{TUE} 07:00")
    night(TUE, bars)
    assert asked(providers) == [A] and len(reports(home, "QQA-A")) == 3


@pytest.mark.usefixtures("unlabelled")
def test_a_file_takes_its_place_only_for_the_reports_of_the_tickers_in_it(providers, night, home, tmp_path):
    (own := tmp_path / "earnings.csv").write_text("ticker,date\nQQB,2024-01-30\n")
    night(MON, earnings=[own])
    sources = query(home, "SELECT DISTINCT ticker, source FROM earnings_dates ORDER BY ALL").rows()
    assert sources == [("QQA-A", "sec"), ("QQA-B", "sec"), ("QQB", "earnings.csv")]
    assert query(home, "SELECT count(industry) FROM tickers").item() == len(TICKERS)
    file(providers, A, f"{TUE} 16:05")
    file(providers, B, f"{TUE} 16:05")
    night(TUE, earnings=[own])
    assert asked(providers) == [A]


def test_answers_say_whose_reports_may_be_missing_until_the_sec_is_heard_again(providers, night, home):
    def warned(*command):
        said = regimes(*command, "--home", home)
        assert said.code == 0
        return "Reports of earnings may be missing" in said.out + said.err

    night(MON)
    file(providers, B, f"{TUE} 16:05")
    providers.fail(FILINGS, HTML)
    night(TUE)
    assert warned("scan") and warned("explain", "QQB") and warned("size", "QQB", "--account", 1e5)
    assert not warned("explain", "QQA-A") and not warned("scan", "--date", MON)
    providers.heal()
    night(WED)
    assert not warned("scan")


@pytest.mark.usefixtures("unlabelled")
def test_with_no_contact_nothing_is_asked_and_a_home_with_us_stocks_is_told_once(providers, night, monkeypatch):
    monkeypatch.delenv("REGIMES_SEC__CONTACT")
    monkeypatch.setattr(Sec, "session", None)
    bars = market("SPY", "AAPL", bars=70)

    def is_told(*given, **flags):
        return any("sec.contact" in note for note in night(*given, **flags).notes)

    assert not is_told(MON, bars.filter(ticker="SPY"))
    assert not is_told(TUE, bars, offline=True)
    assert is_told(WED, bars)
    assert not is_told(THU, bars)
