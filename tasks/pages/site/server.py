"""Listens for the dashboard's readers."""

import socket
from collections.abc import Sequence

from regimes.tasks.home import Home
from regimes.tasks.home.serving import listen, url_of

__all__ = ["listen", "serve_dashboard", "url_of"]


def serve_dashboard(home: Home, listener: socket.socket, names: Sequence[str] = ()) -> None:
    """Until Ctrl-C or SIGTERM."""
    from regimes.tasks.home.serving import web_server
    from regimes.tasks.pages.site.app import dashboard_app

    web_server(dashboard_app(home), home, listener, names).run([listener])
