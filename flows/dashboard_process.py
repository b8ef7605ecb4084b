"""The dashboard beside `regimes serve`. It has its own process, so that no reader can hold up the schedules."""

import select
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from regimes.core.errors import RegimesError
from regimes.flows.stopping import child, stop_with_parent
from regimes.tasks.home import Home
from regimes.tasks.pages.site.server import listen, serve_dashboard, url_of


@contextmanager
def dashboard_beside(home: Home, port: int, say: Callable[[str], None]) -> Iterator[None]:
    """A taken port is only reported: the nights matter more."""
    with child(__name__, home.root, port, patience_seconds=5, stdout=subprocess.PIPE) as process:
        assert process.stdout
        say(process.stdout.readline().strip() or "The dashboard did not start")
        yield


def main(home: Home, port: int) -> None:
    stop_with_parent()
    try:
        listener = listen(port)
    except RegimesError as error:
        print(f"Warning: {error}. The nights go on; --dashboard-port names another port", flush=True)
        return
    print(f"The dashboard is at {url_of(listener)}", flush=True)
    # Until someone comes, the pages' imports would only take memory.
    select.select([listener], [], [])
    serve_dashboard(home, listener)


if __name__ == "__main__":
    main(Home(Path(sys.argv[1])), int(sys.argv[2]))
