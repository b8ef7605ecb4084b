"""Where a file's data lies: its columns, and its rows without titles, repeated headers, comments and footers."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.prose import many
from regimes.tasks.sources.files import limits
from regimes.tasks.sources.files.cells import HEAD_ROWS, LISTED_SYMBOL, Row, is_date, is_number, may_be_ticker, rows_of
from regimes.tasks.sources.files.columns import Arrange, settle_columns
from regimes.tasks.sources.files.formats import PARQUET_LINE, Sheet
from regimes.tasks.sources.files.header import Column, Header, fields_named, find_header
from regimes.tasks.sources.files.options import ReadOptions
from regimes.tasks.sources.files.vocabulary import PRICES, STATEMENT, UNIVERSE, Kind

_SUMMARY = re.compile(
    r"#|[^\W\d][\w .]*:(\s|$)|(grand |sub)?(totals?|sum|summe|gesamt|average|mean|count|rows|end of)\b", re.I
)
_REMARK = re.compile(r"# |[^\W\d][\w .]*:(\s|$)|(\w+ )?(as of|generated|downloaded|exported|printed) ", re.I)


@dataclass(frozen=True)
class Layout:
    frame: pl.LazyFrame
    """Has `line`, and whatever the expressions below need."""
    columns: list[Column]
    cell: Callable[[int], pl.Expr]
    raw: pl.Expr
    """A whole row, as it came."""
    notes: dict[str, str]
    is_misaligned: pl.Expr | None = None
    """Whether a row's cells cannot be matched to the columns. None where they always can."""
    is_in_memory: bool = False
    favours_point: bool = True
    """Whether 1.234 is a little over one, failing other evidence."""
    is_inferred: bool = False


def layout_of_sheet(sheet: Sheet, kind: Kind, options: ReadOptions, arrange: Arrange) -> Layout:
    grid = sheet.grid
    if grid.is_empty():
        raise BadInputError("it is empty")
    limits.check_limit(int(grid["cells"].list.len().max()), limits.MAX_COLUMNS, "columns")  # type: ignore[arg-type]
    head = rows_of(grid.head(HEAD_ROWS))
    header = settle_columns(find_header(head, kind), head, kind, options, arrange)
    body, skipped = _cut_body(grid, head, header, kind)
    if body.is_empty():
        raise BadInputError("it has a header and no rows")
    notes = sheet.notes | {"header": _name_lines([row.line for row in header.rows]) if header.rows else "none"}
    return Layout(
        body.lazy(),
        header.columns,
        lambda index: pl.col("cells").list.get(index, null_on_oob=True).str.strip_chars().replace("", None),
        pl.col("cells").list.join(sheet.separator or ","),
        notes | ({"skipped": skipped} if skipped else {}),
        _misaligned(body, header, kind) if sheet.separator else None,
        is_in_memory=True,
        favours_point=sheet.separator == ",",
        is_inferred=header.is_inferred,
    )


def layout_of_parquet(frame: pl.LazyFrame, kind: Kind, options: ReadOptions, arrange: Arrange) -> Layout:
    types = frame.drop(PARQUET_LINE).collect_schema()
    labels, kinds = types.names(), types.dtypes()
    frame = frame.rename({label: str(index) for index, label in enumerate(labels)} | {PARQUET_LINE: "line"})
    # Every column keeps its place, though one that cannot be shown as text stays blank.
    is_flat = [not held.is_nested() and held not in (pl.Binary, pl.Duration) for held in kinds]
    shown = [(pl.col(str(at)) if flat else pl.lit("")).cast(pl.String).fill_null("") for at, flat in enumerate(is_flat)]
    head = rows_of(frame.head(HEAD_ROWS).select("line", cells=pl.concat_list(shown)).collect())
    columns = [Column(index, label, kind.field(label)) for index, label in enumerate(labels)]
    columns = settle_columns(Header([], columns, 1), head, kind, options, arrange).columns

    def cell(index: int) -> pl.Expr:
        column, held = pl.col(str(index)), kinds[index]
        if held in (pl.List(pl.String), pl.List(pl.Null)):
            return column.cast(pl.List(pl.String)).list.join(",")
        if not (is_flat[index] or columns[index].field):
            return pl.lit(None, pl.String)
        if held.is_nested():
            raise BadInputError(f"the {labels[index]} column holds {held}, not single values")
        return column.cast(pl.String) if held in (pl.Categorical, pl.Enum, pl.Binary) else column

    return Layout(frame, columns, cell, pl.concat_str(shown, separator=","), {"format": "Parquet"})


def _cut_body(grid: pl.DataFrame, head: list[Row], header: Header, kind: Kind) -> tuple[pl.DataFrame, str]:
    """The rows of data, and a phrase for those that were skipped."""
    limits.check_limit(grid.height * len(header.columns), limits.MAX_CELLS, "cells")
    above = [row for row in head if row.line < header.first_data_line]
    body = grid.slice(len(above))
    footers = _trades(body, kind) if kind is STATEMENT else _footers(body, header, kind)
    body = body.head(body.height - len(footers))
    repeats, comments = _between_sections(body, header, kind) if kind is STATEMENT else _interruptions(body, header)
    if repeats or comments:
        body = body.filter(~pl.col("line").is_in(repeats + comments))
    titles = [row.line for row in above if row not in header.rows]
    skipped = {"title": titles, "repeated header": repeats, "comment": comments, "footer": footers}
    phrases = [f"{what} on {_name_lines(lines)}" for what, lines in skipped.items() if lines]
    if blank := grid["line"][-1] - grid["line"].n_unique():
        phrases.append(many(blank, "blank or continued line"))
    return body, "; ".join(phrases)


def _name_lines(lines: list[int]) -> str:
    more = f" and {len(lines) - 5:,} more" if len(lines) > 5 else ""
    return f"line{'s' if len(lines) > 1 else ''} {', '.join(map(str, sorted(lines)[:5]))}{more}"


def _footers(body: pl.DataFrame, header: Header, kind: Kind) -> list[int]:
    lines: list[int] = []
    for at in reversed(range(max(body.height - HEAD_ROWS, 0), body.height)):
        (row,) = rows_of(body.slice(at, 1))
        if not _is_footer(row, header, kind):
            break
        lines.append(row.line)
    # Where nothing looks like data, the rows are better refused for what they hold than skipped.
    return lines if len(lines) < min(body.height, HEAD_ROWS) else []


def _is_footer(row: Row, header: Header, kind: Kind) -> bool:
    cell = {column.field: row.cell(column.index) for column in reversed(header.columns)}
    first = row.filled[0]
    words = cell.get("headline") or cell.get("description") or cell.get("kind")
    is_ticker = first == cell.get("ticker") and first.isupper() and bool(LISTED_SYMBOL.fullmatch(first))
    is_label = bool(_SUMMARY.match(first)) and not is_ticker
    is_summary = is_label and first not in (words, cell.get("name"))
    if kind is UNIVERSE:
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


def _interruptions(body: pl.DataFrame, header: Header) -> tuple[list[int], list[int]]:
    """The lines of repeated headers, and of comments."""
    names = {cell.lower() for row in header.rows for cell in row.filled}
    key = next((at for at, cell in enumerate(header.rows[0].cells) if cell), 0) if header.rows else 0
    cell = body["cells"].list.get(key, null_on_oob=True)
    if cell.str.contains(r"^[0-9]{2}").all():  # which spares a column of dates the slower test
        return [], []
    cell = cell.str.strip_chars().str.to_lowercase()
    is_suspect = cell.is_in(list(names)) | cell.str.contains(r"^#( |#|$)")
    known = [[cell.lower() for cell in row.filled] for row in header.rows]
    repeats, comments = [], []
    for row in rows_of(body.filter(is_suspect)):
        cells = [cell.lower() for cell in row.filled]
        if cells in known:
            repeats.append(row.line)
        elif cells[0].startswith("#"):
            comments.append(row.line)
        elif len(names.intersection(cells)) > 1 or any(cells[0] == line[0] for line in known[1:]):
            raise _another_table(row)
    return repeats, comments


def _trades(body: pl.DataFrame, kind: Kind) -> list[int]:
    """The lines of a table of trades that follows the positions."""
    rows = rows_of(body.head(limits.MAX_POSITIONS))
    start = next((at for at, row in enumerate(rows) if fields_named(row, kind) >= {"trade", "ticker"}), body.height)
    return body["line"][start:].to_list()


def _between_sections(body: pl.DataFrame, header: Header, kind: Kind) -> tuple[list[int], list[int]]:
    """The lines of repeated headers, and of words alone, such as an account's name or a disclaimer."""
    limits.check_limit(body.height, limits.MAX_POSITIONS, "positions")
    places = {column.field: column.index for column in reversed(header.columns)}
    repeats, comments = [], []
    for row in rows_of(body):
        amounts = " ".join(row.cell(places[field]) for field in ("shares", "value") if field in places)
        symbol, first = row.cell(places["ticker"]), row.filled[0]
        is_ticker = (symbol.isupper() or symbol.islower() or amounts.strip(" -")) and LISTED_SYMBOL.fullmatch(symbol)
        is_remark = _REMARK.match(first) and not re.search(r"(?i)cash|total", first)
        has_amount = re.search(r"\d", amounts) and not re.search(r"[^\W\d]{4}", amounts)  # as `500 EUR`, but no prose
        has_figures = len(row.filled) > 1 and (has_amount or any(map(is_number, row.cells)))
        if any(row.filled == own.filled for own in header.rows):
            repeats.append(row.line)
        elif len(fields_named(row, kind)) > 1 and not any(map(is_number, row.cells)):
            raise _another_table(row)
        elif is_remark or not (is_ticker or has_figures):
            comments.append(row.line)
    return repeats, comments


def _another_table(row: Row) -> BadInputError:
    return BadInputError(f"line {row.line} starts another table, with another header: split the file")


def _misaligned(body: pl.DataFrame, header: Header, kind: Kind) -> pl.Expr | None:
    """A separator too many or too few would move every later value into the wrong column."""
    width, counts = len(header.columns), body["cells"].list.len()
    if (counts == width).all():
        return None
    cells = pl.col("cells")
    is_long = cells.list.slice(width).list.join("").str.contains(r"\S")
    # Some programs leave out the empty cells that end a row, so a short row is odd only where it is rare.
    needed = max((c.index + 1 for c in header.columns if c.field not in (None, "dividend", "split")), default=0)
    if kind is PRICES and (counts < needed).sum() * 10 <= body.height:
        return is_long | cells.list.len().is_between(3, needed - 1)
    return is_long
