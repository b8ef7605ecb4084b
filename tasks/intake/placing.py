"""Keeps the exchange of each plain symbol in step with its days, in a home outside the US."""

import json

import polars as pl

from regimes.core.bars.filler import with_idleness
from regimes.core.bars.histories import KEY
from regimes.core.bars.placing import is_abroad, place_by_days
from regimes.core.bars.validity import with_validity
from regimes.core.calendars import NYSE
from regimes.core.prose import listed
from regimes.core.symbols import CONTEXT, is_plain
from regimes.tasks.settings import Settings
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.pending import BEGINNING
from regimes.tasks.warehouse.prices import bars_since
from regimes.tasks.warehouse.tickers import set_exchanges, ticker_frame

_READ = (*KEY, "high", "low", "close", "volume")
_TOLD = "told_of_placing"


def place_plain(db: Database, settings: Settings, tickers: list[str], delivered: pl.LazyFrame | None = None) -> None:
    """By all their bars, stored or `delivered`, so that it makes no difference on which nights those came."""
    if not (plain := [*_placeable(db, settings).keys() & {*tickers}]):
        return
    bounds = ticker_frame(plain).with_columns(pl.lit(BEGINNING).alias("from"))
    parts = [bars_since(db, bounds, ", ".join(_READ))]
    if delivered is not None:
        own = with_validity(delivered.filter(pl.col("ticker").is_in(plain)), settings.quality)
        parts.append(own.filter("is_valid").select(_READ).collect())
    bars = pl.concat(parts, how="vertical_relaxed").unique(KEY, keep="last").sort(KEY)
    _store(db, place_by_days(with_idleness(bars), settings.market.exchange, settings.calendars))


def unplace_empty(db: Database) -> None:
    """A symbol with no bars has nothing to be judged anew by, and must not keep an earlier market's exchange."""
    empty = db.column("SELECT ticker FROM tickers WHERE bars = 0 AND NOT is_exchange_declared AND exchange NOT NULL")
    _store(db, dict.fromkeys(filter(is_plain, empty), NYSE))


def placing_notes(db: Database, settings: Settings) -> list[str]:
    """Each assumption is told once, and again if it changes."""
    stored = {*db.column("SELECT ticker FROM tickers WHERE bars > 0")}
    placed = {ticker: exchange for ticker, exchange in _placeable(db, settings).items() if ticker in stored}
    if placed == (told := json.loads(db.state(_TOLD) or "{}")):
        return []
    db.set_state(_TOLD, json.dumps(placed))
    news = sorted(ticker for ticker, _ in placed.items() - told.items())
    words = {
        settings.market.exchange: f"taken to trade in {settings.clock.place}, the home's market",
        NYSE: "taken for American, by the days traded",
        None: f"on no known exchange, since the days traded are neither {settings.clock.place}'s nor New York's",
    }
    return [
        f"with no suffix, so {what}: {listed(names)}. An exchange column in the universe overrules this"
        for exchange, what in words.items()
        if (names := [ticker for ticker in news if placed[ticker] == exchange])
    ]


def _placeable(db: Database, settings: Settings) -> dict[str, str | None]:
    if not is_abroad(settings.market.exchange):
        return {}
    rows = db.rows("SELECT ticker, exchange FROM tickers WHERE NOT is_exchange_declared")
    return {ticker: exchange for ticker, exchange in rows if is_plain(ticker) and ticker not in CONTEXT}


def _store(db: Database, exchanges: dict[str, str | None]) -> None:
    rows = pl.DataFrame([*exchanges.items()], {"ticker": pl.String, "exchange": pl.String}, orient="row")
    set_exchanges(db, rows, is_declared=False)
