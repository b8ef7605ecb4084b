"""The European Central Bank's reference rates: one public file, with every currency's whole history."""

import io
import zipfile
import zlib
from http import HTTPStatus

import polars as pl

from regimes.tasks.sources.errors import FetchError, OutageError
from regimes.tasks.sources.interface import Dataset, Reply, Wanted
from regimes.tasks.sources.settings import ProviderSettings
from regimes.tasks.sources.web import WebProvider

_HISTORY = "https://www.ecb.europa.eu/stats/eurofxref/eurofxref-hist.zip"
_MOST_BYTES = 50_000_000


class EcbSettings(ProviderSettings):
    """Exchange rates from the European Central Bank, which is asked only if the home has several currencies."""


class Ecb(WebProvider):
    name, title = "ecb", "the ECB"
    settings_model = EcbSettings
    datasets = (Dataset.RATES,)
    most_stalls = 4

    def fetch(self, dataset: Dataset, name: str, wanted: Wanted) -> Reply:
        try:
            rows = self.session.retrying(self._history)
        except FetchError as error:
            raise type(error)(f"the ECB gave no exchange rates: {error}") from error
        return Reply(rows.remove(pl.col("date") < wanted.since) if wanted.since else rows)

    def _history(self) -> pl.DataFrame:
        reply = self.session.request_data("GET", _HISTORY)
        if reply.status_code != HTTPStatus.OK:
            raise FetchError(f"HTTP {reply.status_code}")
        try:
            with zipfile.ZipFile(io.BytesIO(reply.content)) as archive:
                (part,) = archive.infolist()
                if part.file_size > _MOST_BYTES:
                    raise ValueError
                wide = pl.read_csv(archive.read(part), infer_schema=False, null_values="N/A")
            cells = wide.unpivot(index="Date", variable_name="currency", value_name="text").drop_nulls("text")
        except (zipfile.BadZipFile, zlib.error, ValueError, pl.exceptions.PolarsError):
            raise OutageError("the reply is not its file of rates") from None
        day = pl.col("Date").str.to_date("%Y-%m-%d", strict=False)
        rate = pl.col("text").str.strip_chars().cast(pl.Float64, strict=False)
        as_it_came = pl.when(day.is_null() | rate.is_null()).then(pl.concat_str(pl.all(), separator=","))
        rows = cells.select("currency", date=day, base=pl.lit("EUR"), rate=rate, unreadable=as_it_came)
        if rows.drop("unreadable").drop_nulls().is_empty():
            raise OutageError("the reply holds no rates")
        return rows
