"""Starts a run, with Prefect or without, and raises the alert that its end calls for."""

import datetime as dt
from collections.abc import Callable

from regimes.flows.opening import OpenRun, open_run
from regimes.flows.prefect_setup import prefect_session
from regimes.flows.steps import call_directly, run_steps
from regimes.tasks.home import Home
from regimes.tasks.home.journal import Run, RunInProgressError
from regimes.tasks.home.progress import Progress, Step, watched
from regimes.tasks.home.stop import raise_if_stopped, stoppable
from regimes.tasks.publish.alerts import alert_about_failure, alert_about_run
from regimes.tasks.settings.request import RunRequest


def _as_new_flow(opened: OpenRun, progress: Progress) -> None:
    progress(Step("Start Prefect"))
    with prefect_session(opened.home):
        from regimes.flows.prefect_flow import run_as_flow

        run_as_flow(opened, progress)


def run(
    home: Home,
    request: RunRequest,
    *,
    direct: bool = False,
    in_prefect: Callable[[OpenRun, Progress], None] = _as_new_flow,
    progress: Progress = lambda step: None,
    now: dt.datetime | None = None,
) -> Run:
    """The record of a run that published. Any other end raises. `now` stands in for the clock."""

    def before_step(step: Step) -> None:
        raise_if_stopped()
        progress(step)

    opened = None
    progress(Step("Read the settings and files"))
    try:
        # The inner scope makes sure that the record sees a stop as one.
        with stoppable(), watched(before_step), open_run(home, request, now) as opened, stoppable():
            if direct:
                run_steps(opened, call_directly, before_step)
            else:
                in_prefect(opened, before_step)
    except Exception as error:
        if not (opened or request.is_simulated or isinstance(error, RunInProgressError)):
            alert_about_failure(home, "a run could not start", error)
        raise
    finally:
        if opened:
            alert_about_run(home, opened.settings.alerts, opened.record)
    return opened.record
