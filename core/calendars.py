"""Exchanges' trading days, and the instants at which they open and close."""

import datetime as dt
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import polars as pl
from pydantic import PrivateAttr, field_validator

from regimes.core.section import Section

NYSE, FOREX, ALWAYS_OPEN = "XNYS", "24/5", "24/7"
NEW_YORK = ZoneInfo("America/New_York")
INSTANT = pl.Datetime("us", "UTC")
CALENDAR_YEAR = 365.25
# Calendars are built only for years that a daily bar can be from, whatever a broken date says.
EARLIEST_SESSION = dt.date(1900, 1, 1)
IS_WEEKEND = pl.col("date").dt.weekday() > 5

# Well within what pandas can hold.
_FIRST_TIMESTAMP, _LAST_TIMESTAMP = dt.date(1800, 1, 1), dt.date(2199, 12, 31)
_USUAL_SESSIONS = 60
_LONGEST_CLOSURE = dt.timedelta(days=60)
# The zone, open and close of each market that a home can belong to. A calendar takes up to seconds to tell them.
_HOURS = {
    NYSE: "America/New_York 09:30 16:00", FOREX: "America/New_York 17:00 17:00", ALWAYS_OPEN: "UTC 00:00 00:00",
    "XTSE": "America/Toronto 09:30 16:00", "XMEX": "America/Mexico_City 08:30 15:00",
    "BVMF": "America/Sao_Paulo 10:00 18:00", "XLON": "Europe/London 08:00 16:30", "XDUB": "Europe/Dublin 08:00 16:28",
    "XETR": "Europe/Berlin 09:00 17:30", "XPAR": "Europe/Paris 09:00 17:30",
    "XAMS": "Europe/Amsterdam 09:00 17:30", "XBRU": "Europe/Brussels 09:00 17:30", "XMAD": "Europe/Madrid 09:00 17:30",
    "XLIS": "Europe/Lisbon 08:00 16:30", "XMIL": "Europe/Rome 09:00 17:30", "XWBO": "Europe/Vienna 09:00 17:30",
    "XSWX": "Europe/Zurich 09:00 17:30", "XSTO": "Europe/Stockholm 09:00 17:30", "XOSL": "Europe/Oslo 09:00 16:20",
    "XCSE": "Europe/Copenhagen 09:00 17:00", "XHEL": "Europe/Helsinki 10:00 18:30", "XWAR": "Europe/Warsaw 09:00 17:00",
    "XIST": "Europe/Istanbul 10:00 18:00", "XTAE": "Asia/Tel_Aviv 09:59 17:15",
    "XJSE": "Africa/Johannesburg 09:00 17:00", "XBOM": "Asia/Kolkata 09:15 15:30",
    "XSHG": "Asia/Shanghai 09:30 15:00", "XHKG": "Asia/Hong_Kong 09:30 16:00", "XTAI": "Asia/Taipei 09:00 13:30",
    "XKRX": "Asia/Seoul 09:00 15:30", "XTKS": "Asia/Tokyo 09:00 15:30", "XSES": "Asia/Singapore 09:00 17:00",
    "XKLS": "Asia/Kuala_Lumpur 09:00 17:00", "XBKK": "Asia/Bangkok 10:00 16:30", "XIDX": "Asia/Jakarta 09:00 15:50",
    "XASX": "Australia/Sydney 10:00 16:00", "XNZE": "Pacific/Auckland 10:00 16:45",
}  # fmt: skip
_CITIES = {"Berlin": "Frankfurt", "Rome": "Milan", "Kolkata": "Mumbai"}


class Hours(NamedTuple):
    """An exchange's usual day, in local time."""

    zone: str
    opens: dt.time
    closes: dt.time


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
            schedule, _ = _schedule(exchange, *_decades(start, end))
        days = schedule.filter(pl.col("date").is_between(start, end))
        closures = self.closures.get(exchange)
        return days.filter(~pl.col("date").is_in(list(closures))) if closures else days

    def last_closed(self, exchange: str, instant: dt.datetime) -> dt.date:
        """The newest trading day whose close is at or before `instant`."""
        day = instant.date()
        recent = self.sessions(exchange, day - _LONGEST_CLOSURE, day + dt.timedelta(days=1))
        last: dt.date = recent.filter(pl.col("closes_at") <= instant.astimezone(dt.UTC))["date"][-1]
        return last

    def holidays_warning(self, exchanges: Iterable[str], day: dt.date) -> str | None:
        """A sentence for when `day` is past the last year for which one of the exchanges' holidays are known."""
        ends = {exchange: _schedule(exchange, *_decades(day, day))[1] for exchange in sorted(exchanges)}
        if not (ended := [f"{exchange} after {end}" for exchange, end in ends.items() if end < day]):
            return None
        return (
            f"No holidays are on record for {', '.join(ended)}. The usual days and hours continue, so a holiday reads "
            "as stale: upgrade exchange_calendars, or list the holidays under [calendars.closures]."
        )


def calendar_code(name: str) -> str | None:
    """The calendar's own code for an exchange or one of its aliases (`NASDAQ` is `XNYS`), if it has one."""
    import exchange_calendars

    name = name.strip().upper()
    known = name in exchange_calendars.get_calendar_names()
    return str(exchange_calendars.resolve_alias(name)) if known else None


def hours_of(exchange: str) -> Hours:
    if exchange not in _HOURS:
        return _calendar_hours(exchange)
    zone, *times = _HOURS[exchange].split()
    return Hours(zone, *map(dt.time.fromisoformat, times))


def place_of(zone: object) -> str:
    """What follows a time of day in that zone, as in `18:00 New York`."""
    city = str(zone).rpartition("/")[2].replace("_", " ")
    return _CITIES.get(city, city)


@cache
def _calendar_hours(exchange: str) -> Hours:
    from exchange_calendars import get_calendar

    calendar = get_calendar(exchange, start="2024-01-02", end="2024-01-31")
    return Hours(str(calendar.tz), calendar.open_times[-1][1], calendar.close_times[-1][1])


def _decades(start: dt.date, end: dt.date) -> tuple[int, int]:
    """A calendar takes as long to build for a month as for decades, so nearly all questions share these years."""
    first, last = min(start.year, 2000), max(start.year, end.year, 2030)
    return max(first // 10 * 10, 1), last // 10 * 10 + 9


@cache
def _schedule(exchange: str, first_year: int, last_year: int) -> tuple[pl.DataFrame, dt.date]:
    """The sessions, and the last day among them for which holidays are on record."""
    start, end = dt.date(first_year, 1, 1), dt.date(last_year, 12, 31)
    day = pl.col("date")
    days = pl.date_range(start, end, eager=True).to_frame("date")
    if exchange == ALWAYS_OPEN:
        midnight = day.cast(INSTANT)
        return days.with_columns(opens_at=midnight, closes_at=midnight + dt.timedelta(days=1)), end
    if exchange == FOREX:
        rollover = day.dt.combine(dt.time(17), "us").dt.replace_time_zone(NEW_YORK.key).dt.convert_time_zone("UTC")
        weekdays = days.remove(IS_WEEKEND)
        return weekdays.with_columns(opens_at=rollover - dt.timedelta(days=1), closes_at=rollover), end

    # Imported here because it brings in pandas, which the commands that only read seldom need.
    from exchange_calendars import get_calendar

    first, last = max(start, _FIRST_TIMESTAMP), min(end, _LAST_TIMESTAMP)
    try:
        calendar = get_calendar(exchange, start=first, end=last)
    except ValueError:
        # Its holidays are not on record for all those years. Only an instance tells for which they are.
        calendar = get_calendar(exchange, start="2024-01-02", end="2024-01-31")
        first = max(first, calendar.bound_min().date()) if calendar.bound_min() else first
        last = min(last, calendar.bound_max().date()) if calendar.bound_max() else last
        calendar = get_calendar(exchange, start=first, end=last)
    schedule = calendar.schedule.reset_index(names="date")
    recorded = pl.from_pandas(schedule[["date", "open", "close"]]).select(
        day.cast(pl.Date), opens_at=pl.col("open").cast(INSTANT), closes_at=pl.col("close").cast(INSTANT)
    )
    before = _as_usual(days.filter(day < first), recorded.head(_USUAL_SESSIONS), str(calendar.tz))
    after = _as_usual(days.filter(day > last), recorded.tail(_USUAL_SESSIONS), str(calendar.tz))
    return pl.concat([before, recorded, after]), last


def _as_usual(days: pl.DataFrame, nearest: pl.DataFrame, zone: str) -> pl.DataFrame:
    """Sessions on the weekdays and at the local hours of most of the `nearest` recorded ones, with no holiday."""
    midnight, weekday = pl.col("date").cast(pl.Datetime("us")), pl.col("date").dt.weekday()
    local = pl.col("opens_at", "closes_at").dt.convert_time_zone(zone).dt.replace_time_zone(None)
    week = nearest.group_by(weekday=weekday).agg((local - midnight).mode().max(), count=pl.len())
    hours = (pl.col("opens_at", "closes_at") + midnight).dt.replace_time_zone(zone, ambiguous="latest")
    return (
        days.with_columns(weekday=weekday)
        .join(week.filter(pl.col("count") > pl.col("count").max() / 2), on="weekday", maintain_order="left")
        .select("date", hours.dt.convert_time_zone("UTC"))
    )
