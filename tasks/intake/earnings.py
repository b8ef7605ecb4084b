"""Validates dates of earnings, tells reports from announcements, and merges them into the stored ones.

A provider says which of its rows are announcements, and only ever adds. The user's files are a list, which has the say
over what earlier files said of the same days.
"""

import datetime as dt
from collections.abc import Collection

import polars as pl

from regimes.core.bars.validity import Between, Present
from regimes.core.calendars import NEW_YORK, NYSE, Calendars, zone_of
from regimes.core.prose import listed, many
from regimes.core.schemas import EARNINGS
from regimes.core.symbols import exchange_of
from regimes.tasks.home.outcome import Outcome, counted, noted
from regimes.tasks.intake.expectations import IS_READABLE, CheckSettings, Judged, judge, rejecting
from regimes.tasks.intake.timing import RunTime
from regimes.tasks.settings import Settings
from regimes.tasks.sources import providers
from regimes.tasks.sources.files.dates import in_zone
from regimes.tasks.sources.interface import Dataset
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.draft import Draft
from regimes.tasks.warehouse.earnings import add_earnings, set_earnings_aside, stored_earnings
from regimes.tasks.warehouse.pending import Cause, queue

AWAITED = "earnings_awaited"
"""Counts the rows of files that will be reports when their day has come."""
_VALUES = EARNINGS.names()
_FURTHEST_DAYS = 2 * 366
_SAME_QUARTER = dt.timedelta(days=45)
_LONGEST_CLOSURE = dt.timedelta(days=30)
_DATE, _ANNOUNCED = pl.col("date"), pl.col("announced_on")
_IS_REPORT = _ANNOUNCED.is_null()
# Tokyo's morning is still the day before in New York.
_KNOWN_FROM = pl.coalesce(
    _ANNOUNCED, pl.min_horizontal(_DATE, pl.col("reported_at").dt.convert_time_zone(NEW_YORK.key).dt.date())
)


def check_earnings(rows: pl.DataFrame, settings: CheckSettings, time: RunTime) -> list[Judged]:
    checks = [
        IS_READABLE,
        rejecting("missing_ticker", Present("ticker_length")),
        rejecting("missing_date", Present("days_ahead")),
        rejecting("future_date", Between("days_ahead", high=_FURTHEST_DAYS)),
        rejecting("announced_after_report", Between("days_of_notice", low=0)),
    ]
    measures = {
        "ticker_length": pl.col("ticker").str.len_bytes(),  # a number is far quicker to judge than a text
        "days_ahead": (_DATE - time.now.date()).dt.total_days(),
        "days_of_notice": (_DATE - _ANNOUNCED).dt.total_days(),
    }
    return [judge(Dataset.EARNINGS, rows, checks, measures)]


def first_day_knowing(exchange: str, calendars: Calendars, time: RunTime) -> dt.date:
    """Of what is seen now: the run's day until the next session opens, so that a replay learns nothing."""
    coming = calendars.sessions(exchange, time.day + dt.timedelta(days=1), time.day + _LONGEST_CLOSURE)
    return time.day if (coming["opens_at"] > time.now).all() else max(time.day, time.now.astimezone(NEW_YORK).date())


def store_earnings(
    db: Draft, valid: pl.DataFrame, settings: Settings, time: RunTime, replace: Collection[str], *, is_live: bool
) -> Outcome:
    """`valid` is `EARNINGS` with a `source`. What is stored of a ticker in `replace` makes way for its new rows."""
    if valid.is_empty():
        return Outcome()
    rows = _on_own_exchanges(db, valid, settings.calendars, time)
    stored = stored_earnings(db, rows["ticker"].unique())
    is_replaced = pl.col("ticker").is_in(list(replace))
    is_own = pl.col("source") == rows["source"][0] if is_live else ~pl.col("source").is_in(list(providers()))
    own = stored.filter(is_own)

    if is_live:
        listed_rows, seen = rows.filter(_IS_REPORT), rows.filter(~_IS_REPORT)
        facts = listed_rows.filter(time.day >= _KNOWN_FROM)
        waiting, awaited, gone = len(listed_rows) - len(facts), 0, own.clear()
    else:
        facts, seen = _facts_of_files(rows, time), _nearest_coming(rows)
        is_used = pl.col("row").is_in(pl.concat([facts["row"], seen["row"]]).implode())
        waiting, awaited = len(rows.filter(_DATE > time.day, ~is_used)), len(rows.filter("is_coming"))
        awaited += len(rows.filter(~pl.col("is_coming"), _DATE > time.day))
        gone = _contradicted(_without(own, facts), rows, time.day)
    seen = _changed(seen, _without(own, gone).filter(~is_replaced))
    # Of two that were announced for one day's snapshot, the later has the say.
    gone = pl.concat([gone, _without(own, facts).join(seen, on=["ticker", "announced_on"], how="semi")])
    delivered = pl.concat([facts, seen], how="diagonal")
    replaced = stored.filter(is_replaced, is_own | (not is_live)).join(delivered, on="ticker", how="semi")
    gone = pl.concat([gone, replaced.filter(~is_own)])
    gone = pl.concat([_without(gone.filter(is_own), delivered), gone.filter(~is_own)])
    gone = pl.concat([gone, _without(replaced, delivered)]).unique(maintain_order=True)
    new = _without(delivered, own).unique(_VALUES, keep="first", maintain_order=True)

    set_earnings_aside(db, gone, "replaced")
    add_earnings(db, new)
    _queue(db, new, Cause.LATE_DATA, settings, time)
    _queue(db, gone, Cause.RESTATEMENT, settings, time)
    count = new["row"].n_unique()
    outcome = counted(Dataset.EARNINGS, stored=count, repeated=len(valid) - count - waiting, deferred=waiting)
    if not gone.is_empty():
        names = listed(gone["ticker"].unique().sort())
        outcome += noted(f"{names}: the new earnings dates replace {many(len(gone), 'stored one')}, now in quarantine")
    return outcome + Outcome({AWAITED: awaited} if awaited else {})


def _on_own_exchanges(db: Database, rows: pl.DataFrame, calendars: Calendars, time: RunTime) -> pl.DataFrame:
    """Each time as an instant, with its exchange's date and side of the close, and whether it `is_coming`."""
    declared = dict(db.rows("SELECT ticker, exchange FROM tickers"))
    exchanges = {name: declared.get(name) or exchange_of(name) or NYSE for name in rows["ticker"].unique()}
    local = pl.col("local_time") if "local_time" in rows else pl.lit(None, pl.Datetime("us"))
    rows = rows.select(*_VALUES, "source", local.alias("local"), exchange=pl.col("ticker").replace(exchanges))
    today, instant, parts = time.now.astimezone(NEW_YORK).date(), pl.col("reported_at"), []
    for (exchange,), part in rows.with_row_index("row").partition_by("exchange", as_dict=True).items():
        if part["reported_at"].count() or part["local"].count():
            part = _timed(part, exchange, calendars)
        has_future = (part["date"] >= today).any()
        seen_on = first_day_knowing(exchange, calendars, time) if has_future else today
        is_coming = ((_DATE > seen_on) & (_DATE >= today)) | (instant > time.now).fill_null(False)
        parts.append(part.with_columns(is_coming=is_coming, seen_on=seen_on))
    return pl.concat(parts).sort("row")


def _timed(rows: pl.DataFrame, exchange: str, calendars: Calendars) -> pl.DataFrame:
    instant, zone = pl.col("reported_at"), zone_of(exchange)
    rows = rows.with_columns(instant.fill_null(in_zone(pl.col("local"), zone)))
    rows = rows.with_columns(date=instant.dt.convert_time_zone(zone).dt.date().fill_null(_DATE))
    sessions = calendars.sessions(exchange, *rows.select(_DATE.min(), last=_DATE.max()).row(0))
    close = _DATE.replace_strict(
        sessions["date"], sessions["closes_at"], default=None, return_dtype=EARNINGS["reported_at"]
    )
    # On a day without a session, it comes before the next one.
    is_after = pl.when(instant.is_not_null()).then((instant >= close).fill_null(False))
    return rows.with_columns(pl.col("is_after_close").fill_null(is_after))


def _facts_of_files(rows: pl.DataFrame, time: RunTime) -> pl.DataFrame:
    """The reports that have come, and the announcements whose day the files state."""
    stated = rows.filter(~_IS_REPORT)
    later = stated.select("ticker", new_date="date", moved_on="announced_on").unique()
    is_moved = pl.col("moved_on").is_between(_ANNOUNCED, _DATE, "none") & (pl.col("new_date") != _DATE)
    moved = stated.join(later, on="ticker").filter(is_moved, (pl.col("new_date") - _DATE).abs() < _SAME_QUARTER)
    reports = rows.filter(~pl.col("is_coming"), ~pl.col("row").is_in(moved["row"].implode()))
    reports = reports.with_columns(announced_on=pl.lit(None, pl.Date)).filter(time.day >= _KNOWN_FROM)
    # A date alone adds nothing to a row that says when on that day.
    is_bare = pl.col("is_after_close").is_null()
    bare = reports.filter(is_bare).join(reports.filter(~is_bare), on=["ticker", "date"], how="anti")
    return pl.concat([reports.filter(~is_bare), bare, _as_announced(stated.filter(time.day >= _ANNOUNCED), _ANNOUNCED)])


def _nearest_coming(rows: pl.DataFrame) -> pl.DataFrame:
    """The quarters after that wait, since the newest announcement has the say."""
    nearest = rows.filter("is_coming").sort("date", "is_after_close", nulls_last=True).unique("ticker", keep="first")
    return _as_announced(nearest.filter(_IS_REPORT), pl.min_horizontal("seen_on", "date"))


def _as_announced(rows: pl.DataFrame, day: pl.Expr) -> pl.DataFrame:
    return rows.with_columns(announced_on=day, reported_at=pl.lit(None, EARNINGS["reported_at"]))


def _changed(seen: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """The announcements that say something else than their ticker's newest."""
    newest = stored.filter(~_IS_REPORT).filter(_ANNOUNCED.max().over("ticker") == _ANNOUNCED)
    same = seen.join(newest, on=["ticker", "date"]).filter(
        pl.col("is_after_close").is_null() | pl.col("is_after_close").eq_missing(pl.col("is_after_close_right"))
    )
    return seen.join(same, on="row", how="anti")


def _contradicted(unlisted: pl.DataFrame, rows: pl.DataFrame, day: dt.date) -> pl.DataFrame:
    """Of the stored rows that the files lack, those which they would list if they were right."""
    spans = rows.group_by("ticker", file="source").agg(first=_DATE.min(), last=_DATE.max())
    first, last, is_its_file = pl.col("first"), pl.col("last"), pl.col("file") == pl.col("source")
    is_spanned = _DATE.is_between(first, pl.when(is_its_file).then(last + _SAME_QUARTER).otherwise(last))
    # An announcement that was moved, or overtaken by its report, stays: it is what was known at the time.
    is_cancelled = is_its_file & (_DATE > day) & (last < _ANNOUNCED)
    gone = unlisted.join(spans, on="ticker").filter(pl.when(_IS_REPORT).then(is_spanned).otherwise(is_cancelled))
    stated = rows.filter(~_IS_REPORT)
    restated = (
        unlisted.filter(~_IS_REPORT).join(stated, on=["ticker", key], how="semi") for key in ("date", "announced_on")
    )
    return pl.concat([gone.select(unlisted.columns), *restated])


def _without(rows: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    return rows.join(others, on=_VALUES, how="anti", nulls_equal=True, maintain_order="left")


def _queue(db: Database, rows: pl.DataFrame, cause: Cause, settings: Settings, time: RunTime) -> None:
    """A ticker with no bars is computed in full when they come."""
    if rows.is_empty():
        return
    renames = settings.universe.stored_as
    held = [*db.column("SELECT ticker FROM tickers WHERE bars > 0"), *renames, *renames.values()]
    work = rows.filter(pl.col("ticker").is_in(held), time.day >= _KNOWN_FROM).group_by("ticker").agg(_KNOWN_FROM.min())
    queue(db, [(ticker, since, cause) for ticker, since in work.rows()])
