"""What a reader must know before trusting a scan's rows."""

import datetime as dt

import polars as pl

from regimes.tasks.summary import listed
from regimes.tasks.verdict.edition import Edition
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.published import is_simulated, published_date
from regimes.tasks.warehouse.universe import members_on


def macro_verdict(db: Database, day: dt.date) -> str:
    rows = db.rows("SELECT date, market_regime, confidence FROM macro_as_of($day) WHERE confidence > 0", day=day)
    if not rows:
        return "no macro verdict"
    date, regime, confidence = rows[0]
    return f"market {regime}, confidence {confidence:.0f}" + (f" (on {date})" if date != day else "")


def cautions(db: Database, day: dt.date, universe: pl.DataFrame, now: dt.datetime) -> list[str]:
    lines, published = [], published_date(db)
    if is_simulated(db):
        lines.append("The market is simulated.")
    elif day == published and Edition(db).lacks_a_night(now):
        lines.append(f"Behind: the labels end on {day}, and the market has traded since: run `regimes run`.")
    tickers = universe.sort("ticker")
    earlier = tickers.filter(pl.col("date") < day)["ticker"].to_list()
    groups = {
        "Overdue inputs": db.value("SELECT overdue_inputs FROM macro_as_of($day)", day=day) or [],
        "Carried from an earlier bar, without signals": tickers.filter("is_stale")["ticker"].to_list(),
        "No session that day, so shown with an earlier date": ["all"] if 0 < len(earlier) == len(tickers) else earlier,
        f"Members with no label{' (ticker_coverage says why)' * (day == published)}": sorted(
            set(members_on(db, day)) - set(tickers["ticker"])
        ),
    }
    return lines + [f"{title}: {listed(names)}." for title, names in groups.items() if names]
