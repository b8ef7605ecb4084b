"""The questions that we put to Massive's client, with the answers as frames."""

import datetime as dt
import json
from collections.abc import Iterable
from contextlib import suppress
from http import HTTPStatus
from itertools import takewhile
from typing import Any
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

import polars as pl
from massive import RESTClient
from massive.rest import BASE
from urllib3 import BaseHTTPResponse, PoolManager, make_headers
from urllib3.exceptions import HTTPError
from urllib3.util import parse_url

from regimes.core.errors import BadInputError
from regimes.tasks.home.progress import paged
from regimes.tasks.sources.errors import FetchError, OutageError, WrongKeyError
from regimes.tasks.sources.massive.archive import DAY_BARS, DELISTINGS, DIVIDENDS, SPLITS, TICKERS
from regimes.tasks.sources.settings import ProviderSettings
from regimes.tasks.sources.transport import Pace, raise_if_passing

_TICKERS_A_PAGE, _EVENTS_A_PAGE = 1000, 5000
# The client's names for our columns.
_FIELDS = {
    "symbol": "ticker", "figi": "composite_figi", "kind": "type", "delisted_on": "delisted_utc",
    "split_on": "execution_date", "ex_date": "ex_dividend_date",
}  # fmt: skip


class NotInPlanError(FetchError):
    """HTTP 403: the key's plan does not cover this."""


class NotYetError(NotInPlanError):
    """The plan will cover the day once it has ended."""


class Api:
    def __init__(self, settings: ProviderSettings, key: str) -> None:
        self.pace = Pace(settings)
        base = f"{settings.base_url}/{BASE.partition('://')[2]}" if settings.base_url else BASE
        proxy, login = _proxy_for(base)
        self._client = RESTClient(
            key,
            connect_timeout=settings.timeout_seconds,
            read_timeout=settings.timeout_seconds,
            base=base,
            proxy=proxy,
            # Its own retries wait a tenth of a second, and would follow a redirect.
            connection_pool_kw={"retries": False, **login},
        )
        self._client.client = _PacedPool(self._client.client, self.pace, key)

    def day(self, day: dt.date) -> pl.DataFrame:
        """As traded, so that what is kept never goes out of date."""
        return _frame(self._client.get_grouped_daily_aggs(day, adjusted=False), DAY_BARS)

    def splits(self, since: dt.date, until: dt.date) -> pl.DataFrame:
        span = {"execution_date_gte": str(since), "execution_date_lte": str(until)}
        return _frame(self._client.list_stocks_splits(**span, limit=_EVENTS_A_PAGE), SPLITS)

    def dividends(self, since: dt.date, until: dt.date) -> pl.DataFrame:
        span = {"ex_dividend_date_gte": str(since), "ex_dividend_date_lte": str(until)}
        return _frame(self._client.list_stocks_dividends(**span, limit=_EVENTS_A_PAGE), DIVIDENDS)

    def listed(self, on: dt.date | None = None) -> pl.DataFrame:
        """All that was listed on a past day, or is now."""
        tickers = self._tickers(active=True, date=on and str(on))
        return _frame(paged(f"List the symbols{f' of {on}' if on else ''}", tickers, _TICKERS_A_PAGE), TICKERS)

    def page_from(self, symbol: str) -> pl.DataFrame:
        """One request's worth of the listed symbols, in order."""
        self._client.pagination = False
        try:
            return _frame(self._tickers(active=True, ticker_gte=symbol), TICKERS)
        finally:
            self._client.pagination = True

    def delisted(self, since: dt.date) -> pl.DataFrame:
        newest_first = self._tickers(active=False, sort="delisted_utc", order="desc")
        dated = (row for row in paged("List the delistings", newest_first, _TICKERS_A_PAGE) if row.delisted_utc)
        return _frame(takewhile(lambda row: str(row.delisted_utc) >= str(since), dated), DELISTINGS)

    def _tickers(self, **filters: Any) -> Iterable[Any]:
        tickers: Iterable[Any] = self._client.list_tickers(market="stocks", limit=_TICKERS_A_PAGE, **filters)
        return tickers


def _proxy_for(base: str) -> tuple[str | None, dict[str, Any]]:
    """The environment's proxy, and the pool's options that log in to it. Plain HTTP would show a proxy the key."""
    target, given = parse_url(base), getproxies().get("https")
    if not given or target.scheme != "https" or proxy_bypass(target.netloc or ""):
        return None, {}
    with suppress(ValueError):
        proxy = parse_url(given if "://" in given else f"http://{given}")
        if proxy.host and proxy.scheme in ("http", "https"):
            return proxy.url, {"proxy_headers": make_headers(proxy_basic_auth=proxy.auth and unquote(proxy.auth))}
    # Not quoted, since it may hold a password.
    raise BadInputError("for Massive, HTTPS_PROXY must be an http or https address")


def _frame(answers: Iterable[Any], schema: pl.Schema) -> pl.DataFrame:
    """A value of the wrong type is null, for the checks to find."""
    rows = list(answers)

    def column(name: str, dtype: pl.DataType) -> pl.Series:
        values = [getattr(row, _FIELDS.get(name, name)) for row in rows]
        if dtype == pl.Date:
            return pl.Series(name, values, pl.String, strict=False).str.head(10).str.to_date("%F", strict=False)
        return pl.Series(name, values, dtype, strict=False)

    return pl.DataFrame([column(*field) for field in schema.items()]).drop_nulls("symbol")


class _PacedPool:
    """Stands in for the client's connections, so that every page waits its turn and no failure passes for no data.

    The client itself drops a failure's status, and takes a reply that is not JSON for an empty one.
    """

    def __init__(self, pool: PoolManager, pace: Pace, key: str) -> None:
        self._pool, self._pace, self._key = pool, pace, key

    def request(self, method: str, url: str, **options: Any) -> BaseHTTPResponse:
        return self._pace.retrying(lambda: self._attempt(method, url, options))

    def _attempt(self, method: str, url: str, options: dict[str, Any]) -> BaseHTTPResponse:
        self._pace.wait_for_turn()
        try:
            reply = self._pool.request(method, url, redirect=False, **options)
        except HTTPError as error:
            raise OutageError(f"no reply ({type(error).__name__})") from None
        raise_if_passing(reply.status)
        try:
            body = json.loads(reply.data.decode())
        except ValueError:
            body = None
        body = body if isinstance(body, dict) else {}
        if reply.status != HTTPStatus.OK:
            message = str(body.get("message") or body.get("error") or "no reason given").replace(self._key, "[key]")
            raise _refusal(reply.status, message)
        rows = body.get("results", [])
        is_rows = isinstance(rows, list) and all(isinstance(row, dict) for row in rows)
        if body.get("status") not in ("OK", "DELAYED") or not is_rows:
            raise OutageError("a reply that is not data")
        return reply


def _refusal(status: int, message: str) -> FetchError:
    text = f"{message[:200].rstrip('.')} (HTTP {status})"
    if status == HTTPStatus.UNAUTHORIZED:
        return WrongKeyError(f"it rejects the API key: {text}")
    if status == HTTPStatus.FORBIDDEN:
        return NotYetError(text) if "before end of day" in message else NotInPlanError(text)
    return FetchError(text)
