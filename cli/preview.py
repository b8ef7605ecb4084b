"""`regimes preview`."""

from typing import TYPE_CHECKING, Annotated

import polars as pl
import typer

from regimes.cli.figures import fields_of
from regimes.cli.options import Format, FormatOption, HomeOption
from regimes.cli.output import out, print_findings, print_json, print_rows
from regimes.core.prose import listed
from regimes.tasks.queries.published import read_published
from regimes.tasks.settings.overrides import parse_overrides

if TYPE_CHECKING:
    from regimes.tasks.queries.preview import Preview


def preview(
    settings: Annotated[list[str], typer.Argument(metavar="KEY=VALUE...", help="As regime.adx_threshold=30.")],
    home: HomeOption = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """What changed settings would do to the labels. The home stays as it is."""
    from regimes.tasks.queries.preview import preview as ask

    with read_published(home) as published:
        found = ask(published, parse_overrides(settings))
    print_findings(found.findings)
    if form is Format.JSON:
        print_json(fields_of(found, "findings"))
    elif form is Format.CSV:
        print_rows(found.today, form)
    else:
        _print_tables(found)


def _print_tables(found: "Preview") -> None:
    moved = found.today.filter(label="regime").height
    out.print(f"On {found.day}, {moved:,} of {found.tickers:,} tickers would have another regime.", style="bold")
    for label, now, then, tickers in found.today.group_by("label", "now", "preview", maintain_order=True).all().rows():
        out.print(f"{label}, {now or 'none'} to {then or 'none'}: {listed(tickers)}")
    if found.today.is_empty():
        out.print("No other label of that day would change either.")
    basis = f", on a sample of {found.sampled:,} tickers" if found.sampled else ""
    out.print(f"\nShare of all days, in percent{basis}", style="bold")
    label = pl.when(pl.col("label").is_first_distinct()).then("label")
    print_rows(found.shares.with_columns(label, pl.col("now", "preview") * 100), Format.TABLE, decimals=1)
    out.print(f"\nChanges a year{basis}", style="bold")
    print_rows(found.changes_a_year, Format.TABLE, decimals=1)
    out.print("\nNothing was changed. To keep a setting, put it in regimes.toml: the next run rebuilds the history.")
