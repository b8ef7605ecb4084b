"""`regimes dashboard`."""

import re
from contextlib import suppress
from typing import Annotated

import typer

from regimes.cli.options import HomeOption
from regimes.cli.output import caution, out
from regimes.core.errors import BadInputError
from regimes.tasks.home import Home
from regimes.tasks.home.serving import DASHBOARD_PORT, listen, url_of, web_server


def dashboard(
    home: HomeOption = None,
    port: Annotated[int, typer.Option("--port", min=0, max=65535, help="0 takes a free port.")] = DASHBOARD_PORT,
    expose: Annotated[
        list[str] | None,
        typer.Option(
            "--expose",
            metavar="NAME",
            help="Let other machines in, by this name or address of yours. There is no login. Repeatable.",
        ),
    ] = None,
) -> None:
    """A site to open every morning: today, scans, any ticker, the market and the evidence."""
    place, names = Home.locate(home), [name.lower() for name in expose or ()]
    for name in names:
        if not re.fullmatch(r"[\w.-]+", name):
            raise BadInputError(f"--expose {name}: give a host name or an IPv4 address, with no port or wildcard")
    with listen(port, is_exposed=bool(names)) as listener, suppress(KeyboardInterrupt):
        if names:
            caution("There is no login: whoever can reach this port sees everything, your holdings included.")
        out.print(f"The dashboard of {place.root} is at {url_of(listener)} (Ctrl-C stops it)")
        from regimes.tasks.pages.site.app import dashboard_app

        web_server(dashboard_app(place), place, listener, names).run([listener])
