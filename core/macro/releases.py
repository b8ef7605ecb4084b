"""The instants at which a release rule says that values come out."""

import datetime as dt
from functools import cache

import polars as pl

from regimes.core.calendars import NEW_YORK, at_new_york
from regimes.core.macro.settings import ReleaseRule


def new_york_date(instant: pl.Expr) -> pl.Expr:
    return instant.dt.convert_time_zone(NEW_YORK.key).dt.date()


def add_federal_days(day: pl.Expr, count: int) -> pl.Expr:
    return day.dt.add_business_days(count, holidays=_federal_holidays(), roll="backward" if count else "forward")


def release_on(day: pl.Expr, rule: ReleaseRule | None) -> pl.Expr:
    """The release instant on a given day. Without a rule, the day's start serves to order and defer rows."""
    return at_new_york(day, rule.time if rule else dt.time(0))


def scheduled_release(observation_date: pl.Expr, rule: ReleaseRule | None) -> pl.Expr:
    """When an observation first comes out, judging by its date alone."""
    if rule is None:
        day = observation_date
    elif rule.is_monthly:
        day = observation_date.dt.month_start().dt.offset_by(f"{rule.months_later}mo{rule.day - 1}d")
    else:
        day = add_federal_days(observation_date, rule.business_days_later)
    return release_on(day, rule)


@cache
def _federal_holidays() -> list[dt.date]:
    # Imported here because the commands that only read seldom need pandas.
    from pandas.tseries.holiday import USFederalHolidayCalendar

    return list(USFederalHolidayCalendar().holidays("1950-01-01", "2099-12-31").date)
