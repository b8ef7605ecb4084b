"""How the scorecard weighs the evidence. None of this changes a label."""

from typing import Annotated

from pydantic import AfterValidator, Field

from regimes.core.errors import BadInputError
from regimes.core.section import Section, Window

_HORIZONS = (5, 21, 63)


def checked_horizon(bars: int) -> int:
    if bars not in _HORIZONS:
        raise BadInputError(f"the horizon must be one of {', '.join(map(str, _HORIZONS))} bars")
    return bars


HIGHEST_COST_BP = 1000


class ScorecardSettings(Section):
    """The evidence in `regimes scorecard` and in the report."""

    horizon: Annotated[int, AfterValidator(checked_horizon)] = 21
    """Bars over which the following return and volatility are measured: 5, 21 or 63."""
    confidence: Annotated[float, Field(ge=0.5, lt=1)] = 0.95
    """Chance that all the intervals hold together."""
    block_horizons: Annotated[int, Field(ge=2, le=50)] = 4
    """Length of the bootstrap's blocks of dates, in horizons."""
    min_block_days: Window = 63
    """Shortest block, in trading days, whatever the horizon: a label remembers about this many bars."""
    min_blocks: Annotated[int, Field(ge=3)] = 6
    """A state is judged only if it began this many times, and its days spread over this many blocks."""
    resamples: Annotated[int, Field(ge=200, le=20_000)] = 2000
    """Number of bootstrap samples."""
    walk_bars: Annotated[int, Field(ge=1000, le=5_000_000)] = 500_000
    """Most bars of random walks to label. A larger universe is sampled across its range of volatility."""
    cost_bp: Annotated[float, Field(ge=0, le=HIGHEST_COST_BP)] = 10
    """Cost of each trade in the audit of the exposure rule, in basis points of the amount traded."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """Seed of the bootstrap and the random walks."""

    @property
    def block_days(self) -> int:
        return max(self.min_block_days, self.block_horizons * self.horizon)
