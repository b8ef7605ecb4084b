"""Economic series: one, several side by side or in long format, with or without vintages."""

import re
from dataclasses import replace

import polars as pl

from regimes.core.schemas import OBSERVATIONS
from regimes.tasks.sources.files.cells import Row, what_column_holds
from regimes.tasks.sources.files.date_spellings import parse_period
from regimes.tasks.sources.files.dates import read_dates
from regimes.tasks.sources.files.header import Column
from regimes.tasks.sources.files.numbers import read_numbers
from regimes.tasks.sources.files.table import Reader, Reading, Table
from regimes.tasks.sources.files.vendors import ALFRED_VINTAGE, TREASURY_MATURITY
from regimes.tasks.sources.files.vocabulary import SERIES

_SERIES_ID = re.compile(r"([A-Za-z]\w*)(\s*[(\[].*[)\]])?")
_NO_SERIES = re.compile(
    r"|-|#|index|id|row|no\.?|unnamed: \d+|__index_level_\d__|(foot)?notes?|comments?", re.IGNORECASE
)


def _read_observations(table: Table) -> Reading:
    if table.owners and all(re.match(ALFRED_VINTAGE, owner) for owner in table.owners):
        table.skip_empty_owners(["value"], "a vintage with no value for a date did not publish one")
    if any(re.match(ALFRED_VINTAGE, owner) for owner in table.owners):
        owner = pl.col("owner")
        table.rewrite(
            realtime_start=owner.str.extract(ALFRED_VINTAGE, 2), owner=owner.str.replace(ALFRED_VINTAGE, "${1}")
        )
        table.notes["vintages"] = "from the header"
    dates = read_dates(table, ["realtime_start", "date"], periods=True)
    read = {field: moments.day for field, moments in dates.items()}
    read |= read_numbers(table, ["value"], percent=True)
    values = {"series_id": _series(table), "observation_date": read["date"]}
    return table.finish(OBSERVATIONS, read | values | {"value": read["value"].fill_nan(None)})


def _arrange(columns: list[Column], data: list[Row]) -> list[Column] | None:
    columns = [_without_row_numbers(column, data) for column in columns]
    fields = {column.field for column in columns}
    periods = [c for c in columns if c.field == "date" and c.label.lower() in ("year", "month", "quarter")]
    if "date" not in fields or len(periods) == sum(c.field == "date" for c in columns) > 1:
        return None
    if "value" in fields:
        return columns
    named = [c for c in columns if c.field is None and not _NO_SERIES.fullmatch(c.label)]
    if len(named) > 1:
        named = [
            column
            for column in named
            if what_column_holds(data, column.index) not in ("text", "words") or column.label.isupper()
        ]
    named = named or [c for c in columns[1:] if c.field is None and what_column_holds(data, c.index) == "number"][:1]
    if sum(parse_period(f"{column.label} 2000") is not None for column in named) > max(len(named) / 2, 2):
        return None  # a line for each year, and a column for each month or quarter
    if not named or ("series_id" in fields and len(named) > 1):
        return None
    owners = {}
    for column in named:
        match = None if _NO_SERIES.fullmatch(column.label) else _SERIES_ID.fullmatch(column.label)
        if len(named) > 1:
            owners[column.index] = match[1] if match else column.label
        else:  # alone, a word such as `Unemployment` describes the series and does not name it
            owners[column.index] = match[1] if match and not (match[1].istitle() and match[1].isalpha()) else None
    owners |= _treasury_yields(named)
    return [replace(c, field="value", owner=owners[c.index]) if c.index in owners else c for c in columns]


def _treasury_yields(columns: list[Column]) -> dict[int, str]:
    """FRED's names for the columns of the Treasury's curve. Its real yields, which lack 2 years, stay apart."""
    matches = {column.index: match for column in columns if (match := re.fullmatch(TREASURY_MATURITY, column.label))}
    names = {index: f"DGS{match[1]}{'MO' if match[2] else ''}" for index, match in matches.items()}
    return names if {"DGS2", "DGS10"} <= set(names.values()) else {}


def _without_row_numbers(column: Column, data: list[Row]) -> Column:
    is_counter = column.field == "series_id" and what_column_holds(data, column.index) == "number"
    return replace(column, field=None) if is_counter else column


def _series(table: Table) -> pl.Expr:
    if "series_id" in table.types:
        table.notes["series"] = f"from the {table.labels['series_id']} column"
        return table.text("series_id").str.to_uppercase()
    if table.owners:
        names = table.distinct("owner").str.to_uppercase()
        table.notes["series"] = f"{', '.join(names[:12])}{' and more' if len(names) > 12 else ''}, from the header"
        return pl.col("owner").str.to_uppercase()
    return table.name_from_outside("series")


read_series = Reader(SERIES, _arrange, _read_observations)
