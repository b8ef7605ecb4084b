"""What a ticker's prices are in: a currency, or hundredths of one. It is stated by a source, or else assumed."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from regimes.core.calendars import ALWAYS_OPEN
from regimes.core.findings import Finding, Kind
from regimes.core.markets import market_of
from regimes.core.symbols import is_traded

PENCE = "GBp"
# Pence, South African cents, agorot, and the cents of US futures.
HUNDREDTHS = {PENCE: "GBP", "ZAc": "ZAR", "ILA": "ILS", "USX": "USD"}
# These say that prices are not in hundredths, which a currency's code leaves open.
WHOLE_UNITS = {"GBP": "pounds", "ZAR": "rand", "ILS": "shekels"}
# Hardly a share or fund costs as much in whole units.
DEAREST = {"GBP": 500, "ZAR": 5000, "ILS": 3000}
_SPELLINGS = {
    **{word.upper(): code for code, word in WHOLE_UNITS.items()},
    **dict.fromkeys(("GBX", "P", "PENCE"), PENCE),
    "ZAC": "ZAc", "ZAX": "ZAc", "£": "GBP", "€": "EUR", "US$": "USD", "RMB": "CNY", "NIS": "ILS",
}  # fmt: skip
# Where shares are not quoted in the currency of a market in `MARKETS`.
_OF_EXCHANGE = {
    "XLON": PENCE, "XJSE": "ZAc", "XTAE": "ILA", "XBUD": "HUF", "XPRA": "CZK", "XBSE": "RON", "XICE": "ISK",
    "XMOS": "RUB", "XPHS": "PHP", "XSGO": "CLP", "XBOG": "COP", "XLIM": "PEN", "XBUE": "ARS", "XSAU": "SAR",
    "XKAR": "PKR", **dict.fromkeys(("ASEX", "XDUS", "XHAM", "XLUX", "XTAL", "XRIS", "XLIT"), "EUR"),
}  # fmt: skip
_PAIR = re.compile(r"(?:[A-Z]{3})?([A-Z]{3})=X")


@dataclass(frozen=True)
class Quoted:
    code: str
    """A currency's code, or one of `HUNDREDTHS`."""
    is_assumed: bool = False
    instead_of: str | None = field(default=None, compare=False)
    """The exchange's usual unit, where a file has stated another."""

    @property
    def currency(self) -> str:
        return HUNDREDTHS.get(self.code, self.code)

    @property
    def factor(self) -> float:
        """What a price of 1 is in `currency`."""
        return 0.01 if self.code in HUNDREDTHS else 1.0


def unit_code(text: str | None) -> str | None:
    """One spelling for each unit: `gbx` is `GBp`, and `gbp` is `GBP`. None for what names no one unit, such as `$`."""
    text = (text or "").strip()
    code = text if text == PENCE else _SPELLINGS.get(text.upper(), text.upper())
    return code if re.fullmatch(r"[A-Za-z]{3}|USD[TC]", code) else None


def quoted_unit(ticker: str, exchange: str | None, stated: str | None, home_currency: str) -> Quoted:
    """What a source or the symbol itself says, else what is usual on its exchange, else the home's currency."""
    if code := unit_code(stated):
        return Quoted(code)
    if pair := _PAIR.fullmatch(ticker):
        return Quoted(pair[1])
    if exchange == ALWAYS_OPEN and "-" in ticker and (code := unit_code(ticker.rpartition("-")[2])):
        return Quoted(code)
    market = None if exchange == ALWAYS_OPEN else market_of(exchange)
    usual = _OF_EXCHANGE.get(exchange or "") or (market.currency if market else None)
    assumed = Quoted(usual or ("USD" if ticker.endswith("=F") else home_currency), is_assumed=True)
    # An index is in points, which are no hundredths.
    return assumed if is_traded(ticker) else Quoted(assumed.currency, is_assumed=True)


@dataclass(frozen=True)
class Said:
    """What is said of a ticker's unit."""

    ticker: str
    exchange: str | None
    with_prices: str | None
    is_providers: bool
    in_universe: str | None

    @property
    def stated(self) -> str | None:
        """A list may give its fund's currency, so the prices' own word comes first, unless the list names a unit."""
        return unit_code(self.in_universe if self.names_a_unit else self.with_prices) or unit_code(self.in_universe)

    @property
    def names_a_unit(self) -> bool:
        return (self.in_universe or "").strip().lower() in WHOLE_UNITS.values() or unit_code(
            self.in_universe
        ) in HUNDREDTHS

    @property
    def may_be_hundredths(self) -> bool:
        """Files write GBP beside prices in pence."""
        if self.stated not in DEAREST or self.is_providers or self.names_a_unit:
            return False
        return HUNDREDTHS.get(quoted_unit(self.ticker, self.exchange, None, "").code) == self.stated


def settled_units(said: Iterable[Said], levels: Mapping[str, float], home_currency: str) -> dict[str, Quoted]:
    """`levels` has the usual close of those that `may_be_hundredths`.

    One that is too dear for pounds shows that GBP only names the currency, for the others too, unless pence are named.
    """
    said = list(said)
    too_dear = {
        one.ticker for one in said if one.may_be_hundredths and levels.get(one.ticker, 0) >= DEAREST[one.stated or ""]
    }
    loose = {one.stated for one in said if one.ticker in too_dear}
    # A provider's pence show the same of a list's GBP.
    loose |= {code for one in said if (code := unit_code(one.in_universe)) == HUNDREDTHS.get(one.stated or "", "")}
    loose -= {HUNDREDTHS.get(one.stated or "") for one in said if one.names_a_unit}
    units = {}
    for one in said:
        usual = quoted_unit(one.ticker, one.exchange, None, home_currency)
        is_loose = one.ticker in too_dear or (one.may_be_hundredths and one.stated in loose)
        unit = usual if is_loose or not one.stated else Quoted(one.stated)
        is_a_files = one.names_a_unit or not one.is_providers
        if is_a_files and unit.code != usual.code and quoted_unit(one.ticker, one.exchange, None, "").code:
            unit = replace(unit, instead_of=usual.code)
        units[one.ticker] = unit
    return units


def unit_findings(units: Mapping[str, Quoted]) -> list[Finding]:
    """The assumption that can be wrong a hundredfold, and the statements that go against the exchange."""
    findings = [
        Finding(
            Kind.UNIT_ASSUMED, names, values={"code": code, "currency": currency, "whole": WHOLE_UNITS.get(currency)}
        )
        for code, currency in HUNDREDTHS.items()
        if (names := tuple(sorted(ticker for ticker, unit in units.items() if unit == Quoted(code, is_assumed=True))))
    ]
    return findings + unusual_units(units)


def unusual_units(units: Mapping[str, Quoted]) -> list[Finding]:
    found = defaultdict(list)
    for ticker, unit in sorted(units.items()):
        if unit.instead_of:
            found[unit.code, unit.instead_of].append(ticker)
    return [
        Finding(Kind.UNIT_UNUSUAL, tuple(names), values={"code": code, "usual": usual})
        for (code, usual), names in found.items()
    ]
