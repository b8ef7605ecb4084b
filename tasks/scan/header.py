"""What a reader must know before trusting a scan's rows."""

import datetime as dt

import polars as pl

from regimes.tasks.edition import Edition
from regimes.tasks.summary import listed
from regimes.tasks.warehouse.universe import members_on


def market_call(edition: Edition, day: dt.date) -> str:
    macro = edition.macro_row(day)
    if not macro or not macro["market_regime"]:
        return "no macro verdict"
    earlier = f" (on {macro['date']})" if macro["date"] != day else ""
    return f"market {macro['market_regime']}, confidence {macro['confidence']:.0f}{earlier}"


def cautions(edition: Edition, day: dt.date, universe: pl.DataFrame, now: dt.datetime) -> list[str]:
    db, is_newest = edition.db, day >= edition.date
    lines = ["The market is simulated."] if edition.is_simulated else []
    if is_newest and (behind := edition.behind(now)):
        lines.append(behind)
    tickers = universe.sort("ticker")
    earlier = tickers.filter(pl.col("date") < day)["ticker"].to_list()
    groups = {
        "Overdue inputs": db.value("SELECT overdue_inputs FROM macro_as_of($day)", day=day) or [],
        "Carried from an earlier bar, without signals": tickers.filter("is_stale")["ticker"].to_list(),
        "No session that day, so shown with an earlier date": ["all"] if 0 < len(earlier) == len(tickers) else earlier,
        f"Members with no label{' (ticker_coverage says why)' * is_newest}": sorted(
            set(members_on(db, day)) - set(tickers["ticker"])
        ),
    }
    return lines + [f"{title}: {listed(names)}." for title, names in groups.items() if names]
