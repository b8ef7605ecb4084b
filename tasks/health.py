"""Whether a home's published labels can be trusted today."""

import datetime as dt
from dataclasses import dataclass

from regimes.core.calendars import NYSE, new_york_instant
from regimes.core.errors import RegimesError
from regimes.tasks.config import Settings
from regimes.tasks.home import Home
from regimes.tasks.journal import Run, Status, recent_runs
from regimes.tasks.summary import listed
from regimes.tasks.warehouse.published import open_published


@dataclass(frozen=True)
class Health:
    published: Run | None
    """The run behind the published file."""
    runs: list[Run]
    """Recent runs, oldest first."""
    problems: list[str]

    @property
    def last_ended(self) -> Run | None:
        return next((run for run in reversed(self.runs) if run.status is not Status.RUNNING), self.published)


def check_health(home: Home, settings: Settings, now: dt.datetime) -> Health:
    health, published = Health(None, recent_runs(home), []), None
    try:
        with open_published(home) as db:
            published = Run.model_validate_json(db.state("published_run") or "")
    except RegimesError as error:
        health.problems.append(str(error))
    health = Health(published, health.runs, health.problems)

    if (last := health.last_ended) and last.status is not Status.PUBLISHED:
        cause = last.message or f"nothing usable came for {listed(last.failures)}"
        health.problems.append(f"the last run ({last.run_id}) ended as {last.status}: {cause}")
    if published and published.overdue_inputs:
        health.problems.append(f"overdue inputs: {listed(published.overdue_inputs)}")
    if (
        published
        and published.as_of
        and not published.is_simulated
        and published.as_of < (due := due_date(settings, now))
    ):
        health.problems.append(
            f"the labels end on {published.as_of}, but the night of {due} should have been published"
        )
    return health


def due_date(settings: Settings, now: dt.datetime) -> dt.date:
    """The newest trading day whose night has had time to run."""
    day = settings.calendars.last_closed(NYSE, now)
    deadline = new_york_instant(day, settings.schedule.nightly) + dt.timedelta(hours=settings.schedule.grace_hours)
    return day if deadline <= now else due_date(settings, new_york_instant(day, dt.time()))
