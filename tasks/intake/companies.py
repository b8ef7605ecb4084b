"""Which company each ticker is."""

import polars as pl

from regimes.core.calendars import NYSE
from regimes.tasks.warehouse.database import Database


def describe_companies(db: Database, companies: pl.DataFrame | None = None) -> None:
    """Takes in the SEC's answer as `COMPANIES`, if there is one, and settles every ticker's company and details.

    An answer may hold any symbols, in the SEC's spelling, and need not be whole. Afterwards `tickers.cik` is the
    company behind a ticker's newest prices, which need not be the answer's: it can change, or become NULL.
    A company's earnings move the tickers whose `kind` is `stock`. Call it once for many companies, not for each.
    """
    if companies is not None:
        db.execute(
            "UPDATE tickers SET cik = given.cik, kind = 'stock' FROM given WHERE given.ticker = tickers.ticker "
            "AND exchange = $nyse AND coalesce(currency, 'USD') = 'USD' AND coalesce(last_date >= not_before, true)",
            given=companies,
            nyse=NYSE,
        )
