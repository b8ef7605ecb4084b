"""When runs are due."""

import datetime as dt
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator

from regimes.core.clock import Clock, half_hour_near
from regimes.core.section import Positive, Section
from regimes.tasks.settings.request import RunRequest
from regimes.tasks.sources.files.options import ReadOptions
from regimes.tasks.sources.interface import Dataset

_BRIEF_MINUTES = 90


class Job(StrEnum):
    NIGHTLY = "nightly"
    REFETCH = "refetch"
    BRIEF = "brief"


class ScheduleSettings(Section):
    """When `regimes serve` runs, in the local time of the home's market."""

    nightly: dt.time = dt.time(18, 30)
    """The nightly run, on trading days. Outside the US, by default half an hour after `macro.known_by`."""
    brief: dt.time = dt.time(8)
    """The brief, on trading days: by default an hour and a half before the open."""
    refetch: dt.time = dt.time(10)
    """The weekly run that fetches whole histories again."""
    refetch_day: Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"] = "sat"
    """The day of that run."""
    grace_hours: Annotated[float, Field(ge=0, le=48)] = 2
    """How long after its time an unpublished night counts as missed, and a brief is no longer worth making."""
    retries: Annotated[int, Field(ge=0)] = 2
    """How many more times a night that did not publish is tried. Waiting for a day that is not out yet uses none."""
    retry_minutes: Annotated[Positive, Field(le=1440)] = 60
    """The wait before each of those tries."""

    @field_validator("nightly", "brief", "refetch")
    @classmethod
    def _plain_time(cls, time: dt.time) -> dt.time:
        if time.tzinfo or time.second or time.microsecond:
            raise ValueError('give hours and minutes in local time, with no zone, as "18:30"')
        return time

    def by_clock(self, clock: Clock, settle_minutes: float) -> Self:
        """With that market's defaults, where the user has set nothing."""
        usual = ScheduleSettings()
        # Rounded up, so that every bar which the day's row may know has settled.
        nightly = half_hour_near(clock.known_by, max(settle_minutes, 30) + 14.99)
        brief = half_hour_near(clock.hours.opens, -_BRIEF_MINUTES)
        return self.with_defaults(
            nightly=usual.nightly if clock.is_us else nightly, brief=usual.brief if clock.is_always_open else brief
        )

    def cron(self, job: Job, clock: Clock) -> str:
        """Elsewhere than in New York a session may fall on any day, and the timetable skips the others."""
        time: dt.time = getattr(self, job)
        days = self.refetch_day if job is Job.REFETCH else "mon-fri" if clock.is_us else "*"
        return f"{time.minute} {time.hour} * * {days}"


class InboxSettings(Section):
    """Files and folders that another program fills, for `regimes serve` to read. Relative paths start at the home."""

    prices: tuple[Path, ...] = ()
    """Daily bars, as with `--prices`."""
    macro: tuple[Path, ...] = ()
    """FRED series or vintages, as with `--macro`."""
    news: tuple[Path, ...] = ()
    """Headlines, as with `--news`."""
    events: tuple[Path, ...] = ()
    """Dated events, as with `--events`."""
    earnings: tuple[Path, ...] = ()
    """Dates of earnings, as with `--earnings`."""
    rates: tuple[Path, ...] = ()
    """Exchange rates, as with `--rates`."""
    offline: bool = False
    """Whether to call no provider. Then there is no weekly refetch, and no brief."""
    unadjusted: bool = False
    """Whether to apply the dividends that the files list, as `--unadjusted` does."""
    quiet_seconds: Annotated[int, Field(ge=0, le=3600)] = 30
    """How long a file must have been left alone before it is read. `regimes run --changed-only` waits as long."""
    reading: ReadOptions = ReadOptions()

    def request(self, home: Path, job: Job) -> RunRequest:
        paths = {dataset.value: [home / path.expanduser() for path in getattr(self, dataset)] for dataset in Dataset}
        flags = {name: getattr(self, name) for name in ("offline", "unadjusted", "reading")}
        return RunRequest.model_validate(
            {**paths, **flags, "changed_only": any(paths.values()), "refetch": job is Job.REFETCH}
        )
