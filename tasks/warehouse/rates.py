"""The stored exchange rates, the unit that each ticker is quoted in, and which rates the home needs."""

import datetime as dt
import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

import polars as pl

from regimes.core.findings import Finding, Kind, with_rates_advice
from regimes.core.macro.settings import HomeSettings
from regimes.core.money.doubt import LOOKS_BACK, doubtful_rates
from regimes.core.money.rates import Rates
from regimes.core.money.units import Quoted, Said, settled_units
from regimes.core.schemas import RATES
from regimes.core.symbols import is_traded
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.tickers import Origin
from regimes.tasks.warehouse.universe import members_on

_OF_THE_BOOK = "book_currencies"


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


def rates_set_aside(db: Database, *reasons: str) -> pl.DataFrame:
    """`RATES` from the quarantine."""
    query = """
        SELECT date, raw_values->>'base' AS base, raw_values->>'currency' AS currency, raw_values->>'rate' AS rate
        FROM quarantine WHERE dataset = 'rates' AND reason IN $reasons ORDER BY run_id, rate
    """
    return db.frame(query, reasons=list(reasons)).cast(RATES)


def stored_units(db: Database, settings: HomeSettings, tickers: list[str] | None = None) -> dict[str, Quoted]:
    # With no source, a currency is from before the universe's was kept apart, and may be that.
    query = f"""
        SELECT ticker, exchange, CASE WHEN currency_source NOT NULL OR listed_currency IS NULL THEN currency END,
            currency NOT NULL AND currency_source IS NOT DISTINCT FROM '{Origin.PROVIDER}', listed_currency
        FROM tickers WHERE $is_all OR ticker IN $tickers OR coalesce(listed_currency, currency) <> 'USD'
    """
    said = [Said(*row) for row in db.rows(query, is_all=tickers is None, tickers=tickers or [""])]
    query = """
        SELECT ticker, median(close) FROM prices JOIN tickers USING (ticker)
        WHERE ticker IN $unsure AND date > last_date - 365 GROUP BY ticker
    """
    unsure = [one.ticker for one in said if one.may_be_hundredths]
    units = settled_units(said, dict(db.rows(query, unsure=unsure)) if unsure else {}, settings.market.currency)
    return units if tickers is None else {ticker: units[ticker] for ticker in tickers if ticker in units}


def foreign_members(db: Database, settings: HomeSettings) -> dict[str, list[str]]:
    """By currency, those of any day whose liquidity takes a rate."""
    query = "SELECT ticker FROM tickers SEMI JOIN universe_membership USING (ticker) WHERE bars > 0 ORDER BY ticker"
    units, found = stored_units(db, settings), defaultdict(list)
    for ticker in db.column(query):
        if (currency := units[ticker].currency) != settings.market.currency and is_traded(ticker):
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
    """The rates that are missing, stale or in doubt on that day: those of these tickers, or all that the home needs."""
    query = "SELECT currency, rate_date, is_stale FROM daily_rates WHERE date = $day ORDER BY currency"
    if not (rows := db.rows(query, day=day)):
        return []
    concerned, members = {*(members_on(db, day) if tickers is None else tickers)}, foreign_members(db, settings)
    of_the_book, home = _book_currencies(db) if tickers is None else [], settings.market.currency
    findings, used_by = [], {}
    for currency, known, is_stale in rows:
        names = tuple(ticker for ticker in members.get(currency, ()) if ticker in concerned)
        if names or currency in of_the_book:
            used_by[currency] = names
            if is_stale is not False:
                kind, values = Kind.STALE_RATE if known else Kind.NO_RATE, {"currency": currency, "home": home}
                findings.append(Finding(kind, names, known, values=values, case=None if names else "book"))
    recent = db.frame("FROM exchange_rates WHERE date BETWEEN $first AND $day", first=day - LOOKS_BACK, day=day)
    return with_rates_advice(findings) + doubtful_rates(Rates(recent, settings.clock.cutoffs), day, home, used_by)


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
