"""yfinance, with the HTTP session and the cache that it is given."""

import importlib
import logging
import re
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yfinance
from curl_cffi.requests import Response

from regimes.tasks.sources.errors import FetchError, OutageError, UnknownSymbolError
from regimes.tasks.sources.interface import Reply
from regimes.tasks.sources.settings import ProviderSettings
from regimes.tasks.sources.transport import PacedSession, no_reply

_SYMBOL = re.compile(r"[A-Z0-9^][A-Z0-9.=&_-]*")
_COOKIE_URL = "https://fc.yahoo.com"
_HANDSHAKE_URLS = (_COOKIE_URL, "/getcrumb", "//guce.yahoo.com", "//consent.yahoo.com")
_CHART_URL = "/v8/finance/chart/"
_QUOTES_URL = "https://query1.finance.yahoo.com/v7/finance/quote"
_STALE_CRUMB = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)


class YahooSession(PacedSession):
    """Judges each reply by its status, since yfinance calls an outage and a 404 alike "possibly delisted"."""

    def __init__(self, settings: ProviderSettings, most_stalls: int, cache_folder: Path) -> None:
        super().__init__(settings, most_stalls, impersonate="chrome")
        self._cache_folder = cache_folder
        self._is_chart = True
        self._data_reply: Response | None = None  # the latest chart or news reply
        self._cookie_reply: Response | None = None
        self._unreachable: dict[str, OSError] = {}  # by handshake address
        yfinance.config.debug.hide_exceptions = False
        # Whatever it would log about a failure arrives as an exception.
        logging.getLogger("yfinance").setLevel(logging.CRITICAL)
        _open_cache(cache_folder)

    def ask(self, symbol: str, read: Callable[[Any], Reply], *, is_chart: bool) -> Reply:
        """What `read` makes of the symbol's `yfinance.Ticker`, with retries."""
        # yfinance pastes a symbol into the address, and swaps an ISIN for whatever a search finds.
        if not _SYMBOL.fullmatch(symbol) or yfinance.utils.is_isin(symbol):
            raise UnknownSymbolError("that is not a Yahoo symbol")
        self._is_chart = is_chart
        return self.retrying(lambda: self._attempt(symbol, read))

    def quotes(self, symbols: Sequence[str]) -> Any:
        """For a `read` to call. yfinance asks here for one symbol at a time, though the service takes many."""
        asked = {"symbols": ",".join(filter(_SYMBOL.fullmatch, symbols)), "formatted": "false"}
        return yfinance.data.YfData(session=self).get_raw_json(_QUOTES_URL, params=asked)["quoteResponse"]

    def last_json(self) -> Any:
        """The reply behind yfinance's last answer, which holds more than it passes on."""
        if self._data_reply is None:
            raise FetchError(f"yfinance {yfinance.__version__} asked in a way that this release does not know")
        return self._data_reply.json()

    def request(self, method: Any, url: str, **options: Any) -> Response:  # type: ignore[override]
        if any(part in url for part in _HANDSHAKE_URLS):
            return self._handshake(method, url, **options)
        # The news service has moved before, so it is not known by its address.
        if self._is_chart and _CHART_URL not in url:
            return super().request(method, url, **options)

        self._data_reply = reply = self.request_data(method, url, **options)
        if reply.status_code in _STALE_CRUMB:
            self._cookie_reply = None  # yfinance now renews its cookie and crumb, and asks once more
        elif reply.status_code != HTTPStatus.OK:
            raise _refusal(url, reply)
        return reply

    def _handshake(self, method: Any, url: str, **options: Any) -> Response:
        """Where it gets no cookie, yfinance carries on without, and tries for one again before every request."""
        if url in self._unreachable:
            raise self._unreachable[url].with_traceback(None)
        if url == _COOKIE_URL and self._cookie_reply is not None:
            return self._cookie_reply
        try:
            reply = super().request(method, url, **options)
        except OSError as error:
            self._unreachable[url] = error
            raise
        if url == _COOKIE_URL:
            self._cookie_reply = reply
        return reply

    def _attempt(self, symbol: str, read: Callable[[Any], Reply], *, may_rebuild: bool = True) -> Reply:
        self._data_reply = None
        yfinance.data.YfData.cache_get.cache_clear()  # it remembers failed replies too
        try:
            return read(yfinance.Ticker(symbol, session=self))
        except FetchError:
            raise
        except Exception as error:  # an odd reply surfaces from yfinance as almost any exception
            is_from_cache = any(isinstance(one, sqlite3.Error) for one in (error, error.__context__))
            if self._data_reply is not None and not is_from_cache:
                raise self._fault_in(self._data_reply) from error
            if not may_rebuild:
                raise FetchError(f"yfinance fails even with a new cache in {self._cache_folder}: {error!r}") from error
        _open_cache(self._cache_folder, afresh=True)
        return self._attempt(symbol, read, may_rebuild=False)

    def _fault_in(self, reply: Response) -> FetchError:
        if reply.status_code != HTTPStatus.OK:
            cookie = [f"no cookie: {no_reply(*failed)}" for failed in self._unreachable.items()]
            return OutageError(", with ".join([f"HTTP {reply.status_code}", *cookie[:1]]))
        with suppress(ValueError, LookupError, TypeError):
            chart = reply.json()["chart"]["result"][0]
            # A well-formed chart of nothing is how Yahoo answers for many a dead symbol.
            if "meta" in chart and not chart.get("timestamp"):
                return UnknownSymbolError("the reply holds no bars; it may be misspelt, renamed or delisted")
        return OutageError("the reply is empty or malformed")


def _refusal(url: str, reply: Response) -> FetchError:
    try:
        error = reply.json()["chart"]["error"]
        code, description = error["code"], error["description"]
    except (ValueError, LookupError, TypeError):
        return OutageError(
            f"HTTP {reply.status_code} from {urlsplit(url).hostname}, with no reason given. "
            "If that lasts, the service may have moved: try a newer yfinance"
        )
    if str(description).startswith("Data doesn't exist"):
        return UnknownSymbolError(f"it has no bars yet, or none any more (HTTP {reply.status_code})")
    if reply.status_code == HTTPStatus.NOT_FOUND and code == "Not Found":
        return UnknownSymbolError("no such symbol (HTTP 404); it may be misspelt, renamed or delisted")
    return FetchError(f"{description} (HTTP {reply.status_code})")


def _open_cache(folder: Path, *, afresh: bool = False) -> None:
    """Point yfinance's time-zone and cookie databases at `folder`."""
    # yfinance opens them once a process, and has no call to start over: close them, and load their module again.
    yfinance.set_tz_cache_location(str(folder))
    importlib.reload(yfinance.cache).set_tz_cache_location(str(folder))
    if afresh:
        for file in (*folder.glob("tkr-tz.db*"), *folder.glob("cookies.db*")):
            file.unlink(missing_ok=True)
