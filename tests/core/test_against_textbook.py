import numpy as np
import pandas as pd
import polars as pl
import pytest

from regimes.core import Method, compute_snapshots
from regimes.core.simulation import random_walks
from support import textbook
from support.bars import from_closes, market


def assert_agrees(actual, expected, ticker):
    assert len(actual) == len(expected) > 0
    for name, wanted in expected.items():
        if pd.api.types.is_numeric_dtype(wanted):
            np.testing.assert_allclose(actual[name].to_numpy(), wanted, 1e-6, 1e-6, err_msg=f"{ticker} {name}")
        else:
            assert actual[name].to_list() == pl.from_pandas(wanted).to_list(), (ticker, name)


def test_every_figure_and_label_on_random_walks():
    bars = random_walks(tickers=12, bars=700, seed=1)
    snapshots = compute_snapshots(bars)
    assert snapshots["regime"].n_unique() == 5
    for (ticker,), own in bars.partition_by("ticker", as_dict=True).items():
        assert_agrees(snapshots.filter(ticker=ticker), textbook.snapshots(own), ticker)


def test_every_figure_and_label_on_every_real_ticker(real_data):
    bars = pl.read_parquet(real_data / "market/prices/*.parquet").drop_nulls("close")
    snapshots = compute_snapshots(bars).partition_by("ticker", as_dict=True)
    assert len(snapshots) == 116
    for (ticker,), own in bars.partition_by("ticker", as_dict=True).items():
        assert_agrees(snapshots[ticker,], textbook.snapshots(own, 365 if ticker == "BTC-USD" else 252), ticker)


def test_what_breadth_counts_against_pandas(real_data):
    bars = pl.read_parquet(real_data / "market/prices/*.parquet").drop_nulls("close")
    bars = bars.filter(pl.col("ticker") < "C")
    snapshots = compute_snapshots(bars)
    for (ticker,), own in bars.partition_by("ticker", as_dict=True).items():
        prices = own.to_pandas()
        high, low, close = (prices[name] * prices["adj_close"] / prices["close"] for name in ("high", "low", "close"))
        leads = {
            "is_above_mean_50": close / close.rolling(50).mean(),
            "is_above_mean_200": close / close.rolling(200).mean(),
            "is_new_high": high / high.shift().rolling(251).max(),
            "is_new_low": low.shift().rolling(251).min() / low,
        }
        for name, lead in leads.items():
            expected = [None if np.isnan(ratio) else ratio > 1.000001 for ratio in lead[60:]]
            assert snapshots.filter(ticker=ticker)[name].to_list() == expected, (ticker, name)


def test_a_price_within_a_millionth_of_an_earlier_one_is_no_new_high_or_low():
    closes = [100.0, 90.0] * 130 + [100.00005, 89.99995, 100.001, 89.999]
    last = compute_snapshots(from_closes(closes)).tail(4)
    assert last["is_new_high"].to_list() == [False, False, True, False]
    assert last["is_new_low"].to_list() == [False, False, False, True]


def test_beta_and_timing_against_pandas():
    spy = market("SPY", bars=400, seed=2)
    noise = market("X", bars=400, seed=3)["close"].log().diff().fill_null(0)
    moves = spy["close"].log().diff().fill_null(0)
    paths = {
        "in_sync": 1.5 * moves + 0.1 * noise,
        "leading": moves.shift(-1, fill_value=0) + 0.1 * noise,
        "lagging": moves.shift(1, fill_value=0) + 0.1 * noise,
    }
    for label, returns in paths.items():
        # Every tenth day is missing, so returns must run between shared days.
        bars = spy.select("date", close=returns.cum_sum().exp()).filter(pl.int_range(400) % 10 != 5)
        snapshots = compute_snapshots(bars, spy=spy)
        shared = bars.join(spy, on="date").select("close", "close_right").to_pandas().pct_change()
        own, index = shared["close"], shared["close_right"]
        beta = own.rolling(63).cov(index) / index.rolling(63).var()
        np.testing.assert_allclose(snapshots["beta"].to_numpy(), beta[60:], atol=1e-8)
        np.testing.assert_allclose(
            snapshots["market_correlation"].to_numpy(), own.rolling(63).corr(index)[60:], atol=1e-8
        )
        assert snapshots["intermarket_divergence"][:4].to_list() == ["unknown"] * 4
        assert snapshots["intermarket_divergence"][4:].mode().to_list() == [label]


@pytest.mark.parametrize(("smoothing", "share"), [("wilder", 0.37), ("ema", 0.68)])
def test_share_of_random_walk_days_with_a_strong_adx(smoothing, share):
    """The shares were measured with TA-Lib and pandas, on walks with other highs and lows."""
    method = Method(regime={"adx_smoothing": smoothing})
    assert (compute_snapshots(random_walks(40, 1000, seed=4), method)["adx"] > 25).mean() == pytest.approx(
        share, abs=0.08
    )


def test_hurst_is_biased_low_on_random_walks_and_its_percentile_is_not():
    snapshots = compute_snapshots(random_walks(150, 1000, seed=5))
    assert snapshots["hurst"].mean() == pytest.approx(0.345, abs=0.01)
    assert (snapshots["hurst"] < 0.5).mean() == pytest.approx(0.82, abs=0.02)
    assert snapshots["hurst_percentile"].quantile([0.1, 0.5, 0.9]) == pytest.approx([10, 50, 90], abs=3)
