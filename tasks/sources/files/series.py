"""Economic series: one, several side by side or in long format, with or without vintages."""

import re

import polars as pl

from regimes.core.prose import listed
from regimes.core.schemas import OBSERVATIONS
from regimes.tasks.sources.files.cells import FileColumn
from regimes.tasks.sources.files.date_spellings import parse_period
from regimes.tasks.sources.files.dates import read_dates
from regimes.tasks.sources.files.numbers import read_numbers
from regimes.tasks.sources.files.table import FileTable, Reader
from regimes.tasks.sources.files.vocabulary import ALFRED_VINTAGE, SERIES_FILE, TREASURY_MATURITY

_SERIES_ID = re.compile(r"([A-Za-z]\w*)(\s*[(\[].*[)\]])?")
_NO_SERIES = re.compile(
    r"|-|#|index|id|row|no\.?|unnamed: \d+|__index_level_\d__|(foot)?notes?|comments?", re.IGNORECASE
)


def _read_observations(table: FileTable) -> pl.LazyFrame:
    if table.owners and all(re.match(ALFRED_VINTAGE, owner) for owner in table.owners):
        table.skip_empty_owners(["value"], "a vintage with no value for a date did not publish one")
    if any(re.match(ALFRED_VINTAGE, owner) for owner in table.owners):
        owner = pl.col("owner")
        table.rewrite(
            realtime_start=owner.str.extract(ALFRED_VINTAGE, 2), owner=owner.str.replace(ALFRED_VINTAGE, "${1}")
        )
        table.notes["vintages"] = "from the header"
    dates = read_dates(table, ["realtime_start", "date"], periods=True)
    days = {"observation_date" if field == "date" else field: column.day for field, column in dates.items()}
    value = read_numbers(table, ["value"], percent=True)["value"].fill_nan(None)
    return table.finish(OBSERVATIONS, series_id=_series(table), value=value, **days)


def _arrange(columns: list[FileColumn]) -> list[FileColumn] | None:
    # An `id` that is a number counts the rows.
    columns = [c.named(None) if c.field == "series_id" and c.holds == "number" else c for c in columns]
    fields = {column.field for column in columns}
    periods = [c for c in columns if c.field == "date" and c.label.lower() in ("year", "month", "quarter")]
    if "date" not in fields or len(periods) == sum(c.field == "date" for c in columns) > 1:
        return None
    if "value" in fields:
        return columns
    named = [c for c in columns if c.field is None and not _NO_SERIES.fullmatch(c.label)]
    if len(named) > 1:
        named = [column for column in named if column.holds not in ("text", "words") or column.label.isupper()]
    named = named or [column for column in columns[1:] if column.field is None and column.holds == "number"][:1]
    if sum(bool(parse_period(f"{column.label} 2000")) for column in named) > max(len(named) / 2, 2):
        return None  # a line for each year, and a column for each month or quarter
    if not named or ("series_id" in fields and len(named) > 1):
        return None
    owners = {}
    for column in named:
        match = None if _NO_SERIES.fullmatch(column.label) else _SERIES_ID.fullmatch(column.label)
        if len(named) > 1:
            owners[column.at] = match[1] if match else column.label
        else:  # alone, a word such as `Unemployment` describes the series and does not name it
            owners[column.at] = match[1] if match and not (match[1].istitle() and match[1].isalpha()) else None
    owners |= _treasury_yields(named)
    return [c._replace(field="value", owner=owners[c.at]) if c.at in owners else c for c in columns]


def _treasury_yields(columns: list[FileColumn]) -> dict[int, str]:
    """FRED's names for the columns of the Treasury's curve. Its real yields, which lack 2 years, stay apart."""
    matches = {column.at: match for column in columns if (match := re.fullmatch(TREASURY_MATURITY, column.label))}
    names = {index: f"DGS{match[1]}{'MO' if match[2] else ''}" for index, match in matches.items()}
    return names if {"DGS2", "DGS10"} <= set(names.values()) else {}


def _series(table: FileTable) -> pl.Expr:
    if "series_id" in table.types:
        table.notes["series"] = f"from the {table.labels['series_id']} column"
        return table.text("series_id").str.to_uppercase()
    if table.owners:
        table.notes["series"] = f"{listed(table.distinct('owner').str.to_uppercase())}, from the header"
        return pl.col("owner").str.to_uppercase()
    return table.name_from_outside("series")


read_series = Reader(SERIES_FILE, _arrange, _read_observations)
