"""Keeps a home's schedules running until it is told to stop."""

import datetime as dt
from collections.abc import Callable
from contextlib import suppress

from filelock import FileLock, Timeout

from regimes.core.errors import BadInputError, RegimesError
from regimes.flows.prefect_setup import prefect_session
from regimes.flows.processes import dashboard_beside
from regimes.tasks.home import Home
from regimes.tasks.home.stop import stoppable
from regimes.tasks.publish.alerts import alert_about_failure
from regimes.tasks.queries.health import check_health
from regimes.tasks.queries.published import settled_settings
from regimes.tasks.settings import Settings
from regimes.tasks.settings.schedule import Job
from regimes.tasks.sources.interface import Dataset


def serve(home: Home, port: int, dashboard_port: int, say: Callable[[str], None]) -> None:
    """Returns after Ctrl-C or SIGTERM, when everything that it started has ended."""
    try:
        with suppress(KeyboardInterrupt), stoppable():
            settings = settled_settings(home)
            if (published := check_health(home, dt.datetime.now(dt.UTC)).published) and published.is_simulated:
                raise BadInputError(f"{home.root} holds the demo's simulated market: name another home with --home")
            _check_inbox(home, settings)
            home.create()
            with FileLock(home.work / "serve.lock", timeout=0):
                say("Starting Prefect")
                with prefect_session(home, port) as server, dashboard_beside(home, dashboard_port, say):
                    from regimes.flows.deployments import keep_running

                    keep_running(home, settings, server, say)
    except Timeout:
        raise RegimesError(f"another `regimes serve` is running for {home.root}") from None
    except Exception as error:
        alert_about_failure(home, "`regimes serve` is not running", error)
        raise


def _check_inbox(home: Home, settings: Settings) -> None:
    """A mistyped folder is better found now than tonight."""
    request = settings.inbox.request(home.root, Job.NIGHTLY)
    if request.offline and not request.prices:
        raise BadInputError("with no provider, prices must come from a folder: give --prices, or set inbox.prices")
    if missing := [str(path) for dataset in Dataset for path in getattr(request, dataset) if not path.exists()]:
        raise BadInputError(f"{', '.join(missing)}: no such file or folder")
