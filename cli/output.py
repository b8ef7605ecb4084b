"""Rows go to stdout; progress and cautions go to stderr. Users' text is never read as markup."""

import json
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from decimal import Decimal
from typing import Any

import polars as pl
import typer
from rich import box
from rich.console import Console
from rich.measure import Measurement
from rich.table import Table
from rich.text import Text

from regimes.cli.options import Format
from regimes.core.findings import Finding
from regimes.core.prose import printable
from regimes.tasks.home.progress import Narrator, Progress, Step
from regimes.tasks.publish.csv_text import as_csv

_LOG_SECONDS = 10
_TABLE_ROWS = 1000
_UNLIMITED_WIDTH = 100_000
COLOURS = {
    **dict.fromkeys(("trending_up", "risk_on", "bullish", "long", "strong_buy", "buy", "weak_buy"), "cyan"),
    **dict.fromkeys(("trending_down", "risk_off", "bearish", "short", "strong_sell", "sell", "weak_sell"), "yellow"),
    "supports": "cyan",
    "challenges": "yellow",
    **dict.fromkeys(("volatile", "transitioning"), "magenta"),
}


class _Console(Console):
    """Whatever it is given is printable by the time that it is shown."""

    def print(self, *objects: Any, **options: Any) -> None:
        for each in objects:
            if isinstance(each, Text):
                each.plain = printable(each.plain)
        super().print(*(printable(each) if isinstance(each, str) else each for each in objects), **options)


out = _Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = _Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def caution(text: str) -> None:
    err.print(text, style="yellow")


def print_findings(findings: Iterable[Finding], form: Format | None = None) -> None:
    """With a table they are part of the answer, and otherwise they go to stderr."""
    for finding in findings:
        (out if form is Format.TABLE else err).print(finding.sentence(), style="yellow")


def print_heading(title: str, findings: Iterable[Finding], form: Format) -> None:
    (out if form is Format.TABLE else err).print(title, style="bold")
    print_findings(findings, form)


def confirm(question: str, *, yes: bool) -> None:
    """Exits with 1 unless the user agrees. A script, which cannot answer, passes `--yes`."""
    with suppress(typer.Abort):
        if yes or typer.confirm(question, err=True):
            return
    err.print("Nothing was changed; --yes goes ahead without asking.")
    raise typer.Exit(1)


def print_json(value: Any) -> None:
    sys.stdout.write(json.dumps(value, indent=2, default=_as_json, allow_nan=False) + "\n")


def print_rows(rows: pl.DataFrame, form: Format, decimals: int = 4) -> None:
    if form is Format.CSV:
        sys.stdout.write(as_csv(rows))
    elif form is Format.JSON:
        print_json(json.loads(json.dumps(rows.to_dicts(), default=_as_json), parse_constant=lambda _: None))
    else:
        _print_table(rows.head(_TABLE_ROWS), decimals)
        if len(rows) > _TABLE_ROWS:
            caution(f"These are the first {_TABLE_ROWS:,} of {len(rows):,} rows; --format csv prints them all.")


def _as_json(value: Any) -> Any:
    return (
        value.isoformat() if hasattr(value, "isoformat") else float(value) if isinstance(value, Decimal) else str(value)
    )


def _print_table(rows: pl.DataFrame, decimals: int) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name, dtype in rows.schema.items():
        table.add_column(Text(printable(name)), justify="right" if dtype.is_numeric() else "left")
    for row in rows.iter_rows():
        table.add_row(*(_cell(value, decimals) for value in row))
    # Rich would cut figures and labels short to fit; a table that is too wide runs over instead.
    natural = Measurement.get(out, out.options.update(width=_UNLIMITED_WIDTH), table).maximum
    Console(width=natural + 1).print(table)


def _cell(value: Any, decimals: int) -> Text:
    if isinstance(value, float):
        return Text(f"{value:z.{decimals}f}")
    if isinstance(value, bool):
        return Text(str(value).lower())
    text = "" if value is None else ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return Text(printable(text), style=COLOURS.get(text, ""))


@contextmanager
def progress() -> Iterator[Progress]:
    """A spinner on a terminal, and lines in a log. A count gets the time that its stage has left."""
    began, narrator = time.monotonic(), Narrator(0 if err.is_terminal else _LOG_SECONDS)
    with err.status("") if err.is_terminal else nullcontext() as status:

        def show(step: Step) -> None:
            elapsed = time.monotonic() - began
            if not (line := narrator.line(step, elapsed)):
                return
            if status:
                status.update(Text(printable(line)))
            else:
                err.print(f"[{elapsed:5.1f} s] {line}")

        yield show
