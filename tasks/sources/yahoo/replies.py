"""What is made of Yahoo's replies: headlines, dates of earnings, and daily bars with their dividends and splits."""

import datetime as dt
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

import polars as pl

from regimes.core.calendars import ALWAYS_OPEN, FOREX, INSTANT, NEW_YORK, NYSE
from regimes.core.schemas import EARNINGS, HEADLINES
from regimes.tasks.sources.errors import OutageError, UnknownSymbolError
from regimes.tasks.sources.interface import QUOTE, Reply, Wanted

if TYPE_CHECKING:
    from regimes.tasks.sources.yahoo.session import YahooSession

# Asked for ahead of the first day wanted, so that an event on an absent day just before it reaches its bar.
_LEAD_IN = dt.timedelta(days=14)
_CALENDARS = {
    **dict.fromkeys(("NYQ", "NMS", "NGM", "NCM", "ASE", "PCX", "BTS", "PNK", "SNP", "DJI", "NIM"), NYSE),
    "CCY": FOREX, "CCC": ALWAYS_OPEN, "AMS": "XAMS", "ASX": "XASX", "EBS": "XSWX", "FRA": "XFRA",
    "GER": "XETR", "HKG": "XHKG", "JKT": "XIDX", "JPX": "XTKS", "KSC": "XKRX", "LSE": "XLON", "MCE": "XMAD",
    "MIL": "XMIL", "OSA": "XTKS", "PAR": "XPAR", "SAO": "BVMF", "STO": "XSTO", "TAI": "XTAI", "TOR": "XTSE",
}  # fmt: skip
# Yahoo's adjusted close wobbles and goes out of date with each dividend, so ours comes from the events.
_COLUMNS = ["Open", "High", "Low", "Close", "Volume"]
_EVENTS = pl.Schema(
    {
        "date": pl.Int64(),
        "kind": pl.String(),
        "currency": pl.String(),
        **dict.fromkeys(("amount", "numerator", "denominator"), pl.Float64()),
    }
)
_AMOUNT_ROUNDING = 0.001
_QUOTED = {"high": "regularMarketDayHigh", "low": "regularMarketDayLow", "volume": "regularMarketVolume"}
# A quote from earlier in the session may be of a feed that has stalled.
_LAST_TRADE_SECONDS = 30 * 60
# Yahoo marks the side of the close by a token time, and in winter that of "after" can be an hour short.
_OPENS, _COUNTS_AS_CLOSED = dt.time(9, 30), dt.time(15)
_NO_TIME = (dt.time(0), dt.time(10, 59))  # in UTC


def ask_confirmed_earnings(session: "YahooSession", symbols: Sequence[str], _: Any) -> Reply:
    """Neither Yahoo's own estimate counts, nor a range of days."""
    reply, rows = session.quotes(symbols), []
    if reply.get("error"):
        raise OutageError("the quote service reports an error")
    for quote in reply["result"]:
        start = quote.get("earningsTimestampStart")
        is_confirmed = quote.get("isEarningsDateEstimate") is False and quote.get("earningsTimestampEnd") == start
        if start and is_confirmed and quote["symbol"] in symbols:
            rows.append({"ticker": quote["symbol"], **_day_and_side(dt.datetime.fromtimestamp(start, dt.UTC))})
    return Reply(pl.DataFrame(rows, EARNINGS))


def _day_and_side(stamp: dt.datetime) -> dict[str, Any]:
    if stamp.time() in _NO_TIME:
        return {"date": stamp.date()}
    local = stamp.astimezone(NEW_YORK)
    is_in_session = _OPENS < local.time() < _COUNTS_AS_CLOSED
    return {"date": local.date(), "is_after_close": None if is_in_session else local.time() > _OPENS}


def ask_headlines(session: "YahooSession", count: int, ticker: Any) -> Reply:
    """Empty only if Yahoo says there are none. What an article lacks is null, so that the checks can name it."""
    articles = ticker.get_news(count=count)
    # yfinance returns an empty list for an error, and for items that Yahoo listed but could not serve.
    reply = session.last_json()
    if not articles and (reply.get("errors") or reply["data"]["lightyearList"]["main"]["edges"] != []):
        raise OutageError("the news service reports an error")
    rows = [
        {
            "published_at": content["pubDate"],
            "ticker": ticker.ticker,
            "headline": content["title"],
            "publisher": (content["provider"] or {}).get("displayName"),
            "url": (content["canonicalUrl"] or {}).get("url"),
        }
        for content in (article["content"] for article in articles)
    ]
    texts = pl.DataFrame(rows, schema=dict.fromkeys(HEADLINES, pl.String))
    return Reply(texts.with_columns(pl.col("published_at").str.strptime(INSTANT, "%+", strict=False)))


def ask_prices(session: "YahooSession", wanted: Wanted, ticker: Any) -> Reply:
    """Bars up to now. The last may be of a market that is still open."""
    # With `end` left open, the prices and the events are on one split basis.
    span = {"period": "max"} if wanted.since is None else {"start": wanted.since - _LEAD_IN}
    history = ticker.history(**span, auto_adjust=False, actions=True, keepna=True)
    chart = session.last_json()["chart"]["result"][0]
    bars = _bars(history, chart, wanted.event_days).filter(pl.col("date") >= (wanted.since or dt.date.min))
    if bars["close"].count() == 0:
        since = f" since {wanted.since}" if wanted.since else ""
        raise UnknownSymbolError(f"the reply holds no bar{since}; it may be renamed or delisted")
    meta = chart["meta"]
    return Reply(
        bars.with_columns(ticker=pl.lit(ticker.ticker)).sort("date"),
        name=meta.get("longName") or meta.get("shortName"),
        exchange=_CALENDARS.get(meta.get("exchangeName")),
        currency=meta["currency"],
    )


def _bars(history: Any, chart: dict[str, Any], stored_event_days: Sequence[dt.date]) -> pl.DataFrame:
    """Bars from yfinance's `history`, with the events of the `chart` reply that it was made from."""
    day = pl.from_epoch("date").dt.convert_time_zone(chart["meta"]["exchangeTimezoneName"]).dt.date()
    served = pl.DataFrame({"date": chart["timestamp"]}).select(day).to_series()
    prices = (
        pl.from_pandas(history[_COLUMNS].astype(float))
        .rename(str.lower)
        .with_columns(date=pl.Series(list(history.index.date), dtype=pl.Date))
        # yfinance adds an empty row for an event that lies past the last bar.
        .filter(pl.col("close").is_not_null() | pl.col("date").is_in(served.implode()))
        .pipe(_with_closing_quote, chart["meta"])
    )
    listed = [{**event, "kind": kind} for kind, events in chart.get("events", {}).items() for event in events.values()]
    # Foreign money comes with no rate. Two letters name the country, for pounds and pence alike.
    country = pl.col("currency").replace("", None).str.head(2)
    events = pl.DataFrame(listed, schema=_EVENTS).remove(country != (chart["meta"].get("currency") or "")[:2])
    events = _events_by_bar(events.with_columns(day), prices, stored_event_days)
    return prices.join(events, on="date", how="left").with_columns(pl.col("dividend", "split").fill_null(0.0))


def _with_closing_quote(prices: pl.DataFrame, meta: dict[str, Any]) -> pl.DataFrame:
    """Yahoo may leave a finished day's close blank for hours, while the same reply quotes it."""
    close, quoted_at = meta.get("regularMarketPrice"), meta.get("regularMarketTime")
    if not (close and quoted_at):
        return prices
    zone = ZoneInfo(meta["exchangeTimezoneName"])
    day = dt.datetime.fromtimestamp(quoted_at, zone).date()
    ends_at = meta.get("currentTradingPeriod", {}).get("regular", {}).get("end") or 0
    if dt.datetime.fromtimestamp(ends_at, zone).date() == day and ends_at - quoted_at > _LAST_TRADE_SECONDS:
        return prices
    is_blank = (pl.col("date") == day) & pl.col("close").is_null()
    high, low, volume = (
        pl.coalesce(pl.col(name).replace(0, None), pl.lit(meta.get(key) or None, pl.Float64))
        for name, key in _QUOTED.items()
    )
    quote = {
        "open": pl.col("open").fill_null(close),
        "high": pl.max_horizontal(high, close),
        "low": pl.min_horizontal(low, close),
        "close": pl.lit(close, pl.Float64),
        "volume": volume.fill_null(0),
    }
    return prices.with_columns(
        **{name: pl.when(is_blank).then(value).otherwise(name) for name, value in quote.items()},
        source=pl.when(is_blank).then(pl.lit(f"yahoo{QUOTE}")),
    )


def _events_by_bar(events: pl.DataFrame, prices: pl.DataFrame, stored_event_days: Sequence[dt.date]) -> pl.DataFrame:
    """Each event goes to the first priced bar on or after its day, since that bar's return spans it.

    yfinance moves the event of an absent day back instead, into a return that it had no part in.
    A stored bar that holds an event counts as priced: while Yahoo lacks that day, moving it would apply it twice.
    """
    kind, amount = pl.col("kind"), pl.col("amount")
    dividend, gain = amount.filter(kind == "dividends").sum(), amount.filter(kind == "capitalGains").sum()
    # Yahoo adds a fund's gain into its dividend, but not always: a dividend smaller than the gain lacks it.
    holds_gain = dividend >= gain - _AMOUNT_ROUNDING
    ratios = (pl.col("numerator") / pl.col("denominator")).filter(kind == "splits").unique()
    days = prices.drop_nulls("close")["date"].append(pl.Series(stored_event_days, dtype=pl.Date))
    priced = days.sort().to_frame("bar")
    return (
        events.filter(pl.col("date") >= prices["date"].min())
        .sort("date")
        .join_asof(priced, left_on="date", right_on="bar", strategy="forward")
        .group_by(date="bar")
        .agg(
            dividend=pl.when(holds_gain).then(dividend).otherwise(dividend + gain),
            split=pl.when(ratios.len() > 0).then(ratios.product()),
        )
    )
