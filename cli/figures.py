"""Figures and findings as a trader reads them. CSV and JSON keep plain numbers."""

from collections.abc import Callable, Iterable, Mapping

import polars as pl

from regimes.cli.options import Format
from regimes.cli.output import err, out, printable
from regimes.tasks.queries.findings import Finding

Style = Callable[[float], str]

change: Style = "{:+z.1%}".format
percent: Style = "{:z.1%}".format
money: Style = "{:z,.0f}".format


def print_findings(findings: Iterable[Finding], form: Format) -> None:
    """With a table they are part of the answer; with rows for a program they go to stderr."""
    for finding in findings:
        (out if form is Format.TABLE else err).print(printable(finding.sentence()), style="yellow")


def styled(rows: pl.DataFrame, styles: Mapping[str, Style]) -> pl.DataFrame:
    """Those of the styled columns that `rows` has, as text that lines up on the right."""
    for name in styles.keys() & set(rows.columns):
        cells = ["" if value is None else styles[name](value) for value in rows[name]]
        width = max(map(len, [name, *cells]))
        rows = rows.with_columns(pl.Series(name, [cell.rjust(width) for cell in cells], pl.String))
    return rows
