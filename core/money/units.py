"""What a ticker's prices are in: a currency, or hundredths of one. It is stated by a source, or else assumed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from regimes.core.calendars import ALWAYS_OPEN
from regimes.core.findings import Finding, Kind
from regimes.core.markets import market_of
from regimes.core.symbols import is_traded

PENCE = "GBp"
# Pence, South African cents, agorot, and the cents of US futures.
HUNDREDTHS = {PENCE: "GBP", "ZAc": "ZAR", "ILA": "ILS", "USX": "USD"}
_SPELLINGS = {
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


def assumed_hundredths(units: Mapping[str, Quoted]) -> list[Finding]:
    """The assumption that can be wrong a hundredfold."""
    return [
        Finding(Kind.UNIT_ASSUMED, names, values={"code": code, "currency": currency})
        for code, currency in HUNDREDTHS.items()
        if (names := tuple(sorted(ticker for ticker, unit in units.items() if unit == Quoted(code, is_assumed=True))))
    ]
