"""Columns of prices that no name accounts for, in a file that seems to lack an open, high or low."""

import re
from typing import get_args

import polars as pl

from regimes.core.errors import BadInputError
from regimes.tasks.files.grid import Row
from regimes.tasks.files.header import Column
from regimes.tasks.files.headless import LEFT_OUT, NAME_THE_COLUMNS
from regimes.tasks.files.numbers import parse_numbers
from regimes.tasks.files.options import DecimalMark
from regimes.tasks.files.vocabulary import PRICES, squash

STOOD_IN_FOR = ("open", "high", "low")

_OTHER_PRICES = re.compile(r".*%|prev|prior|vortag|52w|(best)?(bid|ask|offer|mid)(price)?$|vwap|average|[se]?ma\d*$")
_NEAR = (0.5, 2)  # as a multiple of the close


def refuse_unknown_prices(columns: list[Column], data: list[Row]) -> None:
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
