"""FRED's API, which needs a key, through fredapi."""

import datetime as dt
import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from email.message import Message
from functools import partial
from http import HTTPStatus
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote_plus
from xml.etree.ElementTree import ParseError

import fredapi
import polars as pl

from regimes.tasks.sources.errors import FetchError, OutageError, UnknownSymbolError, WrongKeyError
from regimes.tasks.sources.transport import PacedSession

_EARLIEST, _LATEST = dt.date(1776, 7, 4), dt.date.max
# FRED refuses a window of over 2,000 vintages. The margin is for its edge, and for a release in mid-fetch.
_VINTAGES_PER_WINDOW = 1990
_RELEASES = pl.Schema({"observation_date": pl.Date(), "realtime_start": pl.Date(), "value": pl.Float64()})

_Release = tuple[dt.date, dt.date | None, float | None]


class _NoVintagesError(FetchError):
    """FRED has the series, but its archive of vintages does not."""


class Api(fredapi.Fred):  # type: ignore[misc]
    """fredapi cannot time out and reads only a reply's first page, so `session` carries its requests."""

    def __init__(self, session: PacedSession, key: str) -> None:
        # Not fredapi's own, which under a proxy replaces urllib's opener for the whole process.
        self.api_key, self._session = quote_plus(key), session

    def observations(self, series_id: str, since: dt.date | None, today: dt.date) -> pl.DataFrame:
        try:
            windows = self._windows(series_id, since, today)
            rows = [row for window in windows for row in self._releases(series_id, *window)]
        except _NoVintagesError:
            pages = self._pages(lambda: self.get_series(series_id))
            rows = [(day.date(), None, value) for page in pages for day, value in page.items()]
        return pl.DataFrame(rows, _RELEASES, orient="row").sort("observation_date", "realtime_start")

    def _windows(self, series_id: str, since: dt.date | None, today: dt.date) -> list[tuple[dt.date, dt.date]]:
        # FRED refuses a date later than its own, so the last window is left open and the first is held back.
        after = _EARLIEST if since is None else min(since - dt.timedelta(days=1), today)
        cuts: list[dt.date] = []
        if (today - after).days > _VINTAGES_PER_WINDOW:
            pages = self._pages(lambda: self.get_series_vintage_dates(series_id))
            dates = [day.date() for page in pages for day in page if day.date() > after]
            cuts = dates[_VINTAGES_PER_WINDOW - 1 : -1 : _VINTAGES_PER_WINDOW]
        return list(zip([after, *cuts], [*cuts, _LATEST], strict=True))

    def _releases(self, series_id: str, after: dt.date, until: dt.date) -> list[_Release]:
        """Values first published or revised later than `after`, and no later than `until`.

        FRED stamps every older value with the window's first day. So the window opens on `after` itself, and whatever
        carries that date is dropped: early, as it is a daily series' whole history, and fredapi parses slowly.
        """
        older = f'<observation [^>]*realtime_start="{after}"[^>]*/>'
        pages = self._pages(lambda: self.get_series_all_releases(series_id, after, until), without=older)
        return [
            (row.date.date(), row.realtime_start.date(), row.value if isinstance(row.value, float) else None)
            for page in pages
            for row in page.itertuples()
            if row.realtime_start.date() != after
        ]

    def _pages(self, call: Callable[[], Any], without: str = "^$") -> list[Any]:
        """What `call` makes of each page, until the pages hold as many rows as FRED counts."""
        pages, offset, count = [], 0, 1
        while offset < count:
            page = _Page(self._session, offset, without)
            pages.append(self._session.retrying(partial(page.read_by, call)))
            if offset and page.count != count:
                raise FetchError("the series changed between two pages of the reply")
            offset, count = offset + page.rows, page.count
        return pages


@dataclass
class _Page:
    """Stands in for fredapi's `urlopen` during one call."""

    session: PacedSession
    offset: int
    without: str
    """A pattern for the rows that fredapi need not see."""
    rows: int = 0
    count: int = 0
    """The rows of all pages, by FRED's word."""
    status: int = 0

    def read_by(self, call: Callable[[], Any]) -> Any:
        own, fredapi.fred.urlopen = fredapi.fred.urlopen, self._open
        try:
            return call()
        except (ValueError, ParseError) as error:
            if isinstance(error, ParseError) or error.args == (None,):
                raise OutageError(f"the reply is not FRED's XML (HTTP {self.status})") from None
            if self.status == HTTPStatus.OK:
                raise
            raise _refusal(" ".join(str(error).split()), self.status) from None
        finally:
            fredapi.fred.urlopen = own

    def _open(self, url: str) -> io.StringIO:
        reply = self.session.request_data("GET", f"{url}&offset={self.offset}")
        self.status = reply.status_code
        if self.status != HTTPStatus.OK:
            raise HTTPError(url, self.status, "", Message(), io.BytesIO(reply.content))
        count = re.search(r'\scount="(\d+)"', reply.text)
        self.rows = len(re.findall(r"<observation\s|<vintage_date>", reply.text))
        if not (count and self.rows and f'offset="{self.offset}"' in reply.text):
            raise OutageError(f"the reply holds no data (HTTP {self.status})")
        self.count = int(count[1])
        return io.StringIO(re.sub(self.without, "", reply.text))


def _refusal(message: str, status: int) -> FetchError:
    if "variable api_key" in message.lower():
        return WrongKeyError("FRED_API_KEY is not a valid key. Correct it, or unset it to use the public files")
    if "does not exist in ALFRED" in message:
        return _NoVintagesError(message)
    if "series does not exist" in message:
        return UnknownSymbolError("no such series; it may be misspelt or withdrawn")
    return FetchError(f"{message} (HTTP {status})")
