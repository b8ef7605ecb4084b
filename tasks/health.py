"""Whether a home's published labels can be trusted today."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass, field

from regimes.core.errors import BadInputError, RegimesError
from regimes.tasks.alerts import undelivered_alert
from regimes.tasks.config import Settings, load_settings
from regimes.tasks.home import Home
from regimes.tasks.journal import Run, RunInProgressError, Status, exclusive, recent_runs
from regimes.tasks.schedule import Night, latest_night
from regimes.tasks.summary import listed
from regimes.tasks.warehouse.published import open_published


@dataclass(frozen=True)
class Health:
    published: Run | None
    """The run behind the published file."""
    runs: list[Run]
    """Recent runs, oldest first."""
    problems: list[str] = field(default_factory=list)

    @property
    def last_ended(self) -> Run | None:
        return next((run for run in reversed(self.runs) if run.status is not Status.RUNNING), None)


def check_health(home: Home, now: dt.datetime) -> Health:
    """Reports whatever is broken, the settings and the published file included, and raises for none of it."""
    problems, published, runs = [], None, recent_runs(home)
    try:
        settings = load_settings(home)
    except BadInputError as error:
        settings = Settings()
        problems.append(f"no run can start with these settings: {error}")
    try:
        published = _published_run(home)
    except RegimesError as error:
        problems.append(str(error))
    health = Health(published, _reconciled(home, runs, published) if published else runs, problems)
    problems += _problems_of_runs(health, settings, now)
    problems += filter(None, [undelivered_alert(home)])
    return health


def night_at(settings: Settings, now: dt.datetime) -> Night:
    return latest_night(settings.schedule, settings.calendars, settings.fetch.settle_minutes, now)


def due_date(settings: Settings, now: dt.datetime) -> dt.date:
    """The newest trading day whose night has had time to run."""
    return night_at(settings, now - dt.timedelta(hours=settings.schedule.grace_hours)).as_of


def is_running(home: Home) -> bool:
    try:
        with exclusive(home):
            return False
    except RunInProgressError:
        return True


def _published_run(home: Home) -> Run:
    with open_published(home) as db:
        if record := db.state("published_run"):
            return Run.model_validate_json(record)
    raise RegimesError(f"{home.published} was not published by a run; the next run replaces it")


def _reconciled(home: Home, runs: list[Run], published: Run) -> list[Run]:
    """The published file has the last word on its own run, which may have died before it could say so."""
    by_id = {run.run_id: run for run in runs}
    noted = by_id.get(published.run_id)
    if noted is None or noted.status is Status.INTERRUPTED:
        by_id[published.run_id] = published
    elif noted.status.has_published and not noted.finished_at and not is_running(home) and noted in recent_runs(home):
        noted.status, noted.message = Status.PARTIAL, f"it published, and then its process died at: {noted.stage}"
    return [by_id[run_id] for run_id in sorted(by_id)]


def _problems_of_runs(health: Health, settings: Settings, now: dt.datetime) -> Iterator[str]:
    if (last := health.last_ended) and last.status is not Status.PUBLISHED:
        cause = last.message or f"it failed for {listed(last.failures)}"
        yield f"the last run ({last.run_id}) ended as {last.status}: {cause}"
    if not (published := health.published):
        return
    if published.overdue_inputs:
        yield f"overdue inputs: {listed(published.overdue_inputs)}"
    if published.as_of and not published.is_simulated and published.as_of < (due := due_date(settings, now)):
        yield f"the labels end on {published.as_of}, but the night of {due} should have been published"
