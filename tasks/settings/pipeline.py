"""Settings of the pipeline around the method."""

from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from regimes.core.section import NonNegative, Positive, Section
from regimes.core.symbols import OTHER_NAMES, Symbol


class Severity(StrEnum):
    QUARANTINE = "quarantine"
    EVENT = "event"
    WARNING = "warning"


class OwnExpectation(Section):
    """A check of the user's own, as `[expectations.NAME]`. Its results are stored as `own_NAME`."""

    expectation: Annotated[str, Field(pattern=r"^Expect\w+$")]
    """One of Great Expectations' that judges rows one by one, such as `ExpectColumnValuesToBeBetween`."""
    arguments: dict[str, Any]
    """Its arguments, as `{ column = "close", min_value = 1 }`."""
    dataset: Literal["prices", "macro"] = "prices"
    """The rows that it judges."""
    severity: Literal["warning", "quarantine"] = "warning"
    """Whether a row that fails is kept."""


class UniverseSettings(Section):
    """The universe. Its members come from `--universe` or `--tickers`."""

    renames: dict[Symbol, Symbol] = {}
    """Old symbols and the new ones that they are stored under, as `{ FB = "META" }`. Taking one out takes it back."""

    @property
    def stored_as(self) -> dict[str, str]:
        """The renames, with other vendors' names for the context markets where the user has not placed those."""
        placed = {*self.renames, *self.renames.values()}
        usual = {old: self.renames.get(new, new) for old, new in OTHER_NAMES.items() if old not in placed}
        return usual | self.renames

    @model_validator(mode="after")
    def _end_somewhere(self) -> "UniverseSettings":
        if chained := sorted(set(self.renames) & set(self.renames.values())):
            raise ValueError(f"{chained[0]} is both an old and a new symbol: map each old one to the newest")
        return self


class ComputeSettings(Section):
    """Memory and batches. These change no result."""

    batch_bars: Annotated[int, Field(ge=100)] = 300_000
    """Bars in one batch of tickers. Memory grows with this, not with the universe."""
    database_memory_mb: Annotated[int, Field(ge=200)] = 1000
    """Memory that DuckDB may use before it spills to disk."""
    step_timeout_minutes: Positive = 240
    """How long one step of a run may take before Prefect fails it. `--direct` sets no limit."""
    undo_runs: Annotated[int, Field(ge=0, le=30)] = 1
    """Published runs that `regimes undo` can take back, one by one. Each keeps a file the size of the published one."""
    dask: str | None = None
    """`local` or a scheduler's address, to spread the batches over Dask as `--dask` does."""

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
