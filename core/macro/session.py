"""Where an instant falls in New York's trading day, and how much Asia and Europe matter then."""

import datetime as dt

import polars as pl

from regimes.core.calendars import NYSE, Calendars, at_new_york
from regimes.core.macro.inputs import AS_OF
from regimes.core.macro.labels import Relevance, Session, first_match
from regimes.core.macro.settings import Sessions

_RISK_NOTES = {
    Session.PRE_MARKET.value: "Pre-market: trading is thin, and the open may gap away from these prices.",
    Session.REGULAR.value: "Regular session: liquidity is normal, and today's US bars are not yet counted.",
    Session.AFTER_HOURS.value: "After hours: spreads are wide, and earnings news can move prices sharply.",
    Session.CLOSED.value: "Market closed: orders wait for the next open, which may gap on news.",
}


def with_session(days: pl.DataFrame, hours: Sessions, calendars: Calendars) -> pl.DataFrame:
    """Add `session_context`, `risk_note` and `relevance` to a timeline that has the regions' moves."""
    day, opens, closes = pl.col("date"), pl.col("opens_at"), pl.col("closes_at")
    sessions = calendars.sessions(NYSE, days["date"][0], days["date"][-1])
    session = first_match(
        (AS_OF.is_between(at_new_york(day, hours.pre_market_from), opens, "left"), Session.PRE_MARKET),
        (AS_OF.is_between(opens, closes, "left"), Session.REGULAR),
        (AS_OF.is_between(closes, at_new_york(day, hours.after_hours_until), "left"), Session.AFTER_HOURS),
        otherwise=Session.CLOSED,
    )
    context = pl.col("session_context")
    has_no_region = pl.col("asia_move").is_null() & pl.col("europe_move").is_null()
    relevance = first_match(
        (has_no_region | (context == Session.CLOSED.value), Relevance.NONE),
        (AS_OF.lt(opens), Relevance.HIGH),
        (AS_OF.lt(opens + dt.timedelta(minutes=hours.opening_minutes)), Relevance.MEDIUM),
        otherwise=Relevance.LOW,
    )
    return (
        days.join(sessions, on="date", how="left", maintain_order="left")
        .with_columns(session_context=session)
        .with_columns(risk_note=context.replace_strict(_RISK_NOTES, return_dtype=pl.String), relevance=relevance)
    )
