"""What is in doubt among past days, for the questions that measure what followed them."""

import datetime as dt

import polars as pl

from regimes.core.symbols import SPY
from regimes.core.vocabulary import Doubt
from regimes.tasks.queries.published import Published


def doubted_bars(published: Published, doubt: Doubt = Doubt.POSSIBLE_SPLIT) -> pl.DataFrame:
    """Their `ticker` and `date`."""
    query = "SELECT ticker, date FROM prices WHERE bar_doubt = $doubt ORDER BY ALL"
    return published.db.frame(query, doubt=doubt.value)


def spy_closes(published: Published, splits: pl.DataFrame) -> pl.DataFrame:
    """Its `date` and `adj_close`, as a benchmark: the return of a bar among `splits` is left out."""
    bars = published.db.frame("SELECT date, adj_close FROM prices WHERE ticker = $spy ORDER BY date", spy=SPY)
    price, is_split = pl.col("adj_close"), pl.col("date").is_in(splits.filter(ticker=SPY)["date"].to_list())
    return bars.with_columns(price / pl.when(is_split).then(price / price.shift()).otherwise(1.0).cum_prod())


def days_short_of_votes(published: Published, first: dt.date | None, last: dt.date | None) -> int:
    """On how many `market_regime` was given with most of its votes missing."""
    query = """
        SELECT count(market_regime) FROM macro_snapshots
        WHERE missing_vote_share > 0.5 AND date BETWEEN $first AND $last
    """
    return int(published.db.value(query, first=first, last=last))


def about_votes(days: int) -> list[str]:
    said = f"On {days:,} of these days most of the market's votes were missing, so market_regime says little there."
    return [said] * bool(days)
