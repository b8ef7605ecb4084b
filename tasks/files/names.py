"""Tickers and series ids in the names of files and columns."""

import re
from pathlib import Path
from urllib.parse import unquote

from regimes.core.errors import BadInputError
from regimes.core.symbols import normalise_symbol
from regimes.tasks.files.listing import DATA_SUFFIX
from regimes.tasks.files.vocabulary import CURRENCIES

_SYMBOL = re.compile(r"\^?[A-Z0-9][A-Z0-9&]{0,19}(-[A-Z]{1,4}){0,2}(\.[A-Z]{1,3})?(=[XF])?")
_COPY_MARK = re.compile(r"^copy of |( ?\(\d+\)| - (copy|kopie)| copy( \d+)?)+$", re.IGNORECASE)
_DATE_OR_PERIOD = re.compile(r"(19|20)\d\d(\d{4})?|\d[DY]|\d\dY|[QHV]\d")
# A currency pair with its minutes to the bar, a share class, or a ticker marked as American.
_MARKED = re.compile(r"(?:^|_)([A-Z]{6})1440$|^([A-Z]+[_ ][ABC])$|^([a-z-]+)(?:_us_d|\.us)$|_([a-z-]{3,})_us_d$")
_ALSO_TICKERS = frozenset(("ALL", "BAR", "DAY", "OUT", "US30", "US100", "US500"))
_PUBLISHERS = frozenset(("BBC", "CNBC", "CNN", "FED", "FOMC", "FT", "REUTERS", "RSS", "WSJ"))
_LONGEST_LOWER_CASE = 5  # a longer word in lower case is more likely a word than a ticker
_GENERIC = frozenset((
    "adj", "alfred", "all", "amex", "ask", "backup", "bar", "bars", "bid", "book", "chart", "close", "com",
    "copy", "csv", "daily", "data", "date", "day", "download", "eod", "etf", "etfs", "export", "file",
    "final", "fred", "fx", "high", "hist", "historical", "history", "in", "index", "input", "macro",
    "market", "mid", "my", "nasdaq", "new", "nyse", "ohlc", "ohlcv", "old", "out", "output", "prev",
    "price", "prices", "quote", "quotes", "rate", "rates", "raw", "sample", "series", "sheet", "stock",
    "stocks", "table", "temp", "test", "tmp", "untitled", "us", "value", "values", "vintage", "vintages",
    "volume", "watchlist", "yahoo",
    "news", "headlines",
))  # fmt: skip


def is_symbol(text: str) -> bool:
    """Whether the text, in the case in which it stands, is shaped like a ticker and is no stock word."""
    word = text.lower().rstrip("0123456789")
    is_stock_word = word in _GENERIC or text.lower() in CURRENCIES
    return text in _ALSO_TICKERS or (bool(_SYMBOL.fullmatch(text)) and not is_stock_word)


def name_of_file(path: Path, ticker: str | None, *, is_series: bool = False) -> tuple[str, str]:
    """The ticker or series of a file that names none, and where it came from."""
    if ticker and ticker.strip():
        return normalise_symbol(ticker), "from --ticker"
    stem = _stem(path)
    if symbol := _whole_name(stem, is_series) or _part_of_name(stem):
        return normalise_symbol(symbol), "from the file's name"
    what = "series" if is_series else "ticker"
    raise BadInputError(f"neither a column nor the file's name says which {what} it holds: pass --ticker")


def subject_of_news(path: Path, ticker: str | None) -> tuple[str | None, str]:
    """The same for headlines, which may well have no ticker. Only a name in capitals counts as one."""
    symbol = _part_of_name(_stem(path))
    if (ticker and ticker.strip()) or (symbol and symbol not in _PUBLISHERS):
        return name_of_file(path, ticker)
    return None, "as the file names none"


def _stem(path: Path) -> str:
    return _COPY_MARK.sub("", unquote(DATA_SUFFIX.sub("", path.name))).strip()


def _whole_name(stem: str, is_series: bool) -> str | None:
    if match := _MARKED.search(stem):
        return str(match[match.lastindex or 0]).replace("_", "-")
    symbol = stem.upper()
    if not is_symbol(symbol) or _DATE_OR_PERIOD.fullmatch(symbol):
        return None
    is_short = len(re.split(r"[-.=]", stem.lstrip("^"))[0]) <= _LONGEST_LOWER_CASE or "=" in stem
    is_plain_word = stem.islower() and stem not in _GENERIC and (is_short or is_series)
    return symbol if stem == symbol or is_plain_word else None


def _part_of_name(stem: str) -> str | None:
    """The one word in capitals, as in `investing_com_AAPL`."""
    words = [word for word in re.split(r"[_ ,()]+|-(?=[a-z\d]|[A-Z][a-z])|(?<=[a-z])-", stem) if word]
    words = [word for word in words if word in _ALSO_TICKERS or word.lower() not in _GENERIC]
    words = [word for word in words if not _DATE_OR_PERIOD.fullmatch(word)]
    words = [word for word in words if not re.fullmatch(r"\d\d?", word)]
    capitals = [word for word in words if word.isupper() or word.isdigit()]
    if stem.startswith("_"):  # what some programs make of ^
        return None
    if len(capitals) != 1 or capitals[0].isdigit() or not is_symbol(capitals[0]):
        return None
    # Beside another word, one or two letters may be a share class or an exchange: `bmw_DE`.
    is_doubtful = len(capitals[0]) <= 2 or capitals[0] in _ALSO_TICKERS
    return None if is_doubtful and len(words) > 1 else capitals[0]
