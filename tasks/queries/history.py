"""Rows over time: a ticker's, the market's, the universe's breadth, and the news."""

import datetime as dt

import polars as pl

from regimes.core.findings import Rows
from regimes.tasks.queries.doubt import doubt_findings, doubts_on
from regimes.tasks.queries.freshness import day_findings, market_findings, ticker_findings
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.verdict.tickers import find_ticker, why_no_label


def ticker_history(
    published: Published, ticker: str, *, start: dt.date | None = None, end: dt.date | None = None
) -> Rows:
    """The ticker's rows of `regime_snapshots`, each with that day's bar. A stale row has none."""
    listing, last_day = find_ticker(published, ticker), end or published.date
    query = """
        SELECT ticker, date, open, high, low, close, adj_close, volume, labels.* EXCLUDE (ticker, date)
        FROM regime_snapshots AS labels LEFT JOIN (FROM prices WHERE ticker = $ticker) USING (ticker, date)
        WHERE ticker = $ticker AND date <= $day ORDER BY date
    """
    if (rows := published.db.frame(query, ticker=listing.ticker, day=last_day)).is_empty():
        raise why_no_label(published, listing.ticker, last_day)
    macro = published.require_macro_row(last_day)
    findings = day_findings(published, end, macro, listing.exchange)
    findings += ticker_findings(published, rows.row(-1, named=True), macro)
    findings += doubt_findings(doubts_on(published, last_day, [listing.ticker], since=start or dt.date.min))
    return Rows(_since(rows, start), [*dict.fromkeys(findings)])


def macro_history(published: Published, *, start: dt.date | None = None, end: dt.date | None = None) -> Rows:
    """The rows of `macro_snapshots`: the market as it was known on each of its trading days."""
    rows = published.db.frame("FROM macro_snapshots WHERE date <= $day ORDER BY date", day=end or published.date)
    if rows.is_empty():
        return Rows(rows, [])
    macro = rows.row(-1, named=True)
    findings = day_findings(published, end, macro) + market_findings(published, macro)
    return Rows(_since(rows, start), findings)


def breadth(published: Published) -> pl.DataFrame:
    """Without the days on which most of the universe was shut, when a few tickers would stand for all of it."""
    tickers, days = pl.col("tickers"), published.db.frame("FROM breadth_daily ORDER BY date")
    return days.filter(2 * tickers > tickers.rolling_max_by("date", "7d"))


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


def _since(rows: pl.DataFrame, start: dt.date | None) -> pl.DataFrame:
    return rows.filter(pl.col("date") >= start) if start else rows
