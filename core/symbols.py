"""Ticker symbols, in Yahoo's spelling, and the exchange that each one implies."""

import re

from regimes.core.calendars import ALWAYS_OPEN, FOREX, NYSE

SPY, QQQ, VIX, DOLLAR, YEN, SP500 = "SPY", "QQQ", "^VIX", "DX-Y.NYB", "JPY=X", "^GSPC"
ASIA = ("^N225", "^HSI")
EUROPE = ("^GDAXI", "^FTSE")

# These feed the macro snapshot, and stay outside the universe unless the user lists them.
CONTEXT_ONLY = (VIX, DOLLAR, YEN, SP500, *ASIA, *EUROPE)
CONTEXT = (SPY, QQQ, *CONTEXT_ONLY)

_INDICES = {
    **dict.fromkeys((VIX, DOLLAR, SP500, "^SPX", "^DJI", "^IXIC", "^NDX", "^RUT", "^NYA"), NYSE),
    "^N225": "XTKS", "^HSI": "XHKG", "^GDAXI": "XETR", "^FTSE": "XLON", "^FCHI": "XPAR", "^AEX": "XAMS",
    "^SSMI": "XSWX", "^IBEX": "XMAD", "^GSPTSE": "XTSE", "^AXJO": "XASX", "^KS11": "XKRX", "^TWII": "XTAI",
    "^BSESN": "XBOM", "^NSEI": "XBOM", "^JKSE": "XIDX", "^BVSP": "BVMF", "^MXX": "XMEX", "^STI": "XSES",
}  # fmt: skip
_SUFFIXES = {
    "AS": "XAMS", "AX": "XASX", "BK": "XBKK", "BO": "XBOM", "BR": "XBRU", "CO": "XCSE", "DE": "XETR",
    "F": "XFRA", "HE": "XHEL", "HK": "XHKG", "IR": "XDUB", "IS": "XIST", "JK": "XIDX", "JO": "XJSE",
    "KL": "XKLS", "KQ": "XKRX", "KS": "XKRX", "L": "XLON", "LS": "XLIS", "MC": "XMAD", "MI": "XMIL",
    "MX": "XMEX", "NS": "XBOM", "NZ": "XNZE", "OL": "XOSL", "PA": "XPAR", "SA": "BVMF", "SI": "XSES",
    "SS": "XSHG", "ST": "XSTO", "SW": "XSWX", "SZ": "XSHG", "T": "XTKS", "TA": "XTAE", "TO": "XTSE",
    "TW": "XTAI", "V": "XTSE", "VI": "XWBO", "WA": "XWAR",
}  # fmt: skip
_SHARE_CLASS = re.compile(r"^([A-Z]+)[./ ]([ABC])$")
_CRYPTO_PAIR = re.compile(r"-(USD|USDT|EUR|GBP|JPY|BTC)$")


def normalise_symbol(text: str) -> str:
    """Trim and upper-case, and spell a share class with a dash: ` brk.b ` is `BRK-B`."""
    return _SHARE_CLASS.sub(r"\1-\2", text.strip().upper())


def is_plain(symbol: str) -> bool:
    """Whether the symbol says nothing about its exchange, so that NYSE is only an assumption."""
    return not (re.search(r"[.^=]", symbol) or _CRYPTO_PAIR.search(symbol))


def exchange_of(symbol: str) -> str | None:
    if is_plain(symbol):
        return NYSE
    if symbol.endswith("=X"):
        return FOREX
    if _CRYPTO_PAIR.search(symbol):
        return ALWAYS_OPEN
    return _INDICES.get(symbol) or _SUFFIXES.get(symbol.rpartition(".")[2])
