"""Random picks are matched on risk."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

from regimes.core.backtest import picks
from regimes.core.backtest.edge import AgainstRandom, measure_edge
from regimes.core.backtest.trades import IS_OPEN
from regimes.core.evidence.settings import ScorecardSettings
from regimes.core.simulation import bars_from_closes
from support.backtests import traded
from support.bars import sessions

DAYS, SETTINGS = sessions(600), ScorecardSettings(resamples=300)
IS_WILDEST = pl.col("known").rank(descending=True).over("date") <= pl.len().over("date") // 7


def one_day(risks, gains, hit):
    """The trades of a market that has one day of signals, with a ticker for each risk."""
    count = len(risks)
    closes = np.column_stack([np.ones((count, 2)), 1 + np.array(gains)])
    bars = bars_from_closes(list(map(str, range(count))), DAYS[:3], closes, np.random.RandomState(0))
    bars = bars.with_columns(open="close", risk=np.repeat(np.array(risks, float), 3))
    return traded(bars, (pl.col("date") == DAYS[0]) & hit, hold=1)[1]


def test_picks_are_staked_to_the_trades_risk_and_pay_the_same_cost():
    trades = one_day([0.6, 0.2, 0.1], [0.09, 0.04, -0.01], pl.lit(True))
    assert trades["baseline_return"].to_list() == approx([0.04 * stake - 0.002 for stake in (2, 2 / 3, 1 / 3)])


@pytest.mark.parametrize("unknown", [np.nan, 0])
def test_a_member_with_no_forecast_counts_as_the_calmest(unknown):
    trades = one_day([unknown, 0.03], [0.01, 0.07], pl.lit(True))
    assert trades["baseline_return"].to_list() == approx([0.02 - 0.002, 0.06 - 0.002])


@pytest.mark.parametrize(("count", "band"), [(7, 7), (100, 10), (6000, 25)])
def test_a_trade_meets_its_neighbours_in_risk_and_is_a_small_part_of_them(count, band, monkeypatch):
    """Only the wildest ticker gains, so a baseline shows how much of that ticker is in it."""
    monkeypatch.setattr(picks, "_STRETCH", 1000)
    risks = np.random.RandomState(0).permutation(np.geomspace(0.1, 1, count))
    trades = one_day(risks, risks == risks.max(), pl.lit(True))
    shares, nearest = trades["baseline_return"].to_numpy() + 0.002, np.argsort(risks)[-band:]
    assert set(np.flatnonzero(shares)) == set(nearest)
    assert shares[nearest] == approx(risks[nearest] / risks[nearest].sum())
    assert shares.max() < 0.35


def rising(seed, count, planted=0.0):
    """Each ticker is expected to earn in proportion to its volatility, which is `known` from its last 60 bars."""
    random = np.random.RandomState(seed)
    daily = random.permutation(np.geomspace(0.006, 0.04, count))[:, None]
    market, own = (random.standard_normal((rows, len(DAYS))) for rows in (1, count))
    returns = daily * (0.25 + 0.6 * market + 0.8 * own) + planted * (daily == daily.max())
    bars = bars_from_closes(list(map(str, range(count))), DAYS, np.cumprod(1 + returns, axis=1), random)
    return bars.with_columns(known=pl.col("close").pct_change().rolling_std(60).over("ticker") * 252**0.5).drop_nulls()


def call(bars, risk="known"):
    return measure_edge(traded(bars.with_columns(risk=risk), IS_WILDEST)[1].remove(IS_OPEN), SETTINGS).call


@pytest.mark.parametrize("count", [7, 42])
def test_a_screen_cannot_win_by_volatility_alone(count):
    markets = [rising(seed, count) for seed in range(20)]
    assert [call(bars, risk=1.0) for bars in markets].count(AgainstRandom.BETTER) >= 15
    assert [call(bars) for bars in markets].count(AgainstRandom.BETTER) <= 2


def test_a_true_edge_among_the_volatile_is_still_found():
    assert [call(rising(seed, 7, planted=0.01)) for seed in range(3)] == [AgainstRandom.BETTER] * 3
