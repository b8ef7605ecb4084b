"""Delimited text as rows of cells."""

import csv
import gzip
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import charset_normalizer
import polars as pl

from regimes.core.errors import BadInputError
from regimes.tasks.files import limits
from regimes.tasks.files.extent import check_text
from regimes.tasks.files.grid import CELL_BREAK, HEAD_ROWS, Row, grid_of, split_records

SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}

# A table of figures has too little language for the library to score, so it is given these few encodings and
# next to no sample: the first in which the bytes are valid then wins.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]
_INVISIBLE = "\ufeff\u200b\u200e\u200f\x1a" + CELL_BREAK
_LINE = re.compile(r"[^\n]*\n|[^\n]+")

csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_BYTES))


def read_text(path: Path, is_packed: bool) -> tuple[str, str]:
    """The file's text with plain line ends, and its encoding."""
    with gzip.open(path) if is_packed else path.open("rb") as file:
        check_text(file)
        file.seek(0)
        match = charset_normalizer.from_bytes(file.read(), cp_isolation=_ENCODINGS, steps=1, chunk_size=1).best()
    if match is None or "\0" in (text := str(match)):
        raise BadInputError("it is not Parquet, xlsx, or text in UTF-8, Windows-1252 or UTF-16 with its mark")
    for character in _INVISIBLE:
        text = text.replace(character, "")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n"), match.encoding


def first_lines(text: str) -> list[str]:
    lines = (match[0] for match in _LINE.finditer(text) if not match[0].isspace())
    return list(islice(lines, HEAD_ROWS))


def trial_rows(lines: list[str], separator: str) -> Iterator[Row]:
    """The lines as they would split on `separator`, each by itself, so that a wrong trial cannot fail."""
    for number, line in enumerate(lines, 1):
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        yield Row(number, [cell.strip() for cell in cells])


def split_text(text: str, separator: str) -> pl.DataFrame:
    if separator == " ":
        return grid_of(_quoted_records(text, separator))
    lines = pl.Series("record", [text]).str.split("\n").explode()
    if '"' in text:
        # Quotes that only wrap a cell can go. Those that hide a separator, quote or line break need a parser.
        split = rf"\x{ord(separator):02x}"
        cell = rf'(?:"[^"{split}]*"|[^"{split}]*)'
        if not lines.str.contains(rf"^{cell}(?:{split}{cell})*$").all():
            return grid_of(_quoted_records(text, separator))
        lines = lines.str.replace_all('"', "", literal=True)
    return split_records(lines.to_frame().with_row_index("line", 1), separator)


def _quoted_records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    lines = text.split("\n")
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    done = 0
    try:
        for cells in reader:
            if cells and (reader.line_num > done + 1 or cells[-1].endswith("\n")):
                # A cell may span lines, but a stray quote must not swallow the rows after it.
                spanned = io.StringIO("\n".join(lines[done : reader.line_num]))
                list(csv.reader(spanned, delimiter=separator, skipinitialspace=True, strict=True))
            yield done + 1, cells
            done = reader.line_num
    except csv.Error:
        raise BadInputError(f"line {done + 1} opens a quote that is not closed") from None
