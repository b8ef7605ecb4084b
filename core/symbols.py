"""Ticker symbols, in Yahoo's spelling, and the exchange that each one implies."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Annotated

from pydantic import AfterValidator, Field

from regimes.core.calendars import ALWAYS_OPEN, FOREX, NYSE
from regimes.core.currencies import KNOWN
from regimes.core.markets import INDEX_NAMES, MARKETS

SPY, QQQ, VIX, DOLLAR, YEN, SP500 = "SPY", "QQQ", "^VIX", "DX-Y.NYB", "JPY=X", "^GSPC"
# Stands for the home's benchmark in whatever is declared before a home is known.
BENCHMARK = "{market.benchmark}"
ASIA = ("^N225", "^HSI")
EUROPE = ("^GDAXI", "^FTSE")

# These feed the macro snapshot, and stay outside the universe unless the user lists them.
CONTEXT_ONLY = (VIX, DOLLAR, YEN, SP500, *ASIA, *EUROPE)
# These feed it too, and are members of a US home.
US_FUNDS = (SPY, QQQ)
CONTEXT = (*US_FUNDS, *CONTEXT_ONLY)

# What people call the symbols that come with no name.
SYMBOL_NAMES = INDEX_NAMES | {VIX: "VIX", SP500: "S&P 500", DOLLAR: "Dollar index", YEN: "Yen per dollar"}

# Other vendors' names for these, which can mean nothing else.
OTHER_NAMES = {"SPY.US": SPY, "QQQ.US": QQQ, **dict.fromkeys(("VIX", "$VIX", ".VIX", "VIXCLS"), VIX)}
# Likely names of the rest. A user may well want their labels, which a symbol outside the universe does not get.
LIKELY_NAMES = {
    "SPX": SP500, "^SPX": SP500, "SP500": SP500, "DXY": DOLLAR, "USDJPY": YEN, "USDJPY=X": YEN, "N225": "^N225",
    "^NKX": "^N225", "HSI": "^HSI", "DAX": "^GDAXI", "^DAX": "^GDAXI", "FTSE": "^FTSE", "^UKX": "^FTSE",
}  # fmt: skip
# Funds write these without the dash.
_WITH_A_CLASS = ("BRK-A", "BRK-B", "BF-A", "BF-B", "CWEN-A", "GEF-B", "HEI-A", "LEN-B", "MOG-A", "UHAL-B")

_INDICES = {
    **dict.fromkeys((VIX, DOLLAR, SP500, "^SPX", "^DJI", "^IXIC", "^NDX", "^RUT", "^NYA"), NYSE),
    **{market.benchmark: exchange for exchange, market in MARKETS.items()},
    "^BSESN": "XBOM", "^STOXX50E": "XETR", "^STOXX": "XETR", "^MDAXI": "XETR", "^FTMC": "XLON", "^FTAS": "XLON",
    "^AORD": "XASX", "^HSCE": "XHKG", "^KQ11": "XKRX", "^NSEBANK": "XBOM",
}  # fmt: skip
_WITH_DIVIDENDS = ("^GDAXI", "^MDAXI", "^BVSP", "OSEBX.OL", "^NZ50", "^SP500TR")
_SUFFIXES = {
    "AS": "XAMS", "AX": "XASX", "BK": "XBKK", "BO": "XBOM", "BR": "XBRU", "CO": "XCSE", "DE": "XETR",
    "F": "XFRA", "HE": "XHEL", "HK": "XHKG", "IR": "XDUB", "IS": "XIST", "JK": "XIDX", "JO": "XJSE",
    "KL": "XKLS", "KQ": "XKRX", "KS": "XKRX", "L": "XLON", "LS": "XLIS", "MC": "XMAD", "MI": "XMIL",
    "MX": "XMEX", "NS": "XBOM", "NZ": "XNZE", "OL": "XOSL", "PA": "XPAR", "SA": "BVMF", "SI": "XSES",
    "SS": "XSHG", "ST": "XSTO", "SW": "XSWX", "SZ": "XSHG", "T": "XTKS", "TA": "XTAE", "TO": "XTSE",
    "TW": "XTAI", "US": NYSE, "V": "XTSE", "VI": "XWBO", "WA": "XWAR", "CN": "XTSE", "NE": "XTSE",
}  # fmt: skip
# What brokers and TradingView call the exchanges behind a suffix. TSE is left out: it is Toronto or Tokyo.
_VENUE_NAMES = {
    "": "US USA NYSE XNYS NASDAQ XNAS NASDAQ.NMS NASDAQ.SCM NMS NSDQ ISLAND ARCA ARCX NYSEARCA AMEX XASE NYSEAMERICAN "
    "NYSEMKT BATS CBOE IEX OTC OTCM PINK NEWYORK NASDAQGS NASDAQGM NASDAQCM NYQ NGM NCM PCX",
    ".TO": "TSX XTSE TORONTO", ".V": "TSXV TSX-V XTSX VENTURE", ".NE": "NEO NEOE", ".CN": "CSE XCNQ",
    ".L": "LSE LSEETF LON LONDON", ".DE": "XETRA IBIS IBIS2", ".F": "FWB", ".PA": "SBF EPA", ".AS": "AEB AMS",
    ".MI": "MIL BVME", ".MC": "BME", ".SW": "SIX EBS", ".ST": "OMXSTO", ".OL": "OSL", ".AX": "ASX", ".NZ": "NZX",
    ".HK": "HKEX SEHK", ".T": "TSEJ", ".NS": "NSE XNSE", ".BO": "BSE XBOM", ".KS": "KRX XKRX", ".SI": "SGX",
}  # fmt: skip
_VENUES = {code: f".{suffix}" for suffix, code in _SUFFIXES.items()} | {
    name: suffix for suffix, names in _VENUE_NAMES.items() for name in names.split()
}
_SHARE_CLASS = re.compile(r"^([A-Z]+)[./ ]([ABC])$")
_STRAY_STOP = re.compile(r"^(.{2,}[^.])\.$")  # only after one or two letters is it part of a ticker, as in `BP.`
_CRYPTO_PAIR = re.compile(f"-({'|'.join(sorted(KNOWN))})$")


def normalise_symbol(text: str) -> str:
    """Trim and upper-case, and spell a share class with a dash: ` brk.b ` is `BRK-B`."""
    return _SHARE_CLASS.sub(r"\1-\2", _STRAY_STOP.sub(r"\1", text.strip().upper()))


Symbol = Annotated[str, AfterValidator(normalise_symbol), Field(min_length=1)]


def listed_on(symbol: str, venue: str) -> str | None:
    """T on the TSX is `T.TO`. None if the venue is not known."""
    if (suffix := _VENUES.get(re.sub(r" |STOCK (EXCHANGE|MARKET)", "", venue.upper()))) is None:
        return None
    if not suffix or symbol.endswith(suffix):
        return symbol
    return symbol.removesuffix(".").replace(".", "-") + suffix


def without_prefix(symbol: str) -> str:
    """`NYSE:BRK.B` is `BRK-B`. The prefix of a venue that is not known stays, so that no other company is taken."""
    venue, _, own = symbol.partition(":")
    return (own and listed_on(normalise_symbol(own), venue)) or symbol


def match_symbols(listed: Iterable[str], known: Collection[str]) -> dict[str, str]:
    """For each listed symbol that is not known, the one known symbol that differs only in spelling."""
    spellings = defaultdict(list)
    for symbol in known:
        spellings[_bare(symbol)].append(symbol)
    for symbol in _WITH_A_CLASS:
        spellings.setdefault(_bare(symbol), [symbol])
    found = {symbol: spellings.get(_bare(symbol), []) for symbol in listed if symbol not in known}
    return {symbol: same[0] for symbol, same in found.items() if len(same) == 1 and same != [symbol]}


def _bare(symbol: str) -> str:
    """The dot before an exchange stays: `BP.L` is not `BPL`."""
    symbol = without_prefix(symbol)
    return re.sub(r"[-/ _]|\.$", "", normalise_symbol(OTHER_NAMES.get(symbol, symbol).removesuffix(".US")))


def is_likely_name(symbol: str, meant: str) -> bool:
    """Whether a file may well call the benchmark `meant` so: `^NSEI` as NSEI, NIFTY or NIFTY-50."""
    name = INDEX_NAMES.get(meant, meant).upper()
    given, *usual = (re.sub(r"[\W_]", "", each) for each in (symbol, meant, name, name.split()[0]))
    return LIKELY_NAMES.get(symbol, meant if given in usual else None) == meant


def is_plain(symbol: str) -> bool:
    """Whether the symbol says nothing about its exchange, so that NYSE is only an assumption."""
    return not (re.search(r"[.^=]", symbol) or _CRYPTO_PAIR.search(symbol))


def is_index(symbol: str) -> bool:
    return symbol.startswith("^") or ("." in symbol and symbol in _INDICES)


def is_traded(symbol: str) -> bool:
    """An index and a pair of currencies are not, whatever volume a source gives them."""
    return not (is_index(symbol) or symbol.endswith("=X"))


def is_price_index(symbol: str) -> bool:
    """Whether its return leaves out dividends, as that of most indices does."""
    return is_index(symbol) and symbol not in _WITH_DIVIDENDS


def exchange_of(symbol: str) -> str | None:
    if is_plain(symbol):
        return NYSE
    if symbol.endswith("=X"):
        return FOREX
    if _CRYPTO_PAIR.search(symbol):
        return ALWAYS_OPEN
    return _INDICES.get(symbol) or _SUFFIXES.get(symbol.rpartition(".")[2])
