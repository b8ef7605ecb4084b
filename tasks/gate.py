"""Chooses a run's date, and decides whether enough of the universe is current to publish."""

import datetime as dt

import polars as pl

from regimes.core.calendars import NEW_YORK, NYSE, Calendars
from regimes.core.coverage import Coverage, measure_coverage
from regimes.core.errors import RegimesError
from regimes.core.schemas import IS_VALID_BAR
from regimes.tasks.context import Context
from regimes.tasks.warehouse.published import published_date
from regimes.tasks.warehouse.universe import IS_MEMBER_ON_DAY, everyone

# How far before the newest bar an offline run looks for a day that passes.
_SEARCH = dt.timedelta(days=45)


class GateError(RegimesError):
    """Too little of the universe is current. What came is kept, and nothing is published."""


def choose_date(context: Context) -> None:
    last_closed = context.settings.calendars.last_closed(NYSE, context.settled_by)
    if context.request.as_of:
        context.run.as_of = context.request.as_of
    else:
        newest = _newest_passing_day(context) if context.request.offline else None
        context.run.as_of = max(newest or last_closed, published_date(context.db) or dt.date.min)


def check_gate(context: Context) -> None:
    last_bars = context.db.frame(
        """
        SELECT ticker, last_date AS date FROM tickers WHERE last_date <= $day
        UNION ALL
        SELECT ticker, max(date) FROM prices SEMI JOIN (FROM tickers WHERE last_date > $day) USING (ticker)
        WHERE date <= $day GROUP BY ticker
        """,
        day=context.as_of,
    )
    coverage = context.run.coverage = _coverage(context, last_bars, context.as_of)
    if coverage.passes(context.settings.gate):
        return
    problem = (
        f"only {coverage} on {context.as_of}, and the gate needs {context.settings.gate.min_current:.0%}"
        if coverage.active
        else f"no ticker has a recent bar on {context.as_of}"
    )
    if not context.request.allow_partial:
        raise GateError(
            f"{problem}. What came is kept; `regimes status` says more, and --allow-partial publishes anyway"
        )
    context.run.notes.append(f"published with --allow-partial: {problem}")


def _coverage(context: Context, bars: pl.DataFrame, day: dt.date) -> Coverage:
    members = context.db.rows(
        f"""
        SELECT ticker, exchange, max(date) FROM tickers LEFT JOIN (FROM bars WHERE date <= $day) USING (ticker)
        WHERE ticker IN (SELECT ticker FROM universe_membership WHERE {IS_MEMBER_ON_DAY})
        GROUP BY ALL ORDER BY ticker
        """,
        bars=bars,
        day=day,
    )
    settings = context.settings
    return measure_coverage(
        members, context.undelivered, day, context.cutoff_on(day), settings.calendars, settings.gate
    )


def _newest_passing_day(context: Context) -> dt.date | None:
    """The newest day with a bar, if none passes: the gate then says why."""
    members, day = everyone(context.db), pl.col("date")
    recent = [context.db.frame("SELECT ticker, last_date AS date FROM tickers WHERE bars > 0").lazy()]
    if in_files := [ticker for ticker in members if ticker in context.staged.price_rows]:
        delivered = context.staged.prices(in_files).filter(IS_VALID_BAR, day <= context.now.date())
        recent.append(delivered.select("ticker", "date"))
    bars = pl.concat(recent).filter(pl.col("ticker").is_in(members))
    newest = bars.select(day.max()).collect().item()
    if newest is None:
        return None
    last_bars = bars.filter(day >= newest - 2 * _SEARCH).collect()
    days = [
        candidate
        for candidate in last_bars.filter(day >= newest - _SEARCH)["date"].unique().sort(descending=True)
        if has_ended(context.settings.calendars, candidate, context.settled_by)
    ]
    passing = (day for day in days if _coverage(context, last_bars, day).passes(context.settings.gate))
    return next(passing, days[0] if days else None)


def has_ended(calendars: Calendars, day: dt.date, instant: dt.datetime) -> bool:
    """Whether `day` has begun in New York, and NYSE has closed if it opened."""
    closes = calendars.sessions(NYSE, day, day)["closes_at"]
    return day <= instant.astimezone(NEW_YORK).date() and (closes <= instant).all()
