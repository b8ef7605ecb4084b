"""What the user's list of dates says: which reports came, which is next, and which stored ones were wrong."""

import datetime as dt

import polars as pl

from regimes.core.calendars import INSTANT
from regimes.tasks.intake.earnings.times import ANNOUNCED, DATE, IS_REPORT, KNOWN_FROM

_SAME_QUARTER = dt.timedelta(days=45)


def facts(rows: pl.DataFrame, day: dt.date) -> pl.DataFrame:
    """The reports that have come by that day, and the announcements whose own day the list states."""
    stated = rows.filter(~IS_REPORT)
    reports = rows.filter(~pl.col("is_coming"), ~pl.col("row").is_in(_moved(stated).implode()))
    reports = reports.with_columns(announced_on=pl.lit(None, pl.Date)).filter(day >= KNOWN_FROM)
    # A date alone adds nothing to a row that says when on that day.
    is_bare = pl.col("is_after_close").is_null()
    bare = reports.filter(is_bare).join(timed := reports.filter(~is_bare), on=["ticker", "date"], how="anti")
    return pl.concat([timed, bare, _as_announced(stated.filter(day >= ANNOUNCED), ANNOUNCED)])


def _moved(stated: pl.DataFrame) -> pl.Series:
    """The rows for whose quarter another day was announced before theirs came."""
    later, shift = stated.select("ticker", moved_to=DATE, moved_on=ANNOUNCED).unique(), pl.col("moved_to") - DATE
    is_in_time = pl.col("moved_on").is_between(ANNOUNCED, DATE, "none")
    is_near = shift.abs().is_between(dt.timedelta(), _SAME_QUARTER, "none")
    return stated.lazy().join(later.lazy(), on="ticker").filter(is_in_time, is_near).select("row").collect()["row"]


def nearest_coming(rows: pl.DataFrame) -> pl.DataFrame:
    """As announcements that are seen now. Later quarters wait, since a ticker's newest announcement has the say."""
    nearest = rows.filter("is_coming").sort("date", "is_after_close", nulls_last=True).unique("ticker", keep="first")
    return _as_announced(nearest.filter(IS_REPORT), pl.min_horizontal("seen_on", DATE))


def _as_announced(rows: pl.DataFrame, day: pl.Expr) -> pl.DataFrame:
    return rows.with_columns(announced_on=day, reported_at=pl.lit(None, INSTANT))


def contradicted(unlisted: pl.DataFrame, rows: pl.DataFrame, day: dt.date) -> pl.DataFrame:
    """Of the rows from earlier files that the list lacks, those which it would hold if they were right."""
    if unlisted.is_empty():
        return unlisted
    spans = rows.group_by("ticker", file="source").agg(first=DATE.min(), last=DATE.max())
    last, is_its_file = pl.col("last"), pl.col("file") == pl.col("source")
    is_spanned = DATE.is_between("first", pl.when(is_its_file).then(last + _SAME_QUARTER).otherwise(last))
    reports = unlisted.filter(IS_REPORT).join(spans, on="ticker").filter(is_spanned).select(unlisted.columns)

    announced, stated = unlisted.filter(~IS_REPORT), rows.filter(day >= ANNOUNCED)
    restated = (announced.join(stated, on=["ticker", key], how="semi") for key in ("date", "announced_on"))
    pending = announced.filter(day < DATE).join(rows, on=["ticker", "source"], how="semi")
    # One that was moved stays, as what was known then. Beside a report that has come, it would stand for another.
    instead = pl.col("date_right")
    kept = pending.join(rows, on="ticker").filter(instead > day, (instead - DATE).abs() < _SAME_QUARTER)
    return pl.concat([reports, *restated, pending.join(kept, on=["ticker", "date", "announced_on"], how="anti")])
