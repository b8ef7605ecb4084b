"""What names say: which files in a folder hold data, and the ticker or series of a file or a column."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from stat import S_ISDIR
from urllib.parse import unquote

from regimes.core.errors import BadInputError
from regimes.core.symbols import normalise_symbol
from regimes.tasks.sources.files.options import ReadOptions
from regimes.tasks.sources.files.vocabulary import CURRENCIES, TICKER_IN_NAME

# .xls and .ods are listed so that they are refused aloud, and not passed over.
_DATA_SUFFIX = re.compile(r"\.((csv|tsv|tab|psv|txt)(\.gz)?|parquet|pq|xlsx|xlsm|xls|ods)$", re.IGNORECASE)
_NOT_DATA = re.compile(r"\.|~\$|(readme|licen[cs]e|notes)\.txt$", re.IGNORECASE)
_SYMBOL = re.compile(r"\^?[A-Z0-9][A-Z0-9&]{0,19}(-[A-Z]{1,4}){0,2}(\.[A-Z]{1,3})?(=[XF])?|[A-Z]{1,2}\.")
_COPY_MARK = re.compile(r"^copy of |( ?\(\d+\)| - (copy|kopie)| copy( \d+)?)+$", re.IGNORECASE)
_DATE_OR_PERIOD = re.compile(r"(19|20)\d\d(\d{4})?|\d[DY]|\d\dY|[QHV]\d")
_MARKED = re.compile("|".join(TICKER_IN_NAME.values()))
_ALSO_TICKERS = frozenset(("ALL", "BAR", "DAY", "OUT", "US30", "US100", "US500"))
_PUBLISHERS = frozenset(("BBC", "CNBC", "CNN", "FED", "FOMC", "FT", "REUTERS", "RSS", "WSJ"))
_LONGEST_WORD = 5  # a longer word is more likely a word than a ticker
_MOST = 0.9
_HEADER_BYTES = 1000
_GENERIC = frozenset((
    "adj", "alfred", "all", "amex", "ask", "backup", "bar", "bars", "bid", "book", "chart", "close", "com",
    "copy", "csv", "daily", "data", "date", "day", "download", "eod", "etf", "etfs", "export", "file",
    "final", "fred", "fx", "high", "hist", "historical", "history", "in", "index", "input", "macro",
    "market", "mid", "my", "nasdaq", "new", "nyse", "ohlc", "ohlcv", "old", "out", "output", "prev",
    "price", "prices", "quote", "quotes", "rate", "rates", "raw", "sample", "series", "sheet", "stock",
    "stocks", "table", "temp", "test", "tmp", "untitled", "us", "value", "values", "vintage", "vintages",
    "volume", "watchlist", "yahoo",
    "news", "headlines", "earnings", "eps", "dates", "calendar", "sec",
))  # fmt: skip


@dataclass(frozen=True)
class InputFile:
    """A file to read, with what the run's flags and its other files mean for it."""

    path: Path
    options: ReadOptions
    is_among_tickers: bool = False
    """Its name is a word too, but stands among files that are named for tickers."""
    is_flag_taken: bool = False
    """`--ticker` was given, and is for another kind of file."""

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.path.is_file() else 0

    @cached_property
    def first_line(self) -> bytes:
        # A pipe can be read only once, and a file that cannot be opened is the reader's to report.
        with suppress(OSError):
            if self.path.is_file():
                with self.path.open("rb") as file:
                    return file.readline(_HEADER_BYTES)
        return b""


def list_files(path: Path, *, zips: bool = False) -> list[Path]:
    """The file itself, or the data files directly in a folder. Beside prices, a zip is more often what they came in."""
    try:
        if not S_ISDIR(path.stat().st_mode):
            return [path]
        named = (one for one in path.iterdir() if _DATA_SUFFIX.search(one.name) or (zips and one.suffix == ".zip"))
        if files := sorted(one for one in named if not (_NOT_DATA.match(one.name) or one.is_dir())):
            return files
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from error
    raise BadInputError(f"{path}: no CSV, TSV, Parquet or xlsx file is directly in this folder")


def is_symbol(text: str) -> bool:
    """Whether the text, in the case in which it stands, is shaped like a ticker and is no stock word."""
    word = text.lower().rstrip("0123456789")
    is_stock_word = word in _GENERIC or text.lower() in CURRENCIES
    return text in _ALSO_TICKERS or (bool(_SYMBOL.fullmatch(text)) and not is_stock_word)


def is_named(path: Path) -> bool:
    stem = _stem(path)
    return bool(_whole_name(stem, is_series=False) or _part_of_name(stem))


def words_among_tickers(paths: Sequence[Path]) -> set[Path]:
    """Files such as `NOK.csv` beside `AAPL.csv`. In lower case, as `data.csv` is, nearly all must be tickers."""
    stems = {path: _stem(path) for path in paths}
    sure = {path: stem for path, stem in stems.items() if _whole_name(stem, is_series=False)}
    are_capitals = any(stem.isupper() for stem in sure.values())
    are_lower_case = sum(stem.islower() for stem in sure.values()) >= len(stems) * _MOST
    words = {path: stem for path, stem in stems.items() if path not in sure and stem.isascii() and stem.isalpha()}
    return {
        path
        for path, word in words.items()
        if len(word) <= _LONGEST_WORD and (are_capitals if word.isupper() else are_lower_case and word.islower())
    }


def name_of_file(file: InputFile, topic: str) -> tuple[str, str]:
    """The `ticker` or `series` of a file that names none inside, and a note on where that is from."""
    stem, flag = _stem(file.path), (file.options.ticker or "").strip()
    by_name = stem if file.is_among_tickers else _whole_name(stem, topic == "series") or _part_of_name(stem)
    if written := flag or by_name:
        symbol = normalise_symbol(written)
        return symbol, f"{symbol}, from --ticker" if flag else f"{symbol}, from the file's name"
    rename = f"name the file after its {topic}, as in {'DGS10' if topic == 'series' else 'AAPL'}.csv"
    advice = f"--ticker is in use for other files, so {rename}" if file.is_flag_taken else f"pass --ticker, or {rename}"
    raise BadInputError(f"neither a column nor the file's name says which {topic} it holds: {advice}")


def names_a_subject(path: Path) -> bool:
    """Headlines may well have no ticker, so only a name in capitals counts as one."""
    return _part_of_name(_stem(path)) not in (None, *_PUBLISHERS)


def _stem(path: Path) -> str:
    return _COPY_MARK.sub("", unquote(_DATA_SUFFIX.sub("", path.name))).strip()


def _whole_name(stem: str, is_series: bool) -> str | None:
    if match := _MARKED.search(stem):
        return str(match[match.lastindex or 0]).replace("_", "-")
    symbol = stem.upper()
    if not is_symbol(symbol) or _DATE_OR_PERIOD.fullmatch(symbol):
        return None
    is_short = len(re.split(r"[-.=]", stem.lstrip("^"))[0]) <= _LONGEST_WORD or "=" in stem
    is_plain_word = stem.islower() and stem not in _GENERIC and (is_short or is_series)
    return symbol if stem == symbol or is_plain_word else None


def _part_of_name(stem: str) -> str | None:
    """The one word in capitals, as in `investing_com_AAPL`."""
    if stem.startswith("_"):  # what some programs make of ^
        return None
    words = re.split(r"[_ ,()]+|-(?=[a-z\d]|[A-Z][a-z])|(?<=[a-z])-", stem)
    words = [word for word in words if word in _ALSO_TICKERS or word.lower() not in _GENERIC]
    words = [word for word in words if not re.fullmatch(rf"\d{{0,2}}|{_DATE_OR_PERIOD.pattern}", word)]
    capitals = [word for word in words if word.isupper() or word.isdigit()]
    if len(capitals) != 1 or capitals[0].isdigit() or not is_symbol(capitals[0]):
        return None
    # Beside another word, one or two letters may be a share class or an exchange: `bmw_DE`.
    is_doubtful = len(capitals[0]) <= 2 or capitals[0] in _ALSO_TICKERS
    return None if is_doubtful and len(words) > 1 else capitals[0]
