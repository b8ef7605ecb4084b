"""Which currency each of a file's amounts is in, and what that is worth in the book's on a day."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from regimes.core.findings import Finding, Kind, with_rates_advice
from regimes.core.money.rates import Rates
from regimes.core.money.units import Quoted, quoted_unit, unit_code
from regimes.core.portfolio.tables import AssetKind, HoldingStatus
from regimes.core.prose import listed
from regimes.core.symbols import exchange_of, is_plain

ANY_DOLLAR = "$"
Units = Mapping[str, Quoted]
"""Of each of the home's tickers' closes."""


@dataclass(frozen=True)
class Money:
    """The book's currency, with the rates as `day` knew them."""

    currency: str
    day: dt.date
    rates: Rates = field(default_factory=Rates)
    _found: dict[tuple[str, str], dict[str, Any]] = field(default_factory=dict, init=False, compare=False)

    def rate(self, currency: str, into: str | None = None) -> dict[str, Any]:
        """A row of `KNOWN_RATE`, by default into the book's currency."""
        pair = currency, into or self.currency
        if pair not in self._found:
            self._found[pair] = self.rates.on(pl.Series([self.day]), *pair).row(0, named=True)
        return self._found[pair]

    def worth(self, code: str | None, into: str | None = None) -> float | None:
        """What 1 in a currency, or in hundredths of one, is in `into`. None without a rate."""
        if not code:
            return None
        unit, target = unit_of(code), unit_of(into or self.currency)
        rate = self.rate(unit.currency, target.currency)["rate"]
        return None if rate is None else rate * unit.factor / target.factor


def unit_of(code: str) -> Quoted:
    return Quoted(unit_code(code) or code)


def is_same_money(code: str | None, stated: str) -> bool:
    """Pence are pounds here, and a stated `$` is any dollar."""
    currency = unit_of(code or "").currency
    return currency == unit_of(stated).currency or (stated == ANY_DOLLAR and _is_dollar(currency))


def _is_dollar(currency: str | None) -> bool:
    return (currency or "").endswith("D")


def held_in(position: Mapping[str, Any], units: Units) -> str | None:
    """The currency that a row of `POSITIONS` trades in, by the file, the home or the symbol's suffix."""
    ticker, own = position["ticker"], position["currency"]
    if own and own != ANY_DOLLAR:
        return unit_of(own).currency
    if position["kind"] != AssetKind.SECURITY:
        return None
    if ticker in units:
        return units[ticker].currency
    return None if is_plain(ticker) else quoted_unit(ticker, exchange_of(ticker), None, "").currency or None


def only_currency(rows: pl.DataFrame, units: Units) -> str | None:
    """That of all the positions that name one, if they agree."""
    codes = {held_in(row, units) or row["value_currency"] or row["currency"] for row in rows.to_dicts()} - {None}
    return next((unit_of(one).currency for one in codes - {ANY_DOLLAR} if _suits_all(one, codes)), None)


def _suits_all(code: str, codes: set[Any]) -> bool:
    return all(is_same_money(code, other) for other in codes)


def with_value_currencies(rows: pl.DataFrame, units: Units, currency: str) -> tuple[pl.DataFrame, list[str]]:
    """Settles each `value_currency`, with cautions for what is guessed. It is null where it may be either of two.

    A bare amount is in the one currency of the file's positions, or else in the account's `currency`. Adds `is_guess`.
    """
    lots, usual = rows.to_dicts(), only_currency(rows, units) or currency
    listings = [held_in(lot, units) for lot in lots]
    known = {currency, *filter(None, listings)}
    dollars = sorted(filter(_is_dollar, known))
    codes, guessed, unclear = [], dict[str, list[str]](), list[str]()
    for lot, listing in zip(lots, listings, strict=True):
        stated, own = lot["value_currency"] or lot["currency"], lot["currency"]
        is_guess = not stated or (stated == ANY_DOLLAR and not _is_dollar(own) and len(dollars) != 1)
        if not stated:
            stated = usual if listing in (None, usual) else None
        elif stated == ANY_DOLLAR and _is_dollar(own):
            stated = own
        elif stated == ANY_DOLLAR:
            stated = usual if _is_dollar(usual) else dollars[0] if len(dollars) == 1 else "USD"
            stated = None if _is_dollar(listing) and listing != stated else stated
        codes.append((stated, is_guess))
        is_priced = lot["shares"] is not None and lot["kind"] == AssetKind.SECURITY and lot["ticker"] in units
        if is_guess and lot["value"] is not None and not is_priced and known | {stated} != {currency}:
            (guessed.setdefault(stated, []) if stated else unclear).append(lot["ticker"])
    advice = f"add a currency column, or a heading such as value ({currency})"
    cautions = [
        f"the value of {listed(names)} is taken to be in {code}: to be sure, {advice}"
        for code, names in guessed.items()
    ]
    cautions += [
        f"the value of {listed(unclear)} may be in its own currency or in {usual}, and is left out: {advice}"
    ] * bool(unclear)
    settled = pl.DataFrame(codes, {"value_currency": pl.String, "is_guess": pl.Boolean}, orient="row")
    return rows.with_columns(settled), cautions


def currency_findings(holdings: pl.DataFrame, currency: str) -> list[Finding]:
    """For rows of `portfolio_snapshots`: each currency that keeps holdings out, and each stale rate."""
    findings, rate, is_foreign = [], pl.col("rate"), pl.col("currency") != currency
    is_out = (pl.col("status") == HoldingStatus.OTHER_CURRENCY.value) | (is_foreign & rate.is_null())
    has_few = pl.when(is_foreign, pl.col("value").is_not_null()).then(pl.lit("few rates"))
    why = pl.when(is_foreign, rate.is_null()).then(pl.lit("no rate")).otherwise(has_few)
    left_out = holdings.filter(is_out).group_by(case=why, own=pl.when(why.is_not_null()).then("currency")).agg("ticker")
    for case, own, names in left_out.sort("own", "case").rows():
        values = {"currency": own, "home": currency}
        findings.append(Finding(Kind.HOLDING_IN_OTHER_CURRENCY, tuple(names), case=case, values=values))
    stale = holdings.filter("is_rate_stale").group_by("currency", "rate_date").agg("ticker").sort("currency")
    for own, day, names in stale.rows():
        values = {"currency": own, "home": currency}
        findings.append(Finding(Kind.STALE_RATE, tuple(names), known=day, case="holdings", values=values))
    return with_rates_advice(findings)
