"""Decides which of a schedule's slots are worth running, and when a night needs a run that no slot gives it."""

import datetime as dt
from dataclasses import dataclass, field

from regimes.core.calendars import NEW_YORK
from regimes.tasks.home import Home
from regimes.tasks.home.journal import recent_runs
from regimes.tasks.home.waiting import is_waiting
from regimes.tasks.queries.health import is_trading_day, night_at
from regimes.tasks.settings import Settings
from regimes.tasks.settings.schedule import Job


@dataclass
class Timetable:
    home: Home
    settings: Settings
    _tries: list[dt.datetime] = field(default_factory=list)

    def reason_to_skip(self, job: Job, slot: dt.datetime, now: dt.datetime) -> str | None:
        """Cron knows no holidays, and after a suspend its slots come all at once."""
        if job is Job.REFETCH:
            return "a later one is due" if now - slot >= dt.timedelta(days=7) else None
        if not is_trading_day(self.settings, self.settings.clock.local(slot).date()):
            return "it is not a trading day"
        if job is Job.BRIEF:
            # Even with no grace, a slot is seen a moment after its time.
            is_late = now - slot > dt.timedelta(hours=self.settings.schedule.grace_hours, minutes=1)
            return "it is too late for it" if is_late else None
        if slot < night_at(self.settings, now).starts_at:
            return "a later night covers it"
        return None if self.is_night_owed(now) else "that night has had its run"

    def is_night_owed(self, now: dt.datetime) -> bool:
        """One run computes every missed day, so only the newest night counts."""
        night, schedule = night_at(self.settings, now), self.settings.schedule
        runs = [run for run in recent_runs(self.home) if run.started_at >= night.starts_at]
        if any(
            run.status.has_published and run.as_of and run.as_of >= night.as_of
            for run in runs
            if not run.counts["files_waiting"]
        ):
            return False
        spent = self._tries = [instant for instant in self._tries if instant >= night.starts_at]
        # A US day that was not out in the evening is expected from midnight, and waiting for it uses up no try.
        waits = [run.started_at for run in runs if is_waiting(run)]
        if waits and now.astimezone(NEW_YORK).date() > night.as_of:
            spent = [instant for instant in spent if instant > waits[-1]]
        wait = dt.timedelta(minutes=schedule.retry_minutes)
        return len(spent) <= schedule.retries and all(now - instant >= wait for instant in self._tries)

    def note_try(self, started_at: dt.datetime) -> None:
        self._tries.append(started_at)
