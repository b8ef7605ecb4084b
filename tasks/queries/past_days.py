"""What the questions that go through every past day share: tickers in batches, and what is in doubt back then."""

import datetime as dt

import polars as pl

from regimes.core.batches import in_batches
from regimes.core.findings import Finding, Kind
from regimes.core.macro.vote import lacks_most_votes
from regimes.core.vocabulary import Doubt
from regimes.tasks.queries.published import Published
from regimes.tasks.warehouse.benchmark import benchmark_bars

_BATCH_BARS = 500_000
# BETWEEN lets DuckDB skip the other batches' rows. Where a batch has gaps, a join with `batch` does the choosing.
IN_BATCH = "ticker BETWEEN $first_ticker AND $last_ticker"
IS_SPLIT = f"bar_doubt IS NOT DISTINCT FROM '{Doubt.POSSIBLE_SPLIT}' AS is_split"


def batches(tickers: pl.DataFrame, most_bars: int | None = None) -> list[pl.DataFrame]:
    """Of rows that are sorted by `ticker`, and give its number of `bars`."""
    return [tickers[rows] for rows in in_batches(dict(enumerate(tickers["bars"])), most_bars or _BATCH_BARS)]


def of_batch(batch: pl.DataFrame) -> dict[str, object]:
    """The arguments of a query that has `IN_BATCH`."""
    return {"batch": batch, "first_ticker": batch["ticker"].first(), "last_ticker": batch["ticker"].last()}


def benchmark_closes(published: Published) -> pl.DataFrame:
    """Its `date` and `adj_close`, with the return of a possible split left out."""
    bars, price = benchmark_bars(published.db, published.settings.market.benchmark), pl.col("adj_close")
    return bars.select("date", price / pl.when("is_split").then(price / price.shift()).otherwise(1.0).cum_prod())


def days_short_of_votes(published: Published, first: dt.date | None, last: dt.date | None) -> int:
    """On how many `market_regime` was given with most of its votes missing."""
    query = "SELECT market_regime, missing_vote_share FROM macro_snapshots WHERE date BETWEEN $first AND $last"
    return sum(map(lacks_most_votes, published.db.frame(query, first=first, last=last).iter_rows(named=True)))


def about_votes(days: int) -> list[Finding]:
    return [Finding(Kind.MOST_VOTES_MISSING, values={"count": days}, case="past")] if days else []
