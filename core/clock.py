"""A home's clock: the exchange whose days it keeps, and the instant up to which each day's row may know."""

import datetime as dt
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import polars as pl

from regimes.core.calendars import ALWAYS_OPEN, INSTANT, NYSE, Hours, hours_of, place_of
from regimes.core.errors import BadInputError

_DAY, _TICK = dt.timedelta(days=1), dt.timedelta(microseconds=1)
# New York's, which leaves the close time to settle.
_KNOWN_AFTER_CLOSE = 120
# In UTC. From then on, a coin's day would know the next day's bars of Asia.
_ASIA_CLOSES = dt.time(6)


@dataclass(frozen=True)
class Clock:
    exchange: str = NYSE
    known_by: dt.time = dt.time(18)
    """Local time. A coin's day ends at midnight, so for coins it falls on the next date."""

    @classmethod
    def at_close(cls, exchange: str) -> "Clock":
        return cls(exchange, hours_of(exchange).closes)

    @classmethod
    def usual(cls, exchange: str) -> "Clock":
        closes = hours_of(exchange).closes
        return cls(exchange, closes if exchange == ALWAYS_OPEN else half_hour_near(closes, _KNOWN_AFTER_CLOSE))

    @property
    def is_us(self) -> bool:
        return self.exchange == NYSE

    @property
    def is_always_open(self) -> bool:
        return self.exchange == ALWAYS_OPEN

    @property
    def hours(self) -> Hours:
        return hours_of(self.exchange)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.hours.zone)

    @property
    def place(self) -> str:
        return place_of(self.hours.zone)

    def require_after_close(self) -> None:
        """Abroad, an earlier time is most likely New York's, left over. A US home may choose one."""
        given = f"macro.known_by is {self.known_by:%H:%M}"
        if self.is_always_open and self.known_by >= _ASIA_CLOSES:
            raise BadInputError(f"{given}, but a coin's day ends at midnight UTC: give a time from 00:00 to 05:59")
        if self.is_us and self.known_by.hour in (1, 2):
            raise BadInputError(f"{given}, which is skipped or repeated when the clocks change")
        if self.known_by < (closes := self.hours.closes) and not self.is_us:
            raise BadInputError(f"{given}, before the close at {closes:%H:%M} in {self.place}: give a later time")

    def closes_later(self, exchange: str, day: pl.Expr) -> pl.Expr:
        """Whether that exchange's usual close is after the day's cutoff, which summer time can change."""
        return Clock.at_close(exchange).cutoffs(day) > self.cutoffs(day)

    def local(self, instant: dt.datetime) -> dt.datetime:
        """An instant without a zone is local already."""
        return instant.astimezone(self.zone) if instant.tzinfo else instant.replace(tzinfo=self.zone)

    def instant(self, day: dt.date, time: dt.time) -> dt.datetime:
        return dt.datetime.combine(day, time, self.zone).astimezone(dt.UTC)

    def instants(self, day: pl.Expr, time: dt.time) -> pl.Expr:
        local = day.dt.combine(time, "us").dt.replace_time_zone(
            self.zone.key, ambiguous="earliest", non_existent="null"
        )
        return local.dt.convert_time_zone("UTC").cast(INSTANT)

    def cutoff(self, day: dt.date) -> dt.datetime:
        """The last instant whose releases and closes count for the day."""
        return self.instant(day, self.known_by) + _DAY * self.is_always_open

    def cutoffs(self, day: pl.Expr) -> pl.Expr:
        return self.instants(day, self.known_by) + _DAY * self.is_always_open

    def day_of(self, instant: dt.datetime) -> dt.date:
        """Its local date. A coin's day runs up to and including its cutoff."""
        return (self.local(instant) - self._day_starts).date()

    def days_of(self, instant: pl.Expr) -> pl.Expr:
        return (instant - self._day_starts).dt.convert_time_zone(self.zone.key).dt.date()

    def first_days_knowing(self, instant: pl.Expr) -> pl.Expr:
        """The first calendar day whose cutoff is at or after the instant."""
        day = self.days_of(instant)
        return pl.when(instant > self.cutoffs(day)).then(day + _DAY).otherwise(day)

    @property
    def _day_starts(self) -> dt.timedelta:
        if not self.is_always_open:
            return dt.timedelta()
        return (
            dt.timedelta(hours=self.known_by.hour, minutes=self.known_by.minute, seconds=self.known_by.second) + _TICK
        )


# For what is dated in New York whatever the home: releases, filings and headlines.
US_CLOCK = Clock()


def half_hour_near(time: dt.time, minutes_later: float) -> dt.time:
    """Within the same day."""
    halves = min(max(int((time.hour * 60 + time.minute + minutes_later) / 30 + 0.5), 0), 47)
    return dt.time(halves // 2, halves % 2 * 30)
