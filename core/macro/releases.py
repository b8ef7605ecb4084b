"""Release rules, and the instants at which they say that values come out."""

import datetime as dt
from functools import cache
from typing import Annotated, Literal

import polars as pl
from pydantic import AfterValidator, Field, NaiveDatetime

from regimes.core.calendars import INSTANT, NEW_YORK
from regimes.core.clock import US_CLOCK
from regimes.core.section import Section


def _refuse_zone(time: dt.time) -> dt.time:
    if time.tzinfo is not None:
        raise ValueError("give the time of day without a zone")
    return time


def _refuse_small_hours(time: dt.time) -> dt.time:
    if dt.time(1) <= time < dt.time(3):
        raise ValueError("times from 01:00 to 02:59 are skipped or repeated when the clocks change")
    return time


LocalTime = Annotated[dt.time, AfterValidator(_refuse_zone)]
SteadyTime = Annotated[LocalTime, AfterValidator(_refuse_small_hours)]
Days = Annotated[int, Field(ge=1, le=5000)]


class ReleaseRule(Section):
    """When a series' values become public."""

    frequency: Literal["daily", "monthly"]
    """`daily` follows federal business days; `monthly` follows vintages, and is estimated without them."""
    time: SteadyTime = dt.time(8, 30)
    """New York time of the release."""
    business_days_later: Annotated[int, Field(ge=0, le=60)] = 1
    """Daily: federal business days from the observation to its release."""
    months_later: Annotated[int, Field(ge=1, le=24)] = 1
    """Monthly: months from the observation to its estimated release."""
    day: Annotated[int, Field(ge=1, le=28)] = 24
    """Monthly: day of the month of the estimated release."""
    delays: dict[dt.date, NaiveDatetime] = {}
    """Observations that came out late, in New York time, as `2025-09-01 = 2025-12-05T10:00:00`. Known ones ship."""
    overdue_after: Days | None = None
    """This series' own overdue limit: business days if daily, calendar days if monthly."""
    missing_after: Days | None = None
    """This series' own age in days beyond which it is missing."""

    @property
    def is_monthly(self) -> bool:
        return self.frequency == "monthly"


def new_york_date(instant: pl.Expr) -> pl.Expr:
    return instant.dt.convert_time_zone(NEW_YORK.key).dt.date()


def add_federal_days(day: pl.Expr, count: int) -> pl.Expr:
    return day.dt.add_business_days(count, holidays=_federal_holidays(), roll="backward" if count else "forward")


def release_on(day: pl.Expr, rule: ReleaseRule | None) -> pl.Expr:
    """The release instant on a given day. Without a rule, the day's start serves to order and defer rows."""
    return US_CLOCK.instants(day, rule.time if rule else dt.time(0))


def scheduled_release(observation_date: pl.Expr, rule: ReleaseRule | None) -> pl.Expr:
    """When an observation first comes out, judging by its date and the known delays."""
    if rule is None:
        day = observation_date
    elif rule.is_monthly:
        day = observation_date.dt.month_start().dt.offset_by(f"{rule.months_later}mo{rule.day - 1}d")
    else:
        day = add_federal_days(observation_date, rule.business_days_later)
    if rule is None or not rule.delays:
        return release_on(day, rule)
    delays = {observed: US_CLOCK.instant(late.date(), late.time()) for observed, late in rule.delays.items()}
    observed = observation_date.dt.month_start() if rule.is_monthly else observation_date
    return pl.max_horizontal(release_on(day, rule), observed.replace_strict(delays, default=None, return_dtype=INSTANT))


@cache
def _federal_holidays() -> list[dt.date]:
    # Imported here because the commands that only read seldom need pandas.
    from pandas.tseries.holiday import USFederalHolidayCalendar

    return list(USFederalHolidayCalendar().holidays("1950-01-01", "2099-12-31").date)
