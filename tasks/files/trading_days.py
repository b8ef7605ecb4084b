"""The day that a bar belongs to."""

import datetime as dt
from functools import cache

import polars as pl

from regimes.core.calendars import ALWAYS_OPEN, FOREX
from regimes.core.symbols import exchange_of, is_plain
from regimes.tasks.files.dates import Moments
from regimes.tasks.files.table import Table

_FRIDAY, _SATURDAY, _SUNDAY = 5, 6, 7
_EARLIEST_EVE = 10  # midnight in Auckland is 11:00 UTC


def trading_day(table: Table, moments: Moments, ticker: pl.Expr) -> pl.Expr:
    """The day as written, unless the stamp is in another zone than the exchange's or on the session's eve."""
    wall, instant = moments.wall, moments.instant
    if not moments.has_times:
        return moments.day
    is_timed, weekday = wall.dt.time() != dt.time(), wall.dt.weekday()
    is_late = wall.dt.hour() >= _EARLIEST_EVE
    weekdays = (
        table.frame.select(ticker=ticker, is_timed=is_timed, weekday=pl.when(is_late).then(weekday))
        .filter("is_timed")
        .group_by("ticker")
        .agg((pl.col("weekday") == day).sum().alias(str(day)) for day in (_FRIDAY, _SATURDAY, _SUNDAY))
        .drop_nulls("ticker")
        .collect()
    )
    zones: dict[str, list[str]] = {}
    on_the_eve = []
    for symbol, fridays, saturdays, sundays in weekdays.rows():
        if zone := _zone_of(symbol):
            zones.setdefault(zone, []).append(symbol)
        elif sundays > fridays + saturdays and (is_plain(symbol) or "=" in symbol):
            on_the_eve.append(symbol)
    day = moments.day
    if on_the_eve:
        day = pl.when(ticker.is_in(on_the_eve) & is_late).then(day + dt.timedelta(days=1)).otherwise(day)
        table.notes["days"] = "stamps run from Sunday evening, so each bar belongs to the next day"
    if instant is None:
        return day
    for zone, symbols in zones.items():
        local = instant.dt.convert_time_zone(zone).dt.date()
        day = pl.when(ticker.is_in(symbols) & is_timed & instant.is_not_null()).then(local).otherwise(day)
        table.notes["days"] = "in each exchange's own time zone"
    return day


def _zone_of(symbol: str) -> str | None:
    exchange = None if is_plain(symbol) else exchange_of(symbol)
    return None if exchange is None or exchange in (FOREX, ALWAYS_OPEN) else _exchange_zone(exchange)


@cache
def _exchange_zone(exchange: str) -> str:
    import exchange_calendars  # brings in pandas

    return str(exchange_calendars.get_calendar(exchange, start="2024-01-02", end="2024-01-31").tz)
