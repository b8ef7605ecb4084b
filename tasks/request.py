"""What a run is asked to do."""

import datetime as dt
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from regimes.tasks.files.options import ReadOptions


class RunRequest(BaseModel):
    """The flags of `regimes run`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    prices: tuple[Path, ...] = ()
    macro: tuple[Path, ...] = ()
    news: tuple[Path, ...] = ()
    events: tuple[Path, ...] = ()
    universe: Path | None = None
    tickers: tuple[str, ...] = ()
    reading: ReadOptions = ReadOptions()
    unadjusted: bool = False
    replace: tuple[str, ...] = ()
    offline: bool = False
    as_of: dt.date | None = None
    start: dt.date | None = None
    refetch: bool = False
    rebuild: bool = False
    allow_partial: bool = False
    dask: str | None = None
    is_simulated: bool = False
