import datetime as dt
import json
import sqlite3
import time
from contextlib import closing

import polars as pl
import pytest
import yfinance
from polars.testing import assert_frame_equal

from regimes.core.calendars import NEW_YORK
from regimes.core.schemas import BARS, HEADLINES
from regimes.tasks.sources import transport
from regimes.tasks.sources.errors import FetchError, RateLimitedError, UnknownSymbolError
from regimes.tasks.sources.interface import Dataset
from support import providers as fake
from support.providers import CHARTS, NEWS, Reply
from support.providers.asking import ask, bars, headlines
from support.providers.replies import chart_error
from support.providers.yahoo import chart

DAYS = [dt.date(2024, 1, day) for day in (9, 10, 11, 12, 15)]
PRICES = ("open", "high", "low", "close", "adj_close")


def week(*tickers, **columns):
    close = pl.Series([100.0, 101.5, 99.25, 102.0, 103.0])
    values = {"date": DAYS, "open": close - 1, "high": close + 2, "low": close - 2, "close": close}
    values |= {"adj_close": close * 0.9, "volume": 5000.0, "dividend": 0.0, "split": 0.0, **columns}
    return pl.concat(pl.DataFrame({"ticker": ticker, **values}, strict=False) for ticker in tickers)


def assert_same(fetched, served):
    assert_frame_equal(fetched, served.drop("adj_close"))


def unpriced(rows, day):
    return rows.with_columns(pl.when(pl.col("date") != day).then(pl.col(PRICES)))


def test_bars_arrive_as_served_with_what_the_symbol_is(providers, yahoo):
    providers.bars = week("OCDO.L", dividend=[0, 0.25, 0, 0, 0], split=[0, 0, 4, 0, 0.1])
    delivery = ask(yahoo(), Dataset.PRICES, "OCDO.L")
    assert_frame_equal(delivery.rows.select(BARS.names()), providers.bars.with_columns(adj_close=None).cast(BARS))
    assert delivery.details.select("currency", "name", "exchange").rows() == [("GBp", "OCDO.L Inc.", "XLON")]


@pytest.mark.parametrize("zone", ["UTC", "America/Los_Angeles", "Pacific/Kiritimati"])
def test_dates_are_the_exchanges_own_in_any_machine_zone(providers, yahoo, zone):
    symbols = ("7203.T", "BHP.AX", "JPY=X", "BTC-USD", "AAPL")
    providers.bars = week(*symbols, dividend=[0, 0, 0.5, 0, 0])
    client = yahoo()
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            fetched = pl.concat(bars(client, symbol, DAYS[1]) for symbol in symbols)
    finally:
        time.tzset()
    assert_same(fetched, providers.bars.filter(pl.col("date") >= DAYS[1]))


def test_each_spelling_reaches_the_right_symbol(providers, yahoo):
    spellings = {"BRK.B": "BRK-B", " brk-b ": "BRK-B", "7203.T": "7203.T", "TRUE": "TRUE", "NA": "NA"}
    spellings |= {"^vix": "^VIX", "M&M.NS": "M&M.NS", "DX-Y.NYB": "DX-Y.NYB"}
    providers.bars = week(*set(spellings.values()))
    client = yahoo()
    for typed, symbol in spellings.items():
        assert bars(client, typed)["ticker"][0] == symbol == providers.asked(CHARTS)[-1]


@pytest.mark.parametrize("text", [" ", "AAPL?range=1d", "../AAPL", "US0378331005"])
def test_text_that_is_no_symbol_is_never_sent(providers, yahoo, text):
    with pytest.raises(UnknownSymbolError):
        bars(yahoo(), text)
    assert providers.log == []


def test_a_newest_bar_without_prices_is_kept_with_nulls(providers, yahoo):
    providers.bars = unpriced(week("AAPL"), DAYS[-1])
    assert_same(bars(yahoo(), "AAPL", DAYS[0]), providers.bars)


def test_an_event_after_the_last_bar_invents_no_row(providers, yahoo):
    providers.bars = week("AAPL", dividend=[0, 0, 0, 0, 0.25], is_absent=[False] * 4 + [True])
    assert_same(bars(yahoo(), "AAPL"), week("AAPL").head(4))


@pytest.mark.parametrize("start", [None, DAYS[3]])
@pytest.mark.parametrize("is_absent", [True, False])
def test_the_events_of_a_day_without_prices_go_to_the_next_bar(providers, yahoo, start, is_absent):
    events = {"dividend": [0, 0, 0.25, 0.5, 0], "split": [0, 0, 2.0, 0, 0]}
    providers.bars = unpriced(week("AAPL", **events, is_absent=[False, False, is_absent, False, False]), DAYS[2])
    with_events = bars(yahoo(), "AAPL", start).filter(pl.col("dividend") + pl.col("split") > 0)
    assert with_events.select("date", "dividend", "split").rows() == [(DAYS[3], 0.75, 2.0)]


@pytest.mark.parametrize(
    ("dividend", "gain", "whole"),
    [(2.25, 2.0, 2.25), (2.0, 2.0, 2.0), (1.234, 1.2344, 1.234), (0.25, 2.0, 2.25), (0.0, 2.0, 2.0)],
)
def test_a_funds_capital_gain_counts_once(providers, yahoo, dividend, gain, whole):
    providers.bars = week("FUND", dividend=[0, 0, dividend, 0, 0], capital_gain=[0, 0, gain, 0, 0])
    assert bars(yahoo(), "FUND")["dividend"].to_list() == [0, 0, whole, 0, 0]


def test_foreign_money_is_left_out_and_a_repeated_split_counts_once(providers, yahoo):
    reply = json.loads(chart("A", week("A"), {"period1": 0, "period2": 2**31}, {}).body)
    (result,) = reply["chart"]["result"]
    stamps = result["timestamp"]
    paid = {
        str(at): {"date": at, "amount": 0.5, "currency": code}
        for at, code in zip(stamps[1:], ("JPY", "USD", ""), strict=False)
    }
    splits = {str(at): {"date": at, "numerator": 2, "denominator": 1} for at in (stamps[1], stamps[1] + 60)}
    result["events"] = {"dividends": paid, "splits": splits}
    providers.fail("A", Reply(200, json.dumps(reply)))
    assert bars(yahoo(), "A").select("dividend", "split").rows()[1:4] == [(0, 2), (0.5, 0), (0.5, 0)]


def test_an_ordinary_night_makes_one_request_a_symbol(providers, yahoo):
    symbols = ["A", "B", "C", "D"]
    providers.bars = week(*symbols)
    for start in (None, DAYS[2]):
        providers.log.clear()
        client = yahoo()
        for symbol in symbols:
            bars(client, symbol, start)
    assert providers.asked(CHARTS) == symbols
    assert client.requests == len(providers.log) <= len(symbols) + 2  # the cookie and the crumb


def test_a_404_is_an_unknown_symbol_and_is_asked_once(providers, yahoo):
    providers.bars = week("GONE")
    bars(yahoo(), "GONE")
    providers.fail("GONE", fake.NOT_FOUND)
    providers.log.clear()
    for symbol in ("GONE", "NEVER"):
        with pytest.raises(UnknownSymbolError, match=f"{symbol}.*404"):
            bars(yahoo(), symbol, DAYS[0])
    assert providers.asked(CHARTS) == ["GONE", "NEVER"]


@pytest.mark.parametrize(
    ("description", "kind"),
    [("Data doesn't exist for startDate = 1, endDate = 2", UnknownSymbolError), ("Invalid input", FetchError)],
)
def test_a_400_is_an_unknown_symbol_only_for_dates_without_a_listing(providers, yahoo, description, kind):
    providers.fail("SOON", chart_error(400, "Bad Request", description))
    with pytest.raises(FetchError, match="HTTP 400") as caught:
        bars(yahoo(), "SOON", DAYS[0])
    assert caught.type is kind


OUTAGES = {
    name: getattr(fake, name)
    for name in ("SERVER_ERROR", "UNAUTHORISED", "HTML", "BE_RIGHT_BACK", "EMPTY", "GRAPHQL_ERROR")
} | {
    "GATEWAY": Reply(502, "<html></html>"),
    "PROXY_404": Reply(404, "<html></html>"),
    "NO_KEYS": Reply(200, "{}"),
}


@pytest.mark.parametrize("zone_is_cached", [False, True])
@pytest.mark.parametrize("fault", OUTAGES)
def test_an_outage_is_a_failed_fetch_and_heals(providers, yahoo, fault, zone_is_cached, caplog, capfd):
    providers.bars = week("AAPL")
    if zone_is_cached:
        bars(yahoo(), "AAPL")
    providers.fail("AAPL", OUTAGES[fault])
    with pytest.raises(FetchError, match="Yahoo gave no prices for AAPL") as caught:
        bars(yahoo(), "AAPL", DAYS[0])
    assert not isinstance(caught.value, UnknownSymbolError | RateLimitedError)
    assert "delisted" not in str(caught.value)
    assert (caplog.text, *capfd.readouterr()) == ("", "", "")
    providers.heal()
    assert bars(yahoo(), "AAPL", DAYS[0]).height == 5


def test_a_reply_with_only_older_bars_is_no_success(providers, yahoo):
    providers.bars = week("AAPL")
    with pytest.raises(UnknownSymbolError, match="no bar since 2024-01-16"):
        bars(yahoo(), "AAPL", dt.date(2024, 1, 16))


@pytest.mark.parametrize("zone_is_cached", [False, True])
@pytest.mark.parametrize("metadata", [{}, {"exchangeTimezoneName": "UTC", "currency": None, "instrumentType": None}])
def test_a_chart_of_nothing_is_an_unknown_symbol(providers, yahoo, zone_is_cached, metadata):
    providers.bars = week("DEAD")
    if zone_is_cached:
        bars(yahoo(), "DEAD")
    providers.metadata["DEAD"] = metadata
    providers.fail("DEAD", fake.NO_BARS)
    with pytest.raises(UnknownSymbolError, match="holds no bar"):
        bars(yahoo(), "DEAD", DAYS[0])


def stamp(day, hour, minute=0):
    return int(dt.datetime.combine(day, dt.time(hour, minute), NEW_YORK).timestamp())


@pytest.mark.parametrize(
    ("quoted_at", "stands_in"),
    [(stamp(DAYS[-1], 16), True), (stamp(DAYS[-1], 11), False), (stamp(DAYS[-2], 16), False)],
    ids=["at the close", "in mid-session", "the day before"],
)
def test_the_closing_quote_stands_in_for_a_blank_close(providers, yahoo, quoted_at, stands_in):
    providers.bars = unpriced(week("AAPL", dividend=[0, 0, 0, 0, 0.5]), DAYS[-1])
    session = {"start": stamp(DAYS[-1], 9, 30), "end": stamp(DAYS[-1], 16), "timezone": "EST", "gmtoffset": -18000}
    providers.metadata["AAPL"] = {
        "regularMarketTime": quoted_at,
        "regularMarketPrice": 103.5,
        "regularMarketDayHigh": 104.0,
        "regularMarketDayLow": 101.0,
        "currentTradingPeriod": dict.fromkeys(("pre", "regular", "post"), session),
    }
    rows = ask(yahoo(), Dataset.PRICES, "AAPL", DAYS[0]).rows
    assert rows.select("high", "low", "close", "volume", "dividend", "source").row(-1) == (
        (104, 101, 103.5, 5000, 0.5, "yahoo quote") if stands_in else (None, None, None, 5000, 0, "yahoo")
    )


def test_an_unreachable_cookie_host_is_tried_once_a_run(providers, yahoo, monkeypatch):
    providers.bars = week("AAPL", "MSFT", "KO")
    providers.fail(fake.HANDSHAKE, fake.STALL)
    client = yahoo(retries=0)
    for name in ("_cookie", "_crumb"):
        monkeypatch.setattr(yfinance.data.YfData(session=client.session), name, None)
    real = transport.Session.request

    def impatient(session, method, url, **options):
        return real(session, method, url, **options | ({} if "/chart/" in url else {"timeout": 0.2}))

    monkeypatch.setattr(transport.Session, "request", impatient)
    assert [bars(client, name).height for name in ("AAPL", "MSFT")] == [5, 5]
    providers.fail("KO", fake.UNAUTHORISED)
    with pytest.raises(FetchError, match="HTTP 401, with no cookie: no reply from"):
        bars(client, "KO")
    paths = [request.path for request in providers.log if request.route == fake.HANDSHAKE]
    assert len(paths) == len(set(paths)) > 0


def test_a_moved_news_service_is_followed_or_named_and_the_cache_stays(providers, yahoo, monkeypatch):
    providers.bars, client = week("AAPL"), yahoo()
    bars(client, "AAPL")
    monkeypatch.setattr(yfinance.base, "_NEWS_GRAPHQL_URL_", "https://moved.example/")
    assert headlines(client, "AAPL").is_empty()
    providers.fail(NEWS, Reply(410, "<html></html>"))
    with pytest.raises(FetchError, match=r"HTTP 410 from moved\.example.*may have moved"):
        headlines(client, "AAPL")
    providers.log.clear()
    bars(client, "AAPL")
    assert providers.asked(CHARTS) == ["AAPL"]  # no request for the zone


def test_a_stale_crumb_is_renewed(providers, yahoo):
    providers.bars = week("AAPL")
    providers.fail("AAPL", fake.UNAUTHORISED, times=2)
    assert_same(bars(yahoo(), "AAPL"), providers.bars)


def test_a_429_for_the_crumb_stops_no_prices_and_logs_nothing(providers, yahoo, caplog):
    providers.bars = week("AAPL")
    providers.fail(fake.HANDSHAKE, fake.RATE_LIMIT)
    providers.fail("AAPL", fake.UNAUTHORISED, times=1)  # makes yfinance ask for a new crumb
    assert bars(yahoo(), "AAPL").height == 5
    assert caplog.text == ""


@pytest.mark.parametrize("file", ["tkr-tz.db", "cookies.db"])
def test_a_damaged_cache_is_rebuilt(providers, yahoo, tmp_path, file):
    providers.bars = week("AAPL")
    (tmp_path / "yfinance").mkdir()
    (tmp_path / "yfinance" / file).write_text("not a database" * 100)
    bars(yahoo(), "AAPL")
    providers.log.clear()
    assert bars(yahoo(), "AAPL").height == 5
    assert providers.asked(CHARTS) == ["AAPL"]  # no request for the zone, so the cache works


def test_a_locked_cache_is_rebuilt(providers, yahoo, tmp_path, monkeypatch):
    connect = sqlite3.connect  # yfinance would wait five seconds for the lock
    monkeypatch.setattr(sqlite3, "connect", lambda path, **options: connect(path, **options | {"timeout": 0.01}))
    providers.bars = week("AAPL", "MSFT")
    bars(yahoo(), "AAPL")
    client = yahoo(retries=0)
    with closing(sqlite3.connect(tmp_path / "yfinance" / "tkr-tz.db")) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert bars(client, "MSFT").height == 5


def test_headlines_arrive_with_null_for_what_they_lack(providers, yahoo):
    noon = dt.datetime(2024, 1, 9, 12, 0, 5, tzinfo=dt.UTC)
    rows = [
        (noon, "AAPL", "Apple rises", "Wire", "https://example.com/1"),
        (None, "AAPL", "Undated", None, None),
    ]
    providers.headlines = pl.DataFrame(rows, HEADLINES, orient="row")
    client = yahoo()
    assert_frame_equal(headlines(client, "aapl"), providers.headlines)
    assert_frame_equal(headlines(client, "QUIET"), HEADLINES.to_frame())
    assert providers.asked(NEWS) == ["AAPL", "QUIET"]


UNSERVABLE = '{"data":{"lightyearList":{"main":{"edges":[{"node":{"asset":{"__typename":"AssetError"}}}]}}}}'


@pytest.mark.parametrize("fault", [*OUTAGES, "UNSERVABLE"])
def test_a_news_failure_is_not_a_quiet_day(providers, yahoo, fault):
    providers.fail(NEWS, OUTAGES.get(fault, Reply(200, UNSERVABLE)))
    with pytest.raises(FetchError, match="no headlines for AAPL"):
        headlines(yahoo(), "AAPL")
