"""`regimes status`."""

import datetime as dt
from dataclasses import replace
from typing import Annotated

import typer
from rich.text import Text

from regimes.cli.answers import Page, show
from regimes.cli.options import Format, FormatOption, HomeOption
from regimes.cli.output import caution
from regimes.core.prose import listed
from regimes.tasks.api.documents import status_document
from regimes.tasks.home import Home
from regimes.tasks.home.summary import facts, run_findings
from regimes.tasks.pages.results import runs_table
from regimes.tasks.queries.health import Health, check_health

_RUNS_SHOWN = 5


def status(
    home: HomeOption = None,
    form: FormatOption = Format.TABLE,
    check: Annotated[bool, typer.Option("--check", help="Look for damage too, and exit with 1 on a problem.")] = False,
) -> None:
    """The last runs, coverage, and anything stale or overdue. Works during a run."""
    place = Home.locate(home)
    health = check_health(place, dt.datetime.now(dt.UTC), reads_all=check)
    data = status_document(place, health)
    table = runs_table(health.runs)
    rows = table.rows.drop("revised", "failed")
    show(form, data, [*_page(place, health), replace(table, rows=rows.head(_RUNS_SHOWN))], csv=rows)
    if form is Format.CSV:
        for problem in health.problems:
            caution(f"Problem: {problem}")
    if check and health.problems:
        raise typer.Exit(1)


def _page(home: Home, health: Health) -> Page:
    if published := health.published:
        market = " (a simulated market)" if published.is_simulated else ""
        yield Text(f"Published as of {published.as_of} in {home.root}{market}", "bold")
    yield from (Text(f"Problem: {problem}", "red") for problem in health.problems)
    if last := health.last_ended:
        yield from run_findings(last)
        if published and published.stale_inputs:
            yield f"Inputs that count for less because of their age: {listed(published.stale_inputs)}."
        yield Text(f"\nRun {last.run_id}", "bold")
        yield from facts(last)
