"""Whether days like a given one have foretold anything: each past date's, against what then followed that date."""

import numpy as np
import polars as pl

from regimes.core.evidence.bootstrap import filled_blocks, reach, resample
from regimes.core.evidence.settings import ScorecardSettings
from regimes.core.macro.similar import MOST_DAYS, OUTCOMES
from regimes.core.risk.terms import QUARTER

# Blocks of a year suit the longest outcome, and a date's similar days, which last for months.
_RULES = ScorecardSettings(horizon=QUARTER)
LEAST_DAYS = _RULES.min_blocks * _RULES.block_days
_RIVALS = [
    *((name, "usual", f"usual_{name}") for name in OUTCOMES),
    ("forward_volatility_21", "trailing", "volatility"),
]


def tested_days(similar: pl.DataFrame, benchmark: pl.DataFrame) -> pl.DataFrame:
    """The rows of `benchmark_days` whose outcomes are in, with the medians of a full set of `similar_days`."""
    guesses = similar.group_by("date").agg(pl.col(OUTCOMES).median().name.prefix("similar_"), found=pl.len())
    return benchmark.drop_nulls("complete_on").join(guesses.filter(found=MOST_DAYS), "date", maintain_order="left")


def record(days: pl.DataFrame) -> list[dict[str, object]]:
    """The mean miss of the similar days and of each rival, over `tested_days`. The intervals hold together."""
    if len(days) < LEAST_DAYS:
        return []
    misses, rivals = (
        np.column_stack([(days[guess] - days[name]).abs() for name, guess in pairs])
        for pairs in ([(name, f"similar_{name}") for name, *_ in _RIVALS], [(name, by) for name, _, by in _RIVALS])
    )
    gains, ones, block = rivals - misses, np.ones((len(days), 1)), _RULES.block_days
    sums, counts = resample(gains, ones, block, _RULES.resamples, np.random.RandomState(_RULES.seed).randint)
    blocks = filled_blocks(np.add.reduceat(ones, np.arange(0, len(days), block)))
    margins = reach(blocks, 1 - (1 - _RULES.confidence) / len(_RIVALS)) * (sums / counts).std(axis=0)
    figures = np.column_stack([misses.mean(0), rivals.mean(0), gains.mean(0) - margins, gains.mean(0) + margins])
    return [
        {
            "outcome": name,
            "rival": rival,
            "miss": miss,
            "rival_miss": rival_miss,
            "gain_low": low,
            "gain_high": high,
            "result": "better" if low > 0 else "worse" if high < 0 else "no_better",
        }
        for (name, rival, _), (miss, rival_miss, low, high) in zip(_RIVALS, figures.round(6).tolist(), strict=True)
    ]
