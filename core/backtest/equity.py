"""What an account that took the trades was worth at each close."""

import numpy as np
import polars as pl

from regimes.core.backtest.market import MarketBars, Places, by_day
from regimes.core.backtest.rules import TradingRules
from regimes.core.backtest.trades import IS_OPEN
from regimes.core.schemas import Flags, Floats


def equity_curve(market: MarketBars, trades: pl.DataFrame, rules: TradingRules) -> pl.DataFrame:
    """`date`, `equity` from 1, and the `positions` held at the close. Cash earns nothing, and a short pays no fee."""
    days = pl.Series(market.day).unique().sort().to_numpy()
    days = days[days >= market.day.min(where=market.is_member, initial=np.iinfo(np.int32).max)]
    entry_day, exit_day = (trades[name].to_physical().to_numpy() for name in ("entry_date", "exit_date"))
    bar, exit_price = trades["entry_bar"].to_numpy() - 1, trades["exit_price"].to_numpy()
    is_at_open, is_closed = trades["is_exit_at_open"].to_numpy(), ~trades.select(IS_OPEN).to_series().to_numpy()
    entering, shares, held = by_day(entry_day), np.zeros(len(trades)), np.zeros(0, np.int64)
    cash, equity, positions = 1.0, np.zeros(len(days)), np.zeros(len(days), np.int64)
    sides = np.where((trades["side"] == "short").to_numpy(), -1.0, 1.0)

    def proceeds(which: Places, sold: Floats, prices: Floats) -> float:
        """Of closing so many shares of these trades. A negative number opens them."""
        return float(sides[which] * sold @ prices - rules.cost * np.abs(sold) @ prices)

    for place, day in enumerate(days.tolist()):
        is_leaving = (exit_day[held] == day) & is_at_open[held]
        cash += proceeds(gone := held[is_leaving], shares[gone], exit_price[gone])
        new = entering.get(day, held[:0])
        held = np.append(held[~is_leaving], new)
        before = bar[held]
        bar[held] += market.day[np.minimum(before + 1, market.last[before])] == day
        if len(new):
            is_free = (bar[held] > before) & ~np.isnan(market.open[bar[held]])
            prices = np.where(is_free, market.open[bar[held]], market.close[before])
            values = shares[held] * prices
            wanted = _stakes(values, is_free, len(new), max(cash + sides[held] @ values, 0), rules) / prices
            cash += proceeds(held, shares[held] - wanted, prices)
            shares[held] = wanted
        is_leaving = (exit_day[held] == day) & is_closed[held]
        cash += proceeds(gone := held[is_leaving], shares[gone], exit_price[gone])
        held = held[~is_leaving]
        worth = cash + sides[held] * shares[held] @ market.close[bar[held]]
        if worth <= 0:
            break
        equity[place], positions[place] = worth, len(held)
    return pl.DataFrame({"date": pl.Series(days).cast(pl.Date), "equity": equity, "positions": positions})


def _stakes(values: Floats, is_free: Flags, new: int, equity: float, rules: TradingRules) -> Floats:
    """What each open trade is to be worth, on a day when the last `new` of them begin.

    Nothing is borrowed, and a trade is not resized unless it `is_free` to trade at that day's open.
    """
    if rules.max_positions is None:
        return np.where(is_free, max(equity - values[~is_free].sum(), 0) / is_free.sum(), values)
    stake = min(equity / rules.max_positions, max(equity - values.sum(), 0) / new)
    return np.append(values[:-new], np.full(new, stake))
