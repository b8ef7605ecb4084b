"""The stored exchange rates, the unit that each ticker is quoted in, and which rates the home needs."""

import datetime as dt
import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import Protocol

from regimes.core.clock import Clock
from regimes.core.findings import Finding, Kind, with_rates_advice
from regimes.core.money.rates import Rates
from regimes.core.money.units import Quoted, quoted_unit
from regimes.core.schemas import RATES
from regimes.core.settings import MarketSettings
from regimes.core.symbols import is_traded
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.universe import members_on

_OF_THE_BOOK = "book_currencies"


class HomeSettings(Protocol):
    """A run's settings, or the published ones."""

    @property
    def market(self) -> MarketSettings: ...
    @property
    def clock(self) -> Clock: ...


def stored_rates(db: Database, settings: HomeSettings, between: Collection[str] | None = None) -> Rates:
    """Only for the rates `between` some currencies, it leaves out those that are in one pair, and so lead nowhere."""
    query = f"SELECT {', '.join(RATES)} FROM exchange_rates"
    if between is None:
        return Rates(db.frame(query).cast(RATES), settings.clock.cutoffs)
    pairs = Counter(code for pair in db.rows("SELECT DISTINCT base, currency FROM exchange_rates") for code in pair)
    kept = [*between, *(code for code, count in pairs.items() if count > 1)]
    return Rates(
        db.frame(f"{query} WHERE base IN $kept AND currency IN $kept", kept=kept).cast(RATES), settings.clock.cutoffs
    )


def stored_units(db: Database, settings: HomeSettings, tickers: list[str] | None = None) -> dict[str, Quoted]:
    listings = db.rows("SELECT ticker, exchange, currency FROM tickers")
    wanted, home = None if tickers is None else {*tickers}, settings.market.currency
    return {
        ticker: quoted_unit(ticker, exchange, stated, home)
        for ticker, exchange, stated in listings
        if wanted is None or ticker in wanted
    }


def foreign_members(db: Database, settings: HomeSettings) -> dict[str, list[str]]:
    """By currency, those of any day whose liquidity takes a rate."""
    query = """
        SELECT ticker, exchange, currency FROM tickers SEMI JOIN universe_membership USING (ticker)
        WHERE bars > 0 ORDER BY ticker
    """
    home, found = settings.market.currency, defaultdict(list)
    for ticker, exchange, stated in db.rows(query):
        if (currency := quoted_unit(ticker, exchange, stated, home).currency) != home and is_traded(ticker):
            found[currency].append(ticker)
    return dict(found)


def set_book_currencies(db: Database, currencies: Iterable[str]) -> None:
    db.set_state(_OF_THE_BOOK, json.dumps(sorted(currencies)))


def needed_currencies(db: Database, settings: HomeSettings) -> set[str]:
    return {*foreign_members(db, settings), *_book_currencies(db)} - {settings.market.currency}


def _book_currencies(db: Database) -> list[str]:
    return list(json.loads(db.state(_OF_THE_BOOK) or "[]"))


def rate_findings(
    db: Database, settings: HomeSettings, day: dt.date, tickers: Collection[str] | None = None
) -> list[Finding]:
    """The rates that are missing or stale on that day: those of these tickers, or all that the home needs."""
    query = "SELECT currency, rate_date FROM daily_rates WHERE date = $day AND is_stale IS NOT FALSE ORDER BY currency"
    if not (lacking := db.rows(query, day=day)):
        return []
    concerned, members = {*(members_on(db, day) if tickers is None else tickers)}, foreign_members(db, settings)
    of_the_book, findings = _book_currencies(db) if tickers is None else [], []
    for currency, known in lacking:
        names = tuple(ticker for ticker in members.get(currency, ()) if ticker in concerned)
        if names or currency in of_the_book:
            values = {"currency": currency, "home": settings.market.currency}
            kind = Kind.STALE_RATE if known else Kind.NO_RATE
            findings.append(Finding(kind, names, known, values=values, case=None if names else "book"))
    return with_rates_advice(findings)


def unpriced_members(db: Database, settings: HomeSettings, first: dt.date, last: dt.date) -> list[Finding]:
    """Those that lack a rate on some day of a period."""
    query = "SELECT currency, count(*) FROM daily_rates WHERE rate IS NULL AND date BETWEEN $first AND $last"
    lacking = db.rows(f"{query} GROUP BY ALL ORDER BY ALL", first=first, last=last)
    members, home = foreign_members(db, settings) if lacking else {}, settings.market.currency
    return with_rates_advice(
        [
            Finding(
                Kind.NO_RATE, tuple(members[one]), values={"currency": one, "home": home, "count": days}, case="past"
            )
            for one, days in lacking
            if one in members
        ]
    )
