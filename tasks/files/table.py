"""A file's data under the names of its fields, and the way from there to typed rows."""

import re
from collections.abc import Sequence
from unicodedata import normalize

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.symbols import normalise_symbol
from regimes.tasks.files.header import Column
from regimes.tasks.files.layout import Layout
from regimes.tasks.files.options import ReadOptions
from regimes.tasks.files.vocabulary import Kind

_NULL_WORDS = [
    "", ".", "-", "--", "\u2013", "\u2014", "?", "null", "none", "NaN", "NaT", "na", "n/a", "n.a.", "nd",
    "<na>", "#n/a", "#n/a n/a", "#nv", "\\n", "$-", "$ -",
]  # fmt: skip
NULL_SPELLINGS = frozenset(case(word) for word in _NULL_WORDS for case in (str.lower, str.upper, str.title, str))
_NULLS = pl.lit(pl.Series(sorted(NULL_SPELLINGS)).implode())
_FOOTNOTE_OR_DEBRIS = re.compile(r"""[\x00-\x1f\[\]{}*"]""")
MISALIGNED = "is_misaligned"


class Table:
    """Columns with an owner are stacked: each owner gets a row of its own, and is named in `owner`."""

    def __init__(self, layout: Layout, kind: Kind, options: ReadOptions) -> None:
        self.layout, self.kind, self.options = layout, kind, options
        self.faults: dict[str, pl.Expr] = {}
        """For a field that is read as text, the rows in which it makes no sense."""
        self._distinct: dict[str, pl.Series] = {}
        used = _best_columns(layout.columns, kind)
        self.labels = {field: column.label for (field, _), column in used.items()}
        self.owners = list(dict.fromkeys(owner for _, owner in used if owner))
        self.notes = layout.notes | _describe(layout.columns, list(used.values()))
        self.frame = self._select(used)
        self.types = self.frame.collect_schema()

    def _select(self, used: dict[tuple[str, str | None], Column]) -> pl.LazyFrame:
        layout = self.layout
        cells = {field: layout.cell(column.index) for (field, owner), column in used.items() if not owner}
        stacked = list(dict.fromkeys(field for field, owner in used if owner))
        for field in stacked:
            columns = (used.get((field, owner)) for owner in self.owners)
            cells[field] = pl.concat_list(layout.cell(c.index) if c else pl.lit(None) for c in columns)
        if stacked:
            cells["owner"] = pl.lit(self.owners, pl.List(pl.String))
        if layout.is_misaligned is not None:
            cells[MISALIGNED] = layout.is_misaligned
        frame = layout.frame.select("line", **cells)
        frame = frame.explode("owner", *stacked) if stacked else frame
        return self.collect(frame).lazy() if layout.is_in_memory else frame

    def collect(self, query: pl.LazyFrame) -> pl.DataFrame:
        return query.collect(engine="in-memory" if self.layout.is_in_memory else "streaming")

    def rewrite(self, **cells: pl.Expr) -> None:
        self.frame = self.frame.with_columns(**cells)
        self.types = self.frame.collect_schema()

    def skip_empty_owners(self, fields: Sequence[str], why: str) -> None:
        """Side by side, a blank is no row. One stays for a line that is all blank, so that none vanishes."""
        present = [pl.col(field) for field in fields if field in self.types]
        has_value = pl.any_horizontal(~is_null_like(cell.cast(pl.String)) for cell in present)
        is_last_trace = (pl.col("owner") == self.owners[-1]) & ~has_value.any().over("line")
        self.frame = self.frame.filter(has_value | is_last_trace)
        self.notes["blanks"] = why

    def distinct(self, field: str) -> pl.Series:
        if field not in self._distinct:
            values = pl.col(field).drop_nulls().unique(maintain_order=True).cast(pl.String)
            self._distinct[field] = self.collect(self.frame.select(values)).to_series()
        return self._distinct[field]

    def text(self, field: str) -> pl.Expr:
        cell = pl.col(field).cast(pl.String).str.strip_chars()
        return pl.when(~is_null_like(cell)).then(cell)

    def symbols(self, field: str) -> pl.Expr:
        column = pl.col(field).cast(pl.String)
        is_float = self.types[field].is_float()
        symbols = {text: _clean_symbol(text.removesuffix(".0") if is_float else text) for text in self.distinct(field)}
        # `BP.` is a ticker in London, but beside `BP` it may as well be a slip.
        slips = {f"{symbol}." for symbol in symbols.values()}
        odd = [text for text, symbol in symbols.items() if symbol in slips or _FOOTNOTE_OR_DEBRIS.search(symbol or "")]
        if odd:
            self.faults[field] = column.is_in(odd).fill_null(False)
            symbols |= dict.fromkeys(odd)
        changed = {text: symbol for text, symbol in symbols.items() if symbol != text}
        # Left alone where it can be, so that a filter on it still skips Parquet row groups.
        return column.replace(changed) if changed else column


def _clean_symbol(text: str) -> str | None:
    """Without the marks that keep a cell as text in a spreadsheet. `NA` is a ticker, and `N/A` is none."""
    symbol = normalise_symbol(re.sub(r"""^="(.*)"$|^'(.*?)'?$""", r"\1\2", normalize("NFKC", text).strip()))
    return None if symbol in ("", "-", "N-A", "#N/A", "NULL") else symbol


def is_null_like(cell: pl.Expr) -> pl.Expr:
    return cell.is_in(_NULLS).fill_null(True)


def _best_columns(columns: list[Column], kind: Kind) -> dict[tuple[str, str | None], Column]:
    best: dict[tuple[str, str | None], Column] = {}
    for column in sorted(columns, key=lambda column: kind.rank(column.label)):
        if column.field is None:
            continue
        rival = best.setdefault((column.field, column.owner), column)
        if rival is not column and kind.rank(rival.label) == kind.rank(column.label):
            raise BadInputError(
                f"columns {rival.index + 1} and {column.index + 1} are both the {column.field} "
                f"({column.label!r}): rename or remove one"
            )
    return dict(sorted(best.items(), key=lambda item: item[1].index))


def _describe(columns: list[Column], used: list[Column]) -> dict[str, str]:
    def listed(phrases: list[str]) -> str:
        phrases = list(dict.fromkeys(phrases))
        return ", ".join(phrases[:12]) + (f" and {len(phrases) - 12:,} more" if len(phrases) > 12 else "")

    read = {column.index for column in used}
    notes = {"columns": listed([f"{c.label or f'column {c.index + 1}'} as {c.field}" for c in used])}
    ignored = [column.label for column in columns if column.index not in read and column.label.strip("-")]
    return notes | ({"ignored": listed(ignored)} if ignored else {})
