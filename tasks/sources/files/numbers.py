"""A file's number columns, read under one decimal mark."""

from collections.abc import Sequence

import polars as pl

from regimes.core.errors import BadInputError
from regimes.tasks.sources.files.cells import is_null_like
from regimes.tasks.sources.files.options import DecimalMark
from regimes.tasks.sources.files.table import FileTable
from regimes.tasks.sources.files.vocabulary import CURRENCIES

_CURRENCY = rf"(?:[a-z]{{0,2}}\p{{Sc}}|{'|'.join(sorted(CURRENCIES))}|kr\.?|rs\.?|zł)"
_SCALES = {"k": 3, "tsd": 3, "m": 6, "mn": 6, "mio": 6, "b": 9, "bn": 9, "mrd": 9, "t": 12}
# Typographic minus signs, and full-width digits.
_LOOK_ALIKES = {"\u2212": "-", "\u2013": "-"} | {chr(ord(c) + 0xFEE0): c for c in "0123456789.,-"}
_THOUSANDS_MARKS = {".": "[,\\s'\u2019]", ",": "[.\\s'\u2019]"}
_COULD_BE_THOUSANDS = r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$"
_RATIO = r"^([0-9.,]+)\s*(?::|/|-?\s*for\s*-?)\s*([0-9.,]+)$"
_EVIDENCE_CELLS = 200_000  # spread over a large file; a cell that disagrees with them is unreadable
_STRAY_RATIO = 20  # evidence this outnumbered by doubtful cells may be a typing slip


def read_numbers(table: FileTable, fields: Sequence[str], *, percent: bool = False) -> dict[str, pl.Expr]:
    """Those of `fields` that the table has. With `percent`, `3.95%` is 3.95."""
    present = [field for field in fields if field in table.types]
    written = [field for field in present if table.types[field] == pl.String]
    for field in set(present) - set(written):
        if not (table.types[field].is_numeric() or table.types[field] == pl.Null):
            raise BadInputError(f"the {field} column holds {table.types[field]}, not numbers")
    numbers = {field: pl.col(field).cast(pl.Float64, strict=False) for field in present}
    if not written:
        return numbers
    columns = table.collect(table.frame.select(written)).get_columns()
    cells = pl.concat(columns).drop_nulls()
    if _is_plain(cells, table.sheet.separator):
        table.notes["numbers"] = "decimal point"
        return numbers
    mark = _choose_mark(table, cells.gather_every(len(cells) // _EVIDENCE_CELLS + 1), percent)
    table.notes["numbers"] = "decimal point" if mark == "." else "decimal comma"
    table.rewrite(**{f"{cells.name} read": pl.lit(parse_numbers(cells, mark, percent)) for cells in columns})
    return numbers | {field: table.expect(field, pl.col(f"{field} read")) for field in written}


def _is_plain(cells: pl.Series, separator: str | None) -> bool:
    """The usual case, which a cast reads."""
    others = cells.filter(cells.cast(pl.Float64, strict=False).is_null())
    if len(others) and not pl.select(is_null_like(pl.lit(others)).all()).item():
        return False
    if separator == ",":
        return True
    pointed = cells.filter(cells.str.contains(".", literal=True) & (cells != "."))
    return pointed.is_empty() or not pointed.str.contains(_COULD_BE_THOUSANDS).all()


def _choose_mark(table: FileTable, cells: pl.Series, percent: bool) -> DecimalMark:
    bare = _bare(pl.col("cell"), percent)
    marked = (
        cells.to_frame("cell")
        .lazy()
        .filter(pl.col("cell").str.contains("[.,\uff0e\uff0c]"))
        .select("cell", point=bare.str.contains(_grammar(".")), comma=bare.str.contains(_grammar(",")))
        .collect()
    )
    point, comma = marked["point"], marked["comma"]
    doubtful = marked["cell"].filter(point & comma)
    for_point, for_comma = int((point & ~comma).sum()), int((comma & ~point).sum())
    mark: DecimalMark = "." if for_point >= for_comma else ","
    as_thousands = int((~doubtful.str.contains(mark, literal=True)).sum())
    if doubtful.is_empty() or max(for_point, for_comma) * _STRAY_RATIO > as_thousands:
        return mark
    if table.sheet.separator == "," and not doubtful.str.contains(",").any():
        return "."
    if table.file.options.decimal:
        return table.file.options.decimal
    raise BadInputError(
        f"{doubtful[0]!r} could hold a decimal mark or a thousands mark, and no other number settles it: "
        "pass --decimal . or --decimal ,"
    )


def _bare(cell: pl.Expr, percent: bool) -> pl.Expr:
    """Without its currency, and with any minus sign first."""
    text = (
        cell.str.to_lowercase()
        .str.replace_many(_LOOK_ALIKES)
        .str.replace(r"^'|^\+", "")
        .str.replace(r"^\((.+)\)$", "-${1}")
        .str.replace(r"^([^-]+)-$", "-${1}")
        .str.replace(rf"^{_CURRENCY}\s*|\s*{_CURRENCY}$", "")
        .str.replace(rf"^-\s*(?:{_CURRENCY}\s*)?", "-")
    )
    return text.str.replace(r"\s*%$", "") if percent else text


def _grammar(mark: DecimalMark) -> str:
    group = _THOUSANDS_MARKS[mark]
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+"
    if mark == ".":  # India's groups of two before the last three
        whole += r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
    scale = rf"e[+-]?[0-9]{{1,3}}|\s*(?:{'|'.join(_SCALES)})"
    return rf"^-?(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:{scale})?$"


def parse_numbers(cells: pl.Series, mark: DecimalMark, percent: bool = False) -> pl.Series:
    plain = cells
    if mark == ",":
        plain = cells.str.replace(".", "x", literal=True).str.replace(",", ".", literal=True)
    numbers = plain.cast(pl.Float64, strict=False)
    # The full grammar is slow, so it sees only what a cast cannot read, and each spelling once.
    others = cells.filter(numbers.is_null()).drop_nulls().unique()
    if others.is_empty():
        return numbers
    cell = pl.col(cells.name)
    number = _number(cell, mark, percent)
    if cells.name == "split":
        new, old = (_number(cell.str.extract(_RATIO, group), mark, percent) for group in (1, 2))
        number = pl.coalesce(number, pl.when(old > 0).then(new / old))
    read = others.to_frame().select(number).to_series()
    return numbers.fill_null(cells.replace_strict(others, read, default=None, return_dtype=pl.Float64))


def _number(cell: pl.Expr, mark: DecimalMark, percent: bool) -> pl.Expr:
    digits = (
        _bare(cell, percent)
        .str.extract(_grammar(mark), 0)
        .str.replace_all(_THOUSANDS_MARKS[mark], "")
        # As an exponent, a scale loses nothing to rounding.
        .str.replace_many(
            {mark: "."} | {word: f"e{_SCALES[word]}" for word in sorted(_SCALES, key=len, reverse=True)},
            leftmost=True,
        )
    )
    return digits.cast(pl.Float64, strict=False)
