"""Whether a home's published labels can be trusted today."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import duckdb

from regimes.core.errors import BadInputError, RegimesError
from regimes.core.findings import Finding, Kind, naming
from regimes.tasks.home import Home
from regimes.tasks.home.journal import Run, RunInProgressError, Status, exclusive, recent_runs
from regimes.tasks.home.summary import failure_of
from regimes.tasks.home.waiting import is_waiting, overdue_at
from regimes.tasks.publish.alerts import undelivered_alert
from regimes.tasks.publish.door import open_up_to_date
from regimes.tasks.queries.published import Published, settled_settings
from regimes.tasks.settings import Settings
from regimes.tasks.warehouse.damage import DamagedError, fault_of
from regimes.tasks.warehouse.published import published_run
from regimes.tasks.warehouse.schema import VERSION


@dataclass(frozen=True)
class Night:
    starts_at: dt.datetime
    as_of: dt.date
    """The day that a run at that instant publishes."""


@dataclass(frozen=True)
class Health:
    published: Run | None
    """The run behind the published file."""
    runs: list[Run]
    """Recent runs, oldest first."""
    problems: list[Finding]

    @property
    def last_ended(self) -> Run | None:
        return next((run for run in reversed(self.runs) if run.status.stands), None)


def check_health(home: Home, now: dt.datetime, *, reads_all: bool = False) -> Health:
    """Reports whatever is broken, and raises for none of it. `reads_all` looks for damage in all the published file."""
    problems, published, runs = [], None, recent_runs(home)
    try:
        settings = settled_settings(home)
    except BadInputError as error:
        settings = settled_settings(home, Settings())
        problems.append(Finding(Kind.BAD_SETTINGS, cause=str(error)))
    try:
        published = _checked_run(home, reads_all)
        if published.version != VERSION:  # opening it may have upgraded it, and so amended the journal
            runs = recent_runs(home)
    except RegimesError as error:
        problems.append(Finding(Kind.UNREADABLE_FILE, text=str(error)))
    health = Health(published, _reconciled(home, runs, published) if published else runs, problems)
    problems += _problems_of_runs(health, settings, now)
    if undelivered := undelivered_alert(home):
        problems.append(Finding(Kind.UNDELIVERED_ALERT, text=undelivered))
    return health


def published_problems(published: Published) -> list[Finding]:
    """Those that a page shows, apart from its age, which it judges whenever it is opened."""
    run = published.run
    ended = [each for each in recent_runs(published.home) if each.status.stands]
    failed = [each for each in ended[-1:] if each.run_id > run.run_id and not each.status.has_published]
    return [
        *naming(Kind.OVERDUE_INPUTS, run.overdue_inputs),
        *naming(Kind.PARTIAL_RUN, list(run.failures)),
        *(failure_of(Kind.LATER_RUN_FAILED, each) for each in failed),
    ]


def night_at(settings: Settings, now: dt.datetime) -> Night:
    """The newest nightly run whose time has come."""
    clock, day = settings.clock, settings.clock.local(now).date()
    while (starts_at := clock.instant(day, settings.schedule.nightly)) > now or not is_trading_day(settings, day):
        day -= dt.timedelta(days=1)
    settled_by = starts_at - dt.timedelta(minutes=settings.fetch.settle_minutes)
    return Night(starts_at, settings.calendars.last_closed(clock.exchange, settled_by))


def is_trading_day(settings: Settings, day: dt.date) -> bool:
    return not settings.calendars.sessions(settings.market.exchange, day, day).is_empty()


def due_date(settings: Settings, now: dt.datetime) -> dt.date:
    """The newest trading day whose night has had time to run."""
    return night_at(settings, now - dt.timedelta(hours=settings.schedule.grace_hours)).as_of


def expiry(day: dt.date, settings: Settings) -> dt.datetime:
    """When the labels of a trading day after `day` become overdue."""
    nights = (settings.clock.instant(day + dt.timedelta(days=days), settings.schedule.nightly) for days in count(1))
    night = next(night for night in nights if night_at(settings, night).as_of > day)
    return night + dt.timedelta(hours=settings.schedule.grace_hours)


def is_running(home: Home) -> bool:
    try:
        with exclusive(home):
            return False
    except RunInProgressError:
        return True


def _checked_run(home: Home, reads_all: bool) -> Run:
    try:
        with open_up_to_date(home) as db:
            run = published_run(db)
        if reads_all and (fault := fault_of(home.published)):
            raise DamagedError(home.published, fault)
    except (duckdb.Error, OSError) as error:
        raise RegimesError(f"{home.published} cannot be read: {error}") from error
    return run


def _reconciled(home: Home, runs: list[Run], published: Run) -> list[Run]:
    """The published file has the last word on its own run, which may have died before it could say so."""
    by_id = {run.run_id: run for run in runs}
    noted = by_id.get(published.run_id)
    if noted is None or noted.status in (Status.INTERRUPTED, Status.UNDONE):
        by_id[published.run_id] = published
    elif noted.status.has_published and not noted.finished_at and not is_running(home) and noted in recent_runs(home):
        noted.status, noted.message = Status.PARTIAL, f"it published, and then its process died at: {noted.stage}"
    return [by_id[run_id] for run_id in sorted(by_id)]


def _problems_of_runs(health: Health, settings: Settings, now: dt.datetime) -> Iterator[Finding]:
    last, is_in_time = health.last_ended, False
    if last and is_waiting(last) and len(last.failures) == 1:
        is_in_time = now < overdue_at(dt.date.fromisoformat(*last.failures), settings.calendars)
    if last and last.status is not Status.PUBLISHED and not is_in_time:
        yield failure_of(Kind.LAST_RUN_FAILED, last)
    if not (published := health.published):
        return
    yield from naming(Kind.OVERDUE_INPUTS, published.overdue_inputs)
    if published.is_simulated or is_in_time:
        return
    if published.as_of and published.as_of < (due := due_date(settings, now)):
        yield Finding(Kind.NIGHT_MISSED, known=published.as_of, wanted=due)
