"""How a ticker's returns move with the benchmark's."""

import numpy as np

from regimes.core.columns import Unit, number
from regimes.core.figures.indicator import Bars, Figures, indicator
from regimes.core.figures.windows import Histories, rolling_sum, squared_deviations
from regimes.core.method import Method
from regimes.core.schemas import Flags, Floats
from regimes.core.symbols import BENCHMARK

_FIGURES = ("beta", "market_correlation", "lead_correlation", "lag_correlation")


@indicator(
    number("beta", Unit.UNITLESS, "Slope of {market.correlation_bars} returns on {market.benchmark}'s"),
    number(
        "market_correlation",
        Unit.MINUS_ONE_TO_ONE,
        "Correlation of {market.correlation_bars} returns with {market.benchmark}'s",
    ),
    context=(BENCHMARK,),
    # Doubled, since only the days shared with the benchmark count.
    warmup=lambda method: 2 * method.market.correlation_bars,
)
def against_benchmark(bars: Bars, method: Method) -> Figures:
    """Returns run from one shared day to the next. A day that the benchmark lacks keeps the last figures."""
    frame, market = bars.frame, bars.closes_of(method.market.benchmark)
    days, market_days = frame["date"].to_physical().to_numpy(), market["date"].to_physical().to_numpy()
    is_shared = _needed(np.isin(days, market_days), frame["is_wanted"].to_numpy(), method.market.correlation_bars)
    if not is_shared.any():
        yield from dict.fromkeys(_FIGURES, np.full_like(bars.close, np.nan)).items()
        return

    history = np.cumsum(frame["position"].to_numpy() == 0)
    shared = Histories.starting_where(np.diff(history[is_shared], prepend=0) > 0)
    own = shared.lay_out(frame["adj_close"].filter(is_shared))
    index = shared.lay_out(market["adj_close"].gather(np.searchsorted(market_days, days[is_shared])))
    figures = co_movement(
        shared, own / shared.earlier(own) - 1, index / shared.earlier(index) - 1, method.market.correlation_bars
    )

    latest = np.cumsum(is_shared) - 1
    is_recent = (latest >= 0) & (history[is_shared][latest] == history)
    is_recent &= days - days[is_shared][latest] <= method.market.correlation_max_age_days
    # A history's first bar has no figures, so it stands for "unknown".
    rows = np.where(is_recent, np.flatnonzero(shared.is_bar)[latest], 0).take(bars.histories.source_row)
    for name in _FIGURES:
        yield name, figures[name].take(rows)


def _needed(is_shared: Flags, is_wanted: Flags, returns: int) -> Flags:
    """The shared days that a wanted bar's figures read. On a night that is few of them."""
    number = np.cumsum(is_shared, dtype=np.int64)
    next_wanted = np.minimum.accumulate(np.where(is_wanted, number, np.iinfo(np.int64).max)[::-1])[::-1]
    # A day more for the lagged correlations.
    return is_shared & (next_wanted - number <= returns + 1)


def co_movement(histories: Histories, own: Floats, market: Floats, n: int) -> dict[str, Floats]:
    """Beta, and the correlations of `n` returns with the market's: on the same day, and a day either side."""
    own_sum, market_sum = rolling_sum(histories, own, n), rolling_sum(histories, market, n)
    own_norm = np.sqrt(squared_deviations(rolling_sum(histories, own * own, n), own_sum, n))
    market_norm = np.sqrt(squared_deviations(rolling_sum(histories, market * market, n), market_sum, n))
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
