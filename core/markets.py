"""The markets that a home can belong to: each one's benchmark and currency, by its exchange."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from regimes.core.calendars import ALWAYS_OPEN, NYSE


@dataclass(frozen=True)
class HomeMarket:
    exchange: str
    title: str
    benchmark: str
    currency: str


US = HomeMarket(NYSE, "the US", "SPY", "USD")
MARKETS = {
    market.exchange: market
    for market in (
        US,
        HomeMarket("XTSE", "Canada", "^GSPTSE", "CAD"),
        HomeMarket("XMEX", "Mexico", "^MXX", "MXN"),
        HomeMarket("BVMF", "Brazil", "^BVSP", "BRL"),
        HomeMarket("XLON", "the UK", "^FTSE", "GBP"),
        HomeMarket("XDUB", "Ireland", "^ISEQ", "EUR"),
        HomeMarket("XETR", "Germany", "^GDAXI", "EUR"),
        HomeMarket("XPAR", "France", "^FCHI", "EUR"),
        HomeMarket("XAMS", "the Netherlands", "^AEX", "EUR"),
        HomeMarket("XBRU", "Belgium", "^BFX", "EUR"),
        HomeMarket("XMAD", "Spain", "^IBEX", "EUR"),
        HomeMarket("XLIS", "Portugal", "PSI20.LS", "EUR"),
        HomeMarket("XMIL", "Italy", "FTSEMIB.MI", "EUR"),
        HomeMarket("XWBO", "Austria", "^ATX", "EUR"),
        HomeMarket("XSWX", "Switzerland", "^SSMI", "CHF"),
        HomeMarket("XSTO", "Sweden", "^OMX", "SEK"),
        HomeMarket("XOSL", "Norway", "OSEBX.OL", "NOK"),
        HomeMarket("XCSE", "Denmark", "^OMXC25", "DKK"),
        HomeMarket("XHEL", "Finland", "^OMXH25", "EUR"),
        HomeMarket("XWAR", "Poland", "WIG20.WA", "PLN"),
        HomeMarket("XIST", "Turkey", "XU100.IS", "TRY"),
        HomeMarket("XTAE", "Israel", "^TA125.TA", "ILS"),
        HomeMarket("XJSE", "South Africa", "^J203.JO", "ZAR"),
        HomeMarket("XBOM", "India", "^NSEI", "INR"),
        HomeMarket("XSHG", "China", "000001.SS", "CNY"),
        HomeMarket("XHKG", "Hong Kong", "^HSI", "HKD"),
        HomeMarket("XTAI", "Taiwan", "^TWII", "TWD"),
        HomeMarket("XKRX", "Korea", "^KS11", "KRW"),
        HomeMarket("XTKS", "Japan", "^N225", "JPY"),
        HomeMarket("XSES", "Singapore", "^STI", "SGD"),
        HomeMarket("XKLS", "Malaysia", "^KLSE", "MYR"),
        HomeMarket("XBKK", "Thailand", "^SET.BK", "THB"),
        HomeMarket("XIDX", "Indonesia", "^JKSE", "IDR"),
        HomeMarket("XASX", "Australia", "^AXJO", "AUD"),
        HomeMarket("XNZE", "New Zealand", "^NZ50", "NZD"),
        HomeMarket(ALWAYS_OPEN, "coins", "BTC-USD", "USD"),
    )
}
_SECOND_EXCHANGES = {"XFRA": "XETR", "XNAS": NYSE}


def market_of(exchange: str | None) -> HomeMarket | None:
    return MARKETS.get(_SECOND_EXCHANGES.get(exchange or "", exchange or ""))


def market_of_most(exchanges: Mapping[str, str | None]) -> HomeMarket:
    """Given each member's exchange. A tie goes to the earlier in the table, and coins keep the money of most."""
    counts = Counter(map(market_of, exchanges.values()))
    market = max(MARKETS.values(), key=counts.__getitem__)
    if market.exchange != ALWAYS_OPEN:
        return market
    pairs = (ticker.rpartition("-") for ticker in sorted(exchanges) if exchanges[ticker] == ALWAYS_OPEN)
    quotes = Counter(quote for coin, _, quote in pairs if coin and quote != "BTC")
    quote = max([market.currency, *quotes], key=quotes.__getitem__)
    return replace(market, benchmark=f"BTC-{quote}", currency=quote)
