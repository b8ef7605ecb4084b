"""Rows as CSV that a spreadsheet reads as data, never as formulas, and a terminal as text."""

import json

import polars as pl
import polars.selectors as cs

# Spelt as in JSON, which a cell may hold. Tabs and line ends are ordinary data.
_CONTROLS = {chr(code): f"\\u{code:04x}" for code in (*range(32), *range(127, 160)) if chr(code) not in "\t\n\r"}


def as_csv(rows: pl.DataFrame, *, has_header: bool = True) -> str:
    return (
        flattened(rows)
        .rename(lambda name: name.translate(str.maketrans(_CONTROLS)))
        .write_csv(include_header=has_header)
    )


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
    given = (cs.string(include_categorical=True) | cs.enum()).cast(pl.String)
    # A negative number kept as text, as an alert's move is, runs nothing.
    text = given.str.replace(r"^([=+@\t\r]|-[0-9.]*[^0-9.]|-$)", "'$1")
    return rows.with_columns(
        # By itself, a carriage return writes over the line.
        text.str.replace_many(_CONTROLS).str.replace_all(r"\r+([^\r\n]|$)", "\\u000d$1"),
        cs.duration().dt.to_string("iso"),
        cs.binary().bin.encode("hex"),
    )
