"""`regimes status`."""

import datetime as dt
from typing import Annotated

import polars as pl
import typer

from regimes.cli.options import Format, FormatOption, HomeOption
from regimes.cli.output import caution, out, print_findings, print_json, print_rows
from regimes.core.prose import listed
from regimes.tasks.home import Home
from regimes.tasks.home.journal import Run, Status
from regimes.tasks.home.summary import facts, run_findings
from regimes.tasks.queries.health import Health, check_health

_RUNS_SHOWN = 5
_NOT_IN_JSON = {"settings", "findings"}
_RUN_COLUMNS = ("run_id", "status", "as_of", "started_at", "seconds", "stored", "quarantined", "message")


def status(
    home: HomeOption = None,
    form: FormatOption = Format.TABLE,
    check: Annotated[bool, typer.Option("--check", help="Look for damage too, and exit with 1 on a problem.")] = False,
) -> None:
    """The last runs, coverage, and anything stale or overdue. Works during a run."""
    place = Home.locate(home)
    health = check_health(place, dt.datetime.now(dt.UTC), reads_all=check)
    if form is Format.JSON:
        runs = [run.model_dump(mode="json", exclude=_NOT_IN_JSON) for run in reversed(health.runs)]
        published = health.published and health.published.model_dump(mode="json", exclude=_NOT_IN_JSON)
        problems = list(map(str, health.problems))
        print_json({"home": place.root, "problems": problems, "published": published, "runs": runs})
    elif form is Format.CSV:
        print_rows(_run_rows(health.runs), form)
        for problem in health.problems:
            caution(f"Problem: {problem}")
    else:
        _describe(place, health)
    if check and health.problems:
        raise typer.Exit(1)


def _describe(home: Home, health: Health) -> None:
    if published := health.published:
        market = " (a simulated market)" if published.is_simulated else ""
        out.print(f"Published as of {published.as_of} in {home.root}{market}", style="bold")
    for problem in health.problems:
        out.print(f"Problem: {problem}", style="red")
    if last := health.last_ended:
        print_findings(run_findings(last), Format.TABLE)
        if published and published.stale_inputs:
            out.print(f"Inputs that count for less because of their age: {listed(published.stale_inputs)}.")
        out.print(f"\nRun {last.run_id}", style="bold")
        for line in facts(last):
            out.print(line)
    if health.runs:
        out.print()
        print_rows(_run_rows(health.runs).head(_RUNS_SHOWN), Format.TABLE, decimals=1)


def _run_rows(runs: list[Run]) -> pl.DataFrame:
    rows = [
        (
            run.run_id,
            run.status.value,
            run.as_of,
            run.started_at.replace(microsecond=0),
            (run.finished_at - run.started_at).total_seconds() if run.finished_at else None,
            run.rows("stored"),
            run.rows("quarantined"),
            run.stage if run.status is Status.RUNNING else run.message,
        )
        for run in reversed(runs)
    ]
    return pl.DataFrame(rows, _RUN_COLUMNS, orient="row", infer_schema_length=None)
