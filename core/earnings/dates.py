"""The last report and the next, as they were known on a row's day."""

import datetime as dt

import polars as pl

from regimes.core.bars.histories import KEY
from regimes.core.columns import Column, Unit
from regimes.core.earnings.reports import LEEWAY

_SILENCE = dt.timedelta(150)
# An announcement replaces an earlier one, or an estimate, that is this near: both are about one report.
_SAME_REPORT, _SAME_AS_ESTIMATE = 45, 75

COLUMNS = (
    Column(
        "last_earnings_date",
        pl.Date,
        "Day of the newest report of earnings known on date, pre-announcements included",
        note=f"NULL after {_SILENCE.days} days with none, unless the company reports twice a year.",
    ),
    Column(
        "next_earnings_date",
        pl.Date,
        "Day of the next report, as announced or estimated by date",
        note="It is in the past while a report is overdue.",
    ),
    Column("is_earnings_estimated", pl.Boolean, "Whether next_earnings_date is an estimate from past reports"),
    Column(
        "days_to_earnings",
        pl.Int16,
        "Time until next_earnings_date",
        Unit.CALENDAR_DAYS,
        note="It is 0 while a report is overdue, and NULL for a ticker with no dates.",
    ),
)

_DATE, _LAST = pl.col("date"), pl.col("last")


def dates_on(days: pl.DataFrame, reports: pl.DataFrame, earnings: pl.DataFrame) -> pl.DataFrame:
    """`COLUMNS` for each `ticker` and `date` of `days`, which is sorted by both. `reports` are those of `earnings`.

    `last_is_after_close` and `next_is_after_close` tell the hour of each report, where it is known.
    """
    newest = reports.rename({"date": "last", "is_after_close": "last_is_after_close"})
    rows = days.select(KEY).join_asof(newest, left_on="date", right_on="known_on", by="ticker", check_sortedness=False)
    rows = rows.join(_announced(earnings, newest), KEY, "left", maintain_order="left")

    is_recent = (_DATE <= _LAST + _SILENCE) | (_DATE <= pl.col("estimate") + dt.timedelta(LEEWAY))
    was_the_report = pl.col("is_early") & (pl.col("estimate") + dt.timedelta(LEEWAY) < _DATE)
    estimate = pl.when(is_recent).then(pl.when(was_the_report).then("further_estimate").otherwise("estimate"))
    is_further = (pl.col("announced") - estimate).dt.total_days() > _SAME_AS_ESTIMATE
    is_further &= _DATE <= estimate + dt.timedelta(LEEWAY)
    is_announced = pl.col("announced").is_not_null() & ~is_further.fill_null(False)
    coming = pl.when(is_announced).then("announced").otherwise(estimate)
    return rows.select(
        "last_is_after_close",
        last_earnings_date=pl.when(is_recent).then(_LAST),
        next_earnings_date=coming,
        is_earnings_estimated=pl.when(coming.is_not_null()).then(~is_announced),
        days_to_earnings=(coming - _DATE).dt.total_days().clip(0).cast(pl.Int16),
        next_is_after_close=pl.when(is_announced).then("next_is_after_close"),
    )


def _announced(earnings: pl.DataFrame, newest: pl.DataFrame) -> pl.DataFrame:
    """For each `ticker` and `date`, the soonest report that stood `announced` then."""
    announced, known_on = pl.col("announced"), pl.col("known_on")
    told = earnings.drop_nulls("announced_on").select(
        "ticker", "known_on", announced="date", next_is_after_close="is_after_close"
    )
    moves = told.join(told, "ticker", suffix="_later").filter(
        pl.col("known_on_later") > known_on,
        (pl.col("announced_later") - announced).dt.total_days().abs() < _SAME_REPORT,
    )
    moved = moves.group_by("ticker", "known_on", "announced").agg(moved_on=pl.min("known_on_later"))
    first = pl.max_horizontal(known_on, announced - _SILENCE)
    last = pl.min_horizontal(pl.col("moved_on") - dt.timedelta(1), announced + dt.timedelta(LEEWAY))
    # Until its day, only the report itself ends it. After that, one that came a little early has.
    answered_from = pl.when(announced >= _DATE).then(announced).otherwise(announced - dt.timedelta(LEEWAY))
    return (
        told.join(moved, ["ticker", "known_on", "announced"], "left")
        .select("ticker", "announced", "next_is_after_close", date=pl.date_ranges(first, last))
        .explode("date")
        .drop_nulls("date")
        .sort(*KEY, "announced", "next_is_after_close", nulls_last=True)
        .join_asof(
            newest.select("ticker", "known_on", "last"),
            left_on="date",
            right_on="known_on",
            by="ticker",
            check_sortedness=False,
        )
        .remove(answered_from <= _LAST)
        # Where no reports come in, one that is not seen is not overdue.
        .filter((announced >= _DATE) | (_DATE <= _LAST + _SILENCE))
        .unique(KEY, keep="first")
        .select(*KEY, "announced", "next_is_after_close")
    )
