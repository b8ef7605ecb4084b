"""Which field each column holds: by the header if it will do, or else by `--columns`, or else by what it holds."""

import re
from collections import Counter
from collections.abc import Callable

from regimes.core.errors import BadInputError
from regimes.tasks.sources.files.cells import FileColumn, FileRow, is_dated, is_number, may_be_ticker
from regimes.tasks.sources.files.header import Header
from regimes.tasks.sources.files.vocabulary import EVENTS_FILE, POSITIONS_FILE, PRICE_FILE, UNIVERSE_FILE, FileKind

UNUSED = "-"
NAME_THE_COLUMNS = f"pass --columns with each column's name in order, and {UNUSED} for one to leave out"
_OHLC = ("open", "high", "low", "close")
_PRICE_ORDERS = {1: ("close",), 4: _OHLC, 5: (*_OHLC, "volume"), 6: (*_OHLC, "adj_close", "volume")}
_DATE_SHAPE = re.compile(r"\d+([-/.])\d+\1\d+")  # a mistyped date is no title

# Completes the columns for one kind of file. Returns None if they will not do, or refuses them for a cause of its own.
Arrange = Callable[[list[FileColumn]], list[FileColumn] | None]


def needing(*fields: str) -> Arrange:
    return lambda columns: columns if {column.field for column in columns}.issuperset(fields) else None


def settle_columns(found: Header | None, head: list[FileRow], kind: FileKind, flag: str, arrange: Arrange) -> Header:
    """The file's own header if it will do, or else the `flag`, or else what the columns hold."""

    def arranged(header: Header) -> Header | None:
        columns = arrange(_with_date(_sampled(header.columns, head, header.first_data_line), kind))
        return None if columns is None else header._replace(columns=columns)

    try:
        # Positions come one file at a time, so the flag can be meant for no other.
        if found and not (kind is POSITIONS_FILE and flag) and (header := arranged(found)):
            return _completed_by_flag(header, kind, flag)
    except BadInputError:
        if not flag:
            raise
    found = _named_by_flag(head, kind, flag, found) if flag else found or _infer_header(head, kind)
    if header := arranged(found):
        return header
    labels = ", ".join(repr(column.label[:30]) for column in found.columns[:12])
    raise BadInputError(f"it needs {kind.needs}, and has {labels}: {NAME_THE_COLUMNS}")


def _sampled(columns: list[FileColumn], head: list[FileRow], start: int) -> list[FileColumn]:
    return [c._replace(sample=tuple(row.cell(c.at) for row in head if row.line >= start)) for c in columns]


def _with_date(columns: list[FileColumn], kind: FileKind) -> list[FileColumn]:
    """Where no column is called a date, the time is one, or else the first column if it holds dates."""
    if "date" not in kind.synonyms or any(column.field == "date" for column in columns):
        return columns
    times = sorted((column for column in columns if column.field == "time"), key=lambda c: kind.rank(c.label))
    unnamed = [c for c in columns if c.field is None and (not c.label or "index" in c.label.lower())]
    date = times[0] if times else next((column for column in columns[:1] + unnamed if column.holds == "date"), None)
    return [column._replace(field="date", owner=None) if column is date else column for column in columns]


def _named_by_flag(head: list[FileRow], kind: FileKind, names: str, header: Header | None) -> Header:
    labels = [name.strip() or UNUSED for name in names.split(",")]
    columns = [FileColumn(index, label, kind.field(label)) for index, label in enumerate(labels)]
    if unknown := [c.label for c in columns if c.field is None and c.label != UNUSED]:
        raise BadInputError(f"--columns names {unknown[0]!r}, which is none of {', '.join(kind.synonyms)}")
    width = len(header.columns) if header else _usual_width(head)
    if len(columns) != width:
        raise BadInputError(f"--columns names {len(columns)} columns, and the file has {width}")
    return header._replace(columns=columns) if header else Header([], columns, _first_data_line(head, kind))


def _completed_by_flag(header: Header, kind: FileKind, names: str) -> Header:
    """A header that will do still takes the fields that it lacks from a flag that agrees with the rest of it."""
    named, own = [kind.field(name) for name in names.split(",")], [column.field for column in header.columns]
    if len(named) != len(own) or any(new and old and new != old for new, old in zip(named, own, strict=True)):
        return header
    lacking = {at: field for at, field in enumerate(named) if field not in own and not own[at]}
    return header._replace(columns=[c.named(lacking.get(c.at, c.field)) for c in header.columns])


def _infer_header(head: list[FileRow], kind: FileKind) -> Header:
    start = _first_data_line(head, kind)
    rows = [row for row in head if row.line >= start]
    columns = _sampled([FileColumn(at, f"column {at + 1}") for at in range(_usual_width(rows))], head, start)
    holds = [column.holds for column in columns]
    if kind is PRICE_FILE and holds[:2] == ["number", "date"] and len({r.cells[0] for r in rows}) * 2 <= len(rows):
        holds[0] = "text"  # a number that repeats before the date is a ticker, such as 0700
    numbers = _PRICE_ORDERS.get(holds.count("number"), ()) if kind is PRICE_FILE else ()
    unused = {what: iter(fields) for what, fields in ({"number": numbers} | kind.without_header).items()}
    fields = [next(unused.get(what, iter(())), None) for what in holds]
    is_lost = any(field is None and what != "nothing" for field, what in zip(fields, holds, strict=True))
    if is_lost or not set(fields).intersection(kind.keys):
        raise BadInputError(f"no header names its {kind.keys[0]} column: {NAME_THE_COLUMNS}")
    return Header([], list(map(FileColumn.named, columns, fields)), start, is_inferred=True)


def _usual_width(rows: list[FileRow]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width], width))


def _first_data_line(head: list[FileRow], kind: FileKind) -> int:
    if kind is UNIVERSE_FILE:
        data = [row for row in head if may_be_ticker(row.filled[0]) and row.filled[0][-1] != ":"]
        # `Watchlist` above tickers in capitals is a title.
        if len(data) > 1 and len(data[0].filled[0]) > 4 and data[0].filled[0].istitle():
            data = data[1:] if not data[1].filled[0].istitle() else data
    else:
        width = _usual_width(head)
        full = [row for row in head if len(row.cells) >= width or kind is EVENTS_FILE]
        full = [row for row in full if not row.cells[0].endswith(":")]
        dated = [row for row in full if is_dated(row) or _DATE_SHAPE.fullmatch(row.cells[0])]
        # A spreadsheet's day number is not known for a date until --columns calls it one.
        data = dated or [row for row in full if any(map(is_number, row.cells))]
    if not data:
        raise BadInputError(f"it needs {kind.needs}, and has neither such a header nor such rows")
    return data[0].line
