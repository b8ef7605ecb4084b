"""Every figure that a label rests on, for many tickers at once."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from regimes.core import indicators
from regimes.core.labels import DECIMALS
from regimes.core.method import Method
from regimes.core.windows import Floats, Histories, Ints, Moments, Sums, rolling_percentile, rolling_sum

# A group of this many bars stays in the processor's cache, and with fewer the threads mostly wait for the GIL.
_GROUP_BARS = 75_000
_COMPARISON_RSI_PERIOD = 14
_MARKET_FIGURES = ("beta", "market_correlation", "lead_correlation", "lag_correlation")

Figures = Iterator[tuple[str, Floats]]


def rsi_column(period: int) -> str:
    return f"rsi_{period}"


def macd_column(periods: tuple[int, int, int]) -> str:
    return "macd_{}_{}_{}".format(*periods)


def band_column(period: int, width: float) -> str:
    return f"band_{period}_{width}"


def compute_figures(bars: pl.DataFrame, method: Method, market: pl.DataFrame | None = None) -> pl.DataFrame:
    """One row of figures for each bar whose `is_wanted` is true, rounded, and null where unknown.

    `bars` is `ADJUSTED_BARS`, sorted by ticker and date, with `position` counted from 0 in each history.
    `market` has SPY's `date` and `adj_close`.
    """
    starts = np.flatnonzero(bars["position"].to_numpy() == 0)
    _, first_in_group = np.unique(starts // _GROUP_BARS, return_index=True)
    groups = [bars[start:end] for start, end in pairwise([*starts[first_in_group].tolist(), len(bars)])]
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return pl.concat(pool.map(partial(_group_figures, method=method, market=market), groups))


def _group_figures(bars: pl.DataFrame, method: Method, market: pl.DataFrame | None) -> pl.DataFrame:
    histories = Histories(_lengths(bars["position"].to_numpy() == 0))
    is_wanted = histories.is_bar.copy()
    is_wanted[histories.is_bar] = bars["is_wanted"].to_numpy()
    with np.errstate(all="ignore"):
        figures = [_column(name, values[is_wanted]) for name, values in _own_figures(histories, bars, method)]
        figures += _market_figures(bars, method, market)
    return pl.DataFrame(figures)


def _column(name: str, values: Floats) -> pl.Series:
    values.round(DECIMALS, out=values)
    values[np.isinf(values)] = np.nan
    return pl.Series(name, values, nan_to_null=True)


def _lengths(is_first: np.ndarray) -> Ints:
    return np.diff(np.flatnonzero(is_first), append=len(is_first))


def _own_figures(histories: Histories, bars: pl.DataFrame, method: Method) -> Figures:
    """Each part frees its working arrays before the next begins, so the same memory serves them all."""
    close = histories.lay_out(bars["adj_close"])
    returns = close / histories.earlier(close) - 1
    yield from _range_figures(histories, bars, close, method)
    yield from _path_figures(histories, close, method)
    yield from _smoothed_figures(histories, close, method)
    yield from _band_figures(histories, close, method)
    yield from _volatility_figures(histories, bars["date"], returns, method)
    yield from _return_figures(histories, returns, method)
    volume, window = histories.lay_out(bars["adj_volume"]), method.strategies.momentum.volume_window
    yield "volume_ratio", volume * window / rolling_sum(histories, volume, window)


def _range_figures(histories: Histories, bars: pl.DataFrame, close: Floats, method: Method) -> Figures:
    high, low, raw, given = (histories.lay_out(bars[name]) for name in ("high", "low", "close", "source_adj_close"))
    given = np.where(np.isnan(given), raw, given)
    factor = given / raw
    moves = indicators.bar_moves(histories, high * factor, low * factor, given, close)
    regime = method.regime
    alpha = 1 / regime.adx_period if regime.adx_smoothing == "wilder" else 2 / (regime.adx_period + 1)
    yield "adx", indicators.adx(histories, moves, close, regime.adx_period, alpha)
    yield "atr_ratio", indicators.atr(histories, moves, method.strategies.volatility.atr_period) / close


def _path_figures(histories: Histories, close: Floats, method: Method) -> Figures:
    regime = method.regime
    lags = range(regime.hurst_min_lag, regime.hurst_max_lag + 1)
    hurst = indicators.hurst(histories, close, regime.window, lags)
    yield "hurst", hurst
    yield "hurst_percentile", indicators.hurst_percentile(hurst, regime.window, lags)
    yield "cumulative_return", close / histories.earlier(close, regime.window - 1) - 1
    yield "recent_return", close / histories.earlier(close, method.market.direction_bars) - 1


def _smoothed_figures(histories: Histories, close: Floats, method: Method) -> Figures:
    rules, trend = method.signals.by_regime().values(), method.strategies.trend
    change = close - histories.earlier(close)
    for period in sorted({_COMPARISON_RSI_PERIOD, *(rule.rsi_period for rule in rules)}):
        yield rsi_column(period), indicators.rsi(histories, close, change, period)
    for periods in sorted({rule.macd for rule in rules}):
        yield macd_column(periods), 100 * indicators.macd_histogram(histories, close, *periods) / close
    fast, medium, slow = (indicators.ema(histories, close, n) for n in (trend.fast, trend.medium, trend.slow))
    yield "ema_fast_gap", fast / medium - 1
    yield "ema_slow_gap", medium / slow - 1


def _band_figures(histories: Histories, close: Floats, method: Method) -> Figures:
    moments, reversion = Moments(histories, close), method.strategies.mean_reversion

    def standardised(window: int, *, sample: bool) -> Floats:
        return (close - moments.mean(window)) / moments.deviation(window, sample=sample)

    bands = {(rule.band_period, rule.band_width) for rule in method.signals.by_regime().values()}
    bands.add((reversion.band_period, reversion.band_width))
    distance = {period: standardised(period, sample=False) for period in {period for period, _ in bands}}
    for period, width in sorted(bands):
        yield band_column(period, width), 0.5 + distance[period] / (2 * width)
    yield "z_score", standardised(reversion.z_window, sample=True)


def _volatility_figures(histories: Histories, dates: pl.Series, returns: Floats, method: Method) -> Figures:
    regime, settings = method.regime, method.strategies.volatility
    weekends = rolling_sum(histories, histories.lay_out(dates.dt.weekday() > 5), regime.window)
    is_seven_day = weekends > regime.seven_day_share * regime.window
    annualised = np.where(is_seven_day, np.sqrt(regime.days_a_year_seven_day), np.sqrt(regime.days_a_year))
    moments = Moments(histories, returns)
    yield "volatility", moments.deviation(regime.window, sample=True) * annualised

    # These compare volatility with itself, so annualising would cancel.
    short_term = moments.deviation(settings.window, sample=True)
    moments = Moments(histories, short_term)
    ranked = short_term.round(DECIMALS)
    yield "volatility_percentile", rolling_percentile(histories, ranked, settings.percentile_window)
    mean = moments.mean(settings.baseline_window)
    yield "volatility_ratio", short_term / mean
    yield "volatility_z", (short_term - mean) / moments.deviation(settings.baseline_window, sample=True)


def _return_figures(histories: Histories, returns: Floats, method: Method) -> Figures:
    shape = indicators.skewness_and_kurtosis(histories, returns, method.strategies.stat_arb.window)
    yield from zip(("skewness", "kurtosis"), shape, strict=True)
    sums = Sums(returns)
    for name, window in zip(("1m", "3m", "6m"), method.strategies.momentum.windows, strict=True):
        yield f"momentum_{name}", histories.from_bar(window, sums.over(window))


def _market_figures(bars: pl.DataFrame, method: Method, market: pl.DataFrame | None) -> list[pl.Series]:
    """Returns run from one shared day to the next. A day that SPY lacks takes the last shared day's figures."""
    is_wanted = bars["is_wanted"].to_numpy()
    nulls = pl.Series(values=np.full(is_wanted.sum(), np.nan), nan_to_null=True)
    unknown = [nulls.alias(name) for name in _MARKET_FIGURES]
    if market is None or market.is_empty():
        return unknown
    days, market_days = bars["date"].to_physical().to_numpy(), market["date"].to_physical().to_numpy()
    market_row = np.minimum(np.searchsorted(market_days, days), len(market_days) - 1)
    is_shared = market_days[market_row] == days
    if not is_shared.any():
        return unknown

    history = np.cumsum(bars["position"].to_numpy() == 0)
    shared = Histories(_lengths(np.diff(history[is_shared], prepend=0) > 0))
    own = shared.lay_out(bars["adj_close"].filter(is_shared))
    spy = shared.lay_out(market["adj_close"].gather(market_row[is_shared]))
    figures = indicators.co_movement(
        shared, own / shared.earlier(own) - 1, spy / shared.earlier(spy) - 1, method.market.correlation_bars
    )

    latest = (np.cumsum(is_shared) - 1)[is_wanted]
    stands = (latest >= 0) & (history[is_shared][latest] == history[is_wanted])
    stands &= days[is_wanted] - days[is_shared][latest] <= method.market.correlation_max_age_days
    rows = np.flatnonzero(shared.is_bar)[latest]
    return [_column(name, np.where(stands, figures[name][rows], np.nan)) for name in _MARKET_FIGURES]
