import datetime as dt
import sqlite3
import time
from contextlib import closing

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from regimes.core.schemas import BARS, HEADLINES
from regimes.tasks.sources.errors import FetchError, RateLimitedError, UnknownSymbolError
from support import providers as fake
from support.providers import CHARTS, NEWS, Providers, Reply

DAYS = [dt.date(2024, 1, day) for day in (9, 10, 11, 12, 15)]
PRICES = ("open", "high", "low", "close", "adj_close")


def week(*tickers, **columns):
    close = pl.Series([100.0, 101.5, 99.25, 102.0, 103.0])
    values = {"date": DAYS, "open": close - 1, "high": close + 2, "low": close - 2, "close": close}
    values |= {"adj_close": close * 0.9, "volume": 5000.0, "dividend": 0.0, "split": 0.0, **columns}
    return pl.concat(pl.DataFrame({"ticker": ticker, **values}, strict=False) for ticker in tickers)


def unpriced(bars, day):
    return bars.with_columns(pl.when(pl.col("date") != day).then(pl.col(PRICES)))


def test_bars_arrive_as_served_with_what_the_symbol_is(providers, yahoo):
    providers.bars = week("OCDO.L", dividend=[0, 0.25, 0, 0, 0], split=[0, 0, 4, 0, 0.1])
    quote = yahoo().bars("OCDO.L", None)
    assert quote.bars.schema == BARS
    assert_frame_equal(quote.bars, providers.bars)
    assert (quote.currency, quote.name, quote.exchange) == ("GBp", "OCDO.L Inc.", "XLON")


@pytest.mark.parametrize("zone", ["UTC", "America/Los_Angeles", "Pacific/Kiritimati"])
def test_dates_are_the_exchanges_own_in_any_machine_zone(providers, yahoo, zone):
    symbols = ("7203.T", "BHP.AX", "JPY=X", "BTC-USD", "AAPL")
    providers.bars = week(*symbols, dividend=[0, 0, 0.5, 0, 0])
    client = yahoo()
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            fetched = pl.concat(client.bars(symbol, DAYS[1]).bars for symbol in symbols)
    finally:
        time.tzset()
    assert_frame_equal(fetched, providers.bars.filter(pl.col("date") >= DAYS[1]))


def test_each_spelling_reaches_the_right_symbol(providers, yahoo):
    spellings = {"BRK.B": "BRK-B", " brk-b ": "BRK-B", "7203.T": "7203.T", "TRUE": "TRUE", "NA": "NA"}
    spellings |= {"^vix": "^VIX", "M&M.NS": "M&M.NS", "DX-Y.NYB": "DX-Y.NYB"}
    providers.bars = week(*set(spellings.values()))
    client = yahoo()
    for typed, symbol in spellings.items():
        assert client.bars(typed, None).bars["ticker"][0] == symbol == providers.asked(CHARTS)[-1]


@pytest.mark.parametrize("text", ["", "AAPL?range=1d", "../AAPL", "US0378331005"])
def test_text_that_is_no_symbol_is_never_sent(providers, yahoo, text):
    with pytest.raises(UnknownSymbolError):
        yahoo().bars(text, None)
    assert providers.log == []


def test_a_newest_bar_without_prices_is_kept_with_nulls(providers, yahoo):
    providers.bars = unpriced(week("AAPL"), DAYS[-1])
    assert_frame_equal(yahoo().bars("AAPL", DAYS[0]).bars, providers.bars)


def test_an_event_after_the_last_bar_invents_no_row(providers, yahoo):
    providers.bars = week("AAPL", dividend=[0, 0, 0, 0, 0.25], is_absent=[False] * 4 + [True])
    assert_frame_equal(yahoo().bars("AAPL", None).bars, week("AAPL").head(4))


@pytest.mark.parametrize("start", [None, DAYS[3]])
@pytest.mark.parametrize("is_absent", [True, False])
def test_the_events_of_a_day_without_prices_go_to_the_next_bar(providers, yahoo, start, is_absent):
    events = {"dividend": [0, 0, 0.25, 0.5, 0], "split": [0, 0, 2.0, 0, 0]}
    providers.bars = unpriced(week("AAPL", **events, is_absent=[False, False, is_absent, False, False]), DAYS[2])
    bars = yahoo().bars("AAPL", start).bars
    with_events = bars.filter(pl.col("dividend") + pl.col("split") > 0)
    assert with_events.select("date", "dividend", "split").rows() == [(DAYS[3], 0.75, 2.0)]


@pytest.mark.parametrize(
    ("dividend", "gain", "whole"),
    [(2.25, 2.0, 2.25), (2.0, 2.0, 2.0), (1.234, 1.2344, 1.234), (0.25, 2.0, 2.25), (0.0, 2.0, 2.0)],
)
def test_a_funds_capital_gain_counts_once(providers, yahoo, dividend, gain, whole):
    providers.bars = week("FUND", dividend=[0, 0, dividend, 0, 0], capital_gain=[0, 0, gain, 0, 0])
    assert yahoo().bars("FUND", None).bars["dividend"].to_list() == [0, 0, whole, 0, 0]


def test_an_ordinary_night_makes_one_request_a_symbol(providers, yahoo):
    symbols = ["A", "B", "C", "D"]
    providers.bars = week(*symbols)
    for start in (None, DAYS[2]):
        providers.log.clear()
        client = yahoo()
        for symbol in symbols:
            client.bars(symbol, start)
    assert providers.asked(CHARTS) == symbols
    assert client.requests == len(providers.log) <= len(symbols) + 2  # the cookie and the crumb


def test_requests_are_spaced_by_the_throttle(providers, yahoo, waits):
    providers.bars = week("A", "B")
    client = yahoo(throttle_seconds=7)
    client.bars("A", None)
    client.bars("B", None)
    assert waits == [7] * (len(providers.log) - 1)


def test_a_404_is_an_unknown_symbol_and_is_asked_once(providers, yahoo):
    providers.bars = week("GONE")
    yahoo().bars("GONE", None)
    providers.fail("GONE", fake.NOT_FOUND)
    providers.log.clear()
    for symbol in ("GONE", "NEVER"):
        with pytest.raises(UnknownSymbolError, match=f"{symbol}.*404"):
            yahoo().bars(symbol, DAYS[0])
    assert providers.asked(CHARTS) == ["GONE", "NEVER"]


OUTAGES = {
    name: getattr(fake, name)
    for name in ("SERVER_ERROR", "UNAUTHORISED", "HTML", "BE_RIGHT_BACK", "EMPTY", "GRAPHQL_ERROR", "STALL")
} | {
    "GATEWAY": Reply(502, "<html></html>"),
    "PROXY_404": Reply(404, "<html></html>"),
    "NO_KEYS": Reply(200, "{}"),
}


@pytest.mark.parametrize("zone_is_cached", [False, True])
@pytest.mark.parametrize("fault", [*OUTAGES, "NO_BARS"])
def test_an_outage_is_a_failed_fetch_and_heals(providers, yahoo, fault, zone_is_cached, caplog, capfd):
    providers.bars = week("AAPL")
    if zone_is_cached:
        yahoo().bars("AAPL", None)
    providers.fail("AAPL", OUTAGES.get(fault, fake.NO_BARS))
    with pytest.raises(FetchError, match="Yahoo gave no prices for AAPL") as caught:
        yahoo(timeout_seconds=0.1 if fault == "STALL" else 30).bars("AAPL", DAYS[0])
    assert not isinstance(caught.value, UnknownSymbolError | RateLimitedError)
    assert "delisted" not in str(caught.value)
    assert (caplog.text, *capfd.readouterr()) == ("", "", "")
    providers.heal()
    assert yahoo().bars("AAPL", DAYS[0]).bars.height == 5


def test_a_reply_with_only_older_bars_is_no_success(providers, yahoo):
    providers.bars = week("AAPL")
    with pytest.raises(FetchError, match="no bar since 2024-01-16"):
        yahoo().bars("AAPL", dt.date(2024, 1, 16))


@pytest.mark.parametrize("fault", ["SERVER_ERROR", "HTML", "UNAUTHORISED", "RATE_LIMIT"])
def test_a_passing_fault_is_retried(providers, yahoo, fault):
    providers.bars = week("AAPL")
    providers.fail("AAPL", getattr(fake, fault), times=2)
    assert_frame_equal(yahoo().bars("AAPL", None).bars, providers.bars)


def test_a_lasting_429_backs_off_and_then_gives_up(providers, yahoo, waits):
    providers.bars = week("A", "B")
    client = yahoo(retries=3, rate_limit_backoff_seconds=30, backoff_seconds=1)
    providers.fail(CHARTS, fake.RATE_LIMIT, after=2)
    client.bars("A", None)
    with pytest.raises(RateLimitedError, match="B: too many requests"):
        client.bars("B", None)
    assert waits == [30, 60, 120]
    assert providers.asked(CHARTS).count("B") == 4
    providers.heal()
    assert client.bars("B", None).bars.height == 5


def test_a_429_for_the_crumb_stops_no_prices_and_logs_nothing(providers, yahoo, caplog):
    providers.bars = week("AAPL")
    providers.fail(fake.HANDSHAKE, fake.RATE_LIMIT)
    providers.fail("AAPL", fake.UNAUTHORISED, times=1)  # makes yfinance ask for a new crumb
    assert yahoo().bars("AAPL", None).bars.height == 5
    assert caplog.text == ""


def test_a_general_outage_stops_the_retries_until_a_success(providers, yahoo):
    providers.bars = week("UP")
    for symbol in "ABCD":
        providers.fail(symbol, fake.SERVER_ERROR)
    client = yahoo(outage_after=2)
    for symbol in "ABC":
        with pytest.raises(FetchError):
            client.bars(symbol, None)
    client.bars("UP", None)
    with pytest.raises(FetchError):
        client.bars("D", None)
    assert [providers.asked(CHARTS).count(symbol) for symbol in "ABCD"] == [3, 3, 1, 3]


def test_behind_a_mirror_no_proxy_or_redirect_leads_elsewhere(providers, yahoo, monkeypatch):
    with Providers() as elsewhere:
        monkeypatch.setenv("http_proxy", elsewhere.url)
        monkeypatch.setenv("no_proxy", "")
        providers.fail(CHARTS, Reply(302, "", {"Location": elsewhere.url}))
        with pytest.raises(FetchError, match="302"):
            yahoo().bars("AAPL", None)
    assert elsewhere.log == []


@pytest.mark.parametrize("file", ["tkr-tz.db", "cookies.db"])
def test_a_damaged_cache_is_rebuilt(providers, yahoo, tmp_path, file):
    providers.bars = week("AAPL")
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / file).write_text("not a database" * 100)
    yahoo().bars("AAPL", None)
    providers.log.clear()
    assert yahoo().bars("AAPL", None).bars.height == 5
    assert providers.asked(CHARTS) == ["AAPL"]  # no request for the zone, so the cache works


def test_a_locked_cache_is_rebuilt(providers, yahoo, tmp_path):
    providers.bars = week("AAPL", "MSFT")
    yahoo().bars("AAPL", None)
    client = yahoo(retries=0)
    with closing(sqlite3.connect(tmp_path / "cache" / "tkr-tz.db")) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert client.bars("MSFT", None).bars.height == 5


def test_headlines_arrive_with_null_for_what_they_lack(providers, yahoo):
    noon = dt.datetime(2024, 1, 9, 12, 0, 5, tzinfo=dt.UTC)
    rows = [
        (noon, "AAPL", "Apple rises", "Wire", "https://example.com/1"),
        (None, "AAPL", "Undated", None, None),
    ]
    providers.headlines = pl.DataFrame(rows, HEADLINES, orient="row")
    client = yahoo()
    assert_frame_equal(client.headlines("aapl"), providers.headlines)
    assert_frame_equal(client.headlines("QUIET"), HEADLINES.to_frame())
    assert providers.asked(NEWS) == ["AAPL", "QUIET"]


UNSERVABLE = '{"data":{"lightyearList":{"main":{"edges":[{"node":{"asset":{"__typename":"AssetError"}}}]}}}}'


@pytest.mark.parametrize("fault", [*OUTAGES, "UNSERVABLE"])
def test_a_news_failure_is_not_a_quiet_day(providers, yahoo, fault):
    providers.fail(NEWS, OUTAGES.get(fault, Reply(200, UNSERVABLE)))
    with pytest.raises(FetchError, match="no headlines for AAPL"):
        yahoo(timeout_seconds=0.1 if fault == "STALL" else 30).headlines("AAPL")
