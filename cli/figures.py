"""Results as a trader reads them, and as plain values for JSON."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import is_dataclass
from typing import Any

import polars as pl

from regimes.cli.options import Format
from regimes.cli.output import out, print_rows
from regimes.tasks.pages.headings import FORMATS, Form, TitledTable, heading
from regimes.tasks.queries.glossary import ColumnMeaning

Style = Callable[[float], str]

_STYLES: dict[Form, Style] = {form: f"{{:{spec}}}".format for form, spec in FORMATS.items()}
change, percent, money = (_STYLES[form] for form in (Form.CHANGE, Form.PERCENT, Form.COUNT))


def styled(rows: pl.DataFrame, styles: Mapping[str, Style]) -> pl.DataFrame:
    """Those of the styled columns that `rows` has, as text that lines up on the right."""
    for name in styles.keys() & set(rows.columns):
        cells = ["" if value is None else styles[name](value) for value in rows[name]]
        width = max(map(len, [name, *cells]))
        rows = rows.with_columns(pl.Series(name, [cell.rjust(width) for cell in cells], pl.String))
    return rows


def print_tables(tables: Iterable[TitledTable]) -> None:
    for table in tables:
        if len(rows := table.rows):
            shown = [
                table.headings.get(name) or heading(name, kind, ColumnMeaning("")) for name, kind in rows.schema.items()
            ]
            rows = rows.rename({name: each.title for name, each in zip(rows.columns, shown, strict=True)})
            out.print(f"\n{table.title}", style="bold")
            print_rows(
                styled(rows, {one.title: _STYLES[one.form] for one in shown if one.form in _STYLES}), Format.TABLE
            )
            if table.note:
                out.print(table.note)


def fields_of(result: object, *left_out: str) -> dict[str, Any]:
    return {name: _plain(value) for name, value in vars(result).items() if name not in left_out}


def _plain(value: object) -> object:
    if isinstance(value, tuple):
        return list(map(_plain, value))
    return value.to_dicts() if isinstance(value, pl.DataFrame) else fields_of(value) if is_dataclass(value) else value
