"""FRED's API, which needs a key and answers in XML."""

import datetime as dt
from dataclasses import dataclass
from http import HTTPStatus
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import polars as pl
from pydantic import SecretStr

from regimes.tasks.sources.errors import FetchError, OutageError, UnknownSymbolError, WrongKeyError

if TYPE_CHECKING:
    from regimes.tasks.sources.transport import PacedSession

_ADDRESS = "https://api.stlouisfed.org/fred/series"
_EARLIEST, _LATEST = dt.date(1776, 7, 4), dt.date.max
# FRED refuses a window of over 2,000 vintages. The margin is for its edge, and for a release in mid-fetch.
_VINTAGES_PER_WINDOW = 1990
_RELEASES = pl.Schema({"observation_date": pl.Date(), "realtime_start": pl.Date(), "value": pl.Float64()})
_day = dt.date.fromisoformat


class _NoVintagesError(FetchError):
    """FRED has the series, but its archive of vintages does not."""


@dataclass(frozen=True)
class Api:
    """Questions about one series."""

    session: "PacedSession"
    key: SecretStr
    series_id: str

    def observations(self, since: dt.date | None, today: dt.date) -> pl.DataFrame:
        try:
            rows = pl.concat(self._releases(*window) for window in self._windows(since, today))
        except _NoVintagesError:
            rows = _frame(self._rows("observations")).with_columns(realtime_start=pl.lit(None, pl.Date))
        return rows.sort("observation_date", "realtime_start")

    def _windows(self, since: dt.date | None, today: dt.date) -> list[tuple[dt.date, dt.date]]:
        # FRED refuses a date later than its own, so the last window is left open and the first is held back.
        after = _EARLIEST if since is None else min(since - dt.timedelta(days=1), today)
        cuts: list[dt.date] = []
        if (today - after).days > _VINTAGES_PER_WINDOW:
            dates = [day for row in self._rows("vintagedates") if (day := _day(row.text or "")) > after]
            cuts = dates[_VINTAGES_PER_WINDOW - 1 : -1 : _VINTAGES_PER_WINDOW]
        return list(zip([after, *cuts], [*cuts, _LATEST], strict=True))

    def _releases(self, after: dt.date, until: dt.date) -> pl.DataFrame:
        """Values first published or revised later than `after`, and no later than `until`.

        FRED stamps every older value with the window's first day. So the window opens on `after` itself,
        and whatever carries that date is dropped.
        """
        rows = self._rows("observations", realtime_start=str(after), realtime_end=str(until))
        return _frame(rows).filter(pl.col("realtime_start") != after)

    def _rows(self, call: str, **query: str) -> list[ElementTree.Element]:
        """Every row of every page."""
        rows: list[ElementTree.Element] = []
        count = 1
        while len(rows) < count:
            page = self.session.retrying(lambda: self._page(call, query, offset=len(rows)))
            if rows and int(page.attrib["count"]) != count:
                raise FetchError("the series changed between two pages of the reply")
            count = int(page.attrib["count"])
            rows.extend(page)
        return rows

    def _page(self, call: str, query: dict[str, str], offset: int) -> ElementTree.Element:
        params = {"series_id": self.series_id, **query, "offset": offset, "api_key": self.key.get_secret_value()}
        reply = self.session.request_data("GET", f"{_ADDRESS}/{call}", params=params)
        try:
            page = ElementTree.fromstring(reply.content)
        except ElementTree.ParseError:
            raise OutageError(f"the reply is not XML (HTTP {reply.status_code})") from None
        if page.tag == "error":
            raise _refusal(" ".join(page.get("message", "").split()), reply.status_code)
        if reply.status_code != HTTPStatus.OK or page.get("offset") != str(offset) or len(page) == 0:
            raise OutageError(f"the reply holds no data (HTTP {reply.status_code})")
        return page


def _frame(rows: list[ElementTree.Element]) -> pl.DataFrame:
    releases = [
        (_day(row["date"]), _day(row["realtime_start"]), None if row["value"] == "." else float(row["value"]))
        for row in (element.attrib for element in rows)
    ]
    return pl.DataFrame(releases, _RELEASES, orient="row")


def _refusal(message: str, status: int) -> FetchError:
    if "variable api_key" in message.lower():
        return WrongKeyError("FRED_API_KEY is not a valid key. Correct it, or unset it to use the public files")
    if "does not exist in ALFRED" in message:
        return _NoVintagesError(message)
    if "series does not exist" in message:
        return UnknownSymbolError("no such series; it may be misspelt or withdrawn")
    return FetchError(f"{message} (HTTP {status})")
