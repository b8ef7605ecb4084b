"""The columns of a sheet that has no header, from `--columns` or from what they hold."""

import re
from collections import Counter
from dataclasses import replace

from regimes.core.errors import BadInputError
from regimes.tasks.sources.files.grid import Row
from regimes.tasks.sources.files.header import Column, Header, is_date, is_dated, is_number
from regimes.tasks.sources.files.vocabulary import EVENTS, HEADLINES, PRICES, SERIES, UNIVERSE, Kind

LEFT_OUT = "-"
NAME_THE_COLUMNS = f"pass --columns with each column's name in order, and {LEFT_OUT} for one to leave out"
LISTED_SYMBOL = re.compile(r"[^\s,;#*]{1,24}|[A-Za-z]+ [ABCabc]")

# Such a line may be a ticker with a note, or two tickers, so it must not be skipped as a title or footer.
_LED_BY_SYMBOL = re.compile(r"[A-Z]{1,5}([-.][A-Z]+)?\s.*|[a-z]{1,5}( [a-z]{1,5})+")
_TITLE_WORD = re.compile(r"(list|stocks|members|tickers|symbols|portfolio)\b", re.IGNORECASE)
_OHLC = ("open", "high", "low", "close")
_PRICE_ORDERS = {1: ("close",), 4: _OHLC, 5: (*_OHLC, "volume"), 6: (*_OHLC, "adj_close", "volume")}
_DATE_SHAPE = re.compile(r"\d+([-/.])\d+\1\d+")  # a mistyped date is no title
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d)?")


def named_by_flag(head: list[Row], kind: Kind, names: str, header: Header | None) -> Header:
    labels = [name.strip() or LEFT_OUT for name in names.split(",")]
    columns = [Column(index, label, kind.field(label)) for index, label in enumerate(labels)]
    if unknown := [c.label for c in columns if c.field is None and c.label != LEFT_OUT]:
        raise BadInputError(f"--columns names {unknown[0]!r}, which is none of {', '.join(kind.synonyms)}")
    width = len(header.columns) if header else _usual_width(head)
    if len(columns) != width:
        raise BadInputError(f"--columns names {len(columns)} columns, and the file has {width}")
    return replace(header, columns=columns) if header else Header([], columns, _first_data_line(head, kind))


def completed_by_flag(header: Header, kind: Kind, names: str) -> Header:
    """A header that will do still takes the fields that it lacks from a flag that agrees with the rest of it."""
    named, own = [kind.field(name) for name in names.split(",")], [column.field for column in header.columns]
    if len(named) != len(own) or any(new and old and new != old for new, old in zip(named, own, strict=True)):
        return header
    lacking = {at: field for at, field in enumerate(named) if field not in own and not own[at]}
    return replace(header, columns=[replace(c, field=lacking.get(c.index, c.field)) for c in header.columns])


def infer_header(head: list[Row], kind: Kind) -> Header:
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


def may_be_ticker(cell: str) -> bool:
    is_led = _LED_BY_SYMBOL.fullmatch(cell) and not _TITLE_WORD.search(cell)
    return bool(LISTED_SYMBOL.fullmatch(cell) or is_led)


def what_column_holds(rows: list[Row], index: int) -> str:
    held = Counter(_what_cell_holds(row.cell(index)) for row in rows if row.cell(index) not in ("", "."))
    if index and held["words"] * 4 > held["text"] > 0:  # some names are a single word
        held["words"] += held.pop("text")
    if index > 1 and held["number"] and held["date"]:  # some volumes are shaped like a date
        held["number"] += held.pop("date")
    return held.most_common(1)[0][0] if held else "nothing"


def _what_cell_holds(cell: str) -> str:
    if is_date(cell):
        return "date"
    if _CLOCK.fullmatch(cell):
        return "time"
    if is_number(cell):
        return "number"
    return "text" if LISTED_SYMBOL.fullmatch(cell) and (cell.isupper() or cell.islower()) else "words"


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
