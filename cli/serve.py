"""`regimes serve`."""

import datetime as dt
from typing import Annotated

import typer

from regimes.cli.options import HomeOption
from regimes.cli.output import err, printable
from regimes.tasks.home import Home


def serve(
    home: HomeOption = None,
    port: Annotated[int, typer.Option("--port", min=1, max=65535, help="The loopback port of Prefect's UI.")] = 4200,
) -> None:
    """Run every night, re-fetch every week and brief every morning, with Prefect's UI on loopback."""
    from regimes.flows import serving

    serving.serve(Home.locate(home), port, _say)
    _say("Stopped")


def _say(text: str) -> None:
    err.print(printable(f"{dt.datetime.now().astimezone():%Y-%m-%d %H:%M:%S %Z}  {text}"))
