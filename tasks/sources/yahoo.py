"""Daily bars and headlines from Yahoo Finance, through yfinance."""

import datetime as dt
import logging
import re
import sqlite3
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any, TypeVar

import polars as pl
import yfinance

from regimes.core.calendars import ALWAYS_OPEN, FOREX, NYSE
from regimes.core.symbols import normalise_symbol
from regimes.tasks.sources.errors import FetchError, OutageError, UnknownSymbolError
from regimes.tasks.sources.settings import YahooSettings
from regimes.tasks.sources.transport import Retrier
from regimes.tasks.sources.yahoo_frames import bars_frame, headlines_frame
from regimes.tasks.sources.yahoo_session import YahooSession, open_cache

T = TypeVar("T")

_SYMBOL = re.compile(r"[A-Z0-9^][A-Z0-9.=&_-]*")
# Asked for ahead of `start`, so that an event on an absent day just before it still reaches its bar.
_LEAD_IN = dt.timedelta(days=14)
_CALENDARS = {
    **dict.fromkeys(("NYQ", "NMS", "NGM", "NCM", "ASE", "PCX", "BTS", "PNK", "SNP", "DJI", "NIM"), NYSE),
    "CCY": FOREX, "CCC": ALWAYS_OPEN, "AMS": "XAMS", "ASX": "XASX", "EBS": "XSWX", "FRA": "XFRA",
    "GER": "XETR", "HKG": "XHKG", "JKT": "XIDX", "JPX": "XTKS", "KSC": "XKRX", "LSE": "XLON", "MCE": "XMAD",
    "MIL": "XMIL", "OSA": "XTKS", "PAR": "XPAR", "SAO": "BVMF", "STO": "XSTO", "TAI": "XTAI", "TOR": "XTSE",
}  # fmt: skip


@dataclass(frozen=True)
class Quote:
    """A symbol's bars, never empty, and what Yahoo says the symbol is."""

    bars: pl.DataFrame
    currency: str | None
    name: str | None
    exchange: str | None


class Yahoo:
    """One run's client. yfinance keeps its session and cache per process, so use one client at a time."""

    def __init__(self, settings: YahooSettings, cache_dir: Path) -> None:
        self._settings = settings
        self._cache_dir = cache_dir
        self._session = YahooSession(settings)
        self._retry = Retrier(settings)
        yfinance.config.debug.hide_exceptions = False
        # Whatever it would log about a failure arrives as an exception.
        logging.getLogger("yfinance").setLevel(logging.CRITICAL)
        open_cache(cache_dir)

    @property
    def requests(self) -> int:
        """HTTP requests so far, with retries and those for Yahoo's cookie and crumb."""
        return self._session.requests

    def bars(self, symbol: str, start: dt.date | None, stored_event_days: Iterable[dt.date] = ()) -> Quote:
        """Bars from `start`, or from the first one, up to now. The last may be of a market still open."""
        event_days = list(stored_event_days)
        return self._fetch(symbol, "prices", lambda ticker: self._quote(ticker, start, event_days))

    def headlines(self, symbol: str) -> pl.DataFrame:
        """The newest headlines that Yahoo lists under the symbol. Empty only if Yahoo says there are none."""
        return self._fetch(symbol, "headlines", self._headlines)

    def _quote(self, ticker: Any, start: dt.date | None, event_days: list[dt.date]) -> Quote:
        # With `end` left open, the prices and the events are on one split basis.
        span = {"period": "max"} if start is None else {"start": start - _LEAD_IN}
        history = ticker.history(**span, auto_adjust=False, actions=True, keepna=True)
        chart = self._last_reply()["chart"]["result"][0]
        bars = bars_frame(ticker.ticker, history, chart, event_days).filter(pl.col("date") >= (start or dt.date.min))
        if bars.is_empty():
            raise FetchError(f"the reply holds no bar since {start}")
        meta = chart["meta"]
        name = meta.get("longName") or meta.get("shortName")
        return Quote(bars, meta["currency"], name, _CALENDARS.get(meta.get("exchangeName")))

    def _headlines(self, ticker: Any) -> pl.DataFrame:
        articles = ticker.get_news(count=self._settings.headlines_per_symbol)
        # yfinance returns an empty list for an error, and for items that Yahoo listed but could not serve.
        reply = self._last_reply()
        if not articles and (reply.get("errors") or reply["data"]["lightyearList"]["main"]["edges"] != []):
            raise OutageError("the news service reports an error")
        return headlines_frame(ticker.ticker, articles)

    def _last_reply(self) -> Any:
        assert self._session.reply is not None
        return self._session.reply.json()

    def _fetch(self, symbol: str, subject: str, read: Callable[[Any], T]) -> T:
        symbol = normalise_symbol(symbol)
        try:
            # yfinance pastes a symbol into the address, and swaps an ISIN for whatever a search finds.
            if not _SYMBOL.fullmatch(symbol) or yfinance.utils.is_isin(symbol):
                raise UnknownSymbolError("that is not a Yahoo symbol")
            return self._retry(lambda: self._attempt(symbol, read))
        except FetchError as error:
            raise type(error)(f"Yahoo gave no {subject} for {symbol}: {error}") from error.__cause__

    def _attempt(self, symbol: str, read: Callable[[Any], T], *, may_rebuild: bool = True) -> T:
        self._session.reply = None
        yfinance.data.YfData.cache_get.cache_clear()  # it remembers failed replies too
        try:
            return read(yfinance.Ticker(symbol, session=self._session))
        except FetchError:
            raise
        except Exception as error:  # an odd reply surfaces from yfinance as almost any exception
            reply = self._session.reply
            if reply is not None and not _is_from_sqlite(error):
                status = reply.status_code
                cause = "the reply is empty or malformed" if status == HTTPStatus.OK else f"HTTP {status}"
                raise OutageError(cause) from error
            if not may_rebuild:
                raise FetchError(f"yfinance fails even with a new cache in {self._cache_dir}: {error}") from error
        open_cache(self._cache_dir, afresh=True)
        return self._attempt(symbol, read, may_rebuild=False)


def _is_from_sqlite(error: BaseException) -> bool:
    return isinstance(error, sqlite3.Error) or isinstance(error.__context__, sqlite3.Error)
