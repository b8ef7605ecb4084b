"""What a reader must know before trusting a scan's rows."""

import datetime as dt

import polars as pl

from regimes.core.calendars import NEW_YORK, NYSE
from regimes.tasks.config import Settings
from regimes.tasks.health import due_date
from regimes.tasks.summary import listed
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.published import is_simulated, published_date
from regimes.tasks.warehouse.universe import members_on

# Holidays never keep NYSE shut for this long.
_LONGER_THAN_ANY_BREAK = dt.timedelta(days=10)
_FRIDAY = 4


def macro_verdict(db: Database, day: dt.date) -> str:
    rows = db.rows("SELECT date, market_regime, confidence FROM macro_as_of($day) WHERE confidence > 0", day=day)
    if not rows:
        return "no macro verdict"
    date, regime, confidence = rows[0]
    return f"market {regime}, confidence {confidence:.0f}" + (f" (on {date})" if date != day else "")


def cautions(db: Database, day: dt.date, universe: pl.DataFrame, settings: Settings, now: dt.datetime) -> list[str]:
    lines, published = [], published_date(db)
    if is_simulated(db):
        lines.append("The market is simulated.")
    elif day == published and _is_behind(day, settings, now):
        age = (now.astimezone(NEW_YORK).date() - day).days
        lines.append(f"Behind: the labels end on {day} (days ago: {age:,}), and a later night is due.")
    tickers = universe.sort("ticker")
    groups = {
        "Overdue inputs": db.value("SELECT overdue_inputs FROM macro_as_of($day)", day=day) or [],
        "Carried from an earlier bar, without signals": tickers.filter("is_stale")["ticker"].to_list(),
        "Dated earlier than the rest": tickers.filter(pl.col("date") < pl.max("date"))["ticker"].to_list(),
        f"Members with no label{' (ticker_coverage says why)' * (day == published)}": sorted(
            set(members_on(db, day)) - set(tickers["ticker"])
        ),
    }
    return lines + [f"{title}: {listed(names)}." for title, names in groups.items() if names]


def _is_behind(published: dt.date, settings: Settings, now: dt.datetime) -> bool:
    """Loading the exchange's calendar takes longer than a scan, so it is asked only when the answer is open."""
    grace = dt.timedelta(hours=settings.schedule.grace_hours)
    next_weekday = published + dt.timedelta(days=1 if published.weekday() < _FRIDAY else 7 - published.weekday())
    late_by = now - (dt.datetime.combine(next_weekday, settings.schedule.nightly, NEW_YORK) + grace)
    if late_by < dt.timedelta():
        return False
    has_closures = any(day > published for day in settings.calendars.closures.get(NYSE, ()))
    return (late_by > _LONGER_THAN_ANY_BREAK and not has_closures) or published < due_date(settings, now)
