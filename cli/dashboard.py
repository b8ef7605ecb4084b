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
from regimes.tasks.settings import load_settings


def dashboard(
    home: HomeOption = None,
    port: Annotated[int, typer.Option("--port", min=0, max=65535, help="0 takes a free port.")] = DASHBOARD_PORT,
    expose: Annotated[
        list[str] | None,
        typer.Option(
            "--expose",
            metavar="NAME",
            help="Let other machines in, by this name or address of yours. It needs a password. Repeatable.",
        ),
    ] = None,
) -> None:
    """A site to open every morning: today, scans, any ticker, the market and the evidence."""
    place, names = Home.locate(home), [name.lower() for name in expose or ()]
    for name in names:
        if not re.fullmatch(r"[\w.-]+", name):
            raise BadInputError(f"--expose {name}: give a host name or an IPv4 address, with no port or wildcard")
    password = load_settings(place).dashboard.password
    if names and not password:
        raise BadInputError(
            "--expose needs a password of 12 characters or more: set REGIMES_DASHBOARD__PASSWORD, "
            f"or password under [dashboard] in {place.settings_file}"
        )
    with listen(port, is_exposed=bool(names)) as listener, suppress(KeyboardInterrupt):
        if names:
            caution("This is plain HTTP, so the password can be read on the way. Beyond your own network, use a proxy.")
        out.print(f"The dashboard of {place.root} is at {url_of(listener)} (Ctrl-C stops it)")
        from regimes.tasks.pages.site.app import dashboard_app

        web_server(dashboard_app(place), place, listener, password, names).run([listener])
