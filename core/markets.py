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
    index: str | None = None
    """What traders call the benchmark, if that is an index."""


US = HomeMarket(NYSE, "the US", "SPY", "USD")
MARKETS = {
    market.exchange: market
    for market in (
        US,
        HomeMarket("XTSE", "Canada", "^GSPTSE", "CAD", "TSX Composite"),
        HomeMarket("XMEX", "Mexico", "^MXX", "MXN", "IPC"),
        HomeMarket("BVMF", "Brazil", "^BVSP", "BRL", "Ibovespa"),
        HomeMarket("XLON", "the UK", "^FTSE", "GBP", "FTSE 100"),
        HomeMarket("XDUB", "Ireland", "^ISEQ", "EUR", "ISEQ"),
        HomeMarket("XETR", "Germany", "^GDAXI", "EUR", "DAX"),
        HomeMarket("XPAR", "France", "^FCHI", "EUR", "CAC 40"),
        HomeMarket("XAMS", "the Netherlands", "^AEX", "EUR", "AEX"),
        HomeMarket("XBRU", "Belgium", "^BFX", "EUR", "BEL 20"),
        HomeMarket("XMAD", "Spain", "^IBEX", "EUR", "IBEX 35"),
        HomeMarket("XLIS", "Portugal", "PSI20.LS", "EUR", "PSI"),
        HomeMarket("XMIL", "Italy", "FTSEMIB.MI", "EUR", "FTSE MIB"),
        HomeMarket("XWBO", "Austria", "^ATX", "EUR", "ATX"),
        HomeMarket("XSWX", "Switzerland", "^SSMI", "CHF", "SMI"),
        HomeMarket("XSTO", "Sweden", "^OMX", "SEK", "OMX Stockholm 30"),
        HomeMarket("XOSL", "Norway", "OSEBX.OL", "NOK", "OSEBX"),
        HomeMarket("XCSE", "Denmark", "^OMXC25", "DKK", "OMX Copenhagen 25"),
        HomeMarket("XHEL", "Finland", "^OMXH25", "EUR", "OMX Helsinki 25"),
        HomeMarket("XWAR", "Poland", "WIG20.WA", "PLN", "WIG20"),
        HomeMarket("XIST", "Turkey", "XU100.IS", "TRY", "BIST 100"),
        HomeMarket("XTAE", "Israel", "^TA125.TA", "ILS", "TA-125"),
        HomeMarket("XJSE", "South Africa", "^J203.JO", "ZAR", "JSE All Share"),
        HomeMarket("XBOM", "India", "^NSEI", "INR", "Nifty 50"),
        HomeMarket("XSHG", "China", "000001.SS", "CNY", "SSE Composite"),
        HomeMarket("XHKG", "Hong Kong", "^HSI", "HKD", "Hang Seng"),
        HomeMarket("XTAI", "Taiwan", "^TWII", "TWD", "TAIEX"),
        HomeMarket("XKRX", "Korea", "^KS11", "KRW", "KOSPI"),
        HomeMarket("XTKS", "Japan", "^N225", "JPY", "Nikkei 225"),
        HomeMarket("XSES", "Singapore", "^STI", "SGD", "Straits Times"),
        HomeMarket("XKLS", "Malaysia", "^KLSE", "MYR", "KLCI"),
        HomeMarket("XBKK", "Thailand", "^SET.BK", "THB", "SET"),
        HomeMarket("XIDX", "Indonesia", "^JKSE", "IDR", "IDX Composite"),
        HomeMarket("XASX", "Australia", "^AXJO", "AUD", "ASX 200"),
        HomeMarket("XNZE", "New Zealand", "^NZ50", "NZD", "NZX 50"),
        HomeMarket(ALWAYS_OPEN, "coins", "BTC-USD", "USD"),
    )
}
INDEX_NAMES = {market.benchmark: market.index for market in MARKETS.values() if market.index}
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
