"""A study's intervals, on markets where the truth is known. `benchmarks/studies.py` has the long form."""

import numpy as np
import polars as pl
import pytest

from regimes.core.evidence.studies import count_episodes
from regimes.core.risk.terms import YEAR
from support.fair_markets import IS_FOUND, IS_JUDGED, Market


@pytest.mark.parametrize(
    ("days", "episodes"),
    [([], 0), (range(90), 1), ([0, 31, 62], 1), ([0, 32, 64], 3), (range(183), 1), (range(184), 2), (range(7305), 40)],
)
def test_an_episode_ends_after_a_quiet_month_or_half_a_year(days, episodes):
    assert count_episodes(np.array(days, int)) == episodes


def test_about_one_interval_in_twenty_leaves_out_zero_by_luck():
    found = []
    for seed in range(12):
        market = Market(seed, years=10, tickers=4)
        rows = market.rows()
        found += [
            market.study(rows, holds, resamples=200).filter(pl.col("outcome").is_in(outcomes))
            for _, holds, outcomes in market.conditions()
        ]
    judged = pl.concat(found).filter(IS_JUDGED)
    assert len(judged) > 350 and 0.02 < judged.select(IS_FOUND.mean()).item() < 0.09
    agree = (
        IS_FOUND == ~pl.lit(0).is_between("difference_low", "difference_high"),
        IS_FOUND == (pl.col("p_value") < 0.05),
        pl.col("difference").is_between("difference_low", "difference_high", "none"),
    )
    assert judged.remove(*agree).is_empty()


def test_a_past_move_is_not_blamed_for_shifting_a_short_lived_tickers_mean():
    found = []
    for seed in range(4):
        market = Market(seed, years=5, tickers=80, life=200)
        rows, (*_, (_, has_risen, _), (_, is_strong, _)) = market.rows(), market.conditions()
        found += [market.study(rows, holds, resamples=200).head(3) for holds in (has_risen, is_strong)]
    returns = pl.concat(found).filter(IS_JUDGED)
    assert len(returns) > 20 and returns["difference"].max() < 0 and returns.select(IS_FOUND.sum()).item() <= 2


def test_no_verdict_rests_on_the_days_before_a_condition_could_be_known():
    market = Market(3, years=16, tickers=4)
    is_late = np.arange(market.shape[1]) > 7 * YEAR
    rows, holds = market.rows(scale=np.where(is_late, 1, 3)), is_late & (market.drifting(4, 5) > -1)
    is_known = pl.Series(np.tile(is_late[YEAR:], 4))
    volatility = market.study(rows, holds, is_known=is_known).row(3, named=True)
    assert volatility["mean"] < 0.7 * volatility["usual"] and volatility["verdict"] == "no evidence"


def test_a_planted_effect_is_found_but_not_on_five_episodes():
    market = Market(1, years=12, tickers=8)
    year, day = np.divmod(np.arange(market.shape[1]), YEAR)
    for years, verdict in ((5, "too few"), (10, "higher")):
        holds = (year > 0) & (year <= years) & (day < 60)
        month = market.study(market.rows(added=0.01 * np.roll(holds, 1)), holds).row(1, named=True)
        assert (month["episodes"], month["verdict"], month["low"] is None) == (years, verdict, years == 5)


def test_many_values_widen_the_differences_but_not_the_means():
    market = Market(2, years=10, tickers=4)
    rows, tenths = market.rows(), market.random.integers(1, 11, market.shape)
    alone, among = (market.study(rows, groups).row(0, named=True) for groups in (tenths == 1, tenths))
    widths = [each["difference_high"] - each["difference_low"] for each in (alone, among)]
    assert (alone["low"], alone["difference"]) == pytest.approx((among["low"], among["difference"]))
    # The normal's 99.75th percentile over its 97.5th is 1.43, and Student's is a little more.
    assert 1.43 < widths[1] / widths[0] < 1.7
