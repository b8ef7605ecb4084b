import datetime as dt
import math
import operator
from types import SimpleNamespace

import polars as pl
import pytest

from regimes.core.settings import RegimeSettings
from regimes.core.verdict import reasons
from regimes.core.verdict.wording import explanation_text, next_labels
from regimes.tasks.verdict import explain_ticker
from support.homes import day, query, regimes

pytestmark = pytest.mark.usefixtures("kept_open")

PATHS = {
    "volatile": [("volatility", True)],
    "trending_up": [("volatility", False), ("adx", True), ("cumulative_return", True)],
    "trending_down": [("volatility", False), ("adx", True), ("cumulative_return", False)],
    "mean_reverting": [("volatility", False), ("adx", False), ("hurst", True)],
    "sideways": [("volatility", False), ("adx", False), ("hurst", False)],
}
THRESHOLDS = {"volatility": 0.4, "adx": 25, "cumulative_return": 0, "hurst": 0.5}


def tree(volatility, adx, cumulative_return, hurst):
    if volatility > 0.4:
        return "volatile"
    if adx > 25:
        return "trending_up" if cumulative_return > 0 else "trending_down"
    return "mean_reverting" if hurst < 0.5 else "sideways"


@pytest.mark.parametrize("regime", PATHS)
def test_each_regime_is_explained(demo_home, regime):
    latest = "FROM regime_snapshots WHERE regime = $regime AND NOT is_stale ORDER BY date DESC, ticker LIMIT 1"
    row = query(demo_home, latest, regime=regime).row(0, named=True)
    why = explain_ticker(row["ticker"], demo_home, date=row["date"])

    assert [(step.figure, step.holds) for step in why.path] == PATHS[regime]
    for step in why.path:
        assert (step.value, step.threshold) == (row[step.figure], THRESHOLDS[step.figure])
        assert {">": operator.gt, "<": operator.lt}[step.comparison](step.value, step.threshold) == step.holds

    figures = {name: row[name] for name in THRESHOLDS}
    assert len(why.next_labels) == len(why.path)
    for near in why.next_labels:
        assert tree(**figures | {near.figure: near.value + 0.99 * near.distance}) == regime
        assert tree(**figures | {near.figure: near.value + 1.01 * near.distance}) == near.regime != regime
    assert [near.typical_moves for near in why.next_labels] == sorted(near.typical_moves for near in why.next_labels)

    assert sum(one.contribution for one in why.strategies.values()) == pytest.approx(row["technical_score"], abs=1e-5)
    assert sum(one.share for one in why.strategies.values()) == pytest.approx(1, abs=1e-5)
    assert (why.macro.macro_stance, why.macro.conviction) == (row["macro_stance"], row["conviction"])

    table = explanation_text(why)
    assert max(map(len, table.splitlines())) <= 80
    assert f"is {regime} on {row['date']}" in table
    assert f"{why.next_labels[0].regime} if {why.next_labels[0].figure}" in table


def test_the_same_rsi_reads_differently_in_each_regime(ask, demo_home):
    oversold = "SELECT ticker, date FROM regime_snapshots WHERE regime = 'trending_down' AND rsi BETWEEN 27 AND 29"
    ticker, date = query(demo_home, f"{oversold} AND NOT is_stale ORDER BY ALL").row(0)
    rsi = ask("explain", ticker, "--home", demo_home, "--date", date)["rsi"]
    assert {one["regime"]: (one["signal"], one["confidence"]) for one in (rsi["applied"], *rsi["elsewhere"])} == {
        "trending_down": ("hold", 0.75),
        "trending_up": ("strong_buy", 0.85),
        "mean_reverting": ("buy", 0.7),
        "volatile": ("hold", 0.4),
        "sideways": ("weak_buy", 0.65),
    }
    assert rsi["applied"]["regime"] == "trending_down"


def test_a_figure_stored_on_its_threshold_keeps_the_side_it_was_on():
    row = {"regime": "volatile", "trend_direction": "none", "volatility": 0.4, "adx": 25.0}
    row |= {"cumulative_return": 0.1, "hurst": None, "is_trading": True, "volatility_threshold": 0.4}
    history = pl.DataFrame({"volatility": [0.43, 0.42, 0.4]})
    assert [step.holds for step in reasons.path(row, RegimeSettings())] == [True]
    assert [(near.regime, near.distance) for near in reasons.boundaries(row, history, RegimeSettings())] == [
        ("sideways", 0)
    ]
    (near,) = reasons.boundaries(row | {"volatility": 0.43}, history, RegimeSettings())
    assert near.typical_moves == pytest.approx(0.03 / 0.015) and not near.is_far
    # A fund of bills: its figures hardly move, so a count of their moves runs to millions.
    (far,) = reasons.boundaries(row | {"volatility": 0.43}, history / 1e6, RegimeSettings())
    assert (far.typical_moves, far.is_far) == (None, True)
    assert [*next_labels(SimpleNamespace(next_labels=[far]))] == ["sideways if volatility falls past 40.00% (far off)"]


def test_a_run_of_one_regime_ends_at_another_regime_or_a_long_gap():
    dates = [dt.date(2020, 1, 2), dt.date(2020, 1, 3), dt.date(2022, 1, 3), dt.date(2022, 1, 4)]
    rows = pl.DataFrame({"ticker": "A", "date": dates, "regime": ["sideways", "volatile", "volatile", "volatile"]})
    assert tuple(dict(reasons.latest_spell(rows)).values()) == (dates[1], 3, "sideways")
    assert tuple(dict(reasons.latest_spell(reasons.latest_history(rows, 365))).values()) == (dates[2], 2, None)


def test_a_stale_row_keeps_its_reasons_and_invites_no_trade(home):
    last, stale = (explain_ticker("HALT", home, date=day(date)) for date in ("2024-03-06", "2024-03-08"))
    assert (stale.is_stale, stale.stale_sessions, stale.price_date) == (True, 2, day("2024-03-06"))
    assert (stale.path, stale.spell, stale.next_labels) == (last.path, last.spell, last.next_labels)
    assert [notice.kind for notice in stale.warnings] == ["stale_ticker"]
    readings = (stale.rsi.applied, *stale.rsi.elsewhere, *stale.strategies.values())
    assert {one.signal for one in readings} == {None}
    assert stale.macro.conviction is None
    assert "no bar since 2024-03-06" in regimes("explain", "HALT", "--home", home).out


def test_a_delisted_ticker_keeps_a_stale_row_for_ten_sessions(home):
    assert explain_ticker("GONE", home, date=day("2023-11-12")).stale_sessions == 10
    assert regimes("explain", "GONE", "--home", home, "--date", "2023-11-13").code == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["GONE"], "2023-10-27, so it may be delisted, renamed or halted. Its last label is of 2023-10-27"),
        (["NEW"], "needs 61 bars, and it had 6"),
        (["NEW", "--date", "2024-01-05"], "first bar is on 2024-03-01"),
        (["^VIX"], "not in the universe"),
        (["hatl"], "did you mean HALT?"),
        (["O'Neil; --"], "is not in this home"),
    ],
)
def test_a_ticker_without_a_label_is_told_why(home, arguments, message):
    result = regimes("explain", *arguments, "--home", home)
    assert (result.code, result.out) == (2, "")
    assert message in result.err


def test_a_name_suggests_its_ticker(demo_home):
    assert "did you mean SPY?" in regimes("explain", "simulated broad", "--home", demo_home).err


def test_a_day_past_the_published_one_is_marked(ask, home):
    answer = ask("explain", "AAA", "--home", home, "--date", "2024-03-12")
    assert (answer["date"], answer["is_out_of_date"]) == ("2024-03-08", True)


def test_a_short_has_its_own_value_at_risk(demo_home):
    """The multiples for a rise are those of docs/risk.md."""
    risk = explain_ticker("SIM-CON1", demo_home).risk
    daily = risk.volatility_forecast / math.sqrt(252)
    expected = math.exp(1.442 * daily) - 1, math.exp(1.447 * daily * math.sqrt(21)) - 1
    assert (risk.short_var_1d, risk.short_var_21d) == pytest.approx(expected, abs=2e-4)


def test_an_explanation_leads_with_the_signal_and_keeps_the_rest_for_whoever_asks(demo_home, ask):
    words = ("explain", "SIM-TEC1", "--home", demo_home)
    quiet, full = regimes(*words).out, regimes(*words, "--full").out
    assert quiet.split("\n\n")[1].startswith("Signal      direction")
    assert "simulated" in quiet and "Overdue, so a feed may be broken: PCEPI" in quiet
    for daily in ("Same RSI in", "estimated release times"):
        assert daily in full and daily not in quiet
    assert "estimated_releases" in [warning["kind"] for warning in ask(*words)["warnings"]]
