"""Economic series from FRED: true vintages with an API key, and the latest values without one."""

import os
import re
from functools import cached_property
from http import HTTPStatus
from urllib.parse import quote_plus
from zoneinfo import ZoneInfo

import polars as pl
from pydantic import SecretStr, field_validator

from regimes.core.macro.settings import BUILT_IN_SERIES
from regimes.tasks.sources.errors import FetchError, OutageError, SilentError, UnknownSymbolError
from regimes.tasks.sources.interface import Dataset, Reply, Wanted
from regimes.tasks.sources.settings import ProviderSettings
from regimes.tasks.sources.web import WebProvider

# The monthly ones come first.
DEFAULT_SERIES = tuple(sorted(BUILT_IN_SERIES, key=lambda name: BUILT_IN_SERIES[name].frequency == "daily"))
_PUBLIC_FILE = "https://fred.stlouisfed.org/graph/fredgraph.csv"
_SERIES_ID = re.compile(r"[A-Z0-9_]{1,64}")
_ZONE = ZoneInfo("America/Chicago")


class FredSettings(ProviderSettings):
    """Economic series from FRED. The API key is not a setting: it comes from `FRED_API_KEY`."""

    extra_series: tuple[str, ...] = ()
    """FRED series to fetch and store besides the seven that the macro verdict uses, as `["UNRATE"]`."""

    @field_validator("extra_series")
    @classmethod
    def _valid_ids(cls, texts: tuple[str, ...]) -> tuple[str, ...]:
        ids = tuple(text.strip().upper() for text in texts)
        for series_id in ids:
            if not _SERIES_ID.fullmatch(series_id):
                raise ValueError(f"{series_id!r} is not a FRED series id: use letters, digits and _")
        return ids


class Fred(WebProvider):
    name, title = "fred", "FRED"
    settings_model = FredSettings
    datasets = (Dataset.MACRO,)
    most_stalls = 4

    @cached_property
    def _key(self) -> SecretStr:
        return SecretStr(os.environ.get("FRED_API_KEY", "").strip())

    @property
    def series(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*DEFAULT_SERIES, *self.settings.extra_series)))

    @property
    def has_vintages(self) -> bool:
        return bool(self._key)

    def fetch(self, dataset: Dataset, name: str, wanted: Wanted) -> Reply:
        """With a key, a row per release or revision dated `wanted.since` or later: none, if nothing is new.

        Observations older than FRED's first vintage carry that vintage's date: later than their release,
        and so never known too early.

        Without a key, or if FRED keeps no vintages of the series, the whole history as it now stands, with
        no `realtime_start`.
        """
        try:
            rows = self._observations(name, wanted)
        except FetchError as error:
            kind, cause = type(error), self._redacted(str(error))
        except Exception as error:  # whatever an odd row provokes may quote the key
            kind, cause = FetchError, self._redacted(f"the reply is malformed ({error})")
        else:
            return Reply(rows.with_columns(pl.col("value").fill_nan(None), series_id=pl.lit(name)))
        if not self._key and issubclass(kind, OutageError | SilentError):
            cause += ". A free key in FRED_API_KEY uses its API in place of these public files"
        # Raised out here so that it has no chain: the first error's frames hold the address, key included.
        raise kind(f"FRED gave no data for {name}: {cause}")

    def _observations(self, series_id: str, wanted: Wanted) -> pl.DataFrame:
        if not _SERIES_ID.fullmatch(series_id):
            raise UnknownSymbolError("that is not a FRED series id")
        if not self._key:
            return self.session.retrying(lambda: self._public_file(series_id))
        from regimes.tasks.sources.fred.api import Api

        today = self.now.astimezone(_ZONE).date()
        return Api(self.session, self._key.get_secret_value()).observations(series_id, wanted.since, today)

    def _public_file(self, series_id: str) -> pl.DataFrame:
        reply = self.session.request_data("GET", _PUBLIC_FILE, params={"id": series_id})
        if reply.status_code == HTTPStatus.NOT_FOUND:
            raise UnknownSymbolError("no such series (HTTP 404); it may be misspelt or withdrawn")
        if reply.status_code != HTTPStatus.OK:
            raise FetchError(f"HTTP {reply.status_code}")
        try:
            rows = pl.read_csv(reply.content, infer_schema=False, null_values=".").select(
                observation_date=pl.first().str.to_date("%Y-%m-%d"), value=pl.col(series_id).cast(pl.Float64)
            )
        except pl.exceptions.PolarsError:
            raise OutageError("the reply is not the series' CSV file") from None
        if rows["value"].count() == 0:
            raise OutageError("the reply holds no data")
        return rows.sort("observation_date")

    def _redacted(self, text: str) -> str:
        key = self._key.get_secret_value()
        return text.replace(key, "[key]").replace(quote_plus(key), "[key]") if key else text
