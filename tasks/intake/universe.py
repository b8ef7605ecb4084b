"""Who the members are, and their details. A universe that the user names is remembered; until then, all that came."""

import json
from collections.abc import Collection

import polars as pl

from regimes.core import prose
from regimes.core.calendars import NYSE
from regimes.core.markets import MARKETS
from regimes.core.schemas import DETAILS, UNIVERSE
from regimes.core.symbols import CONTEXT_ONLY, US_FUNDS, is_index, is_likely_name, match_symbols, normalise_symbol
from regimes.tasks.home.outcome import Outcome, noted
from regimes.tasks.intake.companies import describe_companies
from regimes.tasks.intake.renames import under_own_symbols
from regimes.tasks.settings import Settings
from regimes.tasks.settings.request import NamedUniverse, RunRequest
from regimes.tasks.sources.files.source import Files
from regimes.tasks.sources.interface import Dataset, Source
from regimes.tasks.sources.shipped import load_sp500, load_starter_universe
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.pending import BEGINNING, Cause, queue
from regimes.tasks.warehouse.published import published_date
from regimes.tasks.warehouse.tickers import (
    describe,
    exchange_code,
    register,
    set_listed_currencies,
    set_own_groups,
    spell_sectors_alike,
    ticker_frame,
)
from regimes.tasks.warehouse.universe import (
    LISTED_FUNDS,
    WHOLE_MARKET,
    ever_in_universe,
    is_whole_market,
    unlisted_funds,
)

# By ticker, the last day of each stay that a provider's listings have ended since the universe was named.
DELISTED_AFTER = "delisted_after"


def choose_universe(
    db: Database, request: RunRequest, files: Files, prices: Source | None, settings: Settings
) -> Outcome:
    """The whole market's members come with its download."""
    named = pl.DataFrame([{"ticker": normalise_symbol(symbol)} for symbol in request.tickers], UNIVERSE)
    listed = named if request.tickers else files.universe
    if is_sp500 := request.named_universe is NamedUniverse.SP500:
        # Its details are not the user's own, and come as they do for any home.
        listed = load_sp500().with_columns(name=pl.lit(None, pl.String), sector=pl.lit(None, pl.String))
    with db.transaction():
        if listed is not None or request.named_universe:
            db.set_state(DELISTED_AFTER, "{}")
            db.set_state("universe", WHOLE_MARKET if listed is None else "chosen")
        is_new = not ever_in_universe(db)
        outcome = _update(db, listed, prices, settings)
        if is_sp500 or (is_new and listed is None and prices and prices.is_live):
            # Before a provider gives its own names.
            describe_companies(db)
        return outcome


def follow_whole_market(db: Database, listings: pl.DataFrame, prices: Source, settings: Settings) -> Outcome:
    """Makes the members of such a home the shares among a provider's `LISTINGS`, each until it was delisted."""
    if not is_whole_market(db):
        return Outcome()
    shares = listings.filter("is_share", ~pl.col("ticker").is_in(list(settings.universe.stored_as)))
    members = shares.match_to_schema(UNIVERSE, missing_columns="insert", extra_columns="ignore")
    return _update(db, members.unique(maintain_order=True), prices, settings)


def _update(db: Database, listed: pl.DataFrame | None, prices: Source | None, settings: Settings) -> Outcome:
    """`listed` is the `UNIVERSE` that the user named, and `prices` where this run's bars come from."""
    held = {ticker for ticker in prices.contents(Dataset.PRICES) if ticker is not None} if prices else set()
    is_live, market = bool(prices and prices.is_live), settings.market

    def by_any_name(symbols: Collection[str]) -> set[str]:
        return {*symbols, *(old for old, new in settings.universe.stored_as.items() if new in symbols)}

    funds, is_us = by_any_name(US_FUNDS), market.exchange == NYSE
    stored = db.column("SELECT ticker FROM tickers WHERE ticker IN $funds AND bars > 0", funds=list(US_FUNDS))
    always = ({*US_FUNDS} if is_live else {*held, *stored} & funds) if is_us else set()
    # An index cannot be traded, and would count in its own market's breadth.
    usual = MARKETS[market.exchange].benchmark
    is_an_index = is_index(market.benchmark) or (is_index(usual) and is_likely_name(market.benchmark, usual))
    outside = by_any_name([*CONTEXT_ONLY, *[market.benchmark] * is_an_index, *(() if is_us else US_FUNDS)])
    touched = None if listed is not None else held | always | (outside & {*ever_in_universe(db)})
    with under_own_symbols(db, settings, touched) as renames:
        before, outcome = set(ever_in_universe(db)), Outcome()
        if listed is not None:
            spelt, outcome = _as_stored(db, listed, held)
            outcome += _replace(db, spelt, funds)
            db.set_state(LISTED_FUNDS, json.dumps(sorted({*spelt["ticker"]} & {*US_FUNDS})))
        elif db.state("universe") is None:
            starter = load_starter_universe() if is_live and not before else UNIVERSE.to_frame()
            _add(db, {*starter["ticker"], *held} - outside - before)
        unlisted = outside if db.state("universe") is None else outside & by_any_name(unlisted_funds(db))
        outcome += _drop(db, unlisted & before)
        _add(db, always - before)
        # Queueing the benchmark would queue every member. Its own bars do that when they come.
        added = set(ever_in_universe(db)) - before - (always & {market.benchmark})
        queue(db, [(ticker, BEGINNING, Cause.LATE_DATA) for ticker in added])
    spell_sectors_alike(db)
    return outcome + noted(*renames)


def _as_stored(db: Database, listed: pl.DataFrame, held: set[str]) -> tuple[pl.DataFrame, Outcome]:
    """Funds and brokers have their own spelling: `BRKB` is the stored `BRK-B`."""
    known = {*held, *db.column("SELECT ticker FROM tickers WHERE bars > 0")}
    if not (matched := match_symbols(listed["ticker"].unique().sort(), known)):
        return listed, Outcome()
    pairs = prose.listed(f"{symbol} as {stored}" for symbol, stored in matched.items())
    return listed.with_columns(pl.col("ticker").replace(matched)), noted(f"read the universe's {pairs}")


def _add(db: Database, tickers: set[str]) -> None:
    if tickers:
        register(db, sorted(tickers))
        db.insert("universe_membership", ticker_frame(sorted(tickers - {*ever_in_universe(db)})))


def _drop(db: Database, tickers: set[str]) -> Outcome:
    """For those that were members only while the home was of another market. Their prices stay."""
    if not tickers:
        return Outcome()
    for table in ("universe_membership", "regime_snapshots"):
        db.execute(f"DELETE FROM {table} WHERE ticker IN $tickers", tickers=sorted(tickers))
    names = prose.listed(sorted(tickers))
    return noted(f"took {names} out of this market's universe. To keep one, list it in --tickers or --universe")


def _replace(db: Database, listed: pl.DataFrame, kept: set[str]) -> Outcome:
    """A ticker that is no longer listed keeps its history: its stay ends on the last published day."""
    stays = listed.select("ticker", "start_date", "end_date").unique(maintain_order=True)
    describe(db, listed.select(DETAILS.names()).with_columns(currency=pl.lit(None, pl.String)), overrides=True)
    set_listed_currencies(db, listed)
    set_own_groups(db, listed)
    db.execute("DELETE FROM universe_membership WHERE ticker IN (SELECT ticker FROM stays)", stays=stays)
    removed = {"day": published_date(db) or BEGINNING, "kept": sorted(kept)}
    db.execute("UPDATE universe_membership SET end_date = least(end_date, $day) WHERE ticker NOT IN $kept", **removed)
    db.execute(
        "DELETE FROM universe_membership WHERE end_date <= $beginning OR end_date < start_date", beginning=BEGINNING
    )
    db.insert("universe_membership", stays)
    if unknown := sorted(name for name in listed["exchange"].drop_nulls().unique() if not exchange_code(name)):
        return noted(f"no calendar is known for {', '.join(unknown)}, so the symbols decide the exchange")
    return Outcome()
