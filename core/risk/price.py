"""Returns as a trader quotes them, liquidity, and whether a price has stopped moving."""

import numpy as np
import polars as pl

from regimes.core.columns import Column, Unit, number
from regimes.core.figures.indicator import Bars, Figures, indicator, shortened
from regimes.core.figures.windows import Sums, mean_of_up_to, rolling_sum
from regimes.core.method import Method
from regimes.core.risk.terms import FEWEST_RETURNS, YEAR
from regimes.core.schemas import Floats
from regimes.core.vocabulary import DECIMALS

TRADABLE = "is_trading AND is_liquid AND is_pinned IS NOT TRUE"
"""SQL over a snapshot's columns."""

_RETURN_BARS = {"return_1d": 1, "return_1m": 21, "return_3m": 63, "return_6m": 126, "return_12m": YEAR}


@indicator(
    *(
        # A stale row's last move is not that day's.
        number(name, Unit.FRACTION, f"{n}-bar return, with dividends", is_withheld=n == 1)
        for name, n in _RETURN_BARS.items()
    ),
    number(
        "from_high",
        Unit.FRACTION,
        f"Adjusted close against its highest of the last {YEAR} bars",
        note="It is 0 at the high, and negative below it.",
    ),
    is_windowed=True,
    warmup=lambda _: YEAR,
)
def returns(bars: Bars, method: Method) -> Figures:
    for name, count in _RETURN_BARS.items():
        yield name, shortened(bars.change(count))
    highest = bars.histories.from_bar(YEAR - 1, Sums(bars.close, np.maximum).over(YEAR))
    yield "from_high", shortened(bars.close / highest - 1)


@indicator(
    number(
        "dollar_volume",
        Unit.HOME_CURRENCY,
        "Median money traded over {price.dollar_volume_bars} bars, at the day's exchange rate",
        note="NULL when most of them have no volume, or with no rate into {market.currency}.",
    ),
    Column(
        "is_liquid",
        pl.Boolean,
        "Whether dollar_volume is {price.liquid_dollar_volume:,.0f} {market.currency} or more",
        is_tracked=True,
    ),
    Column(
        "is_pinned",
        pl.Boolean,
        "Whether the price has stopped moving, as under a cash takeover or in a SPAC's trust",
        note="NULL without highs and lows.",
        is_tracked=True,
    ),
    is_windowed=True,
    warmup=lambda method: max(YEAR, method.price.dollar_volume_bars),
)
def tradability(bars: Bars, method: Method) -> Figures:
    histories, window = bars.histories, method.price.dollar_volume_bars
    settings = method.price.in_currency(method.market.currency)

    def usually(amounts: Floats) -> Floats:
        median = pl.Series(amounts, nan_to_null=True).rolling_median(window, min_samples=(window + 1) // 2)
        return histories.from_bar(window - 1, median.to_numpy())

    # Both are the source's own, so a split moves them by the same ratio, in opposite directions.
    traded = bars.column("close") * (volume := bars.column("volume"))
    money = usually(traded)
    is_bursty = rolling_sum(histories, traded, window) > settings.trust_burst * window * money.round(3).round()
    if "is_coin" in bars.frame:
        # Yahoo gives a coin's volume as whole units of money, and an exchange gives coins, with their fractions.
        money = usually(np.where((bars.column("is_coin") == 1) & (volume == volume.round()), volume, traded))
    dollar_volume = (money * bars.column("worth") if "worth" in bars.frame else money).round(3).round()
    yield "is_liquid", np.where(np.isnan(dollar_volume), np.nan, dollar_volume >= settings.liquid_dollar_volume)
    yield "dollar_volume", dollar_volume

    close = bars.column("close")
    high, low, previous = bars.column("high") / close, bars.column("low") / close, 1 / (1 + bars.returns)
    true_range = np.maximum(high, previous) - np.minimum(low, previous)
    recent = (rolling_sum(histories, true_range, settings.pinned_bars) / settings.pinned_bars).round(DECIMALS)
    usual = mean_of_up_to(histories, Sums(true_range), YEAR, FEWEST_RETURNS).round(DECIMALS)
    # A bond fund is still too, but it never moved like a stock, and it trades every day.
    has_stopped = (usual > settings.pinned_range) & (
        recent < np.minimum(settings.pinned_range, settings.pinned_share * usual)
    )
    is_in_trust = (recent < settings.trust_range) & is_bursty
    # On closes alone, any quiet fortnight would pass.
    has_ranges = mean_of_up_to(histories, Sums(high - low), YEAR, FEWEST_RETURNS) > 0
    yield "is_pinned", np.where(has_ranges, has_stopped | is_in_trust, np.nan)
