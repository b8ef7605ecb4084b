"""Daily bars: one ticker, many in long format, or many side by side."""

import re
from dataclasses import replace
from pathlib import Path

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.schemas import BAR_VALUES, BARS
from regimes.tasks.files.dates import read_dates
from regimes.tasks.files.frequency import require_daily
from regimes.tasks.files.grid import Row
from regimes.tasks.files.header import Column, is_number
from regimes.tasks.files.headless import NAME_THE_COLUMNS
from regimes.tasks.files.layout import read_layout
from regimes.tasks.files.names import is_symbol, name_of_file
from regimes.tasks.files.numbers import read_numbers
from regimes.tasks.files.options import ReadOptions
from regimes.tasks.files.reading import Reading, finish
from regimes.tasks.files.table import NULL_SPELLINGS, Table
from regimes.tasks.files.trading_days import trading_day
from regimes.tasks.files.unknown_prices import STOOD_IN_FOR, refuse_unknown_prices
from regimes.tasks.files.vocabulary import PRICES, squash

_ADJUSTED = ("adj_open", "adj_high", "adj_low", "adj_volume")
_COMPOUND = (
    re.compile(r"\('(?P<name>.+)', '(?P<owner>.*)'\)"),
    re.compile(r"\('(?P<owner>.*)', '(?P<name>.+)'\)"),
    re.compile(r"(?P<owner>[^\s_]+)[._ ](?P<name>(?i:adj.*))"),
    re.compile(r"(?P<owner>[^\s_]+)[._ ](?P<name>.{3,})"),
    re.compile(r"(?P<name>.{3,})[_ ](?P<owner>[^\s_]+)"),
)
_VOLUME_UNITS = {r"000\W?000|millions": 1e6, r"000|thousands": 1e3}
_MOST_FIELDS = 30  # among more columns, all headed like tickers, `NAV` or `O`, `H`, `L` and `C` are tickers too


def read_bars(path: Path, options: ReadOptions) -> Reading:
    layout = read_layout(path, PRICES, options, _arrange)
    table = Table(layout, PRICES, options)
    if len(table.owners) > 1:
        table.skip_empty_owners(BAR_VALUES, "a ticker with no value on a line has no bar that day")
    ticker = _ticker(table, path)
    moments = read_dates(table, ["date"])["date"]
    require_daily(table, moments, ticker)
    numbers = read_numbers(table, BAR_VALUES)
    values = {"ticker": ticker, "date": trading_day(table, moments, ticker), **_complete(table, numbers)}
    reading = finish(table, BARS, values, {"date": moments.wall, **numbers})
    if layout.is_inferred and "open" in numbers:
        _check_assumed_order(reading.rows)
    return reading


def _arrange(columns: list[Column], data: list[Row]) -> list[Column] | None:
    if any(column.field in ("open", "high", "volume") for column in columns):  # then `Value` is the turnover
        columns = [replace(c, field=None) if squash(c.label) == "value" else c for c in columns]
    if not _has_close(columns):
        columns = [column if column.field else _split_label(column) for column in columns]
    if not _has_close(columns) or len(columns) > _MOST_FIELDS:
        columns = _as_closes(columns, data)
    fields = {column.field for column in columns}
    renamed: dict[str | None, str | None] = {"name": None}
    # Adjusted highs and lows belong only with an adjusted close.
    for field in _ADJUSTED:
        plain = field.removeprefix("adj_")
        renamed[field] = None if fields & {"close", plain} else plain
    for column in columns:
        if column.field == "name" and "ticker" not in fields and _holds_symbols(column, data):
            renamed["name"] = "ticker"
    columns = [replace(column, field=renamed.get(column.field, column.field)) for column in columns]
    if "date" not in fields or not _has_close(columns):
        return None
    refuse_unknown_prices(columns, data)
    return columns


def _has_close(columns: list[Column]) -> bool:
    fields = [column.field for column in columns if column.label != "C"]  # alone, that is Citigroup
    return "close" in fields or "adj_close" in fields or {"O", "H", "L", "C"} <= {c.label for c in columns}


def _holds_symbols(column: Column, data: list[Row]) -> bool:
    cells = (row.cell(column.index) for row in data)
    return sum(is_symbol(cell) and not is_number(cell) and cell not in NULL_SPELLINGS for cell in cells) * 2 > len(data)


def _split_label(column: Column) -> Column:
    """A label that holds both ticker and field: `AAPL.Close`, `Close_AAPL`, `('Close', 'AAPL')`."""
    for pattern in _COMPOUND:
        match = pattern.fullmatch(column.label[:100])
        if not match or len(match["name"]) == 1:
            continue
        field = PRICES.field(match["name"])
        if field == "date":
            return Column(column.index, match["name"], field)
        if field and is_symbol(match["owner"]):
            return Column(column.index, match["name"], field, match["owner"])
    return column


def _as_closes(columns: list[Column], data: list[Row]) -> list[Column]:
    """Columns headed by tickers alone hold closes. `LOW` and `OPEN` are tickers; `HIGH` is taken for none."""
    date = next((column for column in columns if column.field == "date"), None)
    others = [column for column in columns if column is not date and (column.owner or column.label)]
    owners = {column.index: column.owner or column.label for column in others}
    are_tickers = all(is_symbol(c.label) or (c.owner and not c.label) for c in others)
    if not are_tickers or {"OPEN", "LOW"} >= {column.label for column in others if not column.owner} > set():
        return columns
    # A vendor's own codes for its fields are in capitals too, but stand beside a volume or a column of text.
    if any(c.label == "VOL" or _holds_symbols(c, data) for c in others):
        return columns
    return [replace(c, field="close", owner=owners[c.index]) if c.index in owners else c for c in columns]


def _ticker(table: Table, path: Path) -> pl.Expr:
    if "ticker" in table.types:
        table.notes["ticker"] = f"from the {table.labels['ticker']} column"
        return table.symbols("ticker")
    if table.owners:
        which = table.owners[0] if len(table.owners) == 1 else f"{len(table.owners):,} side by side"
        table.notes["ticker"] = f"{which}, from the header"
        return table.symbols("owner")
    symbol, origin = name_of_file(path, table.options.ticker)
    table.notes["ticker"] = f"{symbol}, {origin}"
    return pl.lit(symbol)


def _complete(table: Table, numbers: dict[str, pl.Expr]) -> dict[str, pl.Expr]:
    values = {
        field: value.fill_nan(None) if table.types[field] == pl.String else value for field, value in numbers.items()
    }
    if "close" not in values:
        values["close"] = values["adj_close"]
        table.notes["close"] = "the adjusted close, as there is no other"
    if absent := [field for field in STOOD_IN_FOR if field not in values]:
        values |= dict.fromkeys(absent, values["close"])
        table.notes["absent"] = f"{', '.join(absent)}: set to the close"
    if "split" in values:
        values["split"] = values["split"].replace(1.0, 0.0)
    for words, unit in _VOLUME_UNITS.items():
        if re.search(words, table.labels.get("volume", ""), re.IGNORECASE):
            values["volume"] *= unit
            table.notes["volume"] = f"multiplied by {unit:,.0f}"
            break
    return values


def _check_assumed_order(rows: pl.LazyFrame) -> None:
    """Without a header the order is only customary, so the bars have to bear it out."""
    start, high, low, close, adjusted = (pl.col(name) for name in BAR_VALUES[:5])
    is_inside = (high >= pl.max_horizontal(start, close)) & (low <= pl.min_horizontal(start, close))
    overnight = (start / close.shift().over("ticker") - 1).abs().median()
    if_swapped = (close / start.shift().over("ticker") - 1).abs().median()
    holds = pl.all_horizontal(
        is_inside.mean() >= 0.8,
        (pl.len() < 4) | (overnight <= if_swapped * 1.25),
        (adjusted / close).is_between(0.001, 1.001).mean().fill_null(1) >= 0.8,
    )
    if not rows.sort("ticker", "date").select(holds).collect().item():
        raise BadInputError(
            f"it has no header, and its numbers are not open, high, low and close in turn: {NAME_THE_COLUMNS}"
        )
