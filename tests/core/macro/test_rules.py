"""Each rule of the snapshot, on inputs small enough to work out on paper."""

import polars as pl
import pytest

from regimes.core.macro.sentences import reasons_in
from regimes.core.macro.settings import MacroSettings
from regimes.core.macro.vote import absent_from
from support.macro_frames import at, bars, daily, delivery, home_settings, merge, monthly, scored, snapshot, store

DAY = "2024-03-08"


def regions(asia, europe, last=DAY):
    moves = {"^N225": asia, "^HSI": asia, "^GDAXI": europe, "^FTSE": europe}
    return [bars(symbol, last, [100, 100 + move]) for symbol, move in moves.items() if move is not None]


def inflation(series_id, last, change):
    """Flat prices until a last month that is `change` percent higher."""
    return monthly(series_id, last, [100.0] * 19 + [100 + change])


def rate(series_id, change, days=30):
    return daily(series_id, "2024-03-07", [4.0] * 150 + [4 + change] * days)


def test_without_inputs_every_label_is_unknown():
    row = snapshot(DAY)
    assert (row["market_regime"], row["risk_score"], row["confidence"], row["macro_bias"]) == (
        None,
        None,
        0,
        "none",
    )
    labels = ("spy_direction", "vix_signal", "inflation_trend", "fed_stance_implied", "yield_curve_signal")
    assert {row[name] for name in labels} == {"unknown"}
    assert (row["asia_sentiment"], row["relevance"], row["macro_headwinds"]) == ("unavailable", "none", [])


@pytest.mark.parametrize(
    ("side", "beyond", "count", "label"),
    [(1, 0, 21, "flat"), (1, 0.01, 21, "up"), (-1, 0, 21, "flat"), (-1, 0.01, 21, "down"), (1, 1, 20, "unknown")],
)
def test_direction_needs_a_return_beyond_the_band(side, beyond, count, label):
    closes = {
        symbol: [100] + [50] * (count - 2) + [100 + side * (band + beyond)]
        for symbol, band in (("SPY", 1), ("QQQ", 1.5), ("DX-Y.NYB", 2))
    }
    row = snapshot(DAY, *(bars(symbol, DAY, prices) for symbol, prices in closes.items()))
    assert {row[f"{name}_direction"] for name in ("spy", "qqq", "dxy")} == {label}


@pytest.mark.parametrize(
    ("usual", "today", "label"),
    [
        (40, 30, "fear"),
        (15, 18, "fear"),
        (15, 17.9, "normal"),
        (20, 23, "normal"),
        (10, 14.9, "calm"),
        (15, 15, "normal"),
        (30, 24.9, "calm"),
        (30, 25, "normal"),
    ],
)
def test_vix(usual, today, label):
    assert snapshot(DAY, bars("^VIX", DAY, [usual] * 49 + [today]))["vix_signal"] == label


@pytest.mark.parametrize(
    ("cpi", "pce", "label"), [(0.5, 0.0, "stable"), (0.52, 0.0, "rising"), (-0.3, None, "falling")]
)
def test_inflation_averages_the_indices_that_exist(cpi, pce, label):
    series = [inflation("CPIAUCSL", "2024-01-01", cpi), inflation("CPILFESL", "2024-01-01", 9.0)]
    series += [] if pce is None else [inflation("PCEPI", "2024-01-01", pce)]
    row = snapshot(DAY, observations=store(*series))
    assert (row["inflation_trend"], row["cpi_yoy"], row["pce_yoy"], row["core_cpi_yoy"]) == (
        label,
        cpi,
        pce,
        9.0,
    )
    assert row["is_estimated"]


@pytest.mark.parametrize(
    ("when", "yoy"),
    [
        ("2025-12-26", 100 * (122 / 110 - 1)),  # November against November, across the blank
        ("2026-11-25", 100 * (132 / 120 - 1)),  # October has no base, so September stands
    ],
)
def test_a_blank_month_shifts_nothing(when, yoy):
    levels = [None if month == 21 else 100.0 + month for month in range(34)]  # from January 2024
    row = snapshot(when, observations=store(monthly("CPIAUCSL", "2026-10-01", levels)))
    assert (row["cpi_yoy"], row["inflation_trend"]) == (
        pytest.approx(yoy),
        "stable" if when > "2026" else "falling",
    )


@pytest.mark.parametrize(
    ("series", "label"),
    [
        ([rate("DGS2", 0.35)], "neutral"),
        ([rate("DGS2", -0.36)], "dovish"),
        ([rate("DGS2", 0.2), rate("DFF", 0.2, days=11)], "hawkish"),
        ([rate("DGS2", 0.2), rate("DFF", 5.0, days=10)], "neutral"),
        ([rate("DFF", 1.0)], "unknown"),
    ],
)
def test_fed_stance(series, label):
    assert snapshot(DAY, observations=store(*series))["fed_stance_implied"] == label


@pytest.mark.parametrize(("wrong_on", "label"), [("2023-12-05", "hawkish"), ("2023-12-06", "neutral")])
def test_the_earlier_yield_is_63_trading_days_back_as_since_revised(wrong_on, label):
    rows = merge(store(rate("DGS2", 0.0)), delivery("DGS2", (wrong_on, 3.0)), now="2024-03-01").observations
    assert snapshot(DAY, observations=rows)["fed_stance_implied"] == label


@pytest.mark.parametrize(("spread", "label"), [(-0.01, "inverted"), (0, "flat"), (0.49, "flat"), (0.5, "normal")])
def test_yield_curve(spread, label):
    row = snapshot(DAY, observations=store(rate("DGS2", 0.1), rate("DGS10", 0.1 + spread)))
    assert (row["yield_curve_signal"], row["risk_score"]) == (label, -0.1 if spread < 0 else 0)


def test_a_stalled_leg_does_not_bend_the_curve():
    rows = store(daily("DGS2", "2024-02-27", [4.0]), daily("DGS10", "2024-03-07", [3.61] + [5.0] * 9))
    row = snapshot(DAY, observations=rows)
    assert row["macro_headwinds"] == ["Yield curve inverted: 10Y-2Y is -0.39 points (2024-02-27)"]
    assert row["risk_score"] == -0.06


@pytest.mark.parametrize(
    ("asia", "europe", "gap", "score"),
    [
        (1, 1, "gap_up", 0.015),
        (-1, -1, "gap_down", -0.015),
        (0.5, -0.5, "flat", 0),
        (1, 0, "uncertain", 0.0075),
        (1, None, "uncertain", 0.015),
    ],
)
def test_regions(asia, europe, gap, score):
    row = snapshot(DAY, *regions(asia, europe))
    assert (row["gap_bias"], row["risk_score"]) == (gap, score)


@pytest.mark.parametrize("when", ["2024-02-23", "2024-02-23T08:00"])
def test_a_market_on_holiday_is_left_out(when):
    tokyo = bars("^N225", "2024-02-22", [100, 110])
    assert snapshot(when, tokyo)["asia_sentiment"] == "unavailable"
    assert snapshot(when, tokyo, bars("^HSI", "2024-02-23", [100, 99]))["asia_sentiment"] == "bearish"


def test_a_market_whose_bar_is_late_is_left_out():
    assert snapshot(DAY, *regions(1, None, "2024-03-07"))["asia_sentiment"] == "unavailable"


@pytest.mark.parametrize(
    ("when", "session", "relevance", "score"),
    [
        ("2023-11-24T03:59", "closed", "none", None),
        ("2023-11-24T04:00", "pre_market", "high", 0.05),
        ("2023-11-24T09:30", "regular", "medium", 0.03),
        ("2023-11-24T11:30", "regular", "low", 0.015),
        ("2023-11-24T13:00", "after_hours", "low", 0.015),  # a half day
        ("2023-11-24T20:00", "closed", "none", None),
        ("2023-11-25T12:00", "closed", "none", None),
    ],
)
def test_sessions(when, session, relevance, score):
    row = snapshot(when, *regions(1, None, "2023-11-24"))
    assert (row["session_context"], row["relevance"], row["risk_score"]) == (session, relevance, score)


@pytest.mark.parametrize(("prices", "yields", "score"), [(1, 1, -0.1), (-1, -1, 0.1), (1, -1, 0), (0, 1, 0)])
def test_policy_votes_with_the_newer_indexs_freshness(prices, yields, score):
    indices = [inflation("CPIAUCSL", "2024-01-01", prices), inflation("PCEPI", "2024-01-01", prices)]
    row = snapshot(DAY, observations=store(*indices, rate("DGS2", yields)))
    assert row["risk_score"] == score
    assert any("pressure on growth" in line for line in row["macro_headwinds"]) == (score < 0)
    cpi_alone = snapshot(DAY, observations=store(indices[0], rate("DGS2", yields)))
    assert cpi_alone["risk_score"] == pytest.approx(0.6 * score)


def after_vix_votes(votes):
    only_vix = MacroSettings(weights=dict.fromkeys(MacroSettings().weights.model_dump(), 0) | {"vix": 1})
    levels = [{"+": 10, "0": 20, "-": 35}[vote] for vote in votes.replace(" ", "")]
    return snapshot(DAY, bars("^VIX", DAY, [20] * 60 + levels), settings=only_vix)


@pytest.mark.parametrize(
    ("votes", "regime", "mean", "confidence"),
    [
        ("+++++ +++++", "risk_on", 1, 100),
        ("00000 0---0", "risk_off", -0.6, 40),
        ("+++++ ++++-", "transitioning", 0.6, 40),
        ("000++ 00000", "transitioning", 0, 40),
        ("0000+ 00000", "neutral", 0, 100),
        ("00000 0000+", "neutral", 0.2, 40),
    ],
)
def test_the_regime_follows_the_mean_of_five_scores(votes, regime, mean, confidence):
    row = after_vix_votes(votes)
    assert (row["market_regime"], row["risk_score_mean"], row["confidence"]) == (regime, mean, confidence)


@pytest.mark.parametrize(
    ("votes", "ends"),
    [
        ("+++++ ++++-", ("risk_on", "risk_off")),
        ("----- ----+", ("risk_off", "risk_on")),
        ("000++ 00000", ("risk_on", "neutral")),
        ("00--- 0000+", ("risk_off", "risk_on")),
        ("+++++ +++++", (None, None)),
    ],
)
def test_a_transition_says_from_what_to_what(votes, ends):
    row = after_vix_votes(votes)
    assert (row["transition_from"], row["transition_to"]) == ends


def test_an_instants_score_is_the_newest_of_five():
    vix = bars("^VIX", DAY, [20] * 60 + [35, 35])
    assert snapshot("2024-03-08T12:00", vix)["risk_score_mean"] == -0.12
    assert snapshot("2024-03-09T12:00", vix)["risk_score_mean"] == -0.18


def test_news_votes_only_when_given_a_weight():
    vix, settings = bars("^VIX", DAY, [20] * 60), MacroSettings(weights={"news": 0.1, "vix": 0.2})
    news = {"headlines": scored((at("2024-03-04T09:00"), "Stocks plunge")), "news_since": at("2024-01-01")}
    row = snapshot(DAY, vix, **news)
    assert (row["risk_score"], row["macro_headwinds"]) == (0, [])
    assert "Headlines lean bearish, but news has no vote" in row["reasoning"]
    row = snapshot(DAY, vix, **news, settings=settings)
    assert (row["risk_score"], row["risk_score_mean"]) == (-0.1, -0.1)
    assert row["macro_headwinds"] == ["Headlines lean bearish"]


def test_a_row_tells_which_voters_had_no_data():
    settings = MacroSettings(weights={"news": 0.15, "qqq": 0})
    row = snapshot(DAY, bars("^VIX", DAY, [20] * 60), bars("SPY", "2024-02-20", [100] * 21), settings=settings)
    absent = absent_from(row, home_settings(settings))
    assert absent == ["dollar", "yield curve", "policy", "international"]
    assert row["reasoning"][-2:] == [f"Left out of the vote, for want of data: {', '.join(absent)}", "Overdue: SPY"]
    reasons = reasons_in(row["reasoning"], absent, row["overdue_inputs"])
    assert [sentence[:10] for sentence in reasons] == ["SPY flat: ", "VIX normal"]
    assert absent_from(snapshot(DAY), home_settings(settings)) == []


def test_returns_are_adjusted_and_a_later_dividend_changes_no_row():
    spy = bars("SPY", DAY, [100] * 20 + [103]).with_columns(close=100.0)
    row = snapshot(DAY, spy)
    assert row["macro_tailwinds"] == ["SPY up: +3.00% over 20 bars (2024-03-08)"]
    assert snapshot(DAY, spy.with_columns(pl.col("adj_close") * 0.9871)) == row
