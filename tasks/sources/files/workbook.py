"""The sheets of an xlsx workbook as rows of cells."""

import datetime as dt
import re
import warnings
import zipfile
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import polars as pl

from regimes.core.errors import BadInputError
from regimes.tasks.sources.files.grid import grid_of, records_of
from regimes.tasks.sources.files.limits import check_sheet, check_workbook

_LITERAL = re.compile(r'"[^"]*"|[\\_*].')  # text and padding in a number format


def read_sheets(path: Path) -> dict[str, pl.DataFrame]:
    """The visible sheets that hold anything."""
    import openpyxl  # slow to import, and seldom needed

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            check_workbook(zipfile.ZipFile(file))
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            grids = {s.title: grid_of(records_of(_rows(s))) for s in book.worksheets if s.sheet_state == "visible"}
    except BadInputError:
        raise
    except Exception as error:  # a damaged workbook can raise nearly anything from the zip and XML layers
        raise BadInputError(f"it is not a readable xlsx workbook ({error})") from error
    return {name: grid for name, grid in grids.items() if grid.height}


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs declare a wrong extent, which would cut the sheet short
    count = 0
    for line, cells in enumerate(sheet.iter_rows(), 1):
        count += len(cells)
        check_sheet(line, count)  # with the blanks that the file leaves out
        yield ["" if cell.value is None else _as_text(cell.value, cell.number_format) for cell in cells]


def _as_text(value: object, number_format: str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, dt.datetime):
        return str(value).removesuffix(" 00:00:00")
    if not isinstance(value, int | float):
        return str(value)
    if "%" in number_format and "%" in _LITERAL.sub("", number_format):
        return f"{_unmistakable(f'{Decimal(str(value)).scaleb(2):f}')}%"
    text = str(value).removesuffix(".0")
    return text.zfill(len(number_format)) if set(number_format) == {"0"} else _unmistakable(text)


def _unmistakable(number: str) -> str:
    # A numeric cell has no locale, so it must not read as 1.234, which could mean a thousand.
    return re.sub(r"\.\d{3}$", r"\g<0>0", number)
