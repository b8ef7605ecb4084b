"""Exchanges' trading days, and the instants at which they open and close."""

import datetime as dt
from functools import cache
from zoneinfo import ZoneInfo

import polars as pl
from pydantic import PrivateAttr, field_validator

from regimes.core.section import Section

NYSE, FOREX, ALWAYS_OPEN = "XNYS", "24/5", "24/7"
NEW_YORK = ZoneInfo("America/New_York")
INSTANT = pl.Datetime("us", "UTC")

# Well within what pandas can hold.
_FIRST_TIMESTAMP, _LAST_TIMESTAMP = dt.date(1800, 1, 1), dt.date(2199, 12, 31)
_LONGEST_CLOSURE = dt.timedelta(days=60)


class Calendars(Section):
    """Trading calendars, by ISO 10383 code, with the closures that the user has declared."""

    closures: dict[str, tuple[dt.date, ...]] = {}
    """Days on which an exchange was shut although its calendar says open, as `XNYS = [2025-01-09]`."""

    _known: dict[str, pl.DataFrame] = PrivateAttr(default_factory=dict)

    @field_validator("closures")
    @classmethod
    def _name_known_exchanges(cls, closures: dict[str, tuple[dt.date, ...]]) -> dict[str, tuple[dt.date, ...]]:
        named: dict[str, tuple[dt.date, ...]] = {}
        for name, days in closures.items():
            if (exchange := calendar_code(name)) is None:
                raise ValueError(f"{name} is not a known exchange")
            named[exchange] = tuple(sorted({*named.get(exchange, ()), *days}))
        return named

    def remember(self, trading_days: pl.DataFrame) -> None:
        """Takes stored `sessions`, with their `exchange`, in place of calendars that take a second to build."""
        by_exchange = trading_days.sort("date").partition_by("exchange", as_dict=True, include_key=False)
        self._known = {exchange: days for (exchange,), days in by_exchange.items()}

    def sessions(self, exchange: str, start: dt.date, end: dt.date) -> pl.DataFrame:
        """`date`, `opens_at` and `closes_at` of each trading day from `start` to `end`, both included."""
        schedule = self._known.get(exchange)
        if schedule is None or start < schedule["date"][0] or end > schedule["date"][-1]:
            # Whole decades, so that nearby questions share one cached calendar.
            schedule = _schedule(exchange, max(start.year // 10 * 10, 1), max(start, end).year // 10 * 10 + 9)
        is_closure = pl.col("date").is_in(list(self.closures.get(exchange, ())))
        return schedule.filter(pl.col("date").is_between(start, end), ~is_closure)

    def last_closed(self, exchange: str, instant: dt.datetime) -> dt.date:
        """The newest trading day whose close is at or before `instant`."""
        day = instant.date()
        recent = self.sessions(exchange, day - _LONGEST_CLOSURE, day + dt.timedelta(days=1))
        last: dt.date = recent.filter(pl.col("closes_at") <= instant.astimezone(dt.UTC))["date"][-1]
        return last


def new_york_instant(day: dt.date, time: dt.time) -> dt.datetime:
    return dt.datetime.combine(day, time, NEW_YORK).astimezone(dt.UTC)


def at_new_york(day: pl.Expr, time: dt.time) -> pl.Expr:
    return day.dt.combine(time, "us").dt.replace_time_zone(NEW_YORK.key).dt.convert_time_zone("UTC")


def calendar_code(name: str) -> str | None:
    """The calendar's own code for an exchange or one of its aliases (`NASDAQ` is `XNYS`), if it has one."""
    import exchange_calendars

    name = name.strip().upper()
    known = name in exchange_calendars.get_calendar_names()
    return str(exchange_calendars.resolve_alias(name)) if known else None


@cache
def _schedule(exchange: str, first_year: int, last_year: int) -> pl.DataFrame:
    start, end = dt.date(first_year, 1, 1), dt.date(last_year, 12, 31)
    day = pl.col("date")
    days = pl.date_range(start, end, eager=True).to_frame("date")
    weekdays = days.filter(day.dt.weekday() <= 5)
    midnight = day.cast(pl.Datetime("us")).dt.replace_time_zone("UTC")
    whole_day = {"opens_at": midnight, "closes_at": midnight + dt.timedelta(days=1)}
    if exchange == ALWAYS_OPEN:
        return days.with_columns(**whole_day)
    if exchange == FOREX:
        rollover = at_new_york(day, dt.time(17))
        return weekdays.with_columns(opens_at=rollover - dt.timedelta(days=1), closes_at=rollover)

    # Imported here because it brings in pandas, which the commands that only read seldom need.
    import exchange_calendars

    # The bounds belong to the class, which the library hands out only through an instance.
    calendar = type(exchange_calendars.get_calendar(exchange, start="2024-01-02", end="2024-01-31"))
    first = max(start, calendar.bound_min().date() if calendar.bound_min() else _FIRST_TIMESTAMP)
    last = min(end, calendar.bound_max().date() if calendar.bound_max() else _LAST_TIMESTAMP)
    # Outside the years whose holidays are on record, every weekday counts: a holiday then reads as stale.
    unrecorded = weekdays.filter(~day.is_between(first, last)).with_columns(**whole_day)
    if first >= last:
        return unrecorded
    schedule = calendar(start=first, end=last).schedule.reset_index(names="date")
    recorded = pl.from_pandas(schedule[["date", "open", "close"]]).select(
        day.cast(pl.Date), opens_at=pl.col("open").cast(INSTANT), closes_at=pl.col("close").cast(INSTANT)
    )
    return pl.concat([recorded, unrecorded]).sort("date")
