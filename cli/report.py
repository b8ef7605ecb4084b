"""`regimes report`."""

import datetime as dt
from pathlib import Path
from typing import Annotated

import typer

from regimes.cli.options import HomeOption
from regimes.cli.output import out
from regimes.tasks.home import Home
from regimes.tasks.queries.published import settled_settings


def report(
    home: HomeOption = None,
    output: Annotated[
        Path | None, typer.Option("--output", metavar="FILE", help="Where to write. Default: report.html in the home.")
    ] = None,
    tickers: Annotated[
        list[str] | None,
        typer.Option("--ticker", metavar="TICKER", help="Chart this in place of the watch list. Repeatable."),
    ] = None,
    holdings: Annotated[
        bool, typer.Option("--holdings", help="Include your portfolio, your alerts and the run's notes.")
    ] = False,
) -> None:
    """The dashboard's pages, saved as one HTML file that opens offline."""
    from regimes.tasks.pages.report import write_report

    place = Home.locate(home)
    path = write_report(
        place, settled_settings(place), dt.datetime.now(dt.UTC), output, tickers or (), holdings=holdings
    )
    out.print(f"Wrote {path.resolve()} ({path.stat().st_size / 1e6:.1f} MB)")
