"""fredapi, with the timeout, paging and speed that it lacks."""

import datetime as dt
from http import HTTPStatus
from xml.etree import ElementTree

import fredapi
import polars as pl
from pydantic import SecretStr

from regimes.tasks.sources.errors import FetchError, OutageError, UnknownSymbolError, WrongKeyError
from regimes.tasks.sources.transport import PacedSession, Retrier

RELEASES = pl.Schema({"observation_date": pl.Date(), "realtime_start": pl.Date(), "value": pl.Float64()})


class NoVintagesError(FetchError):
    """FRED has the series, but its archive of vintages does not."""


class FredApi(fredapi.Fred):  # type: ignore[misc]
    """fredapi builds each query and reads its rows; this class carries the requests."""

    def __init__(self, session: PacedSession, retry: Retrier, key: SecretStr) -> None:
        # fredapi's constructor is skipped: it only keeps the key and replaces urllib's process-wide opener.
        self._session = session
        self._retry = retry
        self._key = key
        self._clipped_at: dt.date | None = None

    def releases(self, series_id: str, after: dt.date | None, until: dt.date | None) -> pl.DataFrame:
        """Values first published or revised later than `after`, and no later than `until`.

        FRED stamps every older value with the window's first day. So the window opens on `after` itself,
        and whatever carries that date is dropped, before fredapi spends time on it.
        """
        self._clipped_at = after
        try:
            rows = self.get_series_all_releases(series_id, after, until)
        finally:
            self._clipped_at = None
        if rows.empty:
            return RELEASES.to_frame()
        return pl.DataFrame([list(rows[name]) for name in ("date", "realtime_start", "value")], RELEASES, orient="col")

    def latest(self, series_id: str) -> pl.DataFrame:
        values = self.get_series(series_id)
        return pl.DataFrame([list(values.index), [None] * len(values), list(values)], RELEASES, orient="col")

    def _parse(self, text: str) -> dt.date:
        # fredapi's own goes through pandas, and takes half a minute for a long daily series.
        return dt.date.fromisoformat(text)

    def _Fred__fetch_data(self, url: str) -> list[ElementTree.Element]:
        """Every row of every page. This replaces fredapi's private `__fetch_data`, hence the name."""
        rows: list[ElementTree.Element] = []
        count = 1
        while len(rows) < count:
            page = self._retry(lambda: self._page(url, offset=len(rows)))
            if rows and int(page.attrib["count"]) != count:
                raise FetchError("the series changed between two pages of the reply")
            count = int(page.attrib["count"])
            rows.extend(page)
        return [row for row in rows if row.get("realtime_start") != str(self._clipped_at)]

    def _page(self, url: str, offset: int) -> ElementTree.Element:
        query = {"offset": offset, "api_key": self._key.get_secret_value()}
        reply = self._session.request_data("GET", url, params=query)
        try:
            page = ElementTree.fromstring(reply.content)
        except ElementTree.ParseError:
            raise OutageError(f"the reply is not XML (HTTP {reply.status_code})") from None
        if page.tag == "error":
            raise _refusal(" ".join(page.get("message", "").split()), reply.status_code)
        if reply.status_code != HTTPStatus.OK or page.get("offset") != str(offset) or len(page) == 0:
            raise OutageError(f"the reply holds no data (HTTP {reply.status_code})")
        return page


def _refusal(message: str, status: int) -> FetchError:
    if "variable api_key" in message.lower():
        return WrongKeyError("FRED_API_KEY is not a valid key. Correct it, or unset it to use the public files")
    if "does not exist in ALFRED" in message:
        return NoVintagesError(message)
    if "series does not exist" in message:
        return UnknownSymbolError("no such series; it may be misspelt or withdrawn")
    return FetchError(f"{message} (HTTP {status})")
