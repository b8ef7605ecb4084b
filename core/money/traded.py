"""What a bar's volume is worth in the home's currency."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from regimes.core.calendars import ALWAYS_OPEN
from regimes.core.money.rates import Rates
from regimes.core.money.units import Quoted
from regimes.core.symbols import exchange_of


def mark_money(bars: pl.DataFrame, units: Mapping[str, Quoted], rates: Rates, into: str) -> pl.DataFrame:
    """Adds `worth`, what a price of 1 was in `into` that day, and `is_coin`, where some ticker needs them.

    `bars` are numbered. A ticker without a unit is in `into`.
    """
    tickers, history = bars["ticker"].filter(bars["position"] == 0), bars["history"] - 1
    if any(coins := [exchange_of(ticker) == ALWAYS_OPEN for ticker in tickers]):
        bars = bars.with_columns(is_coin=pl.Series(coins).gather(history))
    own = Quoted(into)
    codes = [units.get(ticker, own).code for ticker in tickers]
    if set(codes) <= {into}:
        return bars
    worth = np.full(len(bars), np.nan)
    for code in set(codes):
        unit, is_in_it = Quoted(code), pl.Series([one == code for one in codes]).gather(history)
        known = rates.on(bars["date"].filter(is_in_it), unit.currency, into)
        worth[is_in_it.to_numpy()] = known["rate"].to_numpy() * unit.factor
    return bars.with_columns(worth=worth)
