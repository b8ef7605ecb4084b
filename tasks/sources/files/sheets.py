"""Opening a file of any format, by its content and not by its suffix."""

import _csv
import csv
import gzip
import io
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from regimes.core.errors import BadInputError
from regimes.tasks.home.text import ANY_BYTES, decode
from regimes.tasks.sources.files import limits
from regimes.tasks.sources.files.grid import CELL_BREAK, HEAD_ROWS, Row, grid_of, records_of, rows_of
from regimes.tasks.sources.files.header import fields_named, is_dated, main_row
from regimes.tasks.sources.files.vocabulary import UNIVERSE, Kind
from regimes.tasks.sources.files.workbook import read_sheets

# Numbered by the scan itself, which lets a filter still reach it, under a name that no column has.
PARQUET_LINE = "\x1fline"

_SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
_INVISIBLE = "\ufeff\u200b\u200e\u200f\x1a" + CELL_BREAK

csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_UNPACKED_BYTES))


class Sheet(NamedTuple):
    grid: pl.DataFrame
    notes: dict[str, str]
    separator: str | None = None
    """None in a workbook."""


def open_file(path: Path, kind: Kind, sheet: str | None) -> Sheet | pl.LazyFrame:
    if not path.is_file():
        raise BadInputError("it is not a regular file" if path.exists() else "there is no such file")
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        return _open_parquet(path.absolute())
    limits.check_limit(path.stat().st_size, limits.MAX_FILE_BYTES, "bytes")
    if magic == b"\xd0\xcf\x11\xe0":
        raise BadInputError("it is an old or password-protected Excel workbook: save it as plain xlsx or CSV")
    if magic == b"PK\x03\x04":
        return _choose_sheet(read_sheets(path), kind, sheet)
    return _open_text(path, kind, is_packed=magic.startswith(b"\x1f\x8b"))


def _open_parquet(path: Path) -> pl.LazyFrame:
    frame = pl.scan_parquet(path, glob=False, hive_partitioning=False, row_index_name=PARQUET_LINE, row_index_offset=1)
    limits.check_limit(len(frame.collect_schema()) - 1, limits.MAX_COLUMNS, "columns")
    limits.check_limit(frame.select(pl.len().cast(pl.Int64)).collect().item(), limits.MAX_PARQUET_ROWS, "rows")
    return frame


def _open_text(path: Path, kind: Kind, is_packed: bool) -> Sheet:
    with gzip.open(path, "rt", encoding=ANY_BYTES) if is_packed else path.open(encoding=ANY_BYTES) as file:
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
    notes = {"format": f"text in {encoding.replace('_', '-')}", "separator": _SEPARATORS[separator]}
    return Sheet(_grid(lines, separator), notes, separator)


def _split(lines: list[str], separator: str, strict: bool = False) -> "_csv.Reader":
    # Polars' own parser takes no inch mark in a headline, and cannot tell a short row from one with blanks.
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _grid(lines: list[str], separator: str) -> pl.DataFrame:
    records = records_of(_split(lines, separator))
    if len(records) == len(lines):
        return grid_of(records)
    breaks = records.str.count_matches("\n", literal=True).cast(pl.Int64)
    starts = (breaks + 1).cum_sum() - breaks
    # A cell may span lines, but a stray quote must not swallow the rows after it.
    for at in breaks.cast(pl.Boolean).arg_true():
        try:
            list(_split(lines[starts[at] - 1 : starts[at] + breaks[at]], separator, strict=True))
        except csv.Error:
            raise BadInputError(f"line {starts[at]} opens a quote that is not closed") from None
    return grid_of(records, starts)


def _choose_separator(lines: list[str], kind: Kind) -> str:
    """The one that yields the best header, then the most dates, then the most split lines."""
    sample = "".join(lines)
    present = [separator for separator in _SEPARATORS if separator != " " and separator in sample]
    if len(present) == 1 and (not kind.is_numeric or all(present[0] in line for line in lines[:3])):
        return present[0]

    def merit(separator: str) -> tuple[int, int, int]:
        # Each line by itself, so that a wrong trial cannot fail.
        rows = [Row(0, list(map(str.strip, next(_split([line], separator))))) for line in lines]
        header, split = main_row(rows, kind), [row for row in rows[:40] if len(row.cells) > 1]
        return len(fields_named(header, kind)) if header else 0, sum(map(is_dated, split)), len(split)

    best = max(present, key=merit, default=",")
    # Any title splits on spaces, so they count only where no other separator yields a date or a header.
    return " " if kind.is_numeric and merit(best)[0] < 2 and not merit(best)[1] and merit(" ")[1] else best


def _choose_sheet(grids: dict[str, pl.DataFrame], kind: Kind, wanted: str | None) -> Sheet:
    heads = {name: rows_of(grid.head(HEAD_ROWS)) for name, grid in grids.items()}
    names = [name for name in grids if wanted and name.casefold() == wanted.casefold()]
    tables = [name for name, head in heads.items() if main_row(head, kind)]
    if kind is not UNIVERSE and not kind.has_sections:
        tables = [name for name in tables if sum(map(is_dated, heads[name])) * 2 >= len(heads[name])] or tables
    names = names or tables or list(grids)
    if not names:
        raise BadInputError("it is empty")
    if len(names) > 1:
        raise BadInputError(f"it has the sheets {', '.join(map(repr, names))}: pass --sheet to choose one")
    others = f" (of {len(grids)})" if len(grids) > 1 else ""
    return Sheet(grids[names[0]], {"format": f"xlsx, sheet {names[0]!r}{others}"})
