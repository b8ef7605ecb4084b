"""Which field each column holds: by the header if it will do, or else by `--columns`, or else by what it holds."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from regimes.core.errors import BadInputError
from regimes.tasks.sources.files.cells import Row, is_dated, is_number, may_be_ticker, what_column_holds
from regimes.tasks.sources.files.header import Column, Header
from regimes.tasks.sources.files.options import ReadOptions
from regimes.tasks.sources.files.vocabulary import EVENTS, HEADLINES, PRICES, SERIES, STATEMENT, UNIVERSE, Kind

LEFT_OUT = "-"
NAME_THE_COLUMNS = f"pass --columns with each column's name in order, and {LEFT_OUT} for one to leave out"
_OHLC = ("open", "high", "low", "close")
_PRICE_ORDERS = {1: ("close",), 4: _OHLC, 5: (*_OHLC, "volume"), 6: (*_OHLC, "adj_close", "volume")}
_DATE_SHAPE = re.compile(r"\d+([-/.])\d+\1\d+")  # a mistyped date is no title

# Completes the columns for one kind of file, given some rows of data. Returns None if they will not do,
# or refuses them for a cause of its own.
Arrange = Callable[[list[Column], list[Row]], list[Column] | None]


def needing(*fields: str) -> Arrange:
    return lambda columns, _: columns if {column.field for column in columns}.issuperset(fields) else None


def settle_columns(found: Header | None, head: list[Row], kind: Kind, options: ReadOptions, arrange: Arrange) -> Header:
    """The file's own header if it will do, or else `--columns`, or else what the columns hold."""

    def arranged(header: Header) -> Header | None:
        data = [row for row in head if row.line >= header.first_data_line]
        columns = arrange(_with_date(header.columns, data, kind), data)
        return None if columns is None else replace(header, columns=columns)

    try:
        # Positions come one file at a time, so the flag can be meant for no other.
        if found and not (kind is STATEMENT and options.columns) and (header := arranged(found)):
            return _completed_by_flag(header, kind, options.columns or "")
    except BadInputError:
        if not options.columns:
            raise
    if options.columns:
        found = _named_by_flag(head, kind, options.columns, found)
    found = found or _infer_header(head, kind)
    if header := arranged(found):
        return header
    labels = ", ".join(repr(column.label[:30]) for column in found.columns[:12])
    raise BadInputError(f"it needs {kind.needs}, and has {labels}: {NAME_THE_COLUMNS}")


def _with_date(columns: list[Column], data: list[Row], kind: Kind) -> list[Column]:
    """Where no column is called a date, the time is one, or else the first column if it holds dates."""
    if "date" not in kind.synonyms or any(column.field == "date" for column in columns):
        return columns
    times = sorted((column for column in columns if column.field == "time"), key=lambda c: kind.rank(c.label))
    unnamed = [c for c in columns if c.field is None and (not c.label or "index" in c.label.lower())]
    dated = (column for column in columns[:1] + unnamed if what_column_holds(data, column.index) == "date")
    date = times[0] if times else next(dated, None)
    return [replace(column, field="date", owner=None) if column is date else column for column in columns]


def _named_by_flag(head: list[Row], kind: Kind, names: str, header: Header | None) -> Header:
    labels = [name.strip() or LEFT_OUT for name in names.split(",")]
    columns = [Column(index, label, kind.field(label)) for index, label in enumerate(labels)]
    if unknown := [c.label for c in columns if c.field is None and c.label != LEFT_OUT]:
        raise BadInputError(f"--columns names {unknown[0]!r}, which is none of {', '.join(kind.synonyms)}")
    width = len(header.columns) if header else _usual_width(head)
    if len(columns) != width:
        raise BadInputError(f"--columns names {len(columns)} columns, and the file has {width}")
    return replace(header, columns=columns) if header else Header([], columns, _first_data_line(head, kind))


def _completed_by_flag(header: Header, kind: Kind, names: str) -> Header:
    """A header that will do still takes the fields that it lacks from a flag that agrees with the rest of it."""
    named, own = [kind.field(name) for name in names.split(",")], [column.field for column in header.columns]
    if len(named) != len(own) or any(new and old and new != old for new, old in zip(named, own, strict=True)):
        return header
    lacking = {at: field for at, field in enumerate(named) if field not in own and not own[at]}
    return replace(header, columns=[replace(c, field=lacking.get(c.index, c.field)) for c in header.columns])


def _infer_header(head: list[Row], kind: Kind) -> Header:
    start = _first_data_line(head, kind)
    rows = [row for row in head if row.line >= start]
    holds = [what_column_holds(rows, index) for index in range(_usual_width(rows))]
    if kind is PRICES and holds[:2] == ["number", "date"] and len({r.cells[0] for r in rows}) * 2 <= len(rows):
        holds[0] = "text"  # a number that repeats before the date is a ticker, such as 0700
    numbers = holds.count("number")
    plans: dict[Kind, dict[str, tuple[str, ...]]] = {
        PRICES: {"text": ("ticker",), "time": ("time",), "number": _PRICE_ORDERS.get(numbers, ())},
        SERIES: {"text": ("series_id",), "number": ("value",)},
        HEADLINES: {"text": ("ticker",), "time": ("time",), "words": ("headline",)},
        EVENTS: {"text": ("kind",), "words": ("description",)},
        UNIVERSE: {"text": ("ticker",), "number": ("ticker",), "words": ("name",), "date": ()},
    }
    unused = {what: iter(fields) for what, fields in ({"date": ("date",)} | plans.get(kind, {})).items()}
    fields = [next(unused.get(what, iter(())), None) for what in holds]
    is_lost = any(field is None and what != "nothing" for field, what in zip(fields, holds, strict=True))
    if is_lost or not set(fields).intersection(kind.keys):
        raise BadInputError(f"no header names its {kind.keys[0]} column: {NAME_THE_COLUMNS}")
    columns = [Column(index, f"column {index + 1}", field) for index, field in enumerate(fields)]
    return Header([], columns, start, is_inferred=True)


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width], width))


def _first_data_line(head: list[Row], kind: Kind) -> int:
    if kind is UNIVERSE:
        data = [row for row in head if may_be_ticker(row.filled[0]) and row.filled[0][-1] != ":"]
        # `Watchlist` above tickers in capitals is a title.
        if len(data) > 1 and len(data[0].filled[0]) > 4 and data[0].filled[0].istitle():
            data = data[1:] if not data[1].filled[0].istitle() else data
    else:
        width = _usual_width(head)
        full = [row for row in head if len(row.cells) >= width or kind is EVENTS]
        full = [row for row in full if not row.cells[0].endswith(":")]
        dated = [row for row in full if is_dated(row) or _DATE_SHAPE.fullmatch(row.cells[0])]
        # A spreadsheet's day number is not known for a date until --columns calls it one.
        data = dated or [row for row in full if any(map(is_number, row.cells))]
    if not data:
        raise BadInputError(f"it needs {kind.needs}, and has neither such a header nor such rows")
    return data[0].line
