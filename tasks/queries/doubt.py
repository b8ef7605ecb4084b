"""Which tickers' figures may be wrong on a day, for every answer that shows or uses them."""

import datetime as dt
from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from regimes.core.figures.doubt import DOUBT_BARS
from regimes.core.findings import Finding, Kind
from regimes.core.vocabulary import Doubt
from regimes.tasks.queries.published import Published

IS_POSSIBLE_SPLIT = pl.col("doubt").eq_missing(Doubt.POSSIBLE_SPLIT.value)
_KINDS = {Doubt.POSSIBLE_SPLIT: Kind.POSSIBLE_SPLIT, Doubt.REPAIRED: Kind.REPAIRED}
_DOUBTS = pl.Schema({"ticker": pl.String(), "doubt": pl.String(), "doubt_date": pl.Date()})


def doubts_on(published: Published, day: dt.date, tickers: Iterable[str], since: dt.date | None = None) -> pl.DataFrame:
    """The `ticker`, `doubt` and `doubt_date` of those in doubt, in the given order.

    That is on their newest row by `day`, or on any row from `since` on. One with no label, being young or
    outside the universe, goes by its bars.
    """
    asked = pl.DataFrame({"ticker": list(tickers)}, {"ticker": pl.String}).unique(maintain_order=True)
    query = f"""
        WITH recent AS NOT MATERIALIZED (
            SELECT ticker, doubt, doubt_date FROM regime_snapshots SEMI JOIN asked USING (ticker)
            WHERE date BETWEEN $first AND $day {"" if since else "QUALIFY date = max(date) OVER (PARTITION BY ticker)"}
        ), unlabelled AS (
            SELECT ticker, bar_doubt, date FROM prices
            WHERE ticker IN (FROM asked ANTI JOIN recent USING (ticker))
                AND date BETWEEN $day - 2 * {DOUBT_BARS} AND $day
            QUALIFY row_number() OVER (PARTITION BY ticker ORDER BY date DESC) BETWEEN doubt_lag + 1 AND {DOUBT_BARS}
        )
        SELECT DISTINCT ON (ticker) * FROM (FROM recent UNION ALL FROM unlabelled) WHERE doubt IS NOT NULL
        ORDER BY ticker, doubt <> 'possible_split', doubt_date DESC
    """
    # A scan shows no row that is older than 60 days.
    first = since or day - dt.timedelta(days=60)
    found = published.db.frame(query, asked=asked, first=first, day=day).cast(_DOUBTS)
    return asked.join(found, on="ticker", maintain_order="left")


def doubt_findings(rows: pl.DataFrame) -> list[Finding]:
    """One for each kind of doubt among rows with a `ticker`, `doubt` and `doubt_date`."""
    parts = ((kind, rows.filter(pl.col("doubt") == doubt.value)) for doubt, kind in _KINDS.items())
    return [Finding(kind, tuple(part["ticker"]), days=tuple(part["doubt_date"])) for kind, part in parts if len(part)]


def splits_left_out(rows: pl.DataFrame) -> list[Finding]:
    """For a ranking of `rows`. It names every such ticker, since none can tell where one would have ranked."""
    newest_first = rows.filter(IS_POSSIBLE_SPLIT).sort("doubt_date", "ticker", descending=[True, False])
    return [replace(finding, kind=Kind.SPLITS_LEFT_OUT) for finding in doubt_findings(newest_first)]
