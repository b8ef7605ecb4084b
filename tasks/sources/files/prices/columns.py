"""Which column of a price file holds what, where the names alone do not say."""

import re
from dataclasses import replace
from typing import get_args

import polars as pl

from regimes.core.errors import BadInputError
from regimes.tasks.sources.files.cells import NULL_SPELLINGS, Row, is_number
from regimes.tasks.sources.files.columns import LEFT_OUT, NAME_THE_COLUMNS
from regimes.tasks.sources.files.header import Column
from regimes.tasks.sources.files.names import is_symbol
from regimes.tasks.sources.files.numbers import parse_numbers
from regimes.tasks.sources.files.options import DecimalMark
from regimes.tasks.sources.files.vendors import TICKER_IN_LABEL
from regimes.tasks.sources.files.vocabulary import CURRENCIES, PRICES, squash

STOOD_IN_FOR = ("open", "high", "low")

_ADJUSTED = ("adj_open", "adj_high", "adj_low", "adj_volume")
_MOST_FIELDS = 30  # among more columns, all headed like tickers, `NAV` or `O`, `H`, `L` and `C` are tickers too
_OTHER_PRICES = re.compile(
    r".*%|prev|prior|vortag|52w|(best|dly)?(bid|ask|offer|mid)(price)?$|vwap|average|[se]?ma\d*$"
)
_VOLUME_OF = re.compile(r"(?i:volume)[ _(]+(?![SEW]?MA\b|AVG|CHG|PCT|OSC)([A-Z]{2,5}|btc|eth)\)?")
_MONEY = CURRENCIES | {"usdt", "usdc", "busd"}
_NEAR = (0.5, 2)  # as a multiple of the close


def arrange_prices(columns: list[Column], data: list[Row]) -> list[Column] | None:
    if any(column.field in ("open", "high", "volume") for column in columns):  # then `Value` is the turnover
        columns = [replace(c, field=None) if squash(c.label) == "value" else c for c in columns]
    if not _has_close(columns):
        columns = [column if column.field else _split_label(column) for column in columns]
    if not _has_close(columns) or len(columns) > _MOST_FIELDS:
        columns = _as_closes(columns, data)
    columns = _with_volume_in_coins(columns)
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
    _refuse_unknown_prices(columns, data)
    return columns


def _has_close(columns: list[Column]) -> bool:
    fields = [column.field for column in columns if column.label != "C"]  # alone, that is Citigroup
    return "close" in fields or "adj_close" in fields or {"O", "H", "L", "C"} <= {c.label for c in columns}


def _with_volume_in_coins(columns: list[Column]) -> list[Column]:
    """`Volume BTC` is the volume. Beside it, `Volume USD` is the turnover."""
    units = {c: match[1].lower() for c in columns if not c.owner and (match := _VOLUME_OF.fullmatch(c.label))}
    if not units or any(column.field == "volume" and column not in units for column in columns):
        return columns
    volume = min(units, key=lambda column: units[column] in _MONEY)
    return [replace(c, field="volume" if c == volume else None) if c in units else c for c in columns]


def _holds_symbols(column: Column, data: list[Row]) -> bool:
    cells = (row.cell(column.index) for row in data)
    return sum(is_symbol(cell) and not is_number(cell) and cell not in NULL_SPELLINGS for cell in cells) * 2 > len(data)


def _split_label(column: Column) -> Column:
    for pattern in TICKER_IN_LABEL.values():
        match = re.fullmatch(pattern, column.label[:100])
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


def _refuse_unknown_prices(columns: list[Column], data: list[Row]) -> None:
    """The close may stand in for a high that the file lacks, but not for one that went unrecognised."""
    fields = {column.field for column in columns}
    absent = [field for field in STOOD_IN_FOR if field not in fields]
    if not absent:
        return
    close = "close" if "close" in fields else "adj_close"
    closes = {column.owner: column for column in columns if column.field == close}
    for column in columns:
        if column.field or column.label == LEFT_OUT or _OTHER_PRICES.match(squash(column.label)):
            continue
        own_close = closes.get(column.owner, next(iter(closes.values())))
        known = PRICES.field(column.label)  # an adjusted high, say, which does not go with a plain close
        could_be = known.removeprefix("adj_") in absent if known else _is_near(column, own_close, data)
        if could_be:
            raise BadInputError(
                f"column {column.index + 1} ({column.label[:30]!r}) holds prices, and could be the missing "
                f"{' or '.join(absent)}: {NAME_THE_COLUMNS}"
            )


def _is_near(column: Column, close: Column, data: list[Row]) -> bool:
    """Under either decimal mark, as the file's own is not known yet."""
    cells, closes = (pl.Series("cell", [row.cell(c.index) for row in data], pl.String) for c in (column, close))
    for mark in get_args(DecimalMark):
        ratios = (parse_numbers(cells, mark) / parse_numbers(closes, mark)).replace(0, None).drop_nulls()
        if ratios.is_between(*_NEAR).sum() > len(ratios) * 0.8:
            return True
    return False
