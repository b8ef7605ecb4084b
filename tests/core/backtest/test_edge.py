import numpy as np
import polars as pl
import pytest

from regimes.core.backtest.edge import AgainstRandom, measure_edge
from regimes.core.backtest.trades import IS_OPEN
from regimes.core.evidence.settings import ScorecardSettings
from regimes.core.simulation import bars_from_closes
from support.backtests import traded
from support.bars import sessions

SETTINGS = ScorecardSettings(resamples=500)
DAYS, TICKERS = sessions(750), 24
CLOSE = pl.col("close")
HAS_FALLEN = (CLOSE / CLOSE.shift(5).over("ticker") < 0.97).fill_null(False)


def walks(seed, planted=0.0):
    """Fair games that move with a market and with one of three sectors. `planted` follows each fall, for 10 days."""
    random = np.random.RandomState(seed)
    market, sectors, own = (random.standard_normal((rows, len(DAYS))) for rows in (1, 3, TICKERS))
    returns = 0.01 * (market + sectors[np.arange(TICKERS) % 3] + 0.5 * own)
    for day in range(5, len(DAYS)) if planted else ():
        returns[np.prod(1 + returns[:, day - 4 : day + 1], axis=1) < 0.97, day + 2 : day + 11] += planted / 10
    return bars_from_closes([f"T{n:02}" for n in range(TICKERS)], DAYS, 100 * np.cumprod(1 + returns, axis=1), random)


def edge(bars, hit=HAS_FALLEN, **rules):
    return measure_edge(traded(bars, hit, **rules)[1].remove(IS_OPEN), SETTINGS)


@pytest.mark.parametrize(("short", "call"), [(False, AgainstRandom.BETTER), (True, AgainstRandom.WORSE)])
def test_a_planted_edge_is_found(short, call):
    assert [edge(walks(seed, planted=0.015), short=short).call for seed in range(3)] == [call] * 3


def test_random_walks_seldom_show_an_edge():
    """Treating the trades as independent would claim a difference far more often, so this can fail."""
    variants = ({}, {"stop": 0.04}, {"is_exit": CLOSE > CLOSE.shift(3).fill_null(0), "hold": 20})
    calls, naive = [], 0
    for seed in range(120):
        trades = traded(walks(seed), HAS_FALLEN, **variants[seed % 3])[1].remove(IS_OPEN)
        calls.append(measure_edge(trades, SETTINGS).call)
        excess = trades["net_return"] - trades["baseline_return"]
        naive += abs(excess.mean()) > 1.96 * excess.std() / len(excess) ** 0.5
    assert AgainstRandom.TOO_FEW not in calls
    assert calls.count(AgainstRandom.BETTER) <= 6
    assert calls.count(AgainstRandom.BETTER) + calls.count(AgainstRandom.WORSE) <= 10 < naive


def test_buying_everything_is_no_edge():
    found = edge(walks(0), pl.lit(True))
    assert (found.call, found.excess) == (AgainstRandom.NO_EVIDENCE, 0)


@pytest.mark.parametrize(
    "hit", [pl.col("date").is_between(DAYS[100], DAYS[160]), (pl.col("bar") % 700 == 5), pl.lit(False)]
)
def test_few_trades_or_one_episode_get_no_verdict(hit):
    found = edge(walks(0, planted=0.1), hit)
    assert (found.call, found.low, found.high) == (AgainstRandom.TOO_FEW, None, None)


def test_many_quick_stops_do_not_make_a_few_long_trades_independent():
    """Three years hold only three separate trades of a year, however many others were stopped on their first bar."""
    is_long = pl.int_range(pl.len()) % 50 == 0
    trades = pl.DataFrame({"signal_date": DAYS}).with_columns(
        bars=pl.when(is_long).then(252).otherwise(1),
        net_return=pl.when(is_long).then(1.0).otherwise(-0.01),
        baseline_return=0.0,
    )
    assert measure_edge(trades, SETTINGS).call is AgainstRandom.TOO_FEW
    assert measure_edge(trades.with_columns(bars=6), SETTINGS).call is AgainstRandom.BETTER
