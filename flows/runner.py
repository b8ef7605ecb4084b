"""Starts a run, with Prefect or without."""

import datetime as dt

from regimes.flows.prefect_setup import prefect_session
from regimes.flows.steps import Progress, call_directly, run_steps
from regimes.tasks.home import Home
from regimes.tasks.journal import Run
from regimes.tasks.opening import open_run
from regimes.tasks.request import RunRequest


def run(
    home: Home,
    request: RunRequest,
    *,
    direct: bool = False,
    progress: Progress = lambda name: None,
    now: dt.datetime | None = None,
) -> Run:
    """The record of a run that published. Any other end raises. `now` stands in for the clock."""
    progress("Read the settings and files")
    with open_run(home, request, now) as context:
        if direct:
            run_steps(context, call_directly, progress)
        else:
            progress("Start Prefect")
            with prefect_session(home):
                from regimes.flows.nightly import run_as_flow

                run_as_flow(context, progress)
    return context.run
