"""The screens in the crash of February 2020, against TA-Lib's indicators."""

import json

import numpy as np
import polars as pl
import talib

from support.homes import query, regimes

CRASH = "2020-02-27"


def found(home, screen):
    return json.loads(regimes("scan", screen, "--home", home, "--date", CRASH, "--format", "json").out)


def test_a_trend_that_the_fall_made_is_no_dip_and_explain_says_so(real_home):
    """AAPL's ADX was under 25 the day before. GOOGL had been trending up since December."""
    for screen in ("dips", "pullbacks"):
        assert {row["ticker"] for row in found(real_home, screen)} & {"AAPL", "GOOGL"} == {"GOOGL"}
    apple, google = (regimes("explain", name, "--home", real_home, "--date", CRASH).out for name in ("AAPL", "GOOGL"))
    assert "is trending_up" in apple and "strong_buy" in apple
    assert "The fall made this trend" in apple and "The fall made this trend" not in google


def test_a_trend_is_from_a_fall_until_rises_have_led_in_it(real_home):
    rows = query(
        real_home,
        "SELECT high * adj_close / close AS high, low * adj_close / close AS low, adj_close, trend_direction, "
        "is_trend_from_fall FROM prices LEFT JOIN regime_snapshots USING (ticker, date) "
        "WHERE ticker = 'KO' ORDER BY date",
    )
    prices = [rows[name].to_numpy() for name in ("high", "low", "adj_close")]
    expected, has_led = [], False
    for trend, leads in zip(rows["trend_direction"], talib.PLUS_DI(*prices) > talib.MINUS_DI(*prices), strict=True):
        has_led = trend == "up" and (has_led or leads)
        expected.append(trend == "up" and not has_led)
    assert sum(expected) > 20
    assert np.array_equal(rows["is_trend_from_fall"][100:], expected[100:])


def test_a_crash_is_all_breakdowns(real_home):
    ups, downs = (pl.DataFrame(found(real_home, screen)) for screen in ("breakouts", "breakdowns"))
    assert len(downs) > 30 and len(ups) <= 2
    assert downs["return_1d"].max() < 0 and downs["band_position"].max() < 0 and downs["volume_ratio"].min() >= 1.5


def test_a_rank_is_shown_as_a_whole_number(real_home):
    shown = regimes("scan", "leaders", "--limit", 1, "--columns", "ticker,relative_strength", "--home", real_home).out
    assert ["SMCI", "99"] in [line.split() for line in shown.splitlines()]
