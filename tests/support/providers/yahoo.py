"""Yahoo's chart, quote and news replies, built from frames."""

import datetime as dt
from fractions import Fraction

import polars as pl

from regimes.core.symbols import exchange_of
from support.providers.replies import as_json, chart_error

UNKNOWN_SYMBOL = chart_error(404, "Not Found", "No data found, symbol may be delisted")

# By calendar: Yahoo's name for the exchange, its zone and currency, and the local time that stamps a bar.
_MARKETS = {
    "XNYS": ("NMS", "America/New_York", "USD", dt.time(9, 30)),
    "XTKS": ("JPX", "Asia/Tokyo", "JPY", dt.time(9)),
    "XHKG": ("HKG", "Asia/Hong_Kong", "HKD", dt.time(9, 30)),
    "XETR": ("GER", "Europe/Berlin", "EUR", dt.time(9)),
    "XLON": ("LSE", "Europe/London", "GBp", dt.time(8)),
    "XASX": ("ASX", "Australia/Sydney", "AUD", dt.time(10)),
    "24/5": ("CCY", "Europe/London", "USD", dt.time(0)),
    "24/7": ("CCC", "UTC", "USD", dt.time(0)),
}
_ELSEWHERE = ("YHD", "UTC", "USD", dt.time(12))


def chart(symbol, rows, query, metadata):
    exchange, zone, currency, opens = _MARKETS.get(exchange_of(symbol), _ELSEWHERE)
    meta = {
        "currency": currency,
        "symbol": symbol,
        "exchangeName": exchange,
        "instrumentType": "ETF" if "capital_gain" in rows and rows["capital_gain"].sum() else "EQUITY",
        "exchangeTimezoneName": zone,
        "longName": f"{symbol} Inc.",
        "validRanges": ["1d", "5d", "1mo", "3mo", "6mo", "1y", "2y", "5y", "10y", "ytd", "max"],
        **metadata,
    }
    stamp = pl.col("date").dt.combine(opens).dt.replace_time_zone(meta["exchangeTimezoneName"]).dt.epoch("s")
    rows = rows.with_columns(stamp=stamp).sort("date", maintain_order=True).fill_nan(None)
    if "range" in query:
        rows = rows.tail(1)
    else:
        rows = rows.filter(pl.col("stamp").is_between(int(query["period1"]), int(query["period2"])))
    bars = rows.filter(~pl.col("is_absent").fill_null(False)) if "is_absent" in rows else rows

    result = {"meta": meta, "indicators": {"quote": [{}], "adjclose": [{}]}}
    if not bars.is_empty():
        quote = bars.select("open", "high", "low", "close", pl.col("volume").round().cast(pl.Int64))
        adjusted = bars.select(adjclose=pl.coalesce("adj_close", "close"))
        result["timestamp"] = bars["stamp"].to_list()
        result["indicators"] = {
            "quote": [quote.to_dict(as_series=False)],
            "adjclose": [adjusted.to_dict(as_series=False)],
        }
    if events := _events(rows):
        result["events"] = events
    return as_json({"chart": {"result": [result], "error": None}})


def _events(rows):
    def listed(column, describe):
        found = rows.filter(pl.col(column) != 0).select("stamp", column).rows() if column in rows else []
        return {str(stamp): {"date": stamp, **describe(value)} for stamp, value in found}

    def split(ratio):
        new, old = Fraction(ratio).limit_denominator(10**6).as_integer_ratio()
        return {"numerator": new, "denominator": old, "splitRatio": f"{new}:{old}"}

    events = {
        "dividends": listed("dividend", lambda amount: {"amount": amount}),
        "capitalGains": listed("capital_gain", lambda amount: {"amount": amount}),
        "splits": listed("split", split),
    }
    return {kind: found for kind, found in events.items() if found}


def quotes(known, symbols):
    found = [{"symbol": symbol, **known[symbol]} for symbol in symbols if symbol in known]
    return as_json({"quoteResponse": {"result": found, "error": None}})


def news(rows, count):
    newest = rows.sort("published_at", descending=True, nulls_last=True).head(count)
    stories = [
        {
            "__typename": "Story",
            "id": str(number),
            "title": row["headline"],
            "contentAttributes": {
                "publishTime": row["published_at"] and f"{row['published_at']:%Y-%m-%dT%H:%M:%SZ}",
                "canonicalUrl": row["url"],
                "provider": row["publisher"] and {"displayName": row["publisher"]},
            },
        }
        for number, row in enumerate(newest.iter_rows(named=True))
    ]
    stream = {"edges": [{"node": {"asset": story}} for story in stories], "pageInfo": {"hasNextPage": False}}
    return as_json({"data": {"lightyearList": {"main": stream}}})
