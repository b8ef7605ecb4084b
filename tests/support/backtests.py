"""Trades without a home, and what a backtest says."""

import numpy as np
import polars as pl

from regimes.core.backtest.market import MarketBars
from regimes.core.backtest.rules import TradingRules
from regimes.core.backtest.trades import trade
from regimes.core.settings import BarSettings


def traded(bars, hit, *, is_exit=False, is_member=True, order="bar", end=None, **rules):
    """The market, its trades and the rules. `hit`, `is_exit` and `is_member` are expressions on `bars`."""
    rules = TradingRules(**rules)
    rows = bars.with_row_index("bar").with_columns(
        hit=hit,
        is_exit=is_exit,
        is_member=is_member,
        ticker=pl.col("ticker").rle_id().cast(pl.Int32),
    )
    market = MarketBars.of(rows.clone(), end or rows["date"].max(), BarSettings())
    hits = rows.filter("hit", "is_member").sort(order)["bar"].to_numpy().astype(np.int32)
    return market, trade(market, hits, rules)[0], rules


def cautions(result):
    return " ".join(each.sentence() for each in result.cautions())
