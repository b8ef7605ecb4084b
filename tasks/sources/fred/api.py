"""FRED's API, which needs a key, through fredapi."""

import datetime as dt
from functools import partial
from http import HTTPStatus
from urllib.parse import quote_plus
from xml.etree import ElementTree

import fredapi
import polars as pl

from regimes.tasks.sources.errors import FetchError, OutageError, UnknownSymbolError, WrongKeyError
from regimes.tasks.sources.transport import PacedSession

_EARLIEST, _LATEST = dt.date(1776, 7, 4), dt.date.max
# FRED refuses a window of over 2,000 vintages. The margin is for its edge, and for a release in mid-fetch.
_VINTAGES_PER_WINDOW = 1990
_RELEASES = pl.Schema({"observation_date": pl.Date(), "realtime_start": pl.Date(), "value": pl.Float64()})


class _NoVintagesError(FetchError):
    """FRED has the series, but its archive of vintages does not."""


class Api(fredapi.Fred):  # type: ignore[misc]
    """fredapi cannot time out and reads only a reply's first page, so `session` carries its requests."""

    def __init__(self, session: PacedSession, key: str) -> None:
        # Not fredapi's own, which under a proxy replaces urllib's opener for the whole process.
        self._session, self._key = session, quote_plus(key)

    def observations(self, series_id: str, since: dt.date | None, today: dt.date) -> pl.DataFrame:
        try:
            rows = [
                (row.date.date(), row.realtime_start.date(), row.value if isinstance(row.value, float) else None)
                for window in self._windows(series_id, since, today)
                for row in self.get_series_all_releases(series_id, *window).itertuples()
            ]
        except _NoVintagesError:
            rows = [(day.date(), None, value) for day, value in self.get_series(series_id).items()]
        return pl.DataFrame(rows, _RELEASES, orient="row").sort("observation_date", "realtime_start")

    def _windows(self, series_id: str, since: dt.date | None, today: dt.date) -> list[tuple[dt.date, dt.date]]:
        """Each opens on the day before its first vintage, as the rows of its opening day are dropped."""
        # FRED refuses a date later than its own, so the last window is left open and the first is held back.
        after = _EARLIEST if since is None else min(since - dt.timedelta(days=1), today)
        cuts: list[dt.date] = []
        if (today - after).days > _VINTAGES_PER_WINDOW:
            dates = [day.date() for day in self.get_series_vintage_dates(series_id) if day.date() > after]
            cuts = dates[_VINTAGES_PER_WINDOW - 1 : -1 : _VINTAGES_PER_WINDOW]
        return list(zip([after, *cuts], [*cuts, _LATEST], strict=True))

    def _Fred__fetch_data(self, url: str) -> list[ElementTree.Element]:
        """Overrides `__fetch_data`, which all of fredapi's requests go through, with the rows of every page."""
        rows: list[ElementTree.Element] = []
        count = 1
        while len(rows) < count:
            page = self._session.retrying(partial(self._page, url, len(rows)))
            if rows and int(page.attrib["count"]) != count:
                raise FetchError("the series changed between two pages of the reply")
            rows, count = [*rows, *page], int(page.attrib["count"])
        # FRED stamps every older value with the window's opening day. That is a daily series' whole history,
        # so it goes before fredapi, which parses slowly, sees it.
        return [row for row in rows if f"realtime_start={row.get('realtime_start')}&" not in url]

    def _page(self, url: str, offset: int) -> ElementTree.Element:
        reply = self._session.request_data("GET", f"{url}&api_key={self._key}&offset={offset}")
        try:
            page = ElementTree.fromstring(reply.content)
        except ElementTree.ParseError:
            raise OutageError(f"the reply is not FRED's XML (HTTP {reply.status_code})") from None
        if reply.status_code == HTTPStatus.OK:
            if len(page) and page.get("count") and page.get("offset") == str(offset):
                return page
        elif message := page.get("message"):
            raise _refusal(" ".join(message.split()), reply.status_code)
        raise OutageError(f"the reply holds no data (HTTP {reply.status_code})")


def _refusal(message: str, status: int) -> FetchError:
    if "variable api_key" in message.lower():
        return WrongKeyError("FRED_API_KEY is not a valid key. Correct it, or unset it to use the public files")
    if "does not exist in ALFRED" in message:
        return _NoVintagesError(message)
    if "series does not exist" in message:
        return UnknownSymbolError("no such series; it may be misspelt or withdrawn")
    return FetchError(f"{message} (HTTP {status})")
