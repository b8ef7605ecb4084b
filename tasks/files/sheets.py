"""Opening a file of any format, by its content and not by its suffix."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from regimes.core.errors import BadInputError
from regimes.tasks.files import limits
from regimes.tasks.files.grid import HEAD_ROWS, rows_of
from regimes.tasks.files.header import fields_named, is_dated, main_row
from regimes.tasks.files.limits import check_limit
from regimes.tasks.files.text import SEPARATORS, first_lines, read_text, split_text, trial_rows
from regimes.tasks.files.vocabulary import UNIVERSE, Kind
from regimes.tasks.files.workbook import read_sheets

# Numbered by the scan itself, which lets a filter still reach it, under a name that no column has.
PARQUET_LINE = "\x1fline"


@dataclass(frozen=True)
class Sheet:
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
        frame = pl.scan_parquet(
            path.absolute(),
            glob=False,
            hive_partitioning=False,
            row_index_name=PARQUET_LINE,
            row_index_offset=1,
        )
        check_limit(len(frame.collect_schema()) - 1, limits.MAX_COLUMNS, "columns")
        check_limit(frame.select(pl.len().cast(pl.Int64)).collect().item(), limits.MAX_PARQUET_ROWS, "rows")
        return frame
    check_limit(path.stat().st_size, limits.MAX_FILE_BYTES, "bytes")
    if magic == b"\xd0\xcf\x11\xe0":
        raise BadInputError("it is an old or password-protected Excel workbook: save it as plain xlsx or CSV")
    if magic == b"PK\x03\x04":
        return _choose_sheet(read_sheets(path), kind, sheet)
    text, encoding = read_text(path, is_packed=magic.startswith(b"\x1f\x8b"))
    lines = first_lines(text)
    if lines and lines[0].lstrip().lower().startswith(("<!doctype", "<html", "<?xml", "{", "[{")):
        raise BadInputError("it is a web page, XML or JSON, not a table")
    separator = _choose_separator(lines, kind)
    notes = {"format": f"text in {encoding.replace('_', '-')}", "separator": SEPARATORS[separator]}
    return Sheet(split_text(text, separator), notes, separator)


def _choose_separator(lines: list[str], kind: Kind) -> str:
    """The one that yields the best header, then the most dates, then the most split lines."""
    sample = "".join(lines)
    present = [separator for separator in SEPARATORS if separator != " " and separator in sample]
    if len(present) == 1 and (not kind.is_numeric or all(present[0] in line for line in lines[:3])):
        return present[0]

    def merit(separator: str) -> tuple[int, int, int]:
        header = main_row(trial_rows(lines, separator), kind)
        rows = [row for row in trial_rows(lines[:40], separator) if len(row.cells) > 1]
        return len(fields_named(header, kind)) if header else 0, sum(map(is_dated, rows)), len(rows)

    best = max(present, key=merit, default=",")
    # Any title splits on spaces, so they count only where no other separator yields a date or a header.
    return " " if kind.is_numeric and merit(best)[0] < 2 and not merit(best)[1] and merit(" ")[1] else best


def _choose_sheet(grids: dict[str, pl.DataFrame], kind: Kind, wanted: str | None) -> Sheet:
    heads = {name: rows_of(grid.head(HEAD_ROWS)) for name, grid in grids.items()}
    names = [name for name in grids if wanted and name.casefold() == wanted.casefold()]
    tables = [name for name, head in heads.items() if main_row(head, kind)]
    if kind is not UNIVERSE:
        tables = [name for name in tables if sum(map(is_dated, heads[name])) * 2 >= len(heads[name])] or tables
    names = names or tables or list(grids)
    if not names:
        raise BadInputError("it is empty")
    if len(names) > 1:
        raise BadInputError(f"it has the sheets {', '.join(map(repr, names))}: pass --sheet to choose one")
    others = f" (of {len(grids)})" if len(grids) > 1 else ""
    return Sheet(grids[names[0]], {"format": f"xlsx, sheet {names[0]!r}{others}"})
