"""The `prices` table."""

import datetime as dt
from collections.abc import Iterator, Mapping

import polars as pl

from regimes.core.batches import in_batches
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.pending import BEGINNING
from regimes.tasks.warehouse.tickers import ticker_frame


def whole_histories(db: Database, tickers: list[str]) -> pl.DataFrame:
    return bars_since(db, ticker_frame(tickers).unique().with_columns(pl.lit(dt.date.min).alias("from")))


def whole_batches(db: Database, tickers: list[str], batch_bars: int) -> Iterator[pl.DataFrame]:
    """Their whole histories, a few tickers at a time."""
    query = "SELECT ticker, bars FROM tickers WHERE ticker IN $tickers AND bars > 0 ORDER BY ticker"
    for batch in in_batches(dict(db.rows(query, tickers=tickers)), batch_bars):
        yield whole_histories(db, batch)


def bars_since(db: Database, bounds: pl.DataFrame, columns: str = "prices.*") -> pl.DataFrame:
    """`bounds` has a `ticker` and the date to read it `from`."""
    rows = db.frame(
        f"SELECT place, {columns} FROM prices JOIN bounds USING (ticker) "
        # The constants let DuckDB skip blocks.
        'WHERE date >= "from" AND date >= $earliest AND ticker BETWEEN $low AND $high',
        bounds=bounds.sort("ticker").with_row_index("place"),
        earliest=bounds["from"].min() or BEGINNING,
        low=bounds["ticker"].min() or "",
        high=bounds["ticker"].max() or "",
    )
    # Numbers sort several times as fast as text.
    return rows.sort("place", "date").drop("place")


def last_bars(db: Database, day: dt.date) -> pl.DataFrame:
    """The `date` of each `ticker`'s last bar up to `day`."""
    return db.frame(
        """
        SELECT ticker, last_date AS date FROM tickers WHERE last_date <= $day
        UNION ALL
        SELECT ticker, max(date) FROM prices SEMI JOIN (FROM tickers WHERE last_date > $day) USING (ticker)
        WHERE date <= $day GROUP BY ticker
        """,
        day=day,
    )


def in_storage_order(rows: pl.DataFrame) -> pl.DataFrame:
    """The order to store a batch in: a read of recent days then skips most blocks, and a ticker's runs stay long."""
    return rows.sort(pl.col("date").dt.year(), maintain_order=True)


def delete_bars(db: Database, tickers: list[str]) -> None:
    db.execute("DELETE FROM prices WHERE ticker IN $tickers", tickers=tickers)


def delete_tails(db: Database, firsts: Mapping[str, dt.date]) -> None:
    """Each ticker's bars from its date on."""
    db.execute(
        "DELETE FROM prices USING tails WHERE prices.ticker = tails.ticker AND date >= since AND date >= $earliest",
        tails=pl.DataFrame({"ticker": firsts.keys(), "since": firsts.values()}),
        earliest=min(firsts.values()),
    )
