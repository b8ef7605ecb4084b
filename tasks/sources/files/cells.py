"""A file's rows and columns as text, and what a cell looks like before its field is known."""

import re
from collections import Counter
from typing import NamedTuple

import polars as pl

from regimes.tasks.sources.files.date_spellings import parse_stamp

HEAD_ROWS = 100  # how far from either end headers, titles and footers are looked for
LISTED_SYMBOL = re.compile(r"[^\s,;#*]{1,24}|[A-Za-z]+ [ABCabc]")

_NULL_WORDS = [
    "", ".", "-", "--", "\u2013", "\u2014", "?", "null", "none", "NaN", "NaT", "na", "n/a", "n.a.", "nd",
    "<na>", "#n/a", "#n/a n/a", "#nv", "\\n", "$-", "$ -",
]  # fmt: skip
NULL_SPELLINGS = frozenset(case(word) for word in _NULL_WORDS for case in (str.lower, str.upper, str.title, str))
_NULLS = pl.lit(pl.Series(sorted(NULL_SPELLINGS)).implode())
_NUMBER = re.compile(r"[^\w\s]{0,3}\s?\d[\d.,'\u2019\s]*([eE][+-]?\d+|[kKMB])?\s?[^\w\s]{0,2}")
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d)?")
# Such a line may be a ticker with a note, or two tickers, so it must not be skipped as a title or footer.
_LED_BY_SYMBOL = re.compile(r"[A-Z]{1,5}([-.][A-Z]+)?\s.*|[a-z]{1,5}( [a-z]{1,5})+")
_TITLE_WORD = re.compile(r"(list|stocks|members|tickers|symbols|portfolio)\b", re.IGNORECASE)


class FileRow(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


class FileColumn(NamedTuple):
    at: int
    label: str
    field: str | None = None
    owner: str | None = None
    """The ticker that the header puts this column under."""
    sample: tuple[str, ...] = ()
    """Its cells in the first rows of data."""

    @property
    def holds(self) -> str:
        """Mostly a `date`, a `time`, a `number`, a `text` of one word, `words`, or `nothing`."""
        held = Counter(_what_cell_holds(cell) for cell in self.sample if cell not in ("", "."))
        if self.at and held["words"] * 4 > held["text"] > 0:  # some names are a single word
            held["words"] += held.pop("text")
        if self.at > 1 and held["number"] and held["date"]:  # some volumes are shaped like a date
            held["number"] += held.pop("date")
        return held.most_common(1)[0][0] if held else "nothing"

    def named(self, field: str | None) -> "FileColumn":
        return self._replace(field=field)


def rows_of(grid: pl.DataFrame) -> list[FileRow]:
    return [FileRow(line, list(map(str.strip, cells))) for line, cells in grid.rows()]


def is_null_like(cell: pl.Expr) -> pl.Expr:
    return cell.is_in(_NULLS).fill_null(True)


def is_number(cell: str) -> bool:
    return len(cell) < 40 and bool(_NUMBER.fullmatch(cell))


def is_date(cell: str) -> bool:
    """Whether the cell can only be a date or a Unix time. Six digits are more often a number."""
    if cell.isascii() and cell.isdigit():
        is_unix_time = len(cell) in (10, 13) or (len(cell) in (9, 12) and int(cell) % 60 == 0)
        return is_unix_time or (len(cell) > 6 and bool(parse_stamp(cell)))
    return bool(parse_stamp(cell))


def is_dated(row: FileRow) -> bool:
    return any(is_date(cell) for cell in row.cells[:20])


def may_be_ticker(cell: str) -> bool:
    is_led = _LED_BY_SYMBOL.fullmatch(cell) and not _TITLE_WORD.search(cell)
    return bool(LISTED_SYMBOL.fullmatch(cell) or is_led)


def _what_cell_holds(cell: str) -> str:
    if is_date(cell):
        return "date"
    if _CLOCK.fullmatch(cell):
        return "time"
    if is_number(cell):
        return "number"
    return "text" if LISTED_SYMBOL.fullmatch(cell) and (cell.isupper() or cell.islower()) else "words"
