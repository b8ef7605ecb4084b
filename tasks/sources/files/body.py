"""A sheet's rows of data, without titles, repeated headers, comments and footers."""

import re
from collections.abc import Iterator
from itertools import takewhile

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.prose import many
from regimes.tasks.sources.files import limits
from regimes.tasks.sources.files.cells import (
    HEAD_ROWS,
    LISTED_SYMBOL,
    FileRow,
    is_date,
    is_number,
    may_be_ticker,
    rows_of,
)
from regimes.tasks.sources.files.formats import Sheet
from regimes.tasks.sources.files.header import Header, fields_named
from regimes.tasks.sources.files.vocabulary import POSITIONS_FILE, PRICE_FILE, UNIVERSE_FILE, FileKind

MISALIGNED = "is_misaligned"

_REPEAT, _COMMENT, _OTHER_HEADER = "repeated header", "comment", "other header"
_SUMMARY = re.compile(
    r"#|[^\W\d][\w .]*:(\s|$)|(grand |sub)?(totals?|sum|summe|gesamt|average|mean|count|rows|end of)\b", re.I
)
_REMARK = re.compile(r"# |[^\W\d][\w .]*:(\s|$)|(\w+ )?(as of|generated|downloaded|exported|printed) ", re.I)


def keep_the_body(sheet: Sheet, head: list[FileRow], header: Header, kind: FileKind) -> None:
    """Notes what is skipped. If some rows' cells cannot be matched to the columns, the grid gains `MISALIGNED`."""
    grid, is_positions = sheet.grid, kind is POSITIONS_FILE
    limits.check_limit(grid.height * len(header.columns), limits.MAX_CELLS, "cells")
    above = [row for row in head if row.line < header.first_data_line]
    body = grid.slice(len(above))
    footers = _trades(body) if is_positions else _footers(body, header, kind)
    body = body.head(body.height - len(footers))
    titles = [row.line for row in above if row not in header.rows]
    skipped = {"title": titles, _REPEAT: [], _COMMENT: [], "footer": footers}
    for row, what in _between_sections(body, header) if is_positions else _interruptions(body, header):
        if what == _OTHER_HEADER:
            raise BadInputError(f"line {row.line} starts another table, with another header: split the file")
        skipped[what].append(row.line)
    if between := skipped[_REPEAT] + skipped[_COMMENT]:
        body = body.filter(~pl.col("line").is_in(between))
    if body.is_empty():
        raise BadInputError("it has a header and no rows")
    phrases = [f"{what} on {_name_lines(lines)}" for what, lines in skipped.items() if lines]
    if blank := grid["line"][-1] - grid["line"].n_unique():
        phrases.append(many(blank, "blank or continued line"))
    sheet.notes["header"] = _name_lines([row.line for row in header.rows]) if header.rows else "none"
    sheet.notes["skipped"] = "; ".join(phrases)
    sheet.grid = _with_misaligned(body, header, kind) if sheet.separator else body


def _name_lines(lines: list[int]) -> str:
    more = f" and {len(lines) - 5:,} more" if len(lines) > 5 else ""
    return f"line{'s' if len(lines) > 1 else ''} {', '.join(map(str, sorted(lines)[:5]))}{more}"


def _footers(body: pl.DataFrame, header: Header, kind: FileKind) -> list[int]:
    upwards = reversed(rows_of(body.tail(HEAD_ROWS)))
    lines = [row.line for row in takewhile(lambda row: _is_footer(row, header, kind), upwards)]
    # Where nothing looks like data, the rows are better refused for what they hold than skipped.
    return lines if len(lines) < min(body.height, HEAD_ROWS) else []


def _is_footer(row: FileRow, header: Header, kind: FileKind) -> bool:
    cell = {column.field: row.cell(column.at) for column in reversed(header.columns)}
    first = row.filled[0]
    words = cell.get("headline") or cell.get("description") or cell.get("kind")
    is_ticker = first == cell.get("ticker") and first.isupper() and bool(LISTED_SYMBOL.fullmatch(first))
    is_label = bool(_SUMMARY.match(first)) and not is_ticker
    is_summary = is_label and first not in (words, cell.get("name"))
    if kind is UNIVERSE_FILE:
        is_count = is_label and all(re.fullmatch(r"\d{1,3}", other) for other in row.filled[1:])
        return is_summary or is_count or (len(row.filled) == 1 and not may_be_ticker(first))
    date = cell.get("date", "")
    if is_date(date):
        return is_summary and first.endswith(":")
    if is_summary:
        return True
    if is_ticker or re.match(r"\d+([-/.]\w|$)", date):
        return False
    if kind.is_numeric:
        return not any(map(is_number, row.filled)) or len(row.filled) <= 2 < len(header.columns) - 1
    return not words


def _interruptions(body: pl.DataFrame, header: Header) -> Iterator[tuple[FileRow, str]]:
    """Headers and comments among the data."""
    names = {cell.lower() for row in header.rows for cell in row.filled}
    key = next((at for at, cell in enumerate(header.rows[0].cells) if cell), 0) if header.rows else 0
    cell = body["cells"].list.get(key, null_on_oob=True)
    if cell.str.contains(r"^[0-9]{2}").all():  # which spares a column of dates the slower test
        return
    cell = cell.str.strip_chars().str.to_lowercase()
    is_suspect = cell.is_in(list(names)) | cell.str.contains(r"^#( |#|$)")
    known = [[cell.lower() for cell in row.filled] for row in header.rows]
    for row in rows_of(body.filter(is_suspect)):
        cells = [cell.lower() for cell in row.filled]
        if cells in known:
            yield row, _REPEAT
        elif cells[0].startswith("#"):
            yield row, _COMMENT
        elif len(names.intersection(cells)) > 1 or any(cells[0] == line[0] for line in known[1:]):
            yield row, _OTHER_HEADER


def _trades(body: pl.DataFrame) -> list[int]:
    """The lines of a table of trades that follows the positions."""
    named = (fields_named(row, POSITIONS_FILE) for row in rows_of(body.head(limits.MAX_POSITIONS)))
    start = next((at for at, fields in enumerate(named) if fields >= {"trade", "ticker"}), body.height)
    return body["line"][start:].to_list()


def _between_sections(body: pl.DataFrame, header: Header) -> Iterator[tuple[FileRow, str]]:
    """Headers among positions, and words alone, such as an account's name or a disclaimer."""
    limits.check_limit(body.height, limits.MAX_POSITIONS, "positions")
    places = {column.field: column.at for column in reversed(header.columns)}
    for row in rows_of(body):
        amounts = " ".join(row.cell(places[field]) for field in ("shares", "value") if field in places)
        symbol, first = row.cell(places["ticker"]), row.filled[0]
        is_ticker = (symbol.isupper() or symbol.islower() or amounts.strip(" -")) and LISTED_SYMBOL.fullmatch(symbol)
        is_remark = _REMARK.match(first) and not re.search(r"(?i)cash|total", first)
        has_amount = re.search(r"\d", amounts) and not re.search(r"[^\W\d]{4}", amounts)  # as `500 EUR`, but no prose
        has_figures = len(row.filled) > 1 and (has_amount or any(map(is_number, row.cells)))
        if any(row.filled == own.filled for own in header.rows):
            yield row, _REPEAT
        elif len(fields_named(row, POSITIONS_FILE)) > 1 and not any(map(is_number, row.cells)):
            yield row, _OTHER_HEADER
        elif is_remark or not (is_ticker or has_figures):
            yield row, _COMMENT


def _with_misaligned(body: pl.DataFrame, header: Header, kind: FileKind) -> pl.DataFrame:
    """A separator too many or too few would move every later value into the wrong column."""
    width, counts = len(header.columns), body["cells"].list.len()
    if (counts == width).all():
        return body
    cells = pl.col("cells")
    is_odd = cells.list.slice(width).list.join("").str.contains(r"\S")
    # Some programs leave out the empty cells that end a row, so a short row is odd only where it is rare.
    needed = max((c.at + 1 for c in header.columns if c.field not in (None, "dividend", "split")), default=0)
    if kind is PRICE_FILE and (counts < needed).sum() * 10 <= body.height:
        is_odd |= cells.list.len().is_between(3, needed - 1)
    return body.with_columns(is_odd.alias(MISALIGNED))
