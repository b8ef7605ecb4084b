"""The day that a bar belongs to, and whether a file's bars are daily at all."""

import datetime as dt
from functools import cache

import polars as pl

from regimes.core.calendars import ALWAYS_OPEN, FOREX
from regimes.core.errors import BadInputError
from regimes.core.symbols import exchange_of, is_plain
from regimes.tasks.files.dates import Moments
from regimes.tasks.files.table import Table

_SAMPLE_ROWS = 200_000
_FEWEST_GAPS = 3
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


def require_daily(table: Table, moments: Moments, ticker: pl.Expr) -> None:
    stamps = {"ticker": ticker, "day": moments.day, "wall": moments.wall}
    if "time" in table.types:
        stamps["time"] = pl.col("time")
    sample = table.frame.head(_SAMPLE_ROWS).select(**stamps).drop_nulls("day")
    if moments.has_times or "time" in table.types:
        times = sample.unique().group_by("ticker", "day").len().collect()["len"]
        # A live bar beside the day's own is a repeat. Only most days having several makes a file intraday.
        if (times > 1).sum() * 2 > len(times):
            raise BadInputError(f"it holds intraday bars, up to {times.max()!s} a day: export daily bars")
    is_same_ticker = pl.col("ticker") == pl.col("ticker").shift()
    gap = pl.col("day").cast(pl.Int32).diff()
    gaps = (
        sample.sort("ticker", "day").select(gap.filter(is_same_ticker & (gap > 0))).collect(engine="in-memory")["day"]
    )
    if len(gaps) >= _FEWEST_GAPS and (gaps >= 5).sum() >= len(gaps) * 0.8:
        usual = gaps.sort()[len(gaps) // 2]
        period = "weekly" if usual < 20 else "monthly or longer"
        raise BadInputError(f"it holds {period} bars, about {usual} days apart: export daily bars")
