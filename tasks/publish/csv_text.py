"""Rows as CSV that a spreadsheet reads as data, never as formulas."""

import json

import polars as pl
import polars.selectors as cs


def as_csv(rows: pl.DataFrame) -> str:
    return flattened(rows).write_csv()


def flattened(rows: pl.DataFrame) -> pl.DataFrame:
    """Lists and structs become JSON, and text that a spreadsheet would run gets a leading apostrophe."""
    rows = rows.with_columns(
        pl.Series(
            name,
            [
                None if value is None else json.dumps(value, default=str, ensure_ascii=False)
                for value in rows[name].to_list()
            ],
            pl.String,
        )
        for name, dtype in rows.schema.items()
        if dtype.is_nested()
    )
    return rows.with_columns(
        cs.string().str.replace(r"^([=+\-@\t\r])", "'$1"),
        cs.duration().dt.to_string("iso"),
        cs.binary().bin.encode("hex"),
    )
