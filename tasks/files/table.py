"""A file's data under the names of its fields, and the way from there to typed rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.symbols import normalise_symbol
from regimes.tasks.files.header import Column
from regimes.tasks.files.layout import Layout
from regimes.tasks.files.options import ReadOptions
from regimes.tasks.files.vocabulary import Kind

NULL_WORDS = [
    "", ".", "-", "--", "\u2013", "\u2014", "?", "null", "none", "nan", "nat", "na", "n/a", "n.a.", "nd", "<na>",
    "#n/a", "#n/a n/a", "#nv", "\\n", "$-", "$ -",
]  # fmt: skip
_COMMON_SHARE = 0.05  # above this, and from three rows on, it is the reading that is wrong and not the rows


@dataclass(frozen=True)
class Reading:
    rows: pl.LazyFrame
    """The kind's schema, with `line` and, for a row with a cell that could not be read, `unreadable`."""
    understood: dict[str, str]


class Table:
    """Columns with an owner are stacked: each owner gets a row of its own, and is named in `owner`."""

    def __init__(self, layout: Layout, kind: Kind, options: ReadOptions) -> None:
        self.kind, self.options, self.favours_point = kind, options, layout.favours_point
        self._layout = layout
        self._distinct: dict[str, pl.Series] = {}
        used = _best_columns(layout.columns, kind)
        self.labels = {field: column.label for (field, _), column in used.items()}
        self.owners = list(dict.fromkeys(owner for _, owner in used if owner))
        self.notes = layout.notes | _describe(layout.columns, list(used.values()))
        self.frame = self._select(used)
        self.types = self.frame.collect_schema()

    def _select(self, used: dict[tuple[str, str | None], Column]) -> pl.LazyFrame:
        layout = self._layout
        cells = {field: layout.cell(column.index) for (field, owner), column in used.items() if not owner}
        stacked = list(dict.fromkeys(field for field, owner in used if owner))
        for field in stacked:
            columns = (used.get((field, owner)) for owner in self.owners)
            cells[field] = pl.concat_list(layout.cell(c.index) if c else pl.lit(None) for c in columns)
        if stacked:
            cells["owner"] = pl.lit(self.owners, pl.List(pl.String))
        if layout.is_misaligned is not None:
            cells["is_misaligned"] = layout.is_misaligned
        frame = layout.frame.select("line", **cells)
        frame = frame.explode("owner", *stacked) if stacked else frame
        return frame if layout.is_misaligned is None else frame.collect(engine="in-memory").lazy()

    def rewrite(self, **cells: pl.Expr) -> None:
        self.frame = self.frame.with_columns(**cells)
        self.types = self.frame.collect_schema()

    def skip_empty_owners(self, fields: Sequence[str], why: str) -> None:
        """Side by side, a blank is no row. One stays for a line that is all blank, so that none vanishes."""
        present = [pl.col(field) for field in fields if field in self.types]
        has_value = pl.any_horizontal(~_is_null_like(cell.cast(pl.String)) for cell in present)
        is_last_trace = (pl.col("owner") == self.owners[-1]) & ~has_value.any().over("line")
        self.frame = self.frame.filter(has_value | is_last_trace)
        self.notes["blanks"] = why

    def distinct(self, field: str) -> pl.Series:
        if field not in self._distinct:
            values = pl.col(field).drop_nulls().unique(maintain_order=True).cast(pl.String)
            engine = "streaming" if self._layout.is_misaligned is None else "in-memory"
            self._distinct[field] = self.frame.select(values).collect(engine=engine).to_series()  # type: ignore[call-overload]
        return self._distinct[field]

    def text(self, field: str) -> pl.Expr:
        cell = pl.col(field).cast(pl.String).str.strip_chars()
        return pl.when(~_is_null_like(cell)).then(cell)

    def symbols(self, field: str) -> pl.Expr:
        column = pl.col(field).cast(pl.String)
        is_float = self.types[field].is_float()
        changed = {
            text: symbol
            for text in self.distinct(field)
            if (symbol := clean_symbol(text.removesuffix(".0") if is_float else text)) != text
        }
        # Left alone where it can be, so that a filter on it still skips Parquet row groups.
        return column.replace(changed) if changed else column

    def finish(
        self, schema: pl.Schema, values: Mapping[str, pl.Expr], read: Mapping[str, pl.Expr]
    ) -> Reading:
        """`values` fill the schema. `read` holds each parsed field, whose nulls show what was unreadable."""
        in_memory = self._layout.is_misaligned is not None
        failed = {
            field: value.is_null() & ~_is_null_like(pl.col(field).cast(pl.String))
            for field, value in read.items()
            if self.types[field] == pl.String or (self.types[field].is_numeric() and "date" in field)
        }
        if in_memory:
            failed = {"cells": pl.col("is_misaligned")} | failed
        typed = [values.get(name, pl.lit(None)).cast(kind).alias(name) for name, kind in schema.items()]
        line, nothing = pl.col("line").cast(pl.Int64), pl.lit(None, pl.String).alias("unreadable")
        rows = self.frame.select(*typed, line, nothing)
        if in_memory:
            rows = rows.collect(engine="in-memory").lazy()
        failures = self.frame.filter(pl.any_horizontal(failed.values())) if failed else None
        if (
            failures is None
            or (bad := failures.with_columns(failed=pl.struct(**failed)).collect()).is_empty()
        ):
            return Reading(rows, self.notes)
        self._refuse_if_common(bad)
        self.notes["unreadable"] = f"{bad.height:,} row{'s' * (bad.height > 1)}; {self._first_fault(bad)}"
        return Reading(self._marked(rows, bad, failed, schema), self.notes)

    def _marked(
        self, rows: pl.LazyFrame, bad: pl.DataFrame, failed: dict[str, pl.Expr], schema: pl.Schema
    ) -> pl.LazyFrame:
        layout = self._layout
        raw = (
            layout.frame.filter(pl.col("line").is_in(bad["line"].implode()))
            .select("line", raw=layout.raw)
            .collect()
        )
        flags = self.frame.select(
            is_bad=pl.any_horizontal(failed.values()), is_shifted=failed.get("cells", False)
        )
        as_it_came = pl.col("line").replace_strict(raw["line"], raw["raw"], default=None)
        numbers = [name for name, kind in schema.items() if kind == pl.Float64]
        return (
            pl.concat([rows, flags], how="horizontal")
            .with_columns(pl.when(~pl.col("is_shifted")).then(pl.col(name)).alias(name) for name in numbers)
            .with_columns(unreadable=pl.when("is_bad").then(as_it_came))
            .drop("is_bad", "is_shifted")
        )

    def _refuse_if_common(self, bad: pl.DataFrame) -> None:
        total = self.frame.select(pl.len()).collect().item()
        if bad.height > total * _COMMON_SHARE and (bad.height > 2 or bad.height * 2 > total):
            raise BadInputError(f"{bad.height:,} of {total:,} rows cannot be read: {self._first_fault(bad)}")

    def _first_fault(self, bad: pl.DataFrame) -> str:
        row = bad.row(0, named=True)
        field = next(field for field, has_failed in row["failed"].items() if has_failed)
        if field == "cells":
            return f"line {row['line']} does not have {len(self._layout.columns)} cells like the header"
        return f"line {row['line']} has {str(row[field])[:60]!r} as its {field}"


def clean_symbol(text: str) -> str | None:
    """Without the marks that keep a cell as text in a spreadsheet. `NA` is a ticker, and `N/A` is none."""
    symbol = normalise_symbol(re.sub(r"""^="(.*)"$|^'(.*?)'?$""", r"\1\2", text.strip()))
    return None if symbol in ("", "-", "N-A", "#N/A", "NULL") else symbol


def _is_null_like(cell: pl.Expr) -> pl.Expr:
    return cell.fill_null("").str.to_lowercase().is_in(NULL_WORDS)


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
