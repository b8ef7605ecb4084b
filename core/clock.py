"""A home's clock: the exchange whose days it keeps, and the instant up to which each day's row may know."""

import datetime as dt
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import polars as pl

from regimes.core.calendars import ALWAYS_OPEN, INSTANT, NYSE, Hours, hours_of

_DAY, _TICK = dt.timedelta(days=1), dt.timedelta(microseconds=1)
_HALF_HOUR = dt.timedelta(minutes=30)
# New York's gaps, which leave time for the close to settle and for the brief to be read.
_KNOWN_AFTER_CLOSE, _BRIEF_BEFORE_OPEN = dt.timedelta(hours=2), dt.timedelta(minutes=90)


@dataclass(frozen=True)
class Clock:
    exchange: str = NYSE
    known_by: dt.time = dt.time(18)
    """Local time. A coin's day ends at midnight, so for coins it falls on the next date."""

    @classmethod
    def usual(cls, exchange: str) -> "Clock":
        if exchange == ALWAYS_OPEN:
            return cls(exchange, dt.time())
        return cls(exchange, _shifted(hours_of(exchange).closes, _KNOWN_AFTER_CLOSE))

    @property
    def hours(self) -> Hours:
        return hours_of(self.exchange)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.hours.zone)

    @property
    def place(self) -> str:
        """What follows a time of day, as in `18:00 New York`."""
        return self.hours.place

    @property
    def usual_nightly(self) -> dt.time:
        return _shifted(self.known_by, _HALF_HOUR)

    @property
    def usual_brief(self) -> dt.time:
        return dt.time(8) if self.exchange == ALWAYS_OPEN else _shifted(self.hours.opens, -_BRIEF_BEFORE_OPEN)

    def local(self, instant: dt.datetime) -> dt.datetime:
        """An instant without a zone is local already."""
        return instant.astimezone(self.zone) if instant.tzinfo else instant.replace(tzinfo=self.zone)

    def instant(self, day: dt.date, time: dt.time) -> dt.datetime:
        return dt.datetime.combine(day, time, self.zone).astimezone(dt.UTC)

    def instants(self, day: pl.Expr, time: dt.time) -> pl.Expr:
        local = day.dt.combine(time, "us").dt.replace_time_zone(self.zone.key, ambiguous="earliest")
        return local.dt.convert_time_zone("UTC").cast(INSTANT)

    def cutoff(self, day: dt.date) -> dt.datetime:
        """The last instant whose releases and closes count for the day."""
        return self.instant(day, self.known_by) + self._overnight

    def cutoffs(self, day: pl.Expr) -> pl.Expr:
        return self.instants(day, self.known_by) + self._overnight

    def day_of(self, instant: dt.datetime) -> dt.date:
        """Its local date. A coin's day runs up to and including its cutoff."""
        local = self.local(instant)
        return (local - self._day_starts).date()

    def days_of(self, instant: pl.Expr) -> pl.Expr:
        return (instant - self._day_starts).dt.convert_time_zone(self.zone.key).dt.date()

    def first_days_knowing(self, instant: pl.Expr) -> pl.Expr:
        """The first calendar day whose cutoff is at or after the instant."""
        day = self.days_of(instant)
        return pl.when(instant > self.cutoffs(day)).then(day + _DAY).otherwise(day)

    @property
    def _overnight(self) -> dt.timedelta:
        return _DAY * (self.exchange == ALWAYS_OPEN)

    @property
    def _day_starts(self) -> dt.timedelta:
        return _since_midnight(self.known_by) + _TICK if self._overnight else dt.timedelta()


def _since_midnight(time: dt.time) -> dt.timedelta:
    return dt.datetime.combine(dt.date.min, time) - dt.datetime.min  # noqa: DTZ901


def _shifted(time: dt.time, by: dt.timedelta) -> dt.time:
    """To the nearest half hour."""
    minutes = round((_since_midnight(time) + by) / _HALF_HOUR + 1e-9) * 30
    return dt.time(minutes // 60 % 24, minutes % 60)
