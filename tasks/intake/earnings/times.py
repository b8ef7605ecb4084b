"""When a report comes on its own exchange's clock, and which day's snapshot is the first to know of it."""

import datetime as dt

import polars as pl

from regimes.core.calendars import INSTANT, NEW_YORK, Calendars, hours_of
from regimes.core.schemas import EARNINGS
from regimes.core.symbols import exchange_of
from regimes.tasks.intake.timing import RunTime
from regimes.tasks.sources.files.dates import in_zone
from regimes.tasks.warehouse.database import Database

DATE, ANNOUNCED, _AT = pl.col("date"), pl.col("announced_on"), pl.col("reported_at")
IS_REPORT = ANNOUNCED.is_null()
# Tokyo's morning is still the day before in New York.
KNOWN_FROM = pl.coalesce(ANNOUNCED, pl.min_horizontal(DATE, _AT.dt.convert_time_zone(NEW_YORK.key).dt.date()))
_LONGEST_CLOSURE = dt.timedelta(days=30)


def first_day_knowing(exchange: str, calendars: Calendars, time: RunTime) -> dt.date:
    """Of what is seen now: the run's day only until the next session opens, so that a replay learns nothing."""
    coming = calendars.sessions(exchange, time.day + dt.timedelta(days=1), time.day + _LONGEST_CLOSURE)
    return time.day if (coming["opens_at"] > time.now).all() else max(time.day, time.today)


def on_own_exchanges(db: Database, rows: pl.DataFrame, calendars: Calendars, time: RunTime) -> pl.DataFrame:
    """Numbered in `row`, with each time as an instant, and with `is_coming` and the day that it is `seen_on`."""
    declared = dict(db.rows("SELECT ticker, exchange FROM tickers"))
    exchanges = {name: declared.get(name, exchange_of(name)) or time.clock.exchange for name in rows["ticker"].unique()}
    local = pl.col("local_time") if "local_time" in rows else pl.lit(None, pl.Datetime("us"))
    rows = rows.select(*EARNINGS, "source", local=local, exchange=pl.col("ticker").replace_strict(exchanges))
    parts = []
    for (exchange,), part in rows.with_row_index("row").partition_by("exchange", as_dict=True).items():
        # An exchange's calendar takes a second to build, and most rows need none.
        timed = _timed(part, exchange, calendars) if part["reported_at"].count() or part["local"].count() else part
        seen_on = first_day_knowing(exchange, calendars, time) if (timed["date"] >= time.today).any() else time.today
        is_coming = (_AT > time.now).fill_null((seen_on < DATE) & (time.today <= DATE))
        parts.append(timed.with_columns(is_coming=is_coming, seen_on=seen_on).drop("local", "exchange"))
    return pl.concat(parts)


def _timed(rows: pl.DataFrame, exchange: str, calendars: Calendars) -> pl.DataFrame:
    zone = hours_of(exchange).zone
    # Setting a zone is slow, and many reports share their minute.
    instants = rows.select(pl.col("local").unique()).with_columns(instant=in_zone(pl.col("local"), zone))
    rows = rows.with_columns(_AT.fill_null(pl.col("local").replace_strict(*instants, return_dtype=INSTANT)))
    rows = rows.with_columns(date=_AT.dt.convert_time_zone(zone).dt.date().fill_null(DATE))
    sessions = calendars.sessions(exchange, *rows.select(DATE.min(), last=DATE.max()).row(0))
    close = DATE.replace_strict(sessions["date"], sessions["closes_at"], default=None, return_dtype=INSTANT)
    # On a day without a session, it comes before the next one.
    is_after = pl.when(_AT.is_not_null()).then((close <= _AT).fill_null(False))
    return rows.with_columns(pl.col("is_after_close").fill_null(is_after))
