"""Holding a file to the limits by counting its bytes in small blocks, before any of it is kept."""

import io
import zipfile

from regimes.tasks.files import limits
from regimes.tasks.files.grid import HEAD_ROWS
from regimes.tasks.files.limits import check_limit

_XML_BLOCK_BYTES = 2**20


def check_text(file: io.BufferedIOBase) -> None:
    size = lines = cells = head_width = 0
    open_line = bytearray()
    # A line inside one block is within the limits, so only those that span blocks are measured.
    while block := file.read(limits.MAX_COLUMNS):
        size += len(block)
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        first, line_end, rest = block.partition(b"\n")
        open_line += first
        check_limit(len(open_line), limits.MAX_LINE_BYTES, "bytes in a line")
        if line_end:
            _check_columns(open_line)
            if lines < HEAD_ROWS:
                head_width = max(head_width, _separators(open_line), *map(_separators, rest.split(b"\n")[:HEAD_ROWS]))
            open_line = bytearray(rest.rpartition(b"\n")[2])
        breaks = block.count(b"\n")
        lines += breaks
        cells += _cells(block) + breaks
        check_limit(size, limits.MAX_UNPACKED_BYTES, "bytes unpacked")
        check_limit(lines, limits.MAX_LINES, "lines")
        # A short row is filled out to the header's width.
        check_limit(max(cells, lines * (head_width + 1)), limits.MAX_CELLS, "cells")
    _check_columns(open_line)


def check_workbook(book: zipfile.ZipFile) -> None:
    check_limit(sum(part.file_size for part in book.infolist()), limits.MAX_UNPACKED_BYTES, "bytes unpacked")
    for part in book.infolist():
        rows = cells = 0
        with book.open(part) as xml:
            while block := xml.read(_XML_BLOCK_BYTES):
                rows += block.count(b"<row ") + block.count(b"<row>")
                cells += block.count(b"<c ") + block.count(b"<c>")
                check_sheet(rows, cells)


def check_sheet(rows: int, cells: int) -> None:
    check_limit(rows, limits.MAX_SHEET_ROWS, "rows in a sheet")
    check_limit(cells, limits.MAX_SHEET_CELLS, "cells in a sheet")


def _check_columns(line: bytearray) -> None:
    check_limit(_cells(line), limits.MAX_COLUMNS, "columns")


def _separators(text: bytes | bytearray) -> int:
    """The separator is not known yet, so the commonest is counted."""
    return max((text.count(mark) for mark in b"\t;|," if mark in text), default=0)


def _cells(text: bytes | bytearray) -> int:
    separators = _separators(text)
    return separators + 1 if separators else len(text.split())
