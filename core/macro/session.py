"""Where an instant falls in New York's trading day."""

import polars as pl

from regimes.core.calendars import NYSE, Calendars, at_new_york
from regimes.core.columns import Column, label
from regimes.core.macro.known import WHEN
from regimes.core.macro.labels import Session
from regimes.core.macro.thresholds import Sessions
from regimes.core.vocabulary import first_match

SESSION_COLUMNS = (
    label("session_context", Session, "New York at as_of"),
    Column("risk_note", pl.String, "A caution about trading in that session"),
)
_RISK_NOTES = {
    Session.PRE_MARKET.value: "Pre-market: trading is thin, and the open may gap away from these prices.",
    Session.REGULAR.value: "Regular session: liquidity is normal, and today's US bars are not yet counted.",
    Session.AFTER_HOURS.value: "After hours: spreads are wide, and earnings news can move prices sharply.",
    Session.CLOSED.value: "Market closed: orders wait for the next open, which may gap on news.",
}


def with_session(days: pl.DataFrame, hours: Sessions, calendars: Calendars) -> pl.DataFrame:
    """Adds the `SESSION_COLUMNS` to a timeline, and the day's `opens_at` and `closes_at`."""
    day, opens, closes = pl.col("date"), pl.col("opens_at"), pl.col("closes_at")
    sessions = calendars.sessions(NYSE, days["date"][0], days["date"][-1])
    session = first_match(
        (WHEN.is_between(at_new_york(day, hours.pre_market_from), opens, "left"), Session.PRE_MARKET),
        (WHEN.is_between(opens, closes, "left"), Session.REGULAR),
        (WHEN.is_between(closes, at_new_york(day, hours.after_hours_until), "left"), Session.AFTER_HOURS),
        otherwise=Session.CLOSED,
    )
    days = days.join(sessions, on="date", how="left", maintain_order="left")
    return days.with_columns(session_context=session, risk_note=session.replace_strict(_RISK_NOTES))
