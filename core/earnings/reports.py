"""A ticker's reports in order, each with the date that it leads one to expect for the next."""

import datetime as dt
from collections.abc import Mapping

import polars as pl

from regimes.core.bars.histories import IS_SAME_TICKER, KEY
from regimes.core.clock import Clock
from regimes.core.schemas import EARNINGS

# All in days. Whole weeks keep the weekday.
_YEAR, _QUARTER = 364, 91
# A report comes this much before or after its estimate without being another event.
LEEWAY = 10
_REPEAT = 7
_LONGEST_WARNING = 40
_SHORTEST_QUARTER, _FULL_QUARTER, _LONGEST_QUARTER = 45, 84, 150
REACH = dt.timedelta(5 * _YEAR)
"""No figure of a day depends on a report that is older than this."""

_DATE = pl.col("date")
_SINCE_PREVIOUS = pl.when(IS_SAME_TICKER).then(_DATE.to_physical().diff())


def with_known_on(
    earnings: pl.DataFrame, clock: Clock, exchanges: Mapping[str, str | None] | None = None
) -> pl.DataFrame:
    """Adds to `EARNINGS` the first day whose snapshot knows each row. `exchanges` are the tickers'."""
    cutoff, exchanges = clock.cutoffs(_DATE), exchanges or {}
    for other in sorted(set(filter(None, exchanges.values())) - {clock.exchange}):
        is_listed = pl.col("ticker").is_in([ticker for ticker, exchange in exchanges.items() if exchange == other])
        # A later close's row is made a night later, so it may know its own evening.
        own = Clock.usual(other).cutoffs(_DATE)
        cutoff = pl.when(is_listed, clock.closes_later(other, _DATE)).then(own).otherwise(cutoff)
    is_too_late = (pl.col("reported_at") > cutoff).fill_null(False)
    return earnings.with_columns(
        known_on=pl.coalesce("announced_on", _DATE + pl.duration(days=is_too_late.cast(pl.Int8)))
    )


def of_days(days: pl.DataFrame) -> pl.DataFrame:
    """The same from a `ticker` and `date` for each report. With no time, the hour of the snapshot has no say."""
    return with_known_on(days.match_to_schema(EARNINGS, missing_columns="insert"), Clock())


NO_EARNINGS = of_days(EARNINGS.to_frame())


def reports_of(earnings: pl.DataFrame) -> pl.DataFrame:
    """One row for each day on which a ticker reported. Nothing in a row depends on a later report.

    `estimate` is the next report's likely date. An unexpected report `is_early` if that is still near: it was a
    pre-announcement, unless the estimate passes with nothing, and `further_estimate` then takes over.
    """
    reports = (
        earnings.filter(pl.col("announced_on").is_null())
        .select(*KEY, "known_on", "is_after_close")
        # Of one day's filings, the first snapshot to know any counts the latest.
        .sort(*KEY, "known_on", "is_after_close", descending=[False, False, False, True], nulls_last=True)
        .filter(_SINCE_PREVIOUS.ne_missing(0))
        .with_columns(is_repeat=(_SINCE_PREVIOUS <= _REPEAT).fill_null(False))
    )
    events = reports.remove("is_repeat")
    anniversaries = events.remove(_is_warning()).select("ticker", anniversary=_DATE + dt.timedelta(_YEAR))
    events = events.with_columns(
        estimate=_expected(events, anniversaries, LEEWAY + 1),
        further_estimate=_expected(events, anniversaries, _SHORTEST_QUARTER),
    )
    was_expected = IS_SAME_TICKER & ((pl.col("estimate").shift() - _DATE).dt.total_days().abs() <= LEEWAY)
    is_near = pl.col("estimate") < _DATE + dt.timedelta(_SHORTEST_QUARTER)
    events = events.with_columns(is_early=is_near & ~was_expected.fill_null(False))
    # A repeat leaves the estimates as they were, unless the estimate was for it.
    expectations = events.select(*KEY, "estimate", "further_estimate", "is_early")
    reports = reports.join_asof(expectations, on="date", by="ticker", check_sortedness=False)
    is_answered = pl.col("is_early") & (pl.col("estimate") <= _DATE + dt.timedelta(LEEWAY))
    return reports.with_columns(estimate=pl.when(is_answered).then("further_estimate").otherwise("estimate"))


def _is_warning() -> pl.Expr:
    """In hindsight: it came before a quarter was up, and shortly before a report that closed the matter."""
    is_last = _SINCE_PREVIOUS.shift(-1).fill_null(_YEAR) >= _LONGEST_WARNING
    lead = (pl.when(is_last).then(_DATE).backward_fill() - _DATE).dt.total_days()
    return lead.is_between(1, _LONGEST_WARNING - 1) & (_SINCE_PREVIOUS < _FULL_QUARTER).fill_null(False)


def _expected(events: pl.DataFrame, anniversaries: pl.DataFrame, least_days: int) -> pl.Series:
    """After each event, the first anniversary that is far enough off. If the year before has none, a quarter on."""
    soonest = _DATE + dt.timedelta(least_days)
    found = events.with_columns(soonest=soonest).join_asof(
        anniversaries,
        left_on="soonest",
        right_on="anniversary",
        by="ticker",
        strategy="forward",
        check_sortedness=False,
    )
    away = (pl.col("anniversary") - _DATE).dt.total_days()
    is_half_yearly = (_SINCE_PREVIOUS > _LONGEST_QUARTER) & (away < _YEAR - _LONGEST_QUARTER)
    still_due = _DATE.shift() + dt.timedelta(_QUARTER)
    return found.select(
        pl.when((away <= _LONGEST_QUARTER) | is_half_yearly)
        .then("anniversary")
        .when(_SINCE_PREVIOUS >= _LONGEST_WARNING, still_due >= soonest)
        .then(still_due)
        .otherwise(_DATE + dt.timedelta(_QUARTER))
    ).to_series()
