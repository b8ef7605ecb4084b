"""Whether the trades did better than random picks, beyond chance."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
import polars as pl

from regimes.core.calendars import CALENDAR_YEAR
from regimes.core.evidence import bootstrap
from regimes.core.evidence.settings import ScorecardSettings
from regimes.core.risk.terms import YEAR

FEWEST_TRADES = 30
_SHORTEST_BLOCK_BARS = 21
_DAYS_A_BAR = CALENDAR_YEAR / YEAR
_DECIMALS = 9


class AgainstRandom(StrEnum):
    BETTER = "better"
    WORSE = "worse"
    NO_EVIDENCE = "no evidence"
    TOO_FEW = "too few"


@dataclass(frozen=True)
class Edge:
    """Returns are means a trade, after costs, as fractions."""

    call: AgainstRandom
    trades: int
    periods: float
    """Over how many equally filled blocks of dates the trades are spread."""
    confidence: float
    mean_return: float | None = None
    baseline_return: float | None = None
    excess: float | None = None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None
    """The chance of an excess this far from 0, either way, if the screen picks at random."""


def measure_edge(trades: pl.DataFrame, settings: ScorecardSettings) -> Edge:
    """From closed trades. Whole blocks of dates are resampled, since trades overlap and tickers move together."""
    count = len(trades)
    if not count:
        return Edge(AgainstRandom.TOO_FEW, 0, 0, settings.confidence)
    gain, baseline, date = pl.col("net_return"), pl.col("baseline_return"), pl.col("signal_date").to_physical()
    mean, usual = trades.select(gain.mean(), baseline.mean()).row(0)
    block_days = math.ceil(_DAYS_A_BAR * max(_SHORTEST_BLOCK_BARS, settings.block_horizons * _horizon(trades)))
    blocks = trades.group_by(block=(date - date.min()) // block_days).agg((gain - baseline).sum(), pl.len())
    sums, counts = (column.cast(pl.Float64).to_numpy() for column in blocks.sort("block").drop("block"))
    periods, excess = bootstrap.filled_blocks(counts), round(mean - usual, _DECIMALS) + 0.0
    edge = Edge(AgainstRandom.TOO_FEW, count, float(periods), settings.confidence, mean, usual, excess)
    if count < FEWEST_TRADES or periods < settings.min_blocks:
        return edge
    sums, counts = bootstrap.resample(
        sums, counts, 1, settings.resamples, np.random.default_rng(settings.seed).integers
    )
    error = max((sums / counts).std(ddof=1), 10**-_DECIMALS)
    margin = float(error * bootstrap.reach(periods, settings.confidence))
    low, high = excess - margin, excess + margin
    call = AgainstRandom.BETTER if low > 0 else AgainstRandom.WORSE if high < 0 else AgainstRandom.NO_EVIDENCE
    return replace(edge, call=call, low=low, high=high, p_value=bootstrap.p_value(excess / error, periods))


def _horizon(trades: pl.DataFrame) -> float:
    """In bars. A tight stop makes the mean trade short, while the few long ones carry the result and overlap."""
    bars = trades["bars"].cast(pl.Float64).to_numpy()
    by_time_held = bars @ bars / max(bars.sum(), 1)
    return float(max(bars.mean(), by_time_held / 2))
