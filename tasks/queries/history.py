"""A ticker's and the market's rows over time, oldest first."""

import datetime as dt

import polars as pl

from regimes.core.findings import Rows
from regimes.tasks.queries.freshness import day_findings, market_findings, ticker_findings
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.verdict.tickers import find_ticker, why_no_label


def ticker_history(
    published: Published, ticker: str, *, start: dt.date | None = None, end: dt.date | None = None
) -> Rows:
    """The ticker's rows of `regime_snapshots`, each with that day's bar. A stale row has none."""
    db, listing, last_day = published.db, find_ticker(published, ticker), end or published.date
    query = "FROM regime_snapshots WHERE ticker = $ticker AND date <= $day ORDER BY date"
    labels = db.frame(query, ticker=listing.ticker, day=last_day)
    if labels.is_empty():
        raise why_no_label(published, listing.ticker, last_day)
    macro = published.require_macro_row(last_day)
    findings = day_findings(published, end, macro, listing.exchange)
    findings += ticker_findings(published, labels.row(-1, named=True), macro)
    query = "SELECT ticker, date, open, high, low, close, adj_close, volume FROM prices WHERE ticker = $ticker"
    rows = db.frame(query, ticker=listing.ticker).join(labels, ["ticker", "date"], "right", maintain_order="right")
    return Rows(_since(rows, start).select("ticker", "date", pl.exclude("ticker", "date")), findings)


def macro_history(published: Published, *, start: dt.date | None = None, end: dt.date | None = None) -> Rows:
    """The rows of `macro_snapshots`: the market as it was known on each US trading day."""
    rows = published.db.frame("FROM macro_snapshots WHERE date <= $day ORDER BY date", day=end or published.date)
    if rows.is_empty():
        return Rows(rows, [])
    macro = rows.row(-1, named=True)
    findings = day_findings(published, end, macro) + market_findings(published, macro)
    return Rows(_since(rows, start), findings)


def closes(published: Published, ticker: str) -> pl.DataFrame:
    """Every bar's `date`, `adj_close` and `regime`, those before the first label included."""
    return published.db.frame(
        """
        SELECT date, adj_close, regime FROM (FROM prices WHERE ticker = $ticker)
        LEFT JOIN (SELECT date, regime FROM regime_snapshots WHERE ticker = $ticker) USING (date)
        ORDER BY date
        """,
        ticker=ticker,
    )


def _since(rows: pl.DataFrame, start: dt.date | None) -> pl.DataFrame:
    return rows.filter(pl.col("date") >= start) if start else rows
