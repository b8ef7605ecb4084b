"""The figures in docs/evidence.md: `python -m benchmarks.backtests screens HOME`, or `... luck [TRIALS]`."""

import sys
from collections import Counter

import numpy as np
import polars as pl

from regimes.core.backtest.edge import AgainstRandom, measure_edge
from regimes.core.backtest.market import MarketBars
from regimes.core.backtest.rules import TradingRules
from regimes.core.backtest.trades import IS_OPEN, trade
from regimes.core.evidence.settings import ScorecardSettings
from regimes.core.settings import BarSettings
from regimes.core.simulation import bars_from_closes
from regimes.tasks.queries import open_home
from regimes.tasks.queries.scan.screens import BUILT_IN

_TICKERS, _BARS, _SECTORS = 30, 1250, 3
_RULES = (
    TradingRules(),
    TradingRules(stop=0.04),
    TradingRules(hold=21, short=True),
    TradingRules(hold=5, max_positions=3),
)


def screens(home: str) -> None:
    print("| Screen | Side | Trades | Mean | Random | Difference (95% interval) | Verdict | A year | Worst drawdown |")
    print("|---|---|--:|--:|--:|---|---|--:|--:|")
    for name in (name for name, screen in BUILT_IN.items() if not screen.include_carried):
        result = open_home(home).backtest(name, remember=False)
        edge, account = result.edge, result.performance.row(0, named=True)
        side = "both" if result.rules.short is None else result.side
        interval = f" ({edge.low:+z.2%} to {edge.high:+z.2%})" if edge.call is not AgainstRandom.TOO_FEW else ""
        print(
            f"| `{name}` | {side} | {edge.trades:,} | {edge.mean_return:+z.2%} | {edge.baseline_return:+z.2%} "
            f"| {edge.excess:+z.2%}{interval} | {edge.call} | {account['yearly_return']:+.1%} "
            f"| {account['worst_drawdown']:.0%} |"
        )


def luck(trials: str = "1000") -> None:
    """Buys each fall of 3% in 5 bars, in fair games with fat tails that move with a market and their sectors."""
    days = pl.select(pl.date(2015, 1, 5).dt.add_business_days(pl.int_range(_BARS))).to_series()
    close, calls = pl.col("close"), Counter[str]()
    for seed in range(int(trials)):
        random, rules = np.random.RandomState(seed), _RULES[seed % len(_RULES)]
        market, sectors, own = (random.standard_t(5, (rows, _BARS)) for rows in (1, _SECTORS, _TICKERS))
        returns = random.uniform(0.004, 0.012, (_TICKERS, 1)) * (market + sectors[np.arange(_TICKERS) % _SECTORS] + own)
        bars = bars_from_closes(list(map(str, range(_TICKERS))), days, np.cumprod(1 + returns, axis=1), random)
        bars = bars.with_columns(pl.col("ticker").cast(pl.Int32), is_member=True, is_exit=False)
        hits = bars.select(pl.arg_where(close / close.shift(5).over("ticker") < 0.97)).to_series().to_numpy()
        trades, _ = trade(MarketBars.of(bars, days[-1], BarSettings()), hits.astype(np.int32), rules)
        calls[measure_edge(trades.remove(IS_OPEN), ScorecardSettings()).call] += 1
    for call, count in calls.most_common():
        print(f"{call}: {count / int(trials):.1%}")


if __name__ == "__main__":
    {"screens": screens, "luck": luck}[sys.argv[1]](*sys.argv[2:])
