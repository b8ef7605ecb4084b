"""What a run is asked to do."""

import datetime as dt
from enum import StrEnum
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from regimes.tasks.sources.files.options import ReadOptions


class NamedUniverse(StrEnum):
    SP500 = "sp500"
    US = "us"


class RunRequest(BaseModel):
    """The flags of `regimes run`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    prices: tuple[Path, ...] = ()
    macro: tuple[Path, ...] = ()
    news: tuple[Path, ...] = ()
    events: tuple[Path, ...] = ()
    earnings: tuple[Path, ...] = ()
    rates: tuple[Path, ...] = ()
    changed_only: bool = False
    source: str | None = None
    benchmark: str | None = None
    currency: str | None = None
    universe: Path | None = None
    named_universe: NamedUniverse | None = None
    tickers: tuple[str, ...] = ()
    reading: ReadOptions = ReadOptions()
    unadjusted: bool = False
    replace: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()
    """Set by `regimes remove`."""
    offline: bool = False
    as_of: dt.date | None = None
    start: dt.date | None = None
    refetch: bool = False
    rebuild: bool = False
    allow_partial: bool = False
    dask: str | None = None
    is_simulated: bool = False

    @property
    def market(self) -> str:
        return "simulated" if self.is_simulated else "real"
