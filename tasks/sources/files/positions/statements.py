"""A broker's statement of many tables, as the one table of what is held."""

import re
from collections import defaultdict
from collections.abc import Iterator

import polars as pl

from regimes.core.errors import BadInputError
from regimes.tasks.sources.files.cells import HEAD_ROWS, FileRow, is_number, rows_of
from regimes.tasks.sources.files.header import main_row
from regimes.tasks.sources.files.positions.brokers import BROKERS, ROW, TABLE, Broker, RowRule
from regimes.tasks.sources.files.vocabulary import POSITIONS_FILE, squash

_FIELDS = [field for field in POSITIONS_FILE.synonyms if field != "trade"]
_ISIN = re.compile(r"[A-Z]{2}[A-Z\d]{9}\d")
_LONGEST_MATCHED = 1000


def holdings_of(grid: pl.DataFrame) -> pl.DataFrame:
    """The grid of a file that is in none of the `BROKERS`' layouts stays as it is."""
    texts = grid["cells"].list.join("|").str.replace_all(r"\s*\|[\s|]*", "|").str.strip_chars("| ")
    if broker := next((one for one in BROKERS if texts.str.contains(f"(?i){one.mark}").any()), None):
        rows = [FileRow(grid["line"][0], _FIELDS), *_held(rows_of(grid), broker)]
        return pl.DataFrame([row for row in rows if row.filled], grid.schema, orient="row")
    head = rows_of(grid.head(HEAD_ROWS))
    if not main_row(head, POSITIONS_FILE) and any(_ISIN.fullmatch(cell) for row in head for cell in row.cells):
        raise BadInputError("it has only ISINs for its holdings, and prices go by ticker: add a column named ticker")
    _refuse_unsigned_shorts(grid.select("line", text=texts))
    amount = texts.str.extract(r"(?i)^total:? +([^|]*\d)$")
    return grid.with_columns(
        cells=pl.when(amount.is_null()).then("cells").otherwise(pl.concat_list(pl.lit("Total"), amount))
    )


def _refuse_unsigned_shorts(rows: pl.DataFrame) -> None:
    """A heading is skipped, so its rows would be read as longs."""
    text = pl.col("text")
    first_below = pl.when(text.str.contains(r"\|[^|]*\d")).then(text).backward_fill()
    is_heading = text.str.contains(r"(?i)^shorts?( (positions?|stocks?|holdings|sales))?:?$")
    is_signed = first_below.str.contains(r"(?i)\|([-(\u2212]\W?\d|short\b)|\d-(\||$)")
    if len(unsigned := rows.filter(is_heading, ~is_signed)):
        raise BadInputError(f"line {unsigned['line'][0]} heads shorts whose shares are not negative: give them a minus")


def _held(rows: list[FileRow], broker: Broker) -> list[FileRow]:
    held: list[tuple[FileRow, RowRule]] = []
    for row, rule in _read(rows, broker):
        if rule.is_part and held and held[-1][1].is_heading:
            held.pop()
        if rule.gives is not None:
            held.append((row, rule))
    for row, rule in held:
        if rule.is_heading and not row.cell(_FIELDS.index("value")):
            raise BadInputError(f"line {row.line} ({row.cell(0)}) has no shares below it: export it with all rows open")
    return sorted((row for row, _ in held), key=lambda row: row.cell(0) == "Cash")


def _read(rows: list[FileRow], broker: Broker) -> Iterator[tuple[FileRow, RowRule]]:
    """Each row that a rule fits, with its cells in the order of `_FIELDS`."""
    header, places, seen = None, dict[str, int](), defaultdict[str, str](str)
    for row in rows:
        if re.search(broker.header, _text(row), re.IGNORECASE):
            header, places = row, _places(row)
            continue
        if header is None:
            continue
        cells = {name: row.cell(at) for name, at in places.items()} | {ROW: _text(row), TABLE: _text(header)}
        if rule := next((rule for rule in broker.rules if _fits(rule, cells, seen)), None):
            cells |= {field: text.format_map(seen) for field, text in (rule.gives or {}).items()}
            seen.update(rule.notes)
            # Cells past the header's stay, to show that the row is out of step.
            spare = [] if rule.gives else row.cells[len(header.cells) :]
            yield FileRow(row.line, [*(cells.get(field, "") for field in _FIELDS), *spare]), rule
        elif any(map(is_number, row.cells)):
            raise BadInputError(f"line {row.line} has no place in the layout of {broker.name}: correct or remove it")


def _text(row: FileRow) -> str:
    return "|".join(row.filled)[:_LONGEST_MATCHED]


def _places(header: FileRow) -> dict[str, int]:
    """Of each column by its label, and of each field."""
    worst_first = sorted(enumerate(header.cells), key=lambda column: -POSITIONS_FILE.rank(column[1]))
    labels = {squash(label): at for at, label in worst_first}
    return labels | {field: at for at, label in worst_first if (field := POSITIONS_FILE.field(label))}


def _fits(rule: RowRule, cells: dict[str, str], seen: dict[str, str]) -> bool:
    """If it does, its named groups are added to those `seen`."""
    found: dict[str, str] = {}
    for name, pattern in rule.when.items():
        cell = cells.get(name, cells.get(squash(name)))
        if cell is None or not (match := re.fullmatch(pattern, cell[:_LONGEST_MATCHED], re.IGNORECASE)):
            return False
        found |= match.groupdict("")
    seen.update(found)
    return True
