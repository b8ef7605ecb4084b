"""Makes the store follow a provider's `LISTINGS`: changed symbols, delistings and names."""

import datetime as dt
import json

import polars as pl

from regimes.core.schemas import DETAILS
from regimes.tasks.home.outcome import Outcome, noted
from regimes.tasks.intake.universe import DELISTED_AFTER, follow_whole_market
from regimes.tasks.settings import Settings
from regimes.tasks.sources.interface import BulkProvider
from regimes.tasks.sources.shipped import load_first_days
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.pending import BEGINNING, Cause, queue
from regimes.tasks.warehouse.tickers import describe, recount

_FILED_BY_TICKER = ("tickers", "universe_membership", "prices", "regime_snapshots", "quality_warnings", "headlines")
# By ticker, the day before which its stored bars are from its earlier symbols.
_SYMBOL_TAKEN_ON = "symbol_taken_on"


def follow_listings(db: Database, provider: BulkProvider, listings: pl.DataFrame, settings: Settings) -> Outcome:
    with db.transaction():
        outcome = _follow_symbols(db, provider.name, listings, settings)
        taken = listings.filter(pl.len().over("ticker") > 1).group_by("ticker").agg(pl.max("first_date"))
        _remember(db, _SYMBOL_TAKEN_ON, dict(taken.rows()))
        outcome += _end_delisted(db, listings)
        outcome += follow_whole_market(db, listings, provider, settings)
        _describe(db, listings)
    return outcome


def _describe(db: Database, listings: pl.DataFrame) -> None:
    first, shipped = pl.col("first_date"), pl.col("not_before")
    known = listings.group_by("ticker").agg(pl.first("name", "sector"), first.min())
    db.execute(
        "UPDATE tickers SET currency = 'USD', currency_source = 'provider' "
        "WHERE currency IS NULL AND ticker IN (SELECT ticker FROM known)",
        known=known,
    )
    # What was trading on the provider's first day may have been for decades.
    began = pl.when(first > first.min()).then(first).otherwise(shipped.clip(upper_bound=first))
    known = known.join(load_first_days(), on="ticker", how="left").with_columns(not_before=began)
    # Prices that end before the listing's began are an earlier holder's of the symbol.
    db.execute(
        "UPDATE tickers SET name = NULL, sector = nullif(tickers.sector, known.sector) FROM known "
        "WHERE known.ticker = tickers.ticker AND last_date < not_before AND "
        "(tickers.name IS NULL OR tickers.name = known.name)",
        known=known,
    )
    query = "SELECT known.* FROM known JOIN tickers USING (ticker) WHERE coalesce(last_date >= not_before, true)"
    details = db.frame(query, known=known).match_to_schema(DETAILS, missing_columns="insert", extra_columns="ignore")
    describe(db, details, overrides=False)


def _remember(db: Database, key: str, days: dict[str, dt.date]) -> None:
    db.set_state(key, json.dumps(days, default=str, sort_keys=True))


def _recall(db: Database, key: str) -> dict[str, dt.date]:
    return {ticker: dt.date.fromisoformat(day) for ticker, day in json.loads(db.state(key) or "{}").items()}


def _follow_symbols(db: Database, source: str, listings: pl.DataFrame, settings: Settings) -> Outcome:
    """Stored bars move if they are known to be the symbol's earlier holder's.

    Those of a later download from elsewhere are not: it has already put the present holder's past under the symbol.
    Nor are those that the present holder has brought along from its own earlier symbol.
    """
    placed = [*settings.universe.stored_as, *settings.universe.renames.values()]
    listings = listings.with_columns(resumed=pl.col("first_date").shift(-1).over("ticker", order_by="first_date"))
    changes = pl.concat([listings, _parted_too_soon(db, listings)])
    changes = changes.filter(pl.col("symbol") != pl.col("ticker"), ~pl.col("symbol").is_in(placed))
    # A symbol is vacated before another history moves in.
    is_awaited = pl.col("symbol").is_in(changes["ticker"].implode())
    changes = db.frame(
        "FROM changes SEMI JOIN tickers ON tickers.ticker = symbol "
        "AND (tickers.first_date <= changes.last_date OR tickers.bars = 0 AND NOT is_in_use)",
        changes=changes.with_columns(is_in_use=pl.col("symbol").is_in(listings["ticker"].implode())),
    ).sort(~is_awaited, "last_date", "symbol")
    outcome, taken_on = Outcome(), _recall(db, _SYMBOL_TAKEN_ON)
    for old, new, until, resumed in changes.select("symbol", "ticker", "last_date", "resumed").rows():
        if until < taken_on.get(old, until):
            continue
        is_movable = db.value(
            """
            SELECT count(*) FILTER (source <> $source AND (ticker = $new OR date > $until)) = 0
                AND (count(*) FILTER (ticker = $old) = 0 OR count(*) FILTER (ticker = $old AND date <= $until) > 0)
            FROM prices WHERE ticker IN ($old, $new)
            """,
            old=old,
            new=new,
            until=until,
            source=source,
        )
        if is_movable:
            # Until the new symbol was identified, the change may have looked like a delisting.
            reopen = "UPDATE universe_membership SET end_date = NULL WHERE ticker = $old AND end_date"
            db.execute(f"{reopen} >= $until AND end_date < $resumed", old=old, until=until, resumed=resumed or until)
            _move(db, old, new, until)
            _remember(db, DELISTED_AFTER, {one: day for one, day in _recall(db, DELISTED_AFTER).items() if one != old})
            outcome += noted(f"{old} up to {until} is now stored as {new}")
        elif old not in listings["ticker"]:
            _end_stays(db, pl.DataFrame({"ticker": [old], "end_date": [until]}))
    return outcome


def _parted_too_soon(db: Database, listings: pl.DataFrame) -> pl.DataFrame:
    """As `listings`, with `ABC-20240105` for the symbol: what is stored so, and has since been found to trade on."""
    until = pl.col("until")
    return (
        db.frame(r"SELECT ticker AS stored FROM tickers WHERE regexp_matches(ticker, '-\d{8}$')")
        .filter(~pl.col("stored").is_in(listings["ticker"].implode()))
        .with_columns(
            symbol=pl.col("stored").str.head(-9), until=pl.col("stored").str.tail(8).str.to_date("%Y%m%d", strict=False)
        )
        .join(listings, on="symbol")
        .filter(until.is_between("first_date", "last_date"))
        .with_columns(symbol="stored", last_date=until, resumed=pl.coalesce("resumed", "last_date"))
        .select(listings.columns)
    )


def _move(db: Database, old: str, new: str, until: dt.date) -> None:
    """What the provider has given since `until`, under either symbol, is dropped: it is about to be delivered again."""
    symbols = {"old": old, "new": new}
    first = db.value("SELECT first_date FROM tickers WHERE ticker = $old", old=old)
    for table in ("prices", "regime_snapshots", "quality_warnings"):
        db.execute(f"DELETE FROM {table} WHERE ticker = $old AND date > $until", old=old, until=until)
        if first:
            db.execute(f"DELETE FROM {table} WHERE ticker = $new", new=new)
    db.execute("DELETE FROM tickers WHERE ticker = $new", new=new)
    for table in _FILED_BY_TICKER:
        db.execute(f"UPDATE {table} SET ticker = $new WHERE ticker = $old", **symbols)
    by_then = "coalesce(announced_on, date) <= $until"
    db.execute(f"UPDATE earnings_dates SET ticker = $new WHERE ticker = $old AND {by_then}", **symbols, until=until)
    _drop_enclosed_stays(db, new)
    db.execute("DELETE FROM feeds WHERE dataset <> 'macro' AND name = $old", old=old)
    recount(db, [new])
    if first:
        queue(db, [(ticker, BEGINNING, Cause.LATE_DATA) for ticker in (old, new)])


def _drop_enclosed_stays(db: Database, ticker: str) -> None:
    """A universe may have listed the company under both of its symbols."""
    db.execute(
        """
        DELETE FROM universe_membership AS stay USING universe_membership AS wider
        WHERE stay.ticker = $ticker AND wider.ticker = $ticker
            AND (wider.start_date IS NULL OR wider.start_date <= stay.start_date)
            AND (wider.end_date IS NULL OR wider.end_date >= stay.end_date)
            AND ((wider.start_date, wider.end_date) IS DISTINCT FROM (stay.start_date, stay.end_date)
                OR wider.rowid < stay.rowid)
        """,
        ticker=ticker,
    )


def _end_delisted(db: Database, listings: pl.DataFrame) -> Outcome:
    """A stay that was ended here is opened again if the same security comes back, as after a suspension."""
    delisted, listed = _recall(db, DELISTED_AFTER), listings.filter(pl.col("end_date").is_null())
    last_dates = dict(listed.group_by("ticker").agg(pl.max("last_date")).rows())
    back = [ticker for ticker, day in delisted.items() if last_dates.get(ticker, day) > day]
    for ticker in back:
        reopen = "UPDATE universe_membership SET end_date = NULL WHERE ticker = $ticker AND end_date = $day"
        db.execute(reopen, ticker=ticker, day=delisted.pop(ticker))
    ended = _end_stays(db, listings.select("ticker", "end_date").drop_nulls().unique())
    _remember(db, DELISTED_AFTER, delisted | dict(ended))
    return noted(
        *(f"{ticker} is listed again" for ticker in back),
        *(f"{ticker} was delisted after {day}" for ticker, day in ended),
    )


def _end_stays(db: Database, ends: pl.DataFrame) -> list[tuple[str, dt.date]]:
    """Not of a ticker with later bars, which trades on elsewhere."""
    is_open = "stay.ticker = ends.ticker AND stay.end_date IS NULL AND coalesce(start_date <= ends.end_date, true)"
    ends = db.frame(
        f"SELECT ends.* FROM ends JOIN tickers USING (ticker) SEMI JOIN universe_membership AS stay ON {is_open} "
        "WHERE coalesce(last_date <= ends.end_date, true) ORDER BY ends.end_date DESC, ticker",
        ends=ends,
    )
    db.execute(f"UPDATE universe_membership AS stay SET end_date = ends.end_date FROM ends WHERE {is_open}", ends=ends)
    return ends.rows()
