"""A home keeps its own market's days and hours."""

import datetime as dt
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from regimes.core.calendars import hours_of
from regimes.core.clock import Clock
from regimes.core.earnings.reports import with_known_on
from regimes.core.errors import BadInputError
from regimes.core.macro.known import MacroFacts
from regimes.core.macro.snapshots import compute_macro, macro_at
from regimes.core.markets import MARKETS
from regimes.core.schemas import EARNINGS
from regimes.flows.timetable import Timetable
from regimes.tasks.home import Home
from regimes.tasks.queries.health import check_health, expiry, night_at
from regimes.tasks.queries.published import read_published, settled_settings
from regimes.tasks.settings import Settings
from regimes.tasks.settings.schedule import Job
from regimes.tasks.sources.shipped import load_fed_meetings
from support.bars import market
from support.homes import assert_same_tables, day, query, regimes, run, table
from support.macro_frames import bars

DATE, TICKER = pl.col("date"), pl.col("ticker")


def settings_of(exchange, **tables):
    one = MARKETS[exchange]
    return Settings.model_validate(tables).in_market(one.benchmark, one.currency, exchange)


def at(text, zone="Asia/Tokyo"):
    return dt.datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(zone)).astimezone(dt.UTC)


@pytest.mark.parametrize("exchange", sorted(MARKETS.keys() - {"24/7"}))
def test_the_default_times_fit_each_markets_calendar(exchange):
    from exchange_calendars.calendar_utils import _default_calendar_factories as kinds

    kind, settings = kinds[exchange], settings_of(exchange)
    opens, closes = kind.open_times[-1][1], kind.close_times[-1][1]
    assert hours_of(exchange) == (str(kind.tz), opens, closes)
    brief, known_by, nightly = settings.schedule.brief, settings.macro.known_by, settings.schedule.nightly
    minutes = [time.hour * 60 + time.minute for time in (brief, opens, closes, known_by, nightly)]
    before_open, _, after_close, settling = pl.Series(minutes).diff().drop_nulls()
    assert (75 <= before_open <= 105, 105 <= after_close <= 135, settling) == (True, True, 30)
    assert known_by < settings.macro.sessions.after_hours_until


def test_a_us_home_keeps_its_settings_and_a_users_own_times_stand():
    assert settings_of("XNYS").model_dump() == Settings().model_dump()
    assert settings_of("XTKS").in_market("SPY", "USD", "XNYS").model_dump() == Settings().model_dump()
    own = settings_of("XTKS", macro={"known_by": "18:00"}, schedule={"brief": "08:00"})
    assert (own.schedule.cron(Job.NIGHTLY, own.clock), own.schedule.brief) == ("30 18 * * *", dt.time(8))


@pytest.mark.parametrize(("exchange", "known_by"), [("XNYS", "02:30"), ("BVMF", "17:59"), ("24/7", "18:00")])
def test_a_cutoff_before_the_close_is_refused(exchange, known_by):
    with pytest.raises(BadInputError, match=f"macro.known_by is {known_by}"):
        settings_of(exchange, macro={"known_by": known_by}).clock.require_after_close()


def test_a_coins_night_comes_every_day_on_the_next_date(tmp_path):
    settings, saturday, night = settings_of("24/7"), day("2024-03-09"), at("2024-03-10 00:30", "UTC")
    assert night_at(settings, night).as_of == saturday
    assert expiry(saturday, settings) == at("2024-03-11 02:30", "UTC")
    assert Timetable(Home(tmp_path), settings).reason_to_skip(Job.NIGHTLY, night, night) is None
    slow = settings_of("24/7", fetch={"settle_minutes": 40})
    assert night_at(slow, at("2024-03-10 01:00", "UTC")).as_of == saturday


def test_coins_get_a_row_every_day_with_fridays_us_inputs():
    prices = pl.concat([bars("BTC-USD", "2024-03-11", range(1, 30)), bars("^VIX", "2024-03-11", [20] * 9)])
    settings = settings_of("24/7")
    macro = compute_macro(MacroFacts(prices), day("2024-03-08"), day("2024-03-10"), settings)
    assert macro.snapshots["as_of"].to_list() == [at(f"2024-03-{n:02}", "UTC") for n in (9, 10, 11)]
    sunday = macro.inputs.filter(date=day("2024-03-10"))["input", "observation_date", "is_overdue", "weight"]
    assert sunday.rows() == [("BTC-USD", day("2024-03-10"), False, 1), ("^VIX", day("2024-03-08"), False, 1)]
    assert macro_at(MacroFacts(prices), at("2024-03-11", "UTC"), settings).snapshots.equals(macro.snapshots.tail(1))


@pytest.mark.parametrize(("exchange", "felt_on"), [("XNYS", 20), ("24/7", 20), ("XETR", 21), ("XASX", 21)])
def test_a_fed_decision_is_flagged_on_the_day_that_first_trades_on_it(exchange, felt_on):
    settings, facts = settings_of(exchange, wild_cards={"meeting_days": 0}), MacroFacts(meetings=load_fed_meetings())
    cards = compute_macro(facts, day("2024-03-18"), day("2024-03-22"), settings).wild_cards
    assert cards.rows() == [(dt.date(2024, 3, felt_on), "fed", "Scheduled Fed decision on 2024-03-20")]


def test_tokyo_hears_of_europe_a_day_later_and_of_itself_not_at_all():
    """Europe was shut on Good Friday, the 29th, and on Easter Monday."""
    prices = [bars("^GDAXI", "2024-03-28", [100, 102]), bars("^N225", "2024-03-29", [100, 90])]
    facts = MacroFacts(pl.concat([*prices, bars("^HSI", "2024-03-28", [100, 101])]))
    rows = compute_macro(facts, day("2024-03-28"), day("2024-04-01"), settings_of("XTKS")).snapshots
    assert rows["europe_sentiment"].to_list() == ["unavailable", "bullish", "unavailable"]
    assert rows["asia_sentiment"].to_list() == ["bullish", "unavailable", "unavailable"]
    assert rows["risk_note"][0].startswith("After the close in Tokyo")


def test_a_report_is_known_by_the_cutoff_of_the_night_that_makes_its_row():
    times = {"A.T": at("2024-03-07 17:30"), "B.T": at("2024-03-07 17:31"), "KO": at("2024-03-08 06:05")}
    rows = [{"ticker": name, "date": day("2024-03-07"), "reported_at": time} for name, time in times.items()]
    known = with_known_on(pl.DataFrame(rows, EARNINGS), Clock.usual("XTKS"), {"A.T": "XTKS", "KO": "XNYS"})
    assert known["known_on"].dt.day().to_list() == [7, 8, 7]


def test_the_promises_hold_in_tokyo(tmp_path):
    """Tokyo was shut on Friday the 23rd, and New York on Monday the 19th. `LOCAL` shows its market by its days."""
    nightly, backfill, nights = tmp_path / "nightly", tmp_path / "backfill", (22, 26, 27)
    local = market("A.T", "B.T", "C.T", "^N225", "LOCAL", bars=140, exchange="XTKS")
    western = pl.concat([market("KO", "SPY", "^VIX", bars=290, seed=1), market("^GDAXI", seed=2, exchange="XETR")])
    for night in (dt.date(2024, 2, number) for number in nights):
        public = pl.concat([local.filter(DATE <= night), western.filter(DATE < night)])
        record = run(nightly, public, now=at(f"{night} 18:00"))
        assert (record.as_of, record.coverage.current, record.overdue_inputs) == (night, 5, [])
    assert table(nightly, "label_revisions").is_empty()
    run(backfill, pl.concat([local, western]), as_of=night)
    assert_same_tables(nightly, backfill, "regime_snapshots", "macro_snapshots", "macro_inputs", "wild_cards")

    newest = dict(query(backfill, "SELECT ticker, date FROM latest_scan WHERE NOT is_stale").rows())
    assert newest == {**dict.fromkeys(("A.T", "B.T", "C.T", "LOCAL"), night), "KO": day("2024-02-26")}
    seen = "SELECT day(date), day(observation_date) FROM macro_inputs WHERE input = '^VIX' AND date >= '2024-02-19'"
    assert sorted(query(backfill, seen).rows()) == [(19, 16), (20, 16), (21, 20), (22, 21), (26, 23), (27, 26)]
    days = "SELECT is_us_trading_day, is_market_day FROM breadth_daily WHERE date IN ('2024-02-19', '2024-02-23')"
    assert query(backfill, f"{days} ORDER BY date").rows() == [(False, True)]

    said = " ".join(regimes("scan", "--home", backfill).out.split())
    assert "closed too late to count, so shown with an earlier date: KO." in said
    assert "No session" not in said

    assert settled_settings(Home(nightly)).schedule.nightly == dt.time(18)
    assert check_health(Home(nightly), at("2024-02-28 19:59")).problems == []
    assert [one.wanted for one in check_health(Home(nightly), at("2024-02-28 20:00")).problems] == [day("2024-02-28")]
    with read_published(nightly) as published:
        assert [published.lacks_a_night(at(f"2024-02-28 17:{minute}")) for minute in (29, 30)] == [False, True]
    said = " ".join(regimes("macro", "--home", nightly, "--date", "2024-02-23").out.split())
    assert "at Thu 2024-02-22 17:30 Tokyo" in said
    assert "2024-02-23 is not a trading day in Tokyo" in said


def test_a_plain_benchmark_keeps_the_homes_hours():
    settings, last = Settings().in_market("DAX", "EUR", "XETR"), day("2024-03-08")
    prices = bars("^GDAXI", str(last), [100, 101]).with_columns(ticker=pl.lit("DAX"))
    seen = compute_macro(MacroFacts(prices), last, last, settings).inputs
    assert seen["observation_date", "released_at"].rows() == [(last, at(f"{last} 17:30", "Europe/Berlin"))]
