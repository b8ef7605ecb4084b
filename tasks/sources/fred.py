"""Economic series from FRED: true vintages with an API key, and the latest values without one."""

import datetime as dt
from http import HTTPStatus
from urllib.parse import quote_plus
from zoneinfo import ZoneInfo

import polars as pl
from pydantic import SecretStr

from regimes.core.schemas import OBSERVATIONS
from regimes.tasks.sources.errors import FetchError, OutageError, UnknownSymbolError
from regimes.tasks.sources.fred_api import FredApi, NoVintagesError
from regimes.tasks.sources.settings import DEFAULT_SERIES, SERIES_ID, FredSettings
from regimes.tasks.sources.transport import PacedSession, Retrier

__all__ = ["DEFAULT_SERIES", "Fred"]

_PUBLIC_CSV = "https://fred.stlouisfed.org/graph/fredgraph.csv"
_FRED_ZONE = ZoneInfo("America/Chicago")
# FRED refuses a window of over 2,000 vintages. The margin is for its edge, and for a release in mid-fetch.
_VINTAGES_PER_WINDOW = 1990


class Fred:
    """One run's client. A blank key counts as none."""

    def __init__(self, settings: FredSettings, api_key: str | None) -> None:
        self._key = SecretStr((api_key or "").strip())
        self._session = PacedSession(settings)
        self._retry = Retrier(settings)
        self._api = FredApi(self._session, self._retry, self._key)

    @property
    def requests(self) -> int:
        """HTTP requests so far, with retries."""
        return self._session.requests

    @property
    def has_key(self) -> bool:
        return bool(self._key)

    def observations(self, series_id: str, vintages_since: dt.date | None, today: dt.datetime) -> pl.DataFrame:
        """With a key, a row per release or revision dated `vintages_since` or later: none, if nothing is new.

        Observations older than FRED's first vintage carry that vintage's date: later than their release,
        and so never known too early.

        Without a key, or if FRED keeps no vintages of the series, the whole history as it now stands, with
        a null `realtime_start`.
        """
        try:
            rows = self._fetch(series_id, vintages_since, today.astimezone(_FRED_ZONE).date())
        except FetchError as error:
            kind, cause = type(error), self._redacted(str(error))
        except Exception as error:  # fredapi raises whatever an odd row provokes
            kind, cause = FetchError, self._redacted(f"the reply is malformed ({error})")
        else:
            named = rows.with_columns(pl.col("value").fill_nan(None), series_id=pl.lit(series_id))
            return named.select(OBSERVATIONS.names()).sort("observation_date", "realtime_start")
        # Raised out here so that it has no chain: the first error's frames hold the address, key included.
        raise kind(f"FRED gave no data for {series_id}: {cause}")

    def _redacted(self, text: str) -> str:
        key = self._key.get_secret_value()
        return text.replace(key, "[key]").replace(quote_plus(key), "[key]") if key else text

    def _fetch(self, series_id: str, since: dt.date | None, today: dt.date) -> pl.DataFrame:
        if not SERIES_ID.fullmatch(series_id):
            raise UnknownSymbolError("that is not a FRED series id")
        if not self.has_key:
            return self._retry(lambda: self._public_csv(series_id))
        try:
            return self._vintages(series_id, since, today)
        except NoVintagesError:
            return self._api.latest(series_id)

    def _vintages(self, series_id: str, since: dt.date | None, today: dt.date) -> pl.DataFrame:
        # FRED refuses a date later than its own, so the last window is left open and the first is held back.
        after = None if since is None else min(since - dt.timedelta(days=1), today)
        cuts: list[dt.date] = []
        if after is None or (today - after).days > _VINTAGES_PER_WINDOW:
            dates = [day for day in self._api.get_series_vintage_dates(series_id) if day > (after or dt.date.min)]
            cuts = dates[_VINTAGES_PER_WINDOW - 1 : -1 : _VINTAGES_PER_WINDOW]
        windows = zip([after, *cuts], [*cuts, None], strict=True)
        return pl.concat([self._api.releases(series_id, *window) for window in windows])

    def _public_csv(self, series_id: str) -> pl.DataFrame:
        reply = self._session.request_data("GET", _PUBLIC_CSV, params={"id": series_id})
        if reply.status_code == HTTPStatus.NOT_FOUND:
            raise UnknownSymbolError("no such series (HTTP 404); it may be misspelt or withdrawn")
        if reply.status_code != HTTPStatus.OK:
            raise FetchError(f"HTTP {reply.status_code}")
        try:
            rows = pl.read_csv(reply.content, infer_schema=False, null_values=".").select(
                observation_date=pl.first().str.to_date("%Y-%m-%d"),
                realtime_start=pl.lit(None, pl.Date),
                value=pl.col(series_id).cast(pl.Float64),
            )
        except pl.exceptions.PolarsError:
            raise OutageError("the reply is not the series' CSV file") from None
        if rows["value"].count() == 0:
            raise OutageError("the reply holds no data")
        return rows
