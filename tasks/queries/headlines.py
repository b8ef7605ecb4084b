"""The stored news."""

import datetime as dt

import polars as pl

from regimes.tasks.queries.published import Published


def latest_headlines(published: Published, instant: dt.datetime, tickers: list[str]) -> pl.DataFrame:
    """The stories of the week up to `instant` on the market and on these tickers, newest first."""
    return published.db.frame(
        """
        SELECT DISTINCT ON (story) published_at, ticker, headline, score FROM headlines
        WHERE published_at BETWEEN $instant - INTERVAL 7 DAYS AND $instant
            AND (ticker IS NULL OR list_contains($tickers::VARCHAR[], ticker))
        ORDER BY published_at DESC, headline, ticker
        """,
        instant=instant.astimezone(dt.UTC),
        tickers=tickers,
    )
