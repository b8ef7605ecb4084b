"""A circular block bootstrap, and the interval that it gives. Arrays have a row for each date.

A date is drawn with all its tickers, which allows for their moving together, and with the dates that follow it,
which allows for overlapping windows.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from regimes.core.schemas import Floats


def resample(
    sums: Floats, counts: Floats, block: int, resamples: int, draw: Callable[..., Any]
) -> tuple[Floats, Floats]:
    """The totals of both in each sample. `draw` is a seeded source of integers, such as `Generator.integers`."""
    dates = len(counts)
    lengths = np.diff([*range(0, dates, block), dates])
    starts = draw(dates, size=(resamples, len(lengths)))
    running = (np.concatenate([np.zeros_like(daily[:1]), daily, daily]).cumsum(axis=0) for daily in (sums, counts))
    sums, counts = ((each[starts + lengths] - each[starts]).sum(axis=1) for each in running)
    return sums, counts


def filled_blocks(counts: Floats) -> Floats:
    """Over how many equally filled blocks the counts are spread, given a row for each block.

    A thousand tickers that share one crash are one observation, not a thousand.
    """
    return np.asarray(counts.sum(axis=0) ** 2 / np.maximum((counts**2).sum(axis=0), 1))


def reach(blocks: Floats, confidence: float) -> Floats:
    """How many of the bootstrap's standard errors an interval reaches on each side, by Student's t."""
    return np.asarray(stdtrit(blocks - 1, (1 + confidence) / 2) * _widening(blocks))


def p_value(errors: float, blocks: Floats) -> float:
    """The chance of landing so many of those errors from the truth, or more, either way."""
    return float(2 * stdtr(blocks - 1, -abs(errors) / _widening(blocks)))


def _widening(blocks: Floats) -> Floats:
    """The bootstrap's variance is that of a population of blocks, which is too small when they are few."""
    return np.sqrt(blocks / (blocks - 1))
