"""The close against its averages. EMA, MACD and RSI equal TA-Lib's, starting values included."""

import numpy as np

from regimes.core.columns import Unit, number
from regimes.core.figures.indicator import EMA_WARMUP_PERIODS, FLAT, WILDER_WARMUP_PERIODS, Bars, Figures, indicator
from regimes.core.figures.windows import Histories, Moments
from regimes.core.method import Method
from regimes.core.schemas import Floats

_COMPARISON_PERIOD = 14


def rsi_column(period: int) -> str:
    return f"rsi_{period}"


def macd_column(periods: tuple[int, int, int]) -> str:
    return "macd_{}_{}_{}".format(*periods)


def band_column(period: int, width: float) -> str:
    return f"band_{period}_{width}"


@indicator(
    number(
        rsi_column(_COMPARISON_PERIOD),
        Unit.ZERO_TO_HUNDRED,
        f"RSI over {_COMPARISON_PERIOD} bars",
        note="It is for comparing tickers, and no signal reads it.",
        warmup=lambda _: WILDER_WARMUP_PERIODS * _COMPARISON_PERIOD,
    )
)
def oscillators(bars: Bars, method: Method) -> Figures:
    """The RSI and MACD of every regime's rules, of which `signals` picks the day's."""
    histories, close, rules = bars.histories, bars.close, method.signals.by_regime().values()
    change = close - histories.earlier(close)
    for period in sorted({_COMPARISON_PERIOD, *(rule.rsi_period for rule in rules)}):
        yield rsi_column(period), rsi(histories, close, change, period)
    for periods in sorted({rule.macd for rule in rules}):
        yield macd_column(periods), 100 * macd_histogram(histories, close, *periods) / close


@indicator(
    number(
        "ema_fast_gap",
        Unit.FRACTION,
        "How far the {strategies.trend.fast}-bar EMA is above the {strategies.trend.medium}-bar one",
    ),
    number(
        "ema_slow_gap",
        Unit.FRACTION,
        "How far the {strategies.trend.medium}-bar EMA is above the {strategies.trend.slow}-bar one",
    ),
    warmup=lambda method: EMA_WARMUP_PERIODS * method.strategies.trend.slow,
)
def ema_gaps(bars: Bars, method: Method) -> Figures:
    trend = method.strategies.trend
    fast, medium, slow = (ema(bars.histories, bars.close, n) for n in (trend.fast, trend.medium, trend.slow))
    yield "ema_fast_gap", fast / medium - 1
    yield "ema_slow_gap", medium / slow - 1


def _bands_read(method: Method) -> set[tuple[int, float]]:
    reversion = method.strategies.mean_reversion
    of_signals = {(rule.band_period, rule.band_width) for rule in method.signals.by_regime().values()}
    return of_signals | {(reversion.band_period, reversion.band_width)}


@indicator(
    number(
        "z_score",
        Unit.DEVIATIONS,
        "The close's distance from its {strategies.mean_reversion.z_window}-bar mean",
        warmup=lambda method: max(method.strategies.mean_reversion.z_window, max(_bands_read(method))[0]),
    ),
    is_windowed=True,
)
def bands(bars: Bars, method: Method) -> Figures:
    """Also Bollinger's %B, for each pair of bands that a rule reads. The warm-up covers those too."""
    moments, reversion = Moments(bars.histories, bars.close), method.strategies.mean_reversion

    def standardised(window: int, *, sample: bool) -> Floats:
        return (bars.close - moments.mean(window)) / moments.deviation(window, sample=sample)

    pairs = _bands_read(method)
    distance = {period: standardised(period, sample=False) for period in {period for period, _ in pairs}}
    for period, width in sorted(pairs):
        yield band_column(period, width), 0.5 + distance[period] / (2 * width)
    yield "z_score", standardised(reversion.z_window, sample=True)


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
    index[gross <= FLAT * close] = 50
    return index
