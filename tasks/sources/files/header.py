"""Finding the header among a sheet's first rows, and what each column is."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from regimes.core.errors import BadInputError
from regimes.tasks.sources.files.cells import FileColumn, FileRow, is_dated, is_number
from regimes.tasks.sources.files.names import is_symbol
from regimes.tasks.sources.files.vocabulary import PRICE_FILE, FileKind

_MOST_EXTRA_LINES = 3


class Header(NamedTuple):
    rows: list[FileRow]
    """The header's own lines, the main one first. Empty when there are none."""
    columns: list[FileColumn]
    first_data_line: int
    is_inferred: bool = False


def fields_named(row: FileRow, kind: FileKind) -> set[str]:
    return {field for cell in row.cells if (field := kind.field(cell))}.difference(kind.optional)


def main_row(rows: Iterable[FileRow], kind: FileKind) -> FileRow | None:
    """The row above the data that names the most fields."""
    best, most, dated = None, (0, False), 0
    for row in rows:
        if _is_detail(row):
            continue
        if is_dated(row):
            dated += 1
            if best and (dated > 1 or any(is_number(cell) for cell in row.cells)):
                break
            continue
        dated, fields = 0, fields_named(row, kind)
        if kind is PRICE_FILE and _is_ticker_line(row) and all(map(is_symbol, row.filled[1:])):
            continue  # C, V and LOW are tickers here
        if len(fields) < 2 and "date" not in fields and sum(map(is_number, row.cells)) > len(fields):
            continue  # a row of data, with a ticker such as T
        merit = (len(fields), "date" in fields)
        if merit > most and fields.intersection(kind.keys):
            best, most = row, merit
        elif best and not kind.is_numeric and len(row.filled) >= len(best.filled):
            break
    return best


def find_header(head: list[FileRow], kind: FileKind) -> Header | None:
    main = main_row(head, kind) or (_unknown_header(head) if kind.is_numeric else None)
    if main is None:
        return None
    at = head.index(main)
    wide = [row for row in head[:at] if len(row.filled) >= max(len(main.filled), 3) and not _is_detail(row)]
    if sum(map(is_dated, wide)) > 1:
        raise BadInputError(f"there are rows of data above the header on line {main.line}")
    below = _rows_below(head[at + 1 : at + 1 + _MOST_EXTRA_LINES]) if kind.is_numeric else []
    above = head[at - 1] if at and _is_upper_line(head[at - 1], main) else None
    columns = [_name_column(index, main, above, below, kind) for index in range(len(main.cells))]
    owners = _owner_row(columns, above, below) if kind is PRICE_FILE else None
    if owners:
        columns = _under_owners(columns, owners)
    is_used = above and (above is owners or any(c.label != main.cells[c.at] for c in columns))
    rows = [main, *below, *([above] if above and is_used else [])]
    return Header(rows, columns, max(row.line for row in rows) + 1)


def _is_detail(row: FileRow) -> bool:
    """A label and its value, as titles have them: `Date Range: 1962 to 2024`, or `Stock,-`."""
    cells = row.filled
    is_labelled = any(cell.endswith(":") for cell in cells[:2]) and not cells[-1].endswith(":")
    return is_labelled or (cells[1:] == ["-"] and not is_dated(row))


def _unknown_header(head: list[FileRow]) -> FileRow | None:
    """A row of words just above the first date, such as `,DGS10`."""
    at = next((at for at, row in enumerate(head) if is_dated(row)), 0)
    if not at:
        return None
    row, data = head[at - 1], head[at]
    has_words = len(row.filled) >= len(data.filled) - 1 and not any(map(is_number, row.cells))
    return row if has_words and len(row.cells) == len(data.cells) and row.cell(1) else None


def _is_ticker_line(row: FileRow) -> bool:
    return PRICE_FILE.field(row.cells[0]) == "ticker"


def _rows_below(rows: list[FileRow]) -> list[FileRow]:
    """Further header lines: units, tickers, or the rest of a name."""
    below = []
    for row in rows:
        has_values = any(is_number(cell) or re.match(r"\d.*\d[-/.]\d", cell) for cell in row.cells)
        if is_dated(row) or (has_values and not _is_ticker_line(row)) or re.match(r"\d", row.cells[0]):
            break
        below.append(row)
    return below


def _is_upper_line(row: FileRow, main: FileRow) -> bool:
    is_title = len(row.filled) == 1 and bool(row.cells[0])
    return row.line == main.line - 1 and len(row.cells) <= len(main.cells) and not is_title


def _name_column(index: int, main: FileRow, above: FileRow | None, below: list[FileRow], kind: FileKind) -> FileColumn:
    own = main.cells[index]
    lower = [row for row in below[:1] if row.cell(index) and not _is_ticker_line(row)]
    joined = [f"{own} {row.cell(index)}".strip() for row in lower]
    if above and above.cell(index) and not _is_ticker_line(above):
        joined.append(f"{above.cell(index)} {own}".strip())
    # A lone letter above or below is a ticker, though `C` and `V` can also name a field.
    label = next((label for label in joined if len(label) > 1 and kind.field(label)), own)
    return FileColumn(index, label, kind.field(label))


def _owner_row(columns: list[FileColumn], above: FileRow | None, below: list[FileRow]) -> FileRow | None:
    """The header line that gives each column's ticker, and not its unit or a title's details."""
    counts = Counter(column.field for column in columns[1:] if column.field not in (None, "date", "time"))
    has_repeats = any(n > 1 for n in counts.values())
    volume = next((column.at for column in columns if column.field == "volume"), None)
    for row in [*below, *([above] if above else [])]:
        symbols = {cell for cell in row.cells[1:] if cell}
        if not symbols or (counts and not has_repeats and len(symbols) > 1):
            continue
        if _is_ticker_line(row) and (row is not above or all(is_symbol(s.upper()) for s in symbols)):
            return row
        # No unit fits both prices and volume.
        is_no_unit = volume is not None and bool(row.cell(volume)) and len(row.filled) > 1
        if all(map(is_symbol, symbols)) and (has_repeats or is_no_unit):
            return row
    return None


def _under_owners(columns: list[FileColumn], owners: FileRow) -> list[FileColumn]:
    # The first column holds the names of the header's own lines, so its `Price` is no close.
    first = columns[0]
    owned, owner = [first if first.field in ("date", "time") else first.named(None)], None
    for column in columns[1:]:
        owner = owners.cell(column.at) or owner  # a merged cell is written once
        owned.append(column if column.field in ("date", "time") else column._replace(owner=owner))
    return owned
