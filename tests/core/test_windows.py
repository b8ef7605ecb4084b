import numpy as np
import pandas as pd
import polars as pl
import pytest

from regimes.core.figures.windows import Histories, rolling_percentile


@pytest.mark.parametrize("window", [2, 33, 252, 300, 5000])
@pytest.mark.parametrize("levels", [1, 7, 1000, 10**9])
def test_rolling_percentile_equals_pandas_with_ties_and_gaps(window, levels):
    random = np.random.RandomState(0)
    lengths = np.array([900, 5, 1200])
    values = random.randint(levels, size=lengths.sum()).astype(float)
    values[[0, 500, 1500]] = np.nan
    histories = Histories(lengths)
    actual = rolling_percentile(histories, histories.lay_out(pl.Series(values)), window)[histories.is_bar]
    expected = pd.Series(values).groupby(np.repeat([0, 1, 2], lengths)).rolling(window).rank(pct=True) * 100
    np.testing.assert_allclose(actual, expected)


def test_rolling_percentile_of_a_long_rise_is_always_the_top():
    """More distinct values than two bytes can number, and more lower ones than one byte can count."""
    histories = Histories(np.array([70_000]))
    actual = rolling_percentile(histories, histories.lay_out(pl.int_range(70_000, eager=True)), 300)
    np.testing.assert_allclose(actual[299:70_000], 100)


def test_rolling_percentile_of_histories_that_barely_fill_their_window_as_on_a_night():
    values = np.random.RandomState(0).randint(40, size=(64, 256)).astype(float)
    values[:, 0] = np.nan
    histories = Histories(np.full(64, 256))
    actual = rolling_percentile(histories, values.ravel(), 252).reshape(values.shape)
    np.testing.assert_allclose(actual, pd.DataFrame(values.T).rolling(252).rank(pct=True).T * 100)
