"""The default method's figures as others would compute them: ticker by ticker, with TA-Lib or with pandas.

The peers need not round, mark unknown values as null or guard against flat prices, and are not made to.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import polars as pl
import talib

from regimes.core.figures.hurst import hurst_percentile
from regimes.core.schemas import Floats

_INPUTS = ("high", "low", "close", "volume")
# Faster than a frame for each ticker, and than one array for them all.
_TICKERS_PER_FRAME = 16
_LAGS = range(2, 20)
_CENTRED_LOG_LAGS = np.log(_LAGS) - np.log(_LAGS).mean()
_SLOPE_WEIGHTS = _CENTRED_LOG_LAGS / (_CENTRED_LOG_LAGS @ _CENTRED_LOG_LAGS) / 2


class TaLib:
    total, mean, variance, kurtosis = map(staticmethod, (talib.SUM, talib.SMA, talib.VAR, talib.KURTOSIS))
    ema, rsi, atr, adx = map(staticmethod, (talib.EMA, talib.RSI, talib.ATR, talib.ADX))

    def macd_histogram(self, close: Floats, fast: int, slow: int, signal: int) -> Floats:
        return talib.MACD(close, fast, slow, signal)[2]

    def skewness(self, values: Floats, n: int) -> Floats:
        squares = values * values
        mean, square, cube = (talib.SMA(power, n) for power in (values, squares, squares * values))
        variance = square - mean * mean
        third = cube - mean * (square + 2 * variance)
        return third / (variance * np.sqrt(variance)) * (np.sqrt(n * (n - 1)) / (n - 2))

    def percentile(self, values: Floats, n: int) -> Floats:
        """PERCENTRANK counts only lower values, so a series with ties needs a second pass for the higher ones."""
        lower = talib.PERCENTRANK(values, n - 1)
        if (np.diff(np.sort(values)) == 0).any():
            lower = (lower + 100 - talib.PERCENTRANK(-values, n - 1)) / 2
        return lower * ((n - 1) / n) + 100 / n


class Pandas:
    def total(self, values: Floats, n: int) -> Floats:
        return _series(values).rolling(n).sum().to_numpy()

    def mean(self, values: Floats, n: int) -> Floats:
        return _series(values).rolling(n).mean().to_numpy()

    def variance(self, values: Floats, n: int) -> Floats:
        return _series(values).rolling(n).var(ddof=0).to_numpy()

    def skewness(self, values: Floats, n: int) -> Floats:
        return _series(values).rolling(n).skew().to_numpy()

    def kurtosis(self, values: Floats, n: int) -> Floats:
        return _series(values).rolling(n).kurt().to_numpy()

    def percentile(self, values: Floats, n: int) -> Floats:
        return _series(values).rolling(n).rank(pct=True).to_numpy() * 100

    def ema(self, values: Floats, n: int) -> Floats:
        return _smooth(values, n, 2 / (n + 1), n - 1)

    def macd_histogram(self, close: Floats, fast: int, slow: int, signal: int) -> Floats:
        line = _smooth(close, fast, 2 / (fast + 1), slow - 1) - self.ema(close, slow)
        return line - _smooth(line, signal, 2 / (signal + 1), slow + signal - 2)

    def rsi(self, close: Floats, n: int) -> Floats:
        change = close - _earlier(close)
        return 100 * _smooth(np.maximum(change, 0), n, 1 / n, n) / _smooth(np.abs(change), n, 1 / n, n)

    def atr(self, high: Floats, low: Floats, close: Floats, n: int) -> Floats:
        previous = _earlier(close)
        return _smooth(np.maximum(high, previous) - np.minimum(low, previous), n, 1 / n, n)

    def adx(self, high: Floats, low: Floats, close: Floats, n: int) -> Floats:
        rise, fall = high - _earlier(high), _earlier(low) - low
        up = _smooth(np.fmax(rise, 0) * (rise > fall), n, 1 / n, n - 1)
        down = _smooth(np.fmax(fall, 0) * (fall > rise), n, 1 / n, n - 1)
        return _smooth(100 * np.abs(up - down) / (up + down), n, 1 / n, 2 * n - 1)


def talib_loop(bars: pl.DataFrame) -> pl.DataFrame:
    columns = [bars[name].to_numpy() for name in _INPUTS]
    is_weekend = (bars["date"].dt.weekday() > 5).cast(pl.Float64).to_numpy()
    ends = bars["ticker"].rle().struct.field("len").cum_sum().to_list()
    tickers = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]
    parts = (tickers[start : start + _TICKERS_PER_FRAME] for start in range(0, len(tickers), _TICKERS_PER_FRAME))
    return pl.concat(pl.DataFrame(_by_ticker(TaLib(), [*columns, is_weekend], part)) for part in parts)


def pandas_groupby(bars: pd.DataFrame) -> pd.DataFrame:
    """One group at a time stays in the cache, so it is faster than `groupby().rolling()` over whole columns."""
    columns = [bars[name].to_numpy() for name in _INPUTS]
    is_weekend = (bars["date"].dt.day_of_week > 4).to_numpy(float)
    tickers = [slice(rows[0], rows[-1] + 1) for rows in bars.groupby("ticker", sort=False).indices.values()]
    return pd.DataFrame(_by_ticker(Pandas(), [*columns, is_weekend], tickers), copy=False)


def _by_ticker(tools: TaLib | Pandas, columns: list[Floats], tickers: list[slice]) -> dict[str, Floats]:
    with np.errstate(all="ignore"):
        figures = [dict(_figures(tools, *(column[rows] for column in columns))) for rows in tickers]
    return {name: np.concatenate([own.pop(name) for own in figures]) for name in list(figures[0])}


def _figures(
    tools: TaLib | Pandas, high: Floats, low: Floats, close: Floats, volume: Floats, is_weekend: Floats
) -> Iterator[tuple[str, Floats]]:
    returns = close / _earlier(close) - 1
    days_a_year = np.where(tools.total(is_weekend, 60) > 0.23 * 60, 365, 252)
    yield "volatility", np.sqrt(tools.variance(returns, 60) * days_a_year * (60 / 59))
    yield "adx", tools.adx(high, low, close, 14)
    hurst = np.full(len(close), np.nan)
    variances = [tools.variance(close[lag:] - close[:-lag], 60 - lag)[59 - lag :] for lag in _LAGS]
    hurst[59:] = _SLOPE_WEIGHTS @ np.log(variances)
    yield "hurst", hurst
    yield "hurst_percentile", hurst_percentile(hurst, 60, _LAGS)
    yield "cumulative_return", close / _earlier(close, 59) - 1
    yield "recent_return", close / _earlier(close, 20) - 1
    yield "atr_ratio", tools.atr(high, low, close, 14) / close

    for period in (7, 14, 21):
        yield f"rsi_{period}", tools.rsi(close, period)
    for fast, slow in ((8, 17), (12, 26)):
        yield f"macd_{fast}_{slow}_9", 100 * tools.macd_histogram(close, fast, slow, 9) / close
    distance = {n: (close - tools.mean(close, n)) / np.sqrt(tools.variance(close, n)) for n in (10, 20, 50)}
    for period, width in ((10, 2.5), (20, 1.5), (20, 2.0)):
        yield f"band_{period}_{width}", 0.5 + distance[period] * (0.5 / width)
    yield "z_score", distance[50] * np.sqrt(49 / 50)
    medium = tools.ema(close, 21)
    yield "ema_fast_gap", tools.ema(close, 8) / medium - 1
    yield "ema_slow_gap", medium / tools.ema(close, 55) - 1

    for name, window in (("1m", 21), ("3m", 63), ("6m", 126)):
        yield f"momentum_{name}", tools.total(returns, window)
    short_term = np.sqrt(tools.variance(returns, 21) * (21 / 20))
    usual = tools.mean(short_term, 63)
    yield "volatility_ratio", short_term / usual
    yield "volatility_z", (short_term - usual) / np.sqrt(tools.variance(short_term, 63) * (63 / 62))
    yield "volatility_percentile", tools.percentile(short_term.round(9), 252)
    yield "skewness", tools.skewness(returns, 63)
    yield "kurtosis", tools.kurtosis(returns, 63)
    yield "volume_ratio", volume / tools.mean(volume, 21)


def _earlier(values: Floats, bars: int = 1) -> Floats:
    shifted = np.empty(len(values))
    shifted[:bars], shifted[bars:] = np.nan, values[:-bars]
    return shifted


def _series(values: Floats) -> pd.Series:
    return pd.Series(values, copy=False)


def _smooth(values: Floats, period: int, alpha: float, first: int) -> Floats:
    """Exponential smoothing that starts at `first` from a plain mean, as TA-Lib's does."""
    seeded = values.copy()
    seeded[:first], seeded[first] = np.nan, values[first - period + 1 : first + 1].mean()
    return _series(seeded).ewm(alpha=alpha, adjust=False).mean().to_numpy()
