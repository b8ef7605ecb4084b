"""Lists of tickers, with their details and spells of membership if they have them."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from regimes.core import schemas
from regimes.tasks.files.dates import read_dates
from regimes.tasks.files.grid import Row
from regimes.tasks.files.header import Column
from regimes.tasks.files.layout import read_layout
from regimes.tasks.files.options import ReadOptions
from regimes.tasks.files.reading import Reading, finish
from regimes.tasks.files.table import Table
from regimes.tasks.files.vocabulary import UNIVERSE, squash

_ADDED = ("added", "dateadded", "addedon")
_STILL_A_MEMBER = r"(?i)^(present|current|now|today|active)$|9999"


def read_members(path: Path, options: ReadOptions) -> Reading:
    table = Table(read_layout(path, UNIVERSE, options, _arrange), UNIVERSE, options)
    if table.types.get("end_date") == pl.String:
        table.rewrite(end_date=pl.when(~pl.col("end_date").str.contains(_STILL_A_MEMBER)).then("end_date"))
    parsed = {field: moments.day for field, moments in read_dates(table, ["start_date", "end_date"]).items()}
    details = {f: table.text(f) for f in ("name", "sector", "exchange", "currency") if f in table.types}
    ticker = table.symbols("ticker")
    if table.layout.is_inferred:
        # With no header to vouch for the column, a line of several words is a remark or a slip.
        parsed["ticker"] = ticker = pl.when(~ticker.str.contains(r"\s")).then(ticker)
    return finish(table, schemas.UNIVERSE, {"ticker": ticker, **details, **parsed}, parsed)


def _arrange(columns: list[Column], _: list[Row]) -> list[Column] | None:
    fields = {column.field for column in columns}
    if "end_date" in fields and "start_date" not in fields:  # only a list with those who left dates its spells
        columns = [replace(c, field="start_date") if squash(c.label) in _ADDED else c for c in columns]
    return columns if "ticker" in fields else None
