"""Typed rows from a table, with the rows that could not be read marked."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from regimes.core.errors import BadInputError
from regimes.tasks.files.table import MISALIGNED, Table, is_null_like
from regimes.tasks.files.vocabulary import DATE_FIELDS

_COMMON_SHARE = 0.05  # above this, and from three rows on, it is the reading that is wrong and not the rows


@dataclass(frozen=True)
class Reading:
    rows: pl.LazyFrame
    """The kind's schema, with `line` and, for a row with a cell that could not be read, `unreadable`."""
    understood: dict[str, str]


def finish(table: Table, schema: pl.Schema, values: Mapping[str, pl.Expr], parsed: Mapping[str, pl.Expr]) -> Reading:
    """`values` fill the schema. `parsed` holds each field as it was read, so a null shows a failure."""
    typed = {name: values.get(name, pl.lit(None)).cast(kind) for name, kind in schema.items()}
    unreadable = pl.lit(None, pl.String)
    failed = _failures(table, parsed)
    if failed and (bad := _bad_rows(table, failed)).height:
        _refuse_if_common(table, bad)
        table.notes["unreadable"] = f"{bad.height:,} row{'s' * (bad.height > 1)}; {_first_fault(table, bad)}"
        unreadable = pl.when(pl.any_horizontal(failed.values())).then(_as_it_came(table, bad["line"]))
        if MISALIGNED in failed:
            typed |= {
                name: pl.when(~failed[MISALIGNED]).then(typed[name]) for name in typed if schema[name] == pl.Float64
            }
    rows = table.frame.select(**typed, line=pl.col("line").cast(pl.Int64), unreadable=unreadable)
    return Reading(table.collect(rows).lazy() if table.layout.is_in_memory else rows, table.notes)


def _failures(table: Table, parsed: Mapping[str, pl.Expr]) -> dict[str, pl.Expr]:
    failed = {MISALIGNED: pl.col(MISALIGNED)} if MISALIGNED in table.types else {}
    for field, value in parsed.items():
        is_a_number_as_date = table.types[field].is_numeric() and field in DATE_FIELDS
        if table.types[field] == pl.String or is_a_number_as_date:
            failed[field] = value.is_null() & ~is_null_like(pl.col(field).cast(pl.String))
    return failed | table.faults


def _bad_rows(table: Table, failed: dict[str, pl.Expr]) -> pl.DataFrame:
    field = pl.coalesce(pl.when(has_failed).then(pl.lit(name)) for name, has_failed in failed.items())
    return table.collect(table.frame.with_columns(failed=field).drop_nulls("failed"))


def _as_it_came(table: Table, lines: pl.Series) -> pl.Expr:
    line, layout = pl.col("line"), table.layout
    raw = table.collect(layout.frame.filter(line.is_in(lines.implode())).select(line, raw=layout.raw))
    return line.replace_strict(raw["line"], raw["raw"], default=None)


def _refuse_if_common(table: Table, bad: pl.DataFrame) -> None:
    total = table.collect(table.frame.select(pl.len())).item()
    if bad.height > total * _COMMON_SHARE and (bad.height > 2 or bad.height * 2 > total):
        raise BadInputError(f"{bad.height:,} of {total:,} rows cannot be read: {_first_fault(table, bad)}")


def _first_fault(table: Table, bad: pl.DataFrame) -> str:
    row = bad.row(0, named=True)
    if row["failed"] == MISALIGNED:
        return f"line {row['line']} does not have the header's {len(table.layout.columns)} cells"
    return f"line {row['line']} has {str(row[row['failed']])[:60]!r} as its {row['failed']}"
