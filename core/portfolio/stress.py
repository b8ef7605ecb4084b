"""What past falls of the market would have done to today's holdings, bought at the top and held to the bottom."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from regimes.core.portfolio.book import BOOK_DECIMALS, Book
from regimes.core.portfolio.tables import IS_MEASURED
from regimes.core.symbols import SPY

# From the S&P 500's highest close to its lowest.
EPISODES = {
    "2008": (dt.date(2007, 10, 9), dt.date(2009, 3, 9)),
    "March 2020": (dt.date(2020, 2, 19), dt.date(2020, 3, 23)),
    "2022": (dt.date(2022, 1, 3), dt.date(2022, 10, 12)),
}


@dataclass(frozen=True)
class Stress:
    episode: str
    start: dt.date
    end: dt.date
    book_return: float | None
    """Of the measured part. None if a measured holding has neither bars from then nor a way to be estimated."""
    spy_return: float | None
    estimated: tuple[str, ...]
    """Holdings with no bars from then. SPY's fall, in logs, times their present beta stands in."""
    estimated_weight: float
    """Their share of the measured part, or of its longs and shorts added if that is more."""
    measured_share: float


def replay(episode: str, book: Book, returns: Mapping[str, float]) -> Stress:
    """`returns` are over the episode, for SPY and the tickers that traded through it."""
    spy = returns.get(SPY)
    own = pl.col("ticker").replace_strict(dict(returns), default=None, return_dtype=pl.Float64)
    weight = pl.col("value") / (book.totals.measured_value or 1)
    measured = book.holdings.filter(IS_MEASURED).with_columns(own=own, weight=weight)
    by_beta = (1 + pl.lit(spy, pl.Float64)) ** pl.col("beta") - 1
    parts = measured.select(pl.col("weight") * pl.coalesce("own", by_beta)).to_series()
    absent = measured.filter(pl.col("own").is_null())
    gross = max(float(measured["weight"].abs().sum()), 1)
    return Stress(
        episode,
        *EPISODES[episode],
        book_return=None if parts.is_empty() or parts.null_count() else round(float(parts.sum()), BOOK_DECIMALS),
        spy_return=spy and round(spy, BOOK_DECIMALS),
        estimated=tuple(absent["ticker"]),
        estimated_weight=round(float(absent["weight"].abs().sum()) / gross, BOOK_DECIMALS),
        measured_share=book.totals.measured_share,
    )
