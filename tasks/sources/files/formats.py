"""Opening text, a workbook or Parquet, by its content and not by its suffix."""

import _csv
import csv
import datetime as dt
import gzip
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from regimes.core.errors import BadInputError
from regimes.tasks.home.text import ANY_BYTES, decode
from regimes.tasks.sources.files import limits
from regimes.tasks.sources.files.cells import HEAD_ROWS, FileColumn, FileRow, is_dated, rows_of
from regimes.tasks.sources.files.header import fields_named, main_row
from regimes.tasks.sources.files.vocabulary import POSITIONS_FILE, SEPARATORS, UNIVERSE_FILE, FileKind

_CELL_BREAK = "\x1f"
_BATCH_ROWS = 100_000
_INVISIBLE = "\ufeff\u200b\u200e\u200f\x1a" + _CELL_BREAK
_LITERAL = re.compile(r'"[^"]*"|[\\_*].')  # text and padding in a number format

csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_UNPACKED_BYTES))


@dataclass
class Sheet:
    """An opened file."""

    grid: pl.DataFrame
    """`line` and `cells`, without blank rows."""
    notes: dict[str, str]
    separator: str | None = None
    """None in a workbook."""

    def scan(self) -> pl.LazyFrame:
        """`line`, and whatever `cell` and `whole_row` need."""
        return self.grid.lazy()

    def cell(self, column: FileColumn) -> pl.Expr:
        return pl.col("cells").list.get(column.at, null_on_oob=True).str.strip_chars().replace("", None)

    def whole_row(self) -> pl.Expr:
        return pl.col("cells").list.join(self.separator or ",")


class ParquetSheet(Sheet):
    """Stays on disk, with its types. Its `grid` has only the first rows, and its text reads as between commas."""

    def __init__(self, path: Path) -> None:
        # Numbered by the scan itself, which lets a filter still reach it, under a name that no column has.
        line = "\x1fline"
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=False, row_index_name=line, row_index_offset=1)
        self.types = scan.drop(line).collect_schema()
        limits.check_limit(len(self.types), limits.MAX_COLUMNS, "columns")
        limits.check_limit(scan.select(pl.len().cast(pl.Int64)).collect().item(), limits.MAX_PARQUET_ROWS, "rows")
        self._scan = scan.rename({label: str(at) for at, label in enumerate(self.types)} | {line: "line"})
        self._held = self.types.dtypes()
        # Every column keeps its place, though one that cannot be shown as text stays blank.
        shown = (pl.col(str(at)) if _is_flat(held) else pl.lit("") for at, held in enumerate(self._held))
        self._texts = [cell.cast(pl.String).fill_null("") for cell in shown]
        head = self._scan.head(HEAD_ROWS).select("line", cells=pl.concat_list(self._texts))
        super().__init__(head.collect(), {"format": "Parquet"}, ",")

    def scan(self) -> pl.LazyFrame:
        return self._scan

    def cell(self, column: FileColumn) -> pl.Expr:
        cell, held = pl.col(str(column.at)), self._held[column.at]
        if held in (pl.List(pl.String), pl.List(pl.Null)):
            return cell.cast(pl.List(pl.String)).list.join(",")
        if not (_is_flat(held) or column.field):
            return pl.lit(None, pl.String)
        if held.is_nested() or held == pl.Duration:
            raise BadInputError(f"the {self.types.names()[column.at]} column holds {held}, not numbers, dates or text")
        return cell.cast(pl.String) if held in (pl.Categorical, pl.Enum, pl.Binary) else cell

    def whole_row(self) -> pl.Expr:
        return pl.concat_str(self._texts, separator=",")


def _is_flat(held: pl.DataType) -> bool:
    return not held.is_nested() and held not in (pl.Binary, pl.Duration)


def open_file(path: Path, kind: FileKind, sheet: str | None) -> Sheet:
    if not path.is_file():
        raise BadInputError("it is not a regular file" if path.exists() else "there is no such file")
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        return ParquetSheet(path.absolute())
    limits.check_limit(path.stat().st_size, limits.MAX_FILE_BYTES, "bytes")
    if magic == b"\xd0\xcf\x11\xe0":
        raise BadInputError("it is an old or password-protected Excel workbook: save it as plain xlsx or CSV")
    if magic == b"PK\x03\x04":
        return _zipped_text(path, kind) or _choose_sheet(_read_sheets(path), kind, sheet)
    is_packed = magic.startswith(b"\x1f\x8b")
    return _open_text(gzip.open(path, "rt", encoding=ANY_BYTES) if is_packed else path.open(encoding=ANY_BYTES), kind)


def _zipped_text(path: Path, kind: FileKind) -> Sheet | None:
    """A zip of one CSV file, as the ECB's is. None for what may be a workbook."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
            if len(names) == 1 and names[0].lower().endswith(".csv"):
                return _open_text(io.TextIOWrapper(archive.open(names[0]), encoding=ANY_BYTES), kind)
    except (zipfile.BadZipFile, RuntimeError) as error:  # the latter for a password, or an unknown compression
        if path.suffix.lower() == ".zip":
            raise BadInputError(f"it is not a readable zip file ({error})") from error
        return None
    if path.suffix.lower() == ".zip" and "[Content_Types].xml" not in names:
        raise BadInputError("a zip file must hold one CSV file and nothing else: unpack it")
    return None


def _open_text(file: io.TextIOWrapper, kind: FileKind) -> Sheet:
    with file:
        limits.check_text(file)
        file.seek(0)
        text, encoding = decode(bytes(file.buffer.read()))
    if encoding == ANY_BYTES or "\0" in text:
        raise BadInputError("it is not Parquet, xlsx, or text in UTF-8, Windows-1252 or UTF-16 with its mark")
    for character in _INVISIBLE:
        text = text.replace(character, "")
    # The blank line at the end shows up a quote that the last line leaves open.
    lines = io.StringIO(text.replace("\r\r\n", "\n") + "\n\n", newline=None).readlines()
    head = list(islice((line for line in lines if not line.isspace()), HEAD_ROWS))
    if head and head[0].lstrip().lower().startswith(("<!doctype", "<html", "<?xml", "{", "[{")):
        raise BadInputError("it is a web page, XML or JSON, not a table")
    separator = _choose_separator(head, kind)
    notes = {"format": f"text in {encoding.replace('_', '-')}", "separator": SEPARATORS.get(separator, "space")}
    return Sheet(_text_grid(lines, separator), notes, separator)


def _split(lines: list[str], separator: str, strict: bool = False) -> "_csv.Reader":
    # Polars' own parser takes no inch mark in a headline, and cannot tell a short row from one with blanks.
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _text_grid(lines: list[str], separator: str) -> pl.DataFrame:
    records = _records_of(_split(lines, separator))
    if len(records) == len(lines):
        return _grid_of(records)
    breaks = records.str.count_matches("\n", literal=True).cast(pl.Int64)
    starts = (breaks + 1).cum_sum() - breaks
    # A cell may span lines, but a stray quote must not swallow the rows after it.
    for at in breaks.cast(pl.Boolean).arg_true():
        try:
            list(_split(lines[starts[at] - 1 : starts[at] + breaks[at]], separator, strict=True))
        except csv.Error:
            raise BadInputError(f"line {starts[at]} opens a quote that is not closed") from None
    return _grid_of(records, starts)


def _choose_separator(lines: list[str], kind: FileKind) -> str:
    """The one that yields the best header, then the most dates, then the most split lines."""
    sample = "".join(lines)
    present = [separator for separator in SEPARATORS if separator in sample]
    if len(present) == 1 and (not kind.is_numeric or all(present[0] in line for line in lines[:3])):
        return present[0]

    def merit(separator: str) -> tuple[int, int, int]:
        # Each line by itself, so that a wrong trial cannot fail.
        rows = [FileRow(0, list(map(str.strip, next(_split([line], separator))))) for line in lines]
        header, split = main_row(rows, kind), [row for row in rows[:40] if len(row.cells) > 1]
        return len(fields_named(header, kind)) if header else 0, sum(map(is_dated, split)), len(split)

    best = max(present, key=merit, default=",")
    # Any title splits on spaces, so they count only where no other separator yields a date or a header.
    return " " if kind.is_numeric and merit(best)[0] < 2 and not merit(best)[1] and merit(" ")[1] else best


def _read_sheets(path: Path) -> dict[str, pl.DataFrame]:
    """The visible sheets that hold anything."""
    import openpyxl  # slow to import, and seldom needed

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            limits.check_workbook(zipfile.ZipFile(file))
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            grids = {s.title: _grid_of(_records_of(_rows(s))) for s in book.worksheets if s.sheet_state == "visible"}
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
        limits.check_sheet(line, count)  # with the blanks that the file leaves out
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


def _choose_sheet(grids: dict[str, pl.DataFrame], kind: FileKind, wanted: str | None) -> Sheet:
    heads = {name: rows_of(grid.head(HEAD_ROWS)) for name, grid in grids.items()}
    names = [name for name in grids if wanted and name.casefold() == wanted.casefold()]
    tables = [name for name, head in heads.items() if main_row(head, kind)]
    if kind not in (UNIVERSE_FILE, POSITIONS_FILE):
        tables = [name for name in tables if sum(map(is_dated, heads[name])) * 2 >= len(heads[name])] or tables
    names = names or tables or list(grids)
    if not names:
        raise BadInputError("it is empty")
    if len(names) > 1:
        raise BadInputError(f"it has the sheets {', '.join(map(repr, names))}: pass --sheet to choose one")
    others = f" (of {len(grids)})" if len(grids) > 1 else ""
    return Sheet(grids[names[0]], {"format": f"xlsx, sheet {names[0]!r}{others}"})


def _records_of(rows: Iterable[list[str]]) -> pl.Series:
    """Each row as one string, which Polars takes in much faster than a list."""
    records, batches = map(_CELL_BREAK.join, rows), [pl.Series(dtype=pl.String)]
    while batch := list(islice(records, _BATCH_ROWS)):
        batches.append(pl.Series(batch, dtype=pl.String))
    return pl.concat(batches)


def _grid_of(records: pl.Series, lines: pl.Series | None = None) -> pl.DataFrame:
    """A line of nothing but punctuation, such as a rule under the header, counts as blank."""
    lines = pl.int_range(1, len(records) + 1, eager=True) if lines is None else lines
    grid = pl.DataFrame({"line": lines, "cells": records.str.split(_CELL_BREAK)})
    is_filled = records.str.contains(rf"[^\s[:punct:]{_CELL_BREAK}]")
    return grid if is_filled.all() else grid.filter(is_filled)
