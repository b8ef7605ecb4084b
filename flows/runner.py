"""Starts a run, with Prefect or without, and raises the alert that its end calls for."""

import datetime as dt
import sys
from collections.abc import Callable

from regimes.core.errors import BadInputError
from regimes.flows.prefect_setup import prefect_session
from regimes.flows.steps import Progress, call_directly, run_steps
from regimes.flows.stopping import raise_if_stopped, stoppable
from regimes.tasks.alerts import alert_about_failure, alert_about_run, salvage_settings
from regimes.tasks.config import load_settings
from regimes.tasks.context import Context
from regimes.tasks.home import Home
from regimes.tasks.journal import Run, RunInProgressError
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
    return attend(home, request, _directly if direct else _through_prefect, progress, now)


def attend(
    home: Home,
    request: RunRequest,
    carry_out: Callable[[Context, Progress], object],
    progress: Progress = lambda name: None,
    now: dt.datetime | None = None,
) -> Run:
    """What every way of running shares: the record, a clean stop and the alert."""

    def before_step(name: str) -> None:
        raise_if_stopped()
        progress(name)

    context = None
    progress("Read the settings and files")
    try:
        # The inner scope makes sure that the record sees a stop as one.
        with stoppable(), open_run(home, request, now) as context, stoppable():
            carry_out(context, before_step)
    except Exception as error:
        if not (context or request.is_simulated or isinstance(error, RunInProgressError)):
            report_failure(home, "a run could not start", error)
        raise
    finally:
        if context:
            _warn(alert_about_run(home, context.settings.alerts, context.run))
    return context.run


def report_failure(home: Home, title: str, cause: object) -> None:
    """Alerts about a failure that left no run's record. The settings themselves may be its cause."""
    try:
        settings = load_settings(home).alerts
    except BadInputError:
        settings = salvage_settings(home)
    _warn(alert_about_failure(home, settings, title, str(cause) or type(cause).__name__))


def _warn(undelivered: str | None) -> None:
    if undelivered:
        print(f"Warning: {undelivered}.", file=sys.stderr)


def _directly(context: Context, progress: Progress) -> None:
    run_steps(context, call_directly, progress)


def _through_prefect(context: Context, progress: Progress) -> None:
    progress("Start Prefect")
    with prefect_session(context.home):
        from regimes.flows.nightly import run_as_flow

        run_as_flow(context, progress)
