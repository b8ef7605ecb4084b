"""Which market a run is for. The user's word comes first, and otherwise it is that of most members."""

import re

import polars as pl

from regimes.core.bars.filler import implied_exchanges, with_idleness
from regimes.core.bars.validity import with_validity
from regimes.core.calendars import NYSE
from regimes.core.errors import BadInputError
from regimes.core.markets import US, HomeMarket, market_of, market_of_most
from regimes.core.section import CURRENCY_CODE
from regimes.core.symbols import CONTEXT, US_FUNDS, exchange_of, is_likely_name, is_plain
from regimes.tasks.settings import Settings
from regimes.tasks.settings.request import RunRequest
from regimes.tasks.sources.files.source import Files
from regimes.tasks.sources.interface import Dataset
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.tickers import exchange_code, own_exchanges
from regimes.tasks.warehouse.universe import is_whole_market, open_members, unlisted_funds

_FLAGS = ("benchmark", "currency")
_FORGET = "DEFAULT"


def settle_market(db: Database, request: RunRequest, files: Files, settings: Settings) -> Settings:
    """Writes nothing, since the run may yet be refused."""
    benchmark, currency = (_chosen(db, request, settings, name) for name in _FLAGS)
    if currency and not re.fullmatch(CURRENCY_CODE, currency):
        raise BadInputError(f"--currency {currency}: give a code of three letters, such as EUR")
    stated = market_of(settings.market.exchange) if "exchange" in settings.market.model_fields_set else None
    usual = stated or _market_of_members(db, request, files, settings, benchmark)
    own = _market_of_benchmark(db, request, files, settings, benchmark, usual) if benchmark else None
    if stated and own and own.exchange != stated.exchange:
        raise BadInputError(f"the benchmark {benchmark} trades on {own.exchange}: take market.exchange out")
    market = own or usual
    benchmark = benchmark or market.benchmark
    benchmark = settings.universe.stored_as.get(benchmark, benchmark)
    return settings.in_market(benchmark, currency or market.currency, market.exchange)


def remember_flags(db: Database, request: RunRequest) -> None:
    for name in _FLAGS:
        if given := getattr(request, name):
            db.set_state(name, given)


def _chosen(db: Database, request: RunRequest, settings: Settings, name: str) -> str | None:
    given: str | None = getattr(request, name)
    if name not in settings.market.model_fields_set:
        chosen = given or db.state(name)
        return None if chosen == _FORGET else chosen
    setting: str = getattr(settings.market, name)
    if given not in (None, setting, _FORGET):
        # The next run would take the setting again, and each would rebuild the history.
        raise BadInputError(f"--{name} {given}: the setting market.{name} says {setting}. Change that, or take it out")
    return setting


def _market_of_benchmark(
    db: Database, request: RunRequest, files: Files, settings: Settings, symbol: str, usual: HomeMarket
) -> HomeMarket | None:
    """A plain symbol, such as a file's `DAX`, is American only if its bars keep NYSE's days."""
    exchange = exchange_of(settings.universe.stored_as.get(symbol, symbol))
    is_unsure = exchange == NYSE and is_plain(symbol) and symbol not in US_FUNDS
    if db.value("SELECT max(bars) FROM tickers WHERE ticker = $symbol", symbol=symbol):
        exchange = own_exchanges(db)[symbol]
    elif is_unsure and symbol in files.contents(Dataset.PRICES):
        bars = with_validity(files.delivered_bars().filter(ticker=symbol), settings.quality).filter("is_valid")
        days = with_idleness(bars.sort("date").collect())
        exchange = implied_exchanges(days, settings.calendars, settings.quality).get(symbol, exchange)
    elif is_unsure and request.benchmark and is_likely_name(symbol, usual.benchmark):
        raise BadInputError(f"--benchmark {symbol}: the home has no such prices. That index is {usual.benchmark}")
    elif is_unsure and (request.offline or request.prices):
        return None
    return market_of_most({symbol: exchange}) if market_of(exchange) else None


def _market_of_members(
    db: Database, request: RunRequest, files: Files, settings: Settings, benchmark: str | None
) -> HomeMarket:
    """Of the universe as this run will leave it. The markets behind the verdict count only if they are listed."""
    unlisted = set[str]()
    declared: dict[str, str | None] = {}
    if request.tickers:
        members = set(request.tickers)
    elif (listed := files.universe) is not None:
        members = set(listed.filter(pl.col("end_date").is_null() | pl.col("end_date").is_not_null().all())["ticker"])
        codes = {name: exchange_code(name) for name in listed["exchange"].drop_nulls().unique()}
        declared = {ticker: code for ticker, name in listed["ticker", "exchange"].rows() if (code := codes.get(name))}
    elif request.named_universe or is_whole_market(db):
        return US
    elif db.state("universe"):
        members, unlisted = set(open_members(db)), unlisted_funds(db)
    else:
        members, unlisted = {*open_members(db), *filter(None, files.contents(Dataset.PRICES))}, {*CONTEXT}
    known = own_exchanges(db) | declared
    counted = {settings.universe.stored_as.get(ticker, ticker) for ticker in members - {benchmark}} - unlisted
    return market_of_most({ticker: known.get(ticker, exchange_of(ticker)) for ticker in counted - {benchmark}})
