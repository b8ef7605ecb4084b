"""Figures from highs and lows. ATR and ADX equal TA-Lib's, starting values included."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from regimes.core.columns import Column, Unit, number
from regimes.core.figures.indicator import FLAT, WILDER_WARMUP_PERIODS, Bars, Figures, indicator
from regimes.core.figures.windows import Histories
from regimes.core.method import Method
from regimes.core.schemas import Floats
from regimes.core.vocabulary import DECIMALS


@indicator(
    number("adx", Unit.ZERO_TO_HUNDRED, "Average directional index over {regime.adx_period} bars"),
    number("atr_ratio", Unit.FRACTION, "Average true range of {strategies.volatility.atr_period} bars over the close"),
    Column(
        "is_trend_from_fall",
        pl.Boolean,
        "Whether trend_direction is up only because a fall lifted adx",
        note="Falls have outweighed rises (-DI above +DI) on every bar since it turned up.",
        is_withheld=True,
    ),
    warmup=lambda method: (
        WILDER_WARMUP_PERIODS * max(2 * method.regime.adx_period, method.strategies.volatility.atr_period)
    ),
)
def ranges(bars: Bars, method: Method) -> Figures:
    histories, regime, atr_period = bars.histories, method.regime, method.strategies.volatility.atr_period
    high, low, raw, given = map(bars.column, ("high", "low", "close", "source_adj_close"))
    given = np.where(np.isnan(given), raw, given)
    factor = given / raw
    moves = bar_moves(histories, high * factor, low * factor, given, bars.close)
    alpha = 1 / regime.adx_period if regime.adx_smoothing == "wilder" else 2 / (regime.adx_period + 1)
    lead = lead_of_rises(histories, moves, bars.close, regime.adx_period, alpha)
    adx = histories.smooth(np.abs(lead), regime.adx_period, alpha, first=2 * regime.adx_period - 1)
    is_up = (adx.round(DECIMALS) > regime.adx_threshold) & (bars.change(regime.window - 1).round(DECIMALS) > 0)
    # A history's first bar has no trend, so neither of these reaches back into another ticker.
    row = np.arange(len(adx))
    last_without, last_led = (np.maximum.accumulate(row * holds) for holds in (~is_up, lead.round(DECIMALS) > 0))
    yield "adx", adx
    yield "is_trend_from_fall", (is_up & (last_led <= last_without)).astype(float)
    yield "atr_ratio", histories.smooth(moves.true_range, atr_period, 1 / atr_period, first=atr_period) / bars.close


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


def lead_of_rises(histories: Histories, moves: Moves, close: Floats, period: int, alpha: float) -> Floats:
    """Wilder's directional index with its sign, from -100 to 100."""
    # Both directional indices are divided by the same true range, so it cancels.
    up = histories.smooth(moves.up, period, alpha, first=period - 1)
    down = histories.smooth(moves.down, period, alpha, first=period - 1)
    both = up + down
    lead = 100 * (up - down) / both
    lead[both <= FLAT * close] = 0
    return lead
