"""How much returns vary, and how that compares with the ticker's own past."""

import numpy as np
import polars as pl

from regimes.core.calendars import IS_WEEKEND
from regimes.core.columns import Unit, number
from regimes.core.figures.indicator import Bars, Figures, indicator
from regimes.core.figures.windows import Moments, rolling_percentile, rolling_sum
from regimes.core.method import Method
from regimes.core.schemas import Floats
from regimes.core.vocabulary import DECIMALS

_SHORT_TERM = "{strategies.volatility.window}-return volatility"
_BASELINE = "its {strategies.volatility.baseline_window}-bar mean"


def _baseline_bars(method: Method) -> int:
    return method.strategies.volatility.window + method.strategies.volatility.baseline_window


def annualising(bars: Bars, method: Method) -> Floats:
    """What turns one bar's deviation into a year's, in a five-day market or a seven-day one."""
    histories, regime = bars.histories, method.regime
    weekends = rolling_sum(histories, bars.evaluate(IS_WEEKEND), regime.window)
    share = pl.lit(pl.Series(weekends / regime.window, nan_to_null=True))
    factor: Floats = np.sqrt(pl.select(regime.bars_a_year(share)).to_series().to_numpy())
    return factor


@indicator(
    number(
        "volatility",
        Unit.FRACTION,
        "Annualised deviation of {regime.window} returns",
        note="Above {regime.volatility_threshold:g} the regime is volatile, unless its group has another threshold.",
        warmup=lambda method: method.regime.window + 1,
    ),
    number(
        "volatility_percentile",
        Unit.ZERO_TO_HUNDRED,
        "Rank of " + _SHORT_TERM + " within its last {strategies.volatility.percentile_window} values",
        warmup=lambda method: method.strategies.volatility.window + method.strategies.volatility.percentile_window,
    ),
    number("volatility_ratio", Unit.MULTIPLE, f"{_SHORT_TERM} over {_BASELINE}", warmup=_baseline_bars),
    number("volatility_z", Unit.DEVIATIONS, f"Distance of {_SHORT_TERM} from {_BASELINE}", warmup=_baseline_bars),
    is_windowed=True,
)
def volatility(bars: Bars, method: Method) -> Figures:
    histories, regime, settings = bars.histories, method.regime, method.strategies.volatility
    moments = Moments(histories, bars.returns)
    yield "volatility", moments.deviation(regime.window, sample=True) * annualising(bars, method)

    # These compare volatility with itself, so annualising would cancel.
    short_term = moments.deviation(settings.window, sample=True)
    moments = Moments(histories, short_term)
    ranked = short_term.round(DECIMALS)
    yield "volatility_percentile", rolling_percentile(histories, ranked, settings.percentile_window)
    mean = moments.mean(settings.baseline_window)
    yield "volatility_ratio", short_term / mean
    yield "volatility_z", (short_term - mean) / moments.deviation(settings.baseline_window, sample=True)
