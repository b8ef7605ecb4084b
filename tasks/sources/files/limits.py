"""Bounds on one file, far above real use. A file is measured in small blocks, before any of it is kept."""

import io
import zipfile
from typing import BinaryIO, cast

from regimes.core.errors import BadInputError
from regimes.tasks.sources.files.vocabulary import SEPARATORS

MAX_FILE_BYTES = 2**30  # text and workbooks; Parquet is scanned, and bounded by its rows
MAX_UNPACKED_BYTES = 2**30
MAX_LINE_BYTES = 4 * 2**20
MAX_LINES = 30_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 300_000_000
MAX_SHEET_ROWS = 2**20
MAX_SHEET_CELLS = 30_000_000
MAX_POSITIONS = 20_000
MAX_PARQUET_ROWS = 500_000_000


def check_limit(amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise BadInputError(f"it is over the limit of {limit:,} {unit}")


def check_text(file: io.TextIOWrapper) -> None:
    lines = cells = width = 0
    # A line inside so small a block is within the limits, so only the one that runs past its end is measured.
    while block := file.read(MAX_COLUMNS) + file.readline(MAX_LINE_BYTES + 1):
        last = block.removesuffix("\n").rpartition("\n")[2]
        check_limit(len(last), MAX_LINE_BYTES, "bytes in a line")
        check_limit(_cells(last), MAX_COLUMNS, "columns")
        width = width or max(map(_separators, block.split("\n")[:100])) + 1  # a short row is filled out to this
        lines += block.count("\n")
        cells += _cells(block)
        check_limit(cast(BinaryIO, file.buffer).tell(), MAX_UNPACKED_BYTES, "bytes unpacked")
        check_limit(lines, MAX_LINES, "lines")
        check_limit(max(lines + cells, lines * width), MAX_CELLS, "cells")


def check_workbook(book: zipfile.ZipFile) -> None:
    check_limit(sum(part.file_size for part in book.infolist()), MAX_UNPACKED_BYTES, "bytes unpacked")
    for part in book.infolist():
        rows = cells = 0
        with book.open(part) as xml:
            while block := xml.read(2**20):
                rows += block.count(b"<row ") + block.count(b"<row>")
                cells += block.count(b"<c ") + block.count(b"<c>")
                check_sheet(rows, cells)


def check_sheet(rows: int, cells: int) -> None:
    check_limit(rows, MAX_SHEET_ROWS, "rows in a sheet")
    check_limit(cells, MAX_SHEET_CELLS, "cells in a sheet")


def _separators(text: str) -> int:
    """The separator is not known yet, so the commonest is counted."""
    return max((text.count(mark) for mark in SEPARATORS if mark in text), default=0)


def _cells(text: str) -> int:
    return separators + 1 if (separators := _separators(text)) else len(text.split())
