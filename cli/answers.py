"""Prints a command's answer as a table, CSV or JSON. With the last two, all words go to stderr."""

import json
import re
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl
from rich import box
from rich.console import Console
from rich.measure import Measurement
from rich.table import Table
from rich.text import Text

from regimes.cli.options import Format
from regimes.cli.output import caution, err, out
from regimes.core.findings import Finding
from regimes.core.prose import printable
from regimes.core.section import by_path
from regimes.tasks.api.documents import plain
from regimes.tasks.pages.headings import FORMATS, Form, Heading, TitledTable, heading
from regimes.tasks.publish.csv_text import as_csv
from regimes.tasks.queries.glossary import ColumnMeaning

Page = Iterable[str | Text | Finding | TitledTable | pl.DataFrame]
"""What a person reads, in order. A bare frame keeps its columns' names."""

_TABLE_ROWS = 1000
_UNLIMITED_WIDTH = 100_000
_FORMATS = FORMATS | {Form.PRICE: FORMATS[Form.NUMBER], Form.LARGE: FORMATS[Form.COUNT]}
_COLOURS = {
    **dict.fromkeys(("trending_up", "risk_on", "bullish", "long", "strong_buy", "buy", "weak_buy"), "cyan"),
    **dict.fromkeys(("trending_down", "risk_off", "bearish", "short", "strong_sell", "sell", "weak_sell"), "yellow"),
    "supports": "cyan",
    "challenges": "yellow",
    **dict.fromkeys(("volatile", "transitioning"), "magenta"),
}
_VERDICT_STYLES = {r"\A.*|^\S.{10} ": "bold", r"^Warning.*(\n {14}.*)*": "red"}


def show(
    form: Format,
    data: object,
    page: Page,
    *,
    title: str = "",
    findings: Iterable[Finding] = (),
    csv: pl.DataFrame | None = None,
) -> None:
    """`data` is the JSON, and may hold frames, dataclasses and models. It is the CSV too, unless that is given."""
    if title:
        (out if form is Format.TABLE else err).print(title, style="bold")
    print_page(findings, out if form is Format.TABLE else err)
    if form is Format.TABLE:
        print_page(page)
    elif form is Format.JSON:
        sys.stdout.write(json.dumps(plain(data), indent=2) + "\n")
    else:
        sys.stdout.write(as_csv(_as_rows(data if csv is None else csv)))


def _as_rows(data: object) -> pl.DataFrame:
    """All but a frame is one row, with a column for each field, named by its path. A list is one cell of JSON."""
    if isinstance(data, pl.DataFrame):
        return data
    cells = by_path(plain(data))
    cells |= {path: json.dumps(value, ensure_ascii=False) for path, value in cells.items() if isinstance(value, list)}
    return pl.DataFrame([cells])


def highlighted(verdict: str) -> Page:
    """A verdict's or an explanation's text, with its titles, warnings and labels set off."""
    text = Text(verdict)
    for pattern, style in ({rf"\b{label}\b": colour for label, colour in _COLOURS.items()} | _VERDICT_STYLES).items():
        text.highlight_regex(re.compile(pattern, re.MULTILINE), style)
    return [text]


def print_page(page: Page, console: Console = out) -> None:
    for part in page:
        if isinstance(part, Finding):
            console.print(part.sentence(), style="yellow")
        elif isinstance(part, pl.DataFrame):
            _print_table(part, {})
        elif not isinstance(part, TitledTable):
            console.print(part)
        elif len(part.rows):
            if part.title:
                console.print(f"\n{part.title}", style="bold")
            usual = {name: heading(name, dtype, ColumnMeaning("")) for name, dtype in part.rows.schema.items()}
            _print_table(part.rows, {**usual, **part.headings})
            if part.note:
                console.print(part.note)


def _print_table(rows: pl.DataFrame, headings: Mapping[str, Heading]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    shown = [headings.get(name, Heading(name, "")) for name in rows.columns]
    for each, dtype in zip(shown, rows.dtypes, strict=True):
        table.add_column(Text(printable(each.title)), justify="right" if dtype.is_numeric() else "left")
    for row in rows.head(_TABLE_ROWS).iter_rows():
        table.add_row(*map(_cell, row, shown))
    # Rich would cut figures and labels short to fit; a table that is too wide runs over instead.
    natural = Measurement.get(out, out.options.update(width=_UNLIMITED_WIDTH), table).maximum
    Console(width=natural + 1).print(table)
    if len(rows) > _TABLE_ROWS:
        caution(f"These are the first {_TABLE_ROWS:,} of {len(rows):,} rows; --format csv prints them all.")


def _cell(value: Any, column: Heading) -> Text:
    if isinstance(value, bool):
        return Text(str(value).lower())
    if isinstance(value, int | float):
        return Text(format(value, _FORMATS.get(column.form, "z.4f" if isinstance(value, float) else "")))
    text = "" if value is None else ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return Text(printable(text), style=_COLOURS.get(text, ""))
