"""The figures in docs/evidence.md and docs/backtests.md.

`python -m benchmarks.backtests` takes `screens HOME [NAME...]`, `luck [TRIALS]` or `volatility [TRIALS [TICKERS]]`.
"""

import sys
from collections import Counter

import numpy as np
import polars as pl

from regimes.core.backtest.edge import AgainstRandom, measure_edge
from regimes.core.backtest.market import MarketBars
from regimes.core.backtest.rules import TradingRules
from regimes.core.backtest.trades import IS_OPEN, trade
from regimes.core.evidence.settings import ScorecardSettings
from regimes.core.risk.terms import YEAR
from regimes.core.schemas import Floats
from regimes.core.settings import BarSettings
from regimes.core.simulation import bars_from_closes
from regimes.tasks.queries import open_home
from regimes.tasks.queries.scan.screens import BUILT_IN

_TICKERS, _BARS, _SECTORS, _WINDOW = 30, 1250, 3, 60
# A day: the market's rise, in units of a ticker's moves, and a true edge.
_DRIFT, _PLANTED = 0.25, 0.004
_CLOSE = pl.col("close")
_RULES = (
    TradingRules(),
    TradingRules(stop=0.04),
    TradingRules(hold=21, trail=0.06, target=0.1),
    TradingRules(hold=21, short=True),
    TradingRules(hold=5, max_positions=3),
)


def screens(home: str, *names: str) -> None:
    print("| Screen | Side | Trades | Mean | Random | Difference (95% interval) | Verdict | A year | Worst drawdown |")
    print("|---|---|--:|--:|--:|---|---|--:|--:|")
    for name in names or (name for name, screen in BUILT_IN.items() if not screen.include_carried):
        result = open_home(home).backtest(name, remember=False)
        if not result.edge.trades:
            continue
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
    calls = Counter[str]()
    for seed in range(int(trials)):
        random = np.random.RandomState(seed)
        returns = random.uniform(0.004, 0.012, (_TICKERS, 1)) * _moves(_TICKERS, random)
        has_fallen = _CLOSE / _CLOSE.shift(5).over("ticker") < 0.97
        calls[_call(_bars(returns, random), has_fallen, _RULES[seed % len(_RULES)])] += 1
    for call, count in calls.most_common():
        print(f"{call}: {count / int(trials):.1%}")


def volatility(trials: str = "200", tickers: str = "100") -> None:
    """Buys the most volatile seventh of a market where all are expected to earn in proportion to their volatility.

    For a true edge, each ticker earns more in a fifth of the months, and the screen buys the wilder half in those.
    """
    count, calls = int(tickers), Counter[tuple[str, str]]()
    place = pl.col("known").rank(descending=True).over("date")
    is_wildest = place <= count // 7
    for seed in range(int(trials)):
        random = np.random.RandomState(seed)
        returns = random.permutation(np.geomspace(0.003, 0.015, count))[:, None] * (_DRIFT + _moves(count, random))
        is_favoured = np.repeat(random.random((count, _BARS)) < 0.2, 21, axis=1)[:, :_BARS]
        plain, planted = (_bars(returns + edge * is_favoured, random) for edge in (0, _PLANTED))
        knows = pl.Series(is_favoured[:, _WINDOW:].ravel())
        cases = {
            "unmatched": (plain.with_columns(known="risk", risk=1.0), is_wildest),
            "matched": (plain.with_columns(known="risk"), is_wildest),
            "true edge": (planted.with_columns(known="risk"), (place <= count / 2) & knows),
        }
        calls.update((case, _call(*screened, TradingRules())) for case, screened in cases.items())
    for (case, call), times in sorted(calls.items()):
        print(f"{case}, {call}: {times / int(trials):.1%}")


def _moves(tickers: int, random: np.random.RandomState) -> Floats:
    market, sectors, own = (random.standard_t(5, (rows, _BARS)) for rows in (1, _SECTORS, tickers))
    return market + sectors[np.arange(tickers) % _SECTORS] + own


def _bars(returns: Floats, random: np.random.RandomState) -> pl.DataFrame:
    """Recent volatility stands in for the forecast."""
    days = pl.select(pl.date(2015, 1, 5).dt.add_business_days(pl.int_range(_BARS))).to_series()
    bars = bars_from_closes(list(map(str, range(len(returns)))), days, np.cumprod(1 + returns, axis=1), random)
    risk = _CLOSE.pct_change().rolling_std(_WINDOW).over("ticker") * YEAR**0.5
    return bars.with_columns(pl.col("ticker").cast(pl.Int32), risk=risk, is_member=True).drop_nulls()


def _call(bars: pl.DataFrame, is_hit: pl.Expr, rules: TradingRules) -> AgainstRandom:
    hits = bars.select(pl.arg_where(is_hit)).to_series().to_numpy().astype(np.int32)
    trades, _ = trade(MarketBars.of(bars.clone(), bars["date"][-1], BarSettings()), hits, rules)
    return measure_edge(trades.remove(IS_OPEN), ScorecardSettings()).call


if __name__ == "__main__":
    {"screens": screens, "luck": luck, "volatility": volatility}[sys.argv[1]](*sys.argv[2:])
