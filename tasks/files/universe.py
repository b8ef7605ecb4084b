"""Lists of tickers, with their details and spells of membership if they have them."""

from pathlib import Path

import polars as pl

from regimes.core import schemas
from regimes.tasks.files.dates import read_dates
from regimes.tasks.files.layout import needing, read_layout
from regimes.tasks.files.options import ReadOptions
from regimes.tasks.files.reading import Reading, finish
from regimes.tasks.files.table import Table
from regimes.tasks.files.vocabulary import UNIVERSE

_STILL_A_MEMBER = r"(?i)^(present|current|now|today|active)$|9999"


def read_members(path: Path, options: ReadOptions) -> Reading:
    table = Table(read_layout(path, UNIVERSE, options, needing("ticker")), UNIVERSE, options)
    if table.types.get("end_date") == pl.String:
        table.rewrite(end_date=pl.when(~pl.col("end_date").str.contains(_STILL_A_MEMBER)).then("end_date"))
    parsed = {field: moments.day for field, moments in read_dates(table, ["start_date", "end_date"]).items()}
    details = {f: table.text(f) for f in ("name", "sector", "exchange", "currency") if f in table.types}
    ticker = table.symbols("ticker")
    if table.layout.is_inferred:
        # With no header to vouch for the column, a line of several words is a remark or a slip.
        parsed["ticker"] = ticker = pl.when(~ticker.str.contains(r"\s")).then(ticker)
    return finish(table, schemas.UNIVERSE, {"ticker": ticker, **details, **parsed}, parsed)
