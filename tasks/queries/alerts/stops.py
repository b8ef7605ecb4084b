"""The stops in the stored book that the bars have reached."""

import datetime as dt
import json
import math
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import polars as pl

from regimes.core.alerts import Alert, AlertKind
from regimes.core.portfolio.readings import FAR_PRICE_RATIO
from regimes.core.portfolio.tables import HoldingStatus
from regimes.tasks.compute.portfolio import watches_stops
from regimes.tasks.compute.positions import bars_from, closes_on
from regimes.tasks.queries.published import Published

Row = dict[str, Any]

_BOOK = """
    FROM portfolio_snapshots WHERE date = (
        SELECT coalesce(max(date) FILTER (date <= $day), min(date) FILTER ($or_first)) FROM portfolio_snapshots
    )
    ORDER BY abs(weight) DESC, ticker
"""
_UNWATCHED = {
    HoldingStatus.UNKNOWN: "not in the home's universe",
    HoldingStatus.NOT_TRADING: "no recent trades",
}
_CLEAR, _TOUCHED, _CLOSED_PAST = range(3)
# A stored close that has since changed by less than this was corrected, and not split.
_LEAST_SPLIT = 1.2


def stored_book(published: Published, day: dt.date, *, or_first: bool = False) -> pl.DataFrame:
    """The newest by `day`. With `or_first`, a day before them all is tried with the first."""
    return published.db.frame(_BOOK, day=day, or_first=or_first)


def stop_alerts(earlier: Published | None, since: dt.date, later: Published, day: dt.date) -> list[Alert]:
    if not watches_stops(later.db, later.current_settings):
        return []
    held = stored_book(later, day, or_first=True)
    book = held.drop_nulls("stop")
    # Only the day's own book can have changed.
    old = book if day not in held["date"] else stored_book(earlier, since) if earlier else book.clear()
    old, tickers = old.drop_nulls("stop"), book["ticker"].to_list()
    seen = dict(closes_on((earlier or later).db, tickers, since)["ticker", "last_bar"].rows())
    first = min([since, *seen.values(), *pl.concat([book, old])["price_date"].drop_nulls(), *old["date"]])
    bars = bars_from(later.db, tickers, first).partition_by("ticker", as_dict=True)
    before, alert, alerts = (
        old.rows_by_key("ticker", named=True, unique=True),
        partial(Alert, day, since),
        list[Alert](),
    )
    for ticker in held.filter(pl.col("stop").is_null(), pl.col("ticker").is_in(list(before)))["ticker"]:
        why, stop = "it is gone from the file, or cannot be read", before[ticker]["stop"]
        alerts.append(alert(AlertKind.STOP_UNWATCHED, None, ticker, new_value=str(stop), warning=why))
    for row in book.to_dicts():
        ticker, then = row["ticker"], before.get(row["ticker"])
        is_watched_before = then is not None and then["to_stop"] is not None
        if row["to_stop"] is None and (then is None or is_watched_before or then["stop"] != row["stop"]):
            why = _UNWATCHED.get(row["status"], "far below any price" if row["close"] else "see regimes portfolio")
            why = f"it may be from before the split of {row['unsure_split']}" if row["unsure_split"] else why
            alerts.append(alert(AlertKind.STOP_UNWATCHED, None, ticker, new_value=str(row["stop"]), warning=why))
        elif row["to_stop"] is not None and (ticker,) in bars:
            found = _reached(
                row, then if is_watched_before else None, bars[ticker,], seen.get(ticker, since), since, day
            )
            alerts += (alert(AlertKind.STOP, None, ticker, **fields) for fields in found)
    return sorted(alerts, key=lambda each: each.kind is AlertKind.STOP_UNWATCHED)


def _reached(
    now: Row, then: Row | None, bars: pl.DataFrame, seen: dt.date, since: dt.date, day: dt.date
) -> Iterator[Row]:
    """A bar is news when it goes further through a stop than the bar before: its low to it, or its close."""
    side, (stops, scale) = _side(now), _stops(now, bars)
    old_stops, old_scale = _stops(then, bars) if then and _side(then) == side else ([], 1)
    unseen = bars.filter(pl.col("date").is_between(seen, day)).to_dicts()
    extreme = "low" if side > 0 else "high"
    for stop in stops if unseen else ():
        depths = [sum(side * round(bar[price] / stop - 1, 6) <= 0 for price in (extreme, "close")) for bar in unseen]
        told = [at for at, (last, depth) in enumerate(pairwise(depths), 1) if depth > last]
        is_new, newest = not any(math.isclose(stop, old, rel_tol=1e-3) for old in old_stops), len(unseen) - 1
        # A stop can also be found past: it is new, or its bar was corrected.
        is_known = then and not is_new and (
            then["date"] != since or side * round(_close(then) * old_scale / stop - 1, 6) <= 0
        )  # fmt: skip
        if depths[-1] == _CLOSED_PAST and not is_known and (is_new or not told):
            told = [newest]
        for at in told[-1:] if is_new else told:
            bar, cost = unseen[at], now["cost"] * scale if now["gain"] is not None else None
            figures = {extreme: bar[extreme], "gain": cost and side * (bar["close"] / cost - 1)}
            figures["last_close"] = unseen[-1]["close"] if at < newest else None
            is_far = abs(math.log(bar["close"] / stop)) > math.log(FAR_PRICE_RATIO) and depths[at - 1] == depths[at]
            warnings = {
                f"the stop is new, and may have been set after that {extreme}": is_new and depths[at] == _TOUCHED,
                "far from the price: a split may lie between them": is_far,
            }
            yield {
                "new_value": str(round(stop, 6)),
                "price_date": bar["date"],
                "close": round(bar["close"], 6),
                "figures": json.dumps({name: round(x, 6) for name, x in figures.items() if x is not None}),
                "warning": next((words for words, holds in warnings.items() if holds), None),
            }


def _stops(row: Row, bars: pl.DataFrame) -> tuple[list[float], float]:
    """In the newest bar's shares, with the factor that brings the row's prices to those."""
    closes = bars.filter(pl.col("date") <= (row["price_date"] or row["date"]))["close"]
    scale = closes[-1] / _close(row) if len(closes) else 1
    scale = scale if max(scale, 1 / scale) > _LEAST_SPLIT else 1
    return [stop * scale for stop in (row["stop"], *(row["further_stops"] or ()))], scale


def _close(row: Row) -> float:
    """A holding that is not measured has none stored."""
    return float(row["close"] or row["stop"] / (1 - _side(row) * row["to_stop"]))


def _side(row: Row) -> float:
    return math.copysign(1, row["shares"] or row["value"] or 1)
