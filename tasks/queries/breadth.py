"""How the universe divides among the regimes."""

import polars as pl
import polars.selectors as cs

from regimes.tasks.queries.published import Published

# By `trend_direction`, which `volatile` cannot hide. A file from the first release lacks them until its next run.
_TRENDS = cs.by_name("uptrend_share", "downtrend_share", require_all=False)


def breadth(published: Published) -> pl.DataFrame:
    """Without the days on which most of the universe was shut, when a few tickers would stand for all of it."""
    tickers, days = pl.col("tickers"), published.db.frame("FROM breadth_daily ORDER BY date")
    return _trends_first(days.filter(2 * tickers > tickers.rolling_max_by("date", "7d")))


def _trends_first(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(~cs.ends_with("_share"), _TRENDS, cs.ends_with("_share") - _TRENDS)
