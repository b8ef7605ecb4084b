"""`regimes serve`."""

import datetime as dt
import json
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from regimes.cli.options import HomeOption
from regimes.cli.output import err
from regimes.tasks.home import Home
from regimes.tasks.home.serving import DASHBOARD_PORT


def _folder(name: str, what: str) -> Any:
    meaning = f"A folder of {what} that another program fills. Repeatable."
    return typer.Option(name, metavar="PATH", help=meaning, rich_help_panel="Inputs")


def serve(
    home: HomeOption = None,
    port: Annotated[int, typer.Option("--port", min=1, max=65535, help="The loopback port of Prefect's UI.")] = 4200,
    prices: Annotated[list[Path] | None, _folder("--prices", "daily bars")] = None,
    macro: Annotated[list[Path] | None, _folder("--macro", "FRED series or vintages")] = None,
    news: Annotated[list[Path] | None, _folder("--news", "headlines")] = None,
    events: Annotated[list[Path] | None, _folder("--events", "dated events")] = None,
    earnings: Annotated[list[Path] | None, _folder("--earnings", "dates of earnings")] = None,
    rates: Annotated[list[Path] | None, _folder("--rates", "exchange rates")] = None,
    offline: Annotated[bool, typer.Option("--offline", help="Call no provider.", rich_help_panel="Inputs")] = False,
    dashboard_port: Annotated[
        int, typer.Option("--dashboard-port", min=0, max=65535, help="The dashboard's. 0 takes a free one.")
    ] = DASHBOARD_PORT,
) -> None:
    """Run every night, re-fetch every week and brief every morning, with the dashboard and Prefect's UI on loopback."""
    from regimes.flows import scheduler

    # As variables, the flags beat `[inbox]` in the settings file, here and in each run's own process.
    folders = {"PRICES": prices, "MACRO": macro, "NEWS": news, "EVENTS": events, "EARNINGS": earnings, "RATES": rates}
    for name, paths in folders.items():
        if paths:
            os.environ[f"REGIMES_INBOX__{name}"] = json.dumps([str(path.absolute()) for path in paths])
    if offline:
        os.environ["REGIMES_INBOX__OFFLINE"] = "true"
    scheduler.serve(Home.locate(home), port, dashboard_port, _say)
    _say("Stopped")


def _say(text: str) -> None:
    err.print(f"{dt.datetime.now().astimezone():%Y-%m-%d %H:%M:%S %Z}  {text}")
