"""The HTTP session and the cache that yfinance is given."""

from http import HTTPStatus
from pathlib import Path
from typing import Any

import yfinance
from curl_cffi.requests import Response

from regimes.tasks.sources.errors import FetchError, OutageError, UnknownSymbolError
from regimes.tasks.sources.settings import YahooSettings
from regimes.tasks.sources.transport import PacedSession

_COOKIE_URL = "https://fc.yahoo.com"
_DATA_URLS = ("/v8/finance/chart/", "//nexus-finance-prod.")
_STALE_CRUMB = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)


class YahooSession(PacedSession):
    """Judges each reply by its status, since yfinance calls an outage and a 404 alike "possibly delisted"."""

    def __init__(self, settings: YahooSettings) -> None:
        super().__init__(settings, impersonate="chrome")
        self.reply: Response | None = None  # the latest chart or news reply
        self._cookie_reply: Response | None = None

    def request(self, method: Any, url: str, **options: Any) -> Response:  # type: ignore[override]
        if url == _COOKIE_URL:
            # Where Yahoo sets no cookie, yfinance would ask for one again before every symbol.
            if self._cookie_reply is None:
                self._cookie_reply = super().request(method, url, **options)
            return self._cookie_reply
        if not any(part in url for part in _DATA_URLS):
            return super().request(method, url, **options)

        self.reply = reply = self.request_data(method, url, **options)
        if reply.status_code in _STALE_CRUMB:
            self._cookie_reply = None  # yfinance now renews its cookie and crumb, and asks once more
        elif reply.status_code != HTTPStatus.OK:
            raise _refusal(reply)
        return reply


def _refusal(reply: Response) -> FetchError:
    try:
        error = reply.json()["chart"]["error"]
        code, description = error["code"], error["description"]
    except (ValueError, LookupError, TypeError):
        return OutageError(f"HTTP {reply.status_code}, with no reason given")
    if reply.status_code == HTTPStatus.NOT_FOUND and code == "Not Found":
        return UnknownSymbolError("no such symbol (HTTP 404); it may be misspelt, renamed or delisted")
    return FetchError(f"{description} (HTTP {reply.status_code})")


def open_cache(folder: Path, *, afresh: bool = False) -> None:
    """Point yfinance's time-zone and cookie databases at `folder`."""
    yfinance.set_tz_cache_location(str(folder))
    # That call alone has no effect once a cache has been used: these keep the old database.
    yfinance.cache._TzCacheManager._tz_cache = None
    yfinance.cache._CookieCacheManager._Cookie_cache = None
    if afresh:
        for file in (*folder.glob("tkr-tz.db*"), *folder.glob("cookies.db*")):
            file.unlink(missing_ok=True)
