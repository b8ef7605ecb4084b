"""The day that a bar belongs to, and that there is one bar a day."""

import datetime as dt
from functools import cache

import polars as pl

from regimes.core.bars.spacing import refuse_longer_than_daily
from regimes.core.calendars import ALWAYS_OPEN, FOREX
from regimes.core.errors import BadInputError
from regimes.core.symbols import exchange_of, is_plain
from regimes.tasks.sources.files.dates import DateColumn
from regimes.tasks.sources.files.table import FileTable

_FRIDAY, _SATURDAY, _SUNDAY = 5, 6, 7
_EARLIEST_EVE = 10  # midnight in Auckland is 11:00 UTC
_MOST_TIMES = 3  # a daily bar's stamp moves with the clocks, and a live bar may stand beside it


def require_daily(table: FileTable, moments: DateColumn, ticker: pl.Expr) -> None:
    clock = {"clock": moments.wall.dt.time()} if moments.has_times else {}
    if "time" in table.types:
        clock["time"] = pl.col("time")
    bars = table.frame.select(ticker=ticker, date=moments.day, **clock).drop_nulls(["ticker", "date"])
    if clock:
        _refuse_intraday(table, bars, list(clock))
    refuse_longer_than_daily(table.collect(bars) if table.is_in_memory else bars)


def _refuse_intraday(table: FileTable, bars: pl.LazyFrame, clock: list[str]) -> None:
    """Cheap totals pick the tickers whose every day needs a look."""
    date, times, several = pl.col("date"), pl.col("times"), pl.col("several")
    is_crowded = pl.business_day_count(date.min(), date.max()) + 1 < pl.len()
    tickers = table.collect(bars.group_by("ticker").agg(times=pl.struct(clock).n_unique(), is_crowded=is_crowded))
    suspects = tickers.filter((times > _MOST_TIMES) | ((times > 1) & pl.col("is_crowded")))["ticker"]
    if suspects.is_empty():
        return
    days = bars.filter(pl.col("ticker").is_in(suspects.implode())).unique().group_by("ticker", "date").len("times")
    found = table.collect(days.group_by("ticker").agg(times.max(), several=(times > 1).sum(), days=pl.len()))
    # One day with two bars is a repeat, unless the file holds nothing else.
    is_usual = (several * 2 > pl.col("days")) & ((several > 1) | (tickers.height == 1))
    found = found.filter((times > _MOST_TIMES) | is_usual).sort("ticker")
    if found.height:
        ticker, most, *_ = found.row(0)
        raise BadInputError(f"it holds intraday bars for {ticker}, up to {most} a day: export daily bars")


def trading_day(table: FileTable, moments: DateColumn, ticker: pl.Expr) -> pl.Expr:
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
