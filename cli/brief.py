"""`regimes brief`."""

import datetime as dt
from typing import Annotated

import typer

from regimes.cli.answers import highlighted, show
from regimes.cli.options import Format, FormatOption, FullOption, HomeOption, TickerOption
from regimes.cli.output import progress
from regimes.core.findings import Kind
from regimes.core.verdict.wording import verdict_text
from regimes.tasks.home import Home
from regimes.tasks.home.progress import Step
from regimes.tasks.queries.published import read_published
from regimes.tasks.queries.verdict.brief import brief_verdict, offline_verdict
from regimes.tasks.settings import load_settings


def brief(
    home: HomeOption = None,
    ticker: TickerOption = None,
    full: FullOption = False,
    form: FormatOption = Format.TABLE,
    offline: Annotated[bool, typer.Option("--offline", help="Fetch nothing: use only what is published.")] = False,
) -> None:
    """Fetch the overnight markets and news, and print the verdict for now. Stores nothing."""
    place = Home.locate(home)
    if offline:
        with read_published(place) as published:
            verdict = offline_verdict(published, ticker)
    else:
        with progress() as report:
            report(Step("Fetch the overnight markets and news"))
            verdict = brief_verdict(place, load_settings(place), dt.datetime.now(dt.UTC), ticker)
    show(form, verdict, highlighted(verdict_text(verdict, in_full=full)))
    if any(finding.kind is Kind.FETCH_FAILED for finding in verdict.warnings):
        raise typer.Exit(3)
