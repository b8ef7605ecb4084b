"""A circular block bootstrap over dates. Arrays have a row for each date and a column for each state.

A date is drawn with all its tickers, which allows for their moving together, and with the dates that follow it,
which allows for overlapping windows.
"""

import numpy as np

from regimes.core.figures.windows import Floats


def excess_with_error(sums: Floats, counts: Floats, block: int, resamples: int, seed: int) -> tuple[Floats, Floats]:
    """Each state's mean less the mean of all the states, and its standard error."""
    dates = len(counts)
    lengths = np.diff([*range(0, dates, block), dates])
    starts = np.random.RandomState(seed).randint(dates, size=(resamples, len(lengths)))

    def resampled(daily: Floats) -> Floats:
        running = np.concatenate([np.zeros_like(daily[:1]), daily, daily]).cumsum(axis=0)
        totals: Floats = (running[starts + lengths] - running[starts]).sum(axis=1)
        return totals

    whole = _excess(sums.sum(axis=0, keepdims=True), counts.sum(axis=0, keepdims=True))[0]
    # A sample may miss a rare state altogether.
    samples = np.ma.masked_invalid(_excess(resampled(sums), resampled(counts)))
    return whole, samples.std(axis=0).filled(np.nan)


def effective_blocks(counts: Floats, block: int) -> Floats:
    """Over how many equally filled blocks a state's days are spread, or the other states' if that is fewer.

    A thousand tickers that share a state during one crash are one observation, not a thousand.
    """
    own = np.add.reduceat(counts, np.arange(0, len(counts), block), axis=0)
    others = own.sum(axis=1, keepdims=True) - own
    spreads = [each.sum(axis=0) ** 2 / np.maximum((each**2).sum(axis=0), 1) for each in (own, others)]
    fewest: Floats = np.minimum(spreads[0], spreads[1])
    return fewest


def _excess(sums: Floats, counts: Floats) -> Floats:
    with np.errstate(invalid="ignore", divide="ignore"):
        excess: Floats = sums / counts - sums.sum(axis=1, keepdims=True) / counts.sum(axis=1, keepdims=True)
    return excess
