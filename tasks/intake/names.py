"""Names and sectors from lists that know a ticker only by its symbol, which may have been another company's."""

import polars as pl

from regimes.core.calendars import NYSE
from regimes.core.schemas import DETAILS
from regimes.tasks.sources.shipped import load_first_days, load_sp500, load_starter_universe
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.tickers import describe


def fill_in_details(db: Database) -> None:
    """From the shipped lists. Elsewhere than in the US, a symbol is another company's."""
    known = pl.concat([load_starter_universe(), load_sp500()]).select("ticker", "name", "sector")
    query = "SELECT ticker FROM tickers WHERE exchange = $nyse AND coalesce(currency, 'USD') = 'USD'"
    known = known.join(db.frame(query, nyse=NYSE), on="ticker", how="semi", maintain_order="left")
    name_tickers(db, known.join(load_first_days(), on="ticker", how="left", maintain_order="left"))


def name_tickers(db: Database, known: pl.DataFrame) -> None:
    """Fills in what nothing else has given, and takes it off prices that end before the company's began.

    `known` has `ticker`, `name`, `sector` and, where that day is known, `not_before`. A ticker's last row has the say.
    """
    known = known.with_row_index()
    db.execute(
        "UPDATE tickers SET name = NULL, sector = nullif(tickers.sector, known.sector) FROM known "
        "WHERE known.ticker = tickers.ticker AND last_date < not_before AND "
        "(tickers.name IS NULL OR tickers.name = known.name)",
        known=known,
    )
    missing = db.frame(
        "SELECT known.* FROM known JOIN tickers USING (ticker) WHERE coalesce(last_date >= not_before, true) "
        "AND (tickers.name IS NULL AND known.name IS NOT NULL OR tickers.sector IS NULL AND known.sector IS NOT NULL) "
        "ORDER BY index",
        known=known,
    )
    describe(db, pl.concat([DETAILS.to_frame(), missing], how="diagonal").select(DETAILS.names()), overrides=False)
    spell_sectors_alike(db)


def spell_sectors_alike(db: Database) -> None:
    """Of spellings that differ in case or spaces, one with both capitals and small letters wins."""
    db.execute(
        r"""
        UPDATE tickers SET sector = best FROM (
            SELECT sector AS spelt, first(sector) OVER (
                PARTITION BY lower(regexp_replace(sector, '\s', '', 'g'))
                ORDER BY sector IN (lower(sector), upper(sector)), sector
            ) AS best
            FROM (SELECT DISTINCT sector FROM tickers)
        ) WHERE sector = spelt AND spelt <> best
        """
    )
