"""The textbook indicators. EMA, MACD, RSI, ATR and ADX equal TA-Lib's, starting values included."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from regimes.core.windows import Floats, Histories, Sums, rolling_sum, spread

# An average move this small, relative to the price, is the fading echo of moves long past: prices are flat.
_FLAT = 1e-13
_RANDOM_WALKS = 10_000
_HURST_GRID = 10_000


def ema(histories: Histories, values: Floats, period: int, first: int | None = None) -> Floats:
    return histories.smooth(values, period, 2 / (period + 1), period - 1 if first is None else first)


def macd_histogram(histories: Histories, close: Floats, fast: int, slow: int, signal: int) -> Floats:
    line = ema(histories, close, fast, first=slow - 1) - ema(histories, close, slow)
    return line - ema(histories, line, signal, first=slow + signal - 2)


def rsi(histories: Histories, close: Floats, change: Floats, period: int) -> Floats:
    """Gains as a percentage of all moves, which is 50 plus half the net move's share."""
    net = histories.smooth(change, period, 1 / period, first=period)
    gross = histories.smooth(np.abs(change), period, 1 / period, first=period)
    index = 50 + 50 * net / gross
    index[gross <= _FLAT * close] = 50
    return index


@dataclass(frozen=True)
class Moves:
    """How far each bar reached beyond the one before, in adjusted prices."""

    up: Floats
    down: Floats
    true_range: Floats


def bar_moves(histories: Histories, high: Floats, low: Floats, close: Floats, adj_close: Floats) -> Moves:
    """`high`, `low` and `close` have the source's own adjustments, if any; `adj_close` has ours as well.

    When a bar's high rises by just as much as its low falls, the last binary digit picks the winner. Comparing
    the source's own prices keeps that pick from changing each time a later dividend rescales the history.
    """
    factor = adj_close / close
    step = histories.earlier(factor) / factor
    step[np.abs(step - 1) < 1e-12] = 1
    rise = high - histories.earlier(high) * step
    fall = histories.earlier(low) * step - low
    previous = histories.earlier(close) * step
    return Moves(
        up=np.fmax(rise, 0) * (rise > fall) * factor,
        down=np.fmax(fall, 0) * (fall > rise) * factor,
        true_range=(np.maximum(high, previous) - np.minimum(low, previous)) * factor,
    )


def atr(histories: Histories, moves: Moves, period: int) -> Floats:
    return histories.smooth(moves.true_range, period, 1 / period, first=period)


def adx(histories: Histories, moves: Moves, close: Floats, period: int, alpha: float) -> Floats:
    # Both directional indices are divided by the same true range, so it cancels.
    up = histories.smooth(moves.up, period, alpha, first=period - 1)
    down = histories.smooth(moves.down, period, alpha, first=period - 1)
    both = up + down
    directional_index = 100 * np.abs(up - down) / both
    directional_index[both <= _FLAT * close] = 0
    return histories.smooth(directional_index, period, alpha, first=2 * period - 1)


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
            term = np.log(spread(Sums(differences).over(window - lag), total, window - lag))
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


def skewness_and_kurtosis(histories: Histories, returns: Floats, n: int) -> tuple[Floats, Floats]:
    """Bias-corrected skewness and excess kurtosis of the last `n` returns."""
    squared = returns * returns
    s1, s2, s3, s4 = (Sums(power).over(n) for power in (returns, squared, squared * returns, squared * squared))
    mean = s1 / n
    m2 = spread(s2, s1, n)
    m3 = s3 - mean * (3 * s2 - 2 * mean * s1)
    m4 = s4 - mean * (4 * s3 - mean * (6 * s2 - 3 * mean * s1))
    skewness = m3 / (m2 * np.sqrt(m2)) * (n * np.sqrt(n - 1) / (n - 2))
    kurtosis = (m4 / (m2 * m2) * (n * (n + 1)) - 3 * (n - 1)) * ((n - 1) / ((n - 2) * (n - 3)))
    return histories.from_bar(n, skewness), histories.from_bar(n, kurtosis)


def co_movement(histories: Histories, own: Floats, market: Floats, n: int) -> dict[str, Floats]:
    """Beta, and the correlations of `n` returns with the market's: on the same day, and a day either side."""
    own_sum, market_sum = rolling_sum(histories, own, n), rolling_sum(histories, market, n)
    own_norm = np.sqrt(spread(rolling_sum(histories, own * own, n), own_sum, n))
    market_norm = np.sqrt(spread(rolling_sum(histories, market * market, n), market_sum, n))
    earlier = histories.earlier
    together = rolling_sum(histories, own * market, n) - own_sum * market_sum / n
    leading = rolling_sum(histories, earlier(own) * market, n) - earlier(own_sum) * market_sum / n
    lagging = rolling_sum(histories, own * earlier(market), n) - own_sum * earlier(market_sum) / n
    return {
        "beta": together / (market_norm * market_norm),
        "market_correlation": together / (own_norm * market_norm),
        "lead_correlation": leading / (earlier(own_norm) * market_norm),
        "lag_correlation": lagging / (own_norm * earlier(market_norm)),
    }
