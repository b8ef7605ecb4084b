"""A provider may leave a finished day's close blank for some hours. Its quote then stands in, until the bar comes."""

import datetime as dt

import polars as pl

from regimes.tasks.home.outcome import Outcome, noted
from regimes.tasks.home.summary import listed
from regimes.tasks.sources.interface import QUOTE
from regimes.tasks.warehouse.prices import KEY
from regimes.tasks.warehouse.quarantine import warn
from regimes.tasks.warehouse.working import Working

_CHECK = "stand_in_close"
_IS_STAND_IN = pl.col("line").is_null() & pl.col("source").str.ends_with(QUOTE)


def without_needless_stand_ins(rows: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """None replaces a real bar."""
    if not rows.select(_IS_STAND_IN.any()).item():
        return rows
    real = stored.remove(pl.col("source").str.ends_with(QUOTE)).select(*KEY, is_stored=True)
    joined = rows.join(real, on=KEY, how="left", maintain_order="left")
    return joined.remove(_IS_STAND_IN, "is_stored").drop("is_stored")


def mark_stand_ins(db: Working, merged: pl.DataFrame) -> Outcome:
    """Once the valid rows have been `merged`: warns of those that stand in, and no longer of those they replace."""
    if db.value("SELECT count(*) FROM quality_warnings WHERE check_name = $check", check=_CHECK):
        _unmark(db, merged.remove(_IS_STAND_IN))
    stand_ins = merged.filter(_IS_STAND_IN)
    warn(db, stand_ins.select(*KEY, check_name=pl.lit(_CHECK)))
    return noted(
        *(
            f"the closing quote stands in for the bar of {day}, until that comes: {listed(tickers)}"
            for day, tickers in stand_ins.group_by("date").agg("ticker").sort("date").rows()
        )
    )


def _unmark(db: Working, bars: pl.DataFrame) -> None:
    came = db.frame(
        "SELECT ticker, date, source FROM bars SEMI JOIN (FROM quality_warnings WHERE check_name = $check) "
        "USING (ticker, date) SEMI JOIN prices USING (ticker, date, close)",
        bars=bars.select(*KEY, "close", "source"),
        check=_CHECK,
    )
    if came.is_empty():
        return
    # A bar that equals its stand-in has passed for a repeat.
    is_same_day = "old.ticker = came.ticker AND old.date = came.date"
    db.execute(f"UPDATE prices AS old SET source = came.source FROM came WHERE {is_same_day}", came=came)
    db.execute(
        f"DELETE FROM quality_warnings AS old USING came WHERE {is_same_day} AND check_name = $check",
        came=came,
        check=_CHECK,
    )


def awaited_closes(rows: pl.DataFrame, day: dt.date, provider: str) -> Outcome:
    """A provider that lists the day and leaves its close blank is late: the exchange was not shut."""
    follows_a_bar = pl.col("close").is_not_null().shift().over("ticker")
    late = rows.filter(pl.col("date") == day, pl.col("close").is_null(), follows_a_bar)["ticker"].to_list()
    note = f"{provider} has no close yet for {day}, which can take some hours, so run again later: {listed(late)}"
    return Outcome(notes=(note,), undelivered=frozenset(late)) if late else Outcome()
