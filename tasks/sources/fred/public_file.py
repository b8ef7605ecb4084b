"""The CSV file that FRED serves with no key."""

from http import HTTPStatus
from typing import TYPE_CHECKING

import polars as pl

from regimes.tasks.sources.errors import FetchError, OutageError, UnknownSymbolError

if TYPE_CHECKING:
    from regimes.tasks.sources.transport import PacedSession

_ADDRESS = "https://fred.stlouisfed.org/graph/fredgraph.csv"


def public_file(session: "PacedSession", series_id: str) -> pl.DataFrame:
    reply = session.request_data("GET", _ADDRESS, params={"id": series_id})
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
