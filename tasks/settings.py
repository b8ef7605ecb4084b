"""Settings of the pipeline around the method."""

import datetime as dt
from typing import Annotated

from pydantic import AfterValidator, Field, model_validator

from regimes.core.section import Count, NonNegative, Section, Share
from regimes.core.symbols import normalise_symbol

Symbol = Annotated[str, AfterValidator(normalise_symbol), Field(min_length=1)]


class QualitySettings(Section):
    """The checks on incoming bars."""

    huge_move: Annotated[float, Field(gt=1)] = 1.5
    """A close this many times the one before, or as small a part of it, gets a warning."""
    mixed_units: Annotated[float, Field(gt=1)] = 50
    """A bar whose prices span this ratio mixes two units, and is quarantined."""
    off_calendar_bars: Count = 2
    """A plain symbol is not NYSE's once it has really traded on this many days when NYSE was shut."""
    off_calendar_share: Share = 0.01
    """Those days must also be this share of its bars."""


class UniverseSettings(Section):
    """The universe. Its members come from `--universe` or `--tickers`."""

    renames: dict[Symbol, Symbol] = {}
    """Old symbols and the new ones that they are stored under, as `{ FB = "META" }`."""

    @model_validator(mode="after")
    def _end_somewhere(self) -> "UniverseSettings":
        if chained := sorted(set(self.renames) & set(self.renames.values())):
            raise ValueError(f"{chained[0]} is both an old and a new symbol: map each old one to the newest")
        return self


class FetchSettings(Section):
    """What a live run asks for."""

    start: dt.date = dt.date(2000, 1, 1)
    """How far back a new ticker is fetched, unless `--start` says otherwise."""
    overlap_days: Annotated[int, Field(ge=7)] = 21
    """Calendar days of stored bars that a night asks for again, to see restatements and late bars."""
    settle_minutes: NonNegative = 30
    """A bar counts as finished this long after its exchange's close."""
    unknown_nights: Count = 5
    """After this many nights as an unknown symbol, it no longer makes runs partial."""
    unknown_retry_days: Count = 7
    """Days between further tries of such a symbol."""
    batch_symbols: Count = 50
    """Symbols fetched before what came is validated and stored."""
    market_news: tuple[Symbol, ...] = ("^GSPC", "SPY", "QQQ")
    """Symbols whose headlines count as market-wide. With none here or in `watch_list`, no news is fetched."""
    watch_list: tuple[Symbol, ...] = ()
    """Tickers whose own headlines are fetched, and which the report draws."""


class ComputeSettings(Section):
    """Memory and batches. These change no result."""

    batch_bars: Annotated[int, Field(ge=100)] = 300_000
    """Bars in one batch of tickers. Memory grows with this, not with the universe."""
    database_memory_mb: Annotated[int, Field(ge=200)] = 1000
    """Memory that DuckDB may use before it spills to disk."""
    dask: str | None = None
    """`local` or a scheduler's address, to compute the batches on Dask as `--dask` does."""

    @property
    def memory_limit(self) -> str:
        return f"{self.database_memory_mb}MB"


class OwnStrategySettings(Section):
    """A strategy of the user's own."""

    function: str
    """`file.py:name`, with the file relative to the home, or `package.module:name`."""
    weight: NonNegative
    """Weight in the ensemble, beside the built-in strategies' total of 1."""
    warmup: Annotated[int, Field(ge=1, le=5000)]
    """Bars that the rule reads, the day's own included."""
