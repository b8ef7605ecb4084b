"""Small, seeded markets."""

import datetime as dt

import polars as pl
from polars.testing import assert_frame_equal

from regimes.core.calendars import NYSE, Calendars
from regimes.core.simulation import random_walks

LAST_DAY = dt.date(2024, 3, 8)
PRICES = ("open", "high", "low", "close")


def sessions(count, last=LAST_DAY, exchange=NYSE):
    return Calendars().sessions(exchange, last - dt.timedelta(days=2 * count + 30), last)["date"].tail(count)


def market(*tickers, bars=300, seed=0, last=LAST_DAY, exchange=NYSE):
    walks = random_walks(len(tickers), bars, seed, sessions(bars, last, exchange))
    names = dict(zip(walks["ticker"].unique(maintain_order=True), tickers, strict=True))
    return walks.with_columns(pl.col("ticker").replace(names))


def from_closes(closes, ticker="X"):
    prices = pl.Series(closes, dtype=pl.Float64)
    return pl.DataFrame({"ticker": ticker, "date": sessions(len(prices)), **dict.fromkeys(PRICES, prices)})


def where(bars, condition, **values):
    """`bars` with these values in the rows that meet the condition."""
    return bars.with_columns(**{name: pl.when(condition).then(value).otherwise(name) for name, value in values.items()})


def scaled(bars, factor, condition=True, volume=1):
    return where(bars, condition, **{name: pl.col(name) * factor for name in PRICES}, volume=pl.col("volume") * volume)


def on(ticker, date):
    return (pl.col("ticker") == ticker) & (pl.col("date") == date)


def assert_same(actual, expected, tolerance=2e-6):
    """The same labels, and figures within the rounding of stored ones."""
    assert len(expected) > 0
    assert_frame_equal(actual, expected, rel_tol=1e-7, abs_tol=tolerance)
