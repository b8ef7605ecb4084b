"""What breadth counts: a close above its long means, and a year's high or low. Stored, so that one day is quick."""

import numpy as np
import polars as pl

from regimes.core.columns import Column
from regimes.core.figures.indicator import Bars, Figures, indicator
from regimes.core.figures.looking_back import gap
from regimes.core.figures.windows import Sums, rolling_sum
from regimes.core.method import Method
from regimes.core.schemas import Floats

MEAN_BARS = (50, 200)
_EARLIER_BARS = 251


@indicator(
    *(
        Column(f"is_above_mean_{n}", pl.Boolean, f"Whether the adjusted close is above its {n}-bar mean")
        for n in MEAN_BARS
    ),
    *(
        Column(
            f"is_new_{end}",
            pl.Boolean,
            f"Whether the adjusted {end} is {beyond} the {end}est of the {_EARLIER_BARS} bars before",
            is_withheld=True,
        )
        for end, beyond in (("high", "above"), ("low", "below"))
    ),
    is_windowed=True,
    warmup=lambda _: _EARLIER_BARS,
)
def breadth(bars: Bars, method: Method) -> Figures:
    histories, factor = bars.histories, bars.close / bars.column("close")
    for n in MEAN_BARS:
        yield f"is_above_mean_{n}", _is_above(bars.close, rolling_sum(histories, bars.close, n) / n)

    def earlier_extreme(prices: Floats, pick: np.ufunc) -> Floats:
        return histories.earlier(histories.from_bar(_EARLIER_BARS - 1, Sums(prices, pick).over(_EARLIER_BARS)))

    high, low = bars.column("high") * factor, bars.column("low") * factor
    yield "is_new_high", _is_above(high, earlier_extreme(high, np.maximum))
    yield "is_new_low", _is_above(earlier_extreme(low, np.minimum), low)


def _is_above(price: Floats, other: Floats) -> Floats:
    lead = gap(price, other)
    return np.where(np.isnan(lead), np.nan, lead > 0)
