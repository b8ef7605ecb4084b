"""Which column of a price file holds what, where the names alone do not say."""

import re
from typing import get_args

import polars as pl

from regimes.core.errors import BadInputError
from regimes.tasks.sources.files.cells import NULL_SPELLINGS, FileColumn, is_number
from regimes.tasks.sources.files.columns import NAME_THE_COLUMNS, UNUSED
from regimes.tasks.sources.files.names import is_symbol
from regimes.tasks.sources.files.numbers import parse_numbers
from regimes.tasks.sources.files.options import DecimalMark
from regimes.tasks.sources.files.vocabulary import CURRENCIES, PRICE_FILE, TICKER_IN_LABEL, squash

STOOD_IN_FOR = ("open", "high", "low")

_MOST_FIELDS = 30  # among more columns, all headed like tickers, `NAV` or `O`, `H`, `L` and `C` are tickers too
_OTHER_PRICES = re.compile(
    r".*%|prev|prior|vortag|52w|(best|dly)?(bid|ask|offer|mid)(price)?$|vwap|average|[se]?ma\d*$"
)
_VOLUME_OF = re.compile(r"(?i:volume)[ _(]+(?![SEW]?MA\b|AVG|CHG|PCT|OSC)([A-Z]{2,5}|btc|eth)\)?")
_MONEY = CURRENCIES | {"usdt", "usdc", "busd"}
_NEAR = (0.5, 2)  # as a multiple of the close


def arrange_prices(columns: list[FileColumn]) -> list[FileColumn] | None:
    if any(column.field in ("open", "high", "volume") for column in columns):  # then `Value` is the turnover
        columns = [c.named(None) if squash(c.label) == "value" else c for c in columns]
    if not _has_close(columns):
        columns = [column if column.field else _split_label(column) for column in columns]
    if not _has_close(columns) or len(columns) > _MOST_FIELDS:
        columns = _as_closes(columns)
    columns = _with_volume_in_coins(columns)
    fields = {column.field for column in columns}
    # Adjusted highs and lows belong only with an adjusted close.
    renamed = {f"adj_{field}": None if fields & {"close", field} else field for field in (*STOOD_IN_FOR, "volume")}
    has_tickers_as_names = "ticker" not in fields and any(c.field == "name" and _holds_symbols(c) for c in columns)
    renamed["name"] = "ticker" if has_tickers_as_names else None
    columns = [column.named(renamed.get(column.field or "", column.field)) for column in columns]
    if "date" not in fields or not _has_close(columns):
        return None
    _refuse_unknown_prices(columns)
    return columns


def _has_close(columns: list[FileColumn]) -> bool:
    fields = [column.field for column in columns if column.label != "C"]  # alone, that is Citigroup
    return "close" in fields or "adj_close" in fields or {"O", "H", "L", "C"} <= {c.label for c in columns}


def _with_volume_in_coins(columns: list[FileColumn]) -> list[FileColumn]:
    """`Volume BTC` is the volume. Beside it, `Volume USD` is the turnover."""
    units = {c: match[1].lower() for c in columns if not c.owner and (match := _VOLUME_OF.fullmatch(c.label))}
    if not units or any(column.field == "volume" and column not in units for column in columns):
        return columns
    volume = min(units, key=lambda column: units[column] in _MONEY)
    return [c.named("volume" if c == volume else None) if c in units else c for c in columns]


def _holds_symbols(column: FileColumn) -> bool:
    symbols = [cell for cell in column.sample if is_symbol(cell) and not is_number(cell) and cell not in NULL_SPELLINGS]
    return len(symbols) * 2 > len(column.sample)


def _split_label(column: FileColumn) -> FileColumn:
    for pattern in TICKER_IN_LABEL.values():
        match = re.fullmatch(pattern, column.label[:100])
        if not match or len(match["name"]) == 1:
            continue
        field = PRICE_FILE.field(match["name"])
        if field == "date":
            return column._replace(label=match["name"], field=field, owner=None)
        if field and is_symbol(match["owner"]):
            return column._replace(label=match["name"], field=field, owner=match["owner"])
    return column


def _as_closes(columns: list[FileColumn]) -> list[FileColumn]:
    """Columns headed by tickers alone hold closes. `LOW` and `OPEN` are tickers; `HIGH` is taken for none."""
    date = next((column for column in columns if column.field == "date"), None)
    others = [column for column in columns if column is not date and (column.owner or column.label)]
    owners = {column.at: column.owner or column.label for column in others}
    are_tickers = all(is_symbol(c.label) or (c.owner and not c.label) for c in others)
    if not are_tickers or {"OPEN", "LOW"} >= {column.label for column in others if not column.owner} > set():
        return columns
    # A vendor's own codes for its fields are in capitals too, but stand beside a volume or a column of text.
    if any(c.label == "VOL" or _holds_symbols(c) for c in others):
        return columns
    return [c._replace(field="close", owner=owners[c.at]) if c.at in owners else c for c in columns]


def _refuse_unknown_prices(columns: list[FileColumn]) -> None:
    """The close may stand in for a high that the file lacks, but not for one that went unrecognised."""
    fields = {column.field for column in columns}
    absent = [field for field in STOOD_IN_FOR if field not in fields]
    if not absent:
        return
    close = "close" if "close" in fields else "adj_close"
    closes = {column.owner: column for column in columns if column.field == close}
    for column in columns:
        if column.field or column.label == UNUSED or _OTHER_PRICES.match(squash(column.label)):
            continue
        own_close = closes.get(column.owner, next(iter(closes.values())))
        known = PRICE_FILE.field(column.label)  # an adjusted high, say, which does not go with a plain close
        could_be = known.removeprefix("adj_") in absent if known else _is_near(column, own_close)
        if could_be:
            raise BadInputError(
                f"column {column.at + 1} ({column.label[:30]!r}) holds prices, and could be the missing "
                f"{' or '.join(absent)}: {NAME_THE_COLUMNS}"
            )


def _is_near(column: FileColumn, close: FileColumn) -> bool:
    """Under either decimal mark, as the file's own is not known yet."""
    cells, closes = (pl.Series("cell", c.sample, pl.String) for c in (column, close))
    for mark in get_args(DecimalMark):
        ratios = (parse_numbers(cells, mark) / parse_numbers(closes, mark)).replace(0, None).drop_nulls()
        if ratios.is_between(*_NEAR).sum() > len(ratios) * 0.8:
            return True
    return False
