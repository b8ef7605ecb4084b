"""From what yfinance returns to the frames that every source delivers."""

import datetime as dt
from typing import Any

import polars as pl

from regimes.core.calendars import INSTANT
from regimes.core.schemas import BARS, HEADLINES

_COLUMNS = {
    "Open": "open", "High": "high", "Low": "low", "Close": "close",
    "Adj Close": "adj_close", "Volume": "volume",
}  # fmt: skip
_EVENTS = pl.Schema(
    {
        "date": pl.Int64(),
        "kind": pl.String(),
        **dict.fromkeys(("amount", "numerator", "denominator"), pl.Float64()),
    }
)
_AMOUNT_ROUNDING = 0.001


def bars_frame(symbol: str, history: Any, chart: dict[str, Any], stored_event_days: list[dt.date]) -> pl.DataFrame:
    """Bars from yfinance's `history`, with the events of the `chart` reply that it was made from."""
    day = pl.from_epoch("date").dt.convert_time_zone(chart["meta"]["exchangeTimezoneName"]).dt.date()
    served = pl.DataFrame({"date": chart["timestamp"]}).select(day).to_series()
    prices = (
        pl.from_pandas(history[list(_COLUMNS)].astype(float))
        .rename(_COLUMNS)
        .with_columns(date=pl.Series(list(history.index.date), dtype=pl.Date))
        # yfinance adds an empty row for an event that lies past the last bar.
        .filter(pl.col("close").is_not_null() | pl.col("date").is_in(served.implode()))
    )
    listed = [{**event, "kind": kind} for kind, events in chart.get("events", {}).items() for event in events.values()]
    events = _events_by_bar(pl.DataFrame(listed, schema=_EVENTS).with_columns(day), prices, stored_event_days)
    return (
        prices.join(events, on="date", how="left")
        .with_columns(pl.col("dividend", "split").fill_null(0.0), ticker=pl.lit(symbol))
        .select(BARS.names())
        .sort("date")
    )


def _events_by_bar(events: pl.DataFrame, prices: pl.DataFrame, stored_event_days: list[dt.date]) -> pl.DataFrame:
    """Each event goes to the first priced bar on or after its day, since that bar's return spans it.

    yfinance moves the event of an absent day back instead, into a return that it had no part in.
    A stored bar that holds an event counts as priced: while Yahoo lacks that day, moving it would apply it twice.
    """
    kind, amount = pl.col("kind"), pl.col("amount")
    dividend, gain = amount.filter(kind == "dividends").sum(), amount.filter(kind == "capitalGains").sum()
    # Yahoo adds a fund's gain into its dividend, but not always: a dividend smaller than the gain lacks it.
    holds_gain = dividend >= gain - _AMOUNT_ROUNDING
    ratios = (pl.col("numerator") / pl.col("denominator")).filter(kind == "splits")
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


def headlines_frame(symbol: str, articles: list[dict[str, Any]]) -> pl.DataFrame:
    """A field that an article lacks is null, so that validation can say why it is not used."""
    rows = [
        {
            "published_at": content["pubDate"],
            "ticker": symbol,
            "headline": content["title"],
            "publisher": (content["provider"] or {}).get("displayName"),
            "url": (content["canonicalUrl"] or {}).get("url"),
        }
        for content in (article["content"] for article in articles)
    ]
    texts = pl.DataFrame(rows, schema=dict.fromkeys(HEADLINES, pl.String))
    return texts.with_columns(pl.col("published_at").str.strptime(INSTANT, "%+", strict=False))
