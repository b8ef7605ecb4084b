"""What holds for every row, on a simulated market with holes and revisions."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from regimes.core.clock import US_CLOCK
from regimes.core.macro.known import MacroFacts
from regimes.core.macro.snapshots import compute_macro, macro_at
from regimes.core.symbols import CONTEXT
from support.macro_frames import NOTHING, SETTINGS, bars, daily, day, home_settings, merge, monthly

HOME = home_settings()
FIRST, LAST = day("2023-06-01"), day("2024-03-08")


@pytest.fixture(scope="module")
def market():
    random = np.random.default_rng(7)

    def walk(start, steps, size):
        return (start * np.exp(random.normal(0, size, steps).cumsum())).tolist()

    def with_holes(rows):
        return rows.filter(random.random(len(rows)) > 0.05)

    def revised(make):
        rows = merge(NOTHING, with_holes(make())).observations
        for now in ("2023-09-12T10:00", "2023-12-18T19:00"):
            rows = merge(rows, make().gather_every(3), now=now, is_live=True, previous=now).observations
        return rows

    prices = pl.concat(with_holes(bars(symbol, str(LAST), walk(20, 320, 0.02))) for symbol in CONTEXT)
    indices = [revised(lambda s=s: monthly(s, "2024-01-01", walk(100, 40, 0.005))) for s in ("CPIAUCSL", "PCEPI")]
    rates = [revised(lambda s=s: daily(s, str(LAST), walk(4, 450, 0.01))) for s in ("DGS2", "DGS10", "DFF")]
    observations = pl.concat(indices + rates)
    return prices, observations, compute_macro(MacroFacts(prices, observations), FIRST, LAST, HOME)


def assert_same_rows(result, whole, first, last):
    for table, rows in vars(whole).items():
        expected = rows.filter(pl.col("date").is_between(first, last))
        assert_frame_equal(getattr(result, table), expected, check_exact=True)


@settings(max_examples=8)
@given(st.lists(st.dates(FIRST, LAST), min_size=2, max_size=2).map(sorted))
def test_rows_depend_on_neither_later_data_nor_the_start(market, days):
    prices, observations, whole = market
    start, end = days
    known = observations.filter(pl.col("released_at") <= US_CLOCK.instant(end, SETTINGS.known_by))
    result = compute_macro(MacroFacts(prices.filter(pl.col("date") <= end), known), start, end, HOME)
    assert_same_rows(result, whole, start, end)


@settings(max_examples=5)
@given(st.dates(FIRST, LAST), st.times(dt.time(3)))
def test_an_instant_depends_on_no_later_data(market, date, time):
    prices, observations, _ = market
    instant = US_CLOCK.instant(date, time)
    result = macro_at(MacroFacts(prices, observations), instant, HOME)
    assert (result.inputs["released_at"] <= instant).all()
    newest = result.inputs.select(ticker="input", newest="observation_date")
    closed = prices.join(newest, on="ticker").filter(pl.col("date") <= pl.col("newest"))
    known = observations.filter(pl.col("released_at") <= instant)
    assert_same_rows(macro_at(MacroFacts(closed, known), instant, HOME), result, date, date)


@pytest.mark.parametrize("date", ["2023-07-03", "2023-12-18", "2024-03-08"])
def test_the_verdict_at_six_is_the_days_row(market, date):
    prices, observations, whole = market
    result = macro_at(MacroFacts(prices, observations), dt.datetime.fromisoformat(f"{date}T18:00"), HOME)
    assert_same_rows(result, whole, day(date), day(date))


def test_the_simulated_market_exercises_every_regime(market):
    assert set(market[2].snapshots["market_regime"]) == {"risk_on", "risk_off", "neutral", "transitioning"}


@pytest.mark.parametrize(("start", "end"), [("2024-03-02", "2024-03-03"), ("2024-03-08", "2024-03-01")])
def test_a_range_without_trading_days_is_empty(market, start, end):
    prices, observations, whole = market
    result = compute_macro(MacroFacts(prices, observations), day(start), day(end), HOME)
    assert_frame_equal(result.snapshots, whole.snapshots.clear())
