"""`regimes preview`."""

from typing import Annotated

import polars as pl
import typer
from rich.text import Text

from regimes.cli.answers import Page, print_page, show
from regimes.cli.options import Format, FormatOption, HomeOption
from regimes.cli.output import err
from regimes.core.prose import listed
from regimes.tasks.api.documents import fields_of, warned
from regimes.tasks.pages.headings import Form, Heading, TitledTable
from regimes.tasks.queries.preview import Preview
from regimes.tasks.queries.preview import preview as ask
from regimes.tasks.queries.published import read_published
from regimes.tasks.settings.overrides import parse_overrides


def preview(
    settings: Annotated[list[str], typer.Argument(metavar="KEY=VALUE...", help="As regime.adx_threshold=30.")],
    home: HomeOption = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """What changed settings would do to the labels. The home stays as it is."""
    with read_published(home) as published:
        found = ask(published, parse_overrides(settings))
    print_page(found.findings, err)
    show(form, fields_of(found, "findings") | warned(found.findings), _page(found), csv=found.today)


def _page(found: Preview) -> Page:
    moved = found.today.filter(label="regime").height
    yield Text(f"On {found.day}, {moved:,} of {found.tickers:,} tickers would have another regime.", "bold")
    for label, now, then, tickers in found.today.group_by("label", "now", "preview", maintain_order=True).all().rows():
        yield f"{label}, {now or 'none'} to {then or 'none'}: {listed(tickers)}"
    if found.today.is_empty():
        yield "No other label of that day would change either."
    basis = f", on a sample of {found.sampled:,} tickers" if found.sampled else ""
    shares = found.shares.with_columns(pl.when(pl.col("label").is_first_distinct()).then("label"))
    yield TitledTable(f"Share of all days{basis}", shares, _sides(Form.PERCENT))
    yield TitledTable(f"Changes a year{basis}", found.changes_a_year, _sides(Form.TENTHS))
    yield "\nNothing was changed. To keep a setting, put it in regimes.toml: the next run rebuilds the history."


def _sides(form: Form) -> dict[str, Heading]:
    return {side: Heading(side.title(), "", form) for side in ("now", "preview")}
