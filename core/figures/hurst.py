"""The Hurst exponent: whether a price's moves add up or cancel."""

from functools import cache

import numpy as np

from regimes.core.columns import Unit, number
from regimes.core.figures.indicator import Bars, Figures, indicator
from regimes.core.figures.windows import Histories, Sums, squared_deviations
from regimes.core.method import Method
from regimes.core.schemas import Floats

_RANDOM_WALKS = 10_000
_HURST_GRID = 10_000


@indicator(
    number(
        "hurst",
        Unit.UNITLESS,
        "Hurst exponent of {regime.window} closes",
        note="It is biased low, and can be below 0: hurst_percentile says how a random walk compares.",
        warmup=lambda method: method.regime.window,
    ),
    number("hurst_percentile", Unit.ZERO_TO_HUNDRED, "Percentage of random walks with a lower hurst"),
    is_windowed=True,
)
def persistence(bars: Bars, method: Method) -> Figures:
    regime = method.regime
    lags = range(regime.hurst_min_lag, regime.hurst_max_lag + 1)
    exponent = hurst(bars.histories, bars.close, regime.window, lags)
    yield "hurst", exponent
    yield "hurst_percentile", hurst_percentile(exponent, regime.window, lags)


def hurst(histories: Histories, close: Floats, window: int, lags: range) -> Floats:
    """The slope of log deviation of the lagged differences on log lag; NaN if any deviation is 0."""
    windows = max(len(close) - window + 1, 0)
    log_lags = np.log(lags) - np.log(lags).mean()
    # Halved, because the fit is made on variances.
    weights = dict(zip(lags, log_lags / (log_lags @ log_lags) / 2, strict=True))
    slope = np.full(windows, -sum(weight * np.log(window - lag) for lag, weight in weights.items()))
    total = np.zeros(windows)
    for lag in range(1, lags.stop):
        # The differences telescope: their sum is the window's last `lag` closes less its first `lag`.
        total += close[window - lag :][:windows] - close[lag - 1 :][:windows]
        if lag in weights:
            differences = close[lag:] - close[:-lag]
            differences *= differences
            term = np.log(squared_deviations(Sums(differences).over(window - lag), total, window - lag))
            term *= weights[lag]
            slope += term
    return histories.from_bar(window - 1, slope)


def hurst_percentile(exponent: Floats, window: int, lags: range) -> Floats:
    """The percentage of seeded random walks with a lower estimate, read off a grid from -1 to 2."""
    cell = np.rint((np.fmin(np.fmax(exponent, -1), 2) + 1) * _HURST_GRID).astype(np.intp)
    return np.where(np.isnan(exponent), np.nan, _random_walk_percentiles(window, lags)[cell])


@cache
def _random_walk_percentiles(window: int, lags: range) -> Floats:
    # RandomState's stream is frozen across NumPy versions; the newer generators' is not.
    walks = np.random.RandomState(0).standard_normal((_RANDOM_WALKS, window)).cumsum(axis=1)
    deviations = [(walks[:, lag:] - walks[:, :-lag]).std(axis=1) for lag in lags]
    estimates = np.sort(np.polyfit(np.log(lags), np.log(deviations), 1)[0])
    lower = np.searchsorted(estimates, np.linspace(-1, 2, 3 * _HURST_GRID + 1))
    return lower.astype(np.float64) * (100 / _RANDOM_WALKS)
