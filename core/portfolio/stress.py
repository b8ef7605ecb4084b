"""What past falls of the market would have done to today's holdings, bought at the top and held to the bottom."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from regimes.core.money.rates import Rates
from regimes.core.portfolio.book import BOOK_DECIMALS, Book
from regimes.core.portfolio.tables import IS_CASH, IS_MEASURED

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
    """Of the measured part, in the book's currency. None if it lacks a rate from then, or both bars and a beta."""
    benchmark_return: float | None
    """In its own currency."""
    estimated: tuple[str, ...]
    """Holdings with no bars from then. The benchmark's fall, in logs, times their present beta stands in."""
    estimated_weight: float
    """Their share of the measured part, or of its longs and shorts added if that is more."""
    measured_share: float


def replay(episode: str, book: Book, returns: Mapping[str, float], rates: Rates) -> Stress:
    """`returns` are over the episode, for the benchmark and the tickers that traded through it."""
    benchmark, currency = returns.get(book.totals.benchmark), book.totals.currency
    own = pl.col("ticker").replace_strict(dict(returns), default=None, return_dtype=pl.Float64)
    measured = book.holdings.filter(IS_MEASURED | (IS_CASH & (pl.col("currency") != currency))).with_columns(
        own=pl.when(IS_CASH).then(0).otherwise(own), weight=pl.col("value") / (book.totals.measured_value or 1)
    )
    ends = {held: rates.on(pl.Series(EPISODES[episode]), held, currency)["rate"] for held in set(measured["currency"])}
    moves = {held: end / start if start and end else None for held, (start, end) in ends.items()}
    move = pl.col("currency").replace_strict(moves, default=None, return_dtype=pl.Float64)
    by_beta = (1 + pl.lit(benchmark, pl.Float64)) ** pl.col("beta") - 1
    parts = measured.select(pl.col("weight") * ((1 + pl.coalesce("own", by_beta)) * move - 1)).to_series()
    absent = measured.filter(pl.col("own").is_null())
    gross = max(float(measured["weight"].abs().sum()), 1)
    return Stress(
        episode,
        *EPISODES[episode],
        book_return=None if parts.is_empty() or parts.null_count() else round(float(parts.sum()), BOOK_DECIMALS),
        benchmark_return=benchmark and round(benchmark, BOOK_DECIMALS),
        estimated=tuple(absent["ticker"]),
        estimated_weight=round(float(absent["weight"].abs().sum()) / gross, BOOK_DECIMALS),
        measured_share=book.totals.measured_share,
    )
