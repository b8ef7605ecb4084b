"""How far a ticker has moved, on what volume, and the shape of its returns."""

import numpy as np

from regimes.core.columns import Unit, number
from regimes.core.figures.indicator import Bars, Figures, indicator
from regimes.core.figures.windows import Sums, rolling_sum, squared_deviations
from regimes.core.method import Method

MOMENTUM_SUMS = ("momentum_1m", "momentum_3m", "momentum_6m")


@indicator(
    number("cumulative_return", Unit.FRACTION, "Return across the last {regime.window} closes"),
    number("recent_return", Unit.FRACTION, "Return over {market.direction_bars} bars"),
    is_windowed=True,
    warmup=lambda method: max(method.regime.window, method.market.direction_bars),
)
def changes(bars: Bars, method: Method) -> Figures:
    yield "cumulative_return", bars.change(method.regime.window - 1)
    yield "recent_return", bars.change(method.market.direction_bars)


@indicator(
    *(
        number(
            name,
            Unit.FRACTION,
            f"Sum of the last {{strategies.momentum.windows[{place}]}} returns",
            note=f"The momentum strategy reads it. It is not the change in price, which is return_{name[-2:]}.",
            warmup=lambda method: max(method.strategies.momentum.windows),
        )
        for place, name in enumerate(MOMENTUM_SUMS)
    ),
    number(
        "volume_ratio",
        Unit.MULTIPLE,
        "Volume over its {strategies.momentum.volume_window}-bar mean",
        warmup=lambda method: method.strategies.momentum.volume_window,
    ),
    is_windowed=True,
)
def momentum(bars: Bars, method: Method) -> Figures:
    settings, sums, volume = method.strategies.momentum, Sums(bars.returns), bars.column("adj_volume")
    for name, window in zip(MOMENTUM_SUMS, settings.windows, strict=True):
        yield name, bars.histories.from_bar(window, sums.over(window))
    yield "volume_ratio", volume * settings.volume_window / rolling_sum(bars.histories, volume, settings.volume_window)


@indicator(
    *(
        number(
            name,
            Unit.UNITLESS,
            f"Bias-corrected {words} of {{strategies.stat_arb.window}} returns",
            warmup=lambda method: method.strategies.stat_arb.window,
        )
        for name, words in (("skewness", "skewness"), ("kurtosis", "excess kurtosis"))
    ),
    is_windowed=True,
)
def shape(bars: Bars, method: Method) -> Figures:
    """m2, m3 and m4 are the sums of each power of the deviations, expanded into sums of powers of the returns."""
    returns, n = bars.returns, method.strategies.stat_arb.window
    squared = returns * returns
    s1, s2, s3, s4 = (Sums(power).over(n) for power in (returns, squared, squared * returns, squared * squared))
    mean = s1 / n
    m2 = squared_deviations(s2, s1, n)
    m3 = s3 - mean * (3 * s2 - 2 * mean * s1)
    m4 = s4 - mean * (4 * s3 - mean * (6 * s2 - 3 * mean * s1))
    skewness = m3 / (m2 * np.sqrt(m2)) * (n * np.sqrt(n - 1) / (n - 2))
    kurtosis = (m4 / (m2 * m2) * (n * (n + 1)) - 3 * (n - 1)) * ((n - 1) / ((n - 2) * (n - 3)))
    yield "skewness", bars.histories.from_bar(n, skewness)
    yield "kurtosis", bars.histories.from_bar(n, kurtosis)
