import re
import tomllib
from pathlib import Path

import pytest
from pydantic import ValidationError
from pytest import approx

from regimes.core.errors import BadInputError
from regimes.core.macro.settings import MacroSettings
from support.macro_frames import bars, daily, macro, monthly, snapshot, store

MANUAL = (Path(__file__).parents[3] / "docs/macro.md").read_text(encoding="utf-8")
EXAMPLE = tomllib.loads(re.search(r"```toml\n(\[macro.own_voters.*?)```", MANUAL, re.DOTALL)[1])["macro"]
CREDIT = MacroSettings(**EXAMPLE)
SPREAD = "BAMLH0A0HYM2"
# Flat at 3 until Thursday 2024-03-07, when it jumps.
WIDENING = store(daily(SPREAD, "2024-03-07", [3.0] * 59 + [3.8]), settings=CREDIT)


def own(**voter):
    return {"own_voters": {"mine": {"weight": 0.5, **voter}}}


@pytest.mark.parametrize(
    ("when", "signal", "score"),
    [("2024-03-07", "neutral", 0), ("2024-03-08T08:29", "neutral", 0), ("2024-03-08T08:30", "risk_off", -0.15)],
)
def test_the_manuals_voter_counts_from_its_release(when, signal, score):
    row = snapshot(when, observations=WIDENING, settings=CREDIT)
    assert (row["credit_signal"], row["risk_score"]) == (signal, score)


def test_it_shares_the_vote_and_ages_like_any_other():
    calm = bars("^VIX", "2024-03-18", [12] * 60)
    found = macro("2024-03-18", calm, observations=WIDENING, settings=CREDIT)
    row = found.snapshots.row(0, named=True)
    assert row["risk_score"] == approx(0.85 * 0.30 - 0.15 * 0.6)
    assert row["macro_headwinds"] == [f"Credit risk_off: {SPREAD} is +0.80 over 20 weekdays (2024-03-07)"]
    assert found.inputs.filter(input=SPREAD).select("age_days", "is_overdue").rows() == [(10, True)]
    assert "credit" in snapshot("2024-03-18", calm, settings=CREDIT)["reasoning"][-1]


@pytest.mark.parametrize(("last", "signal"), [(103, "risk_on"), (102, "neutral"), (90, "risk_off")])
def test_a_symbols_return(last, signal):
    settings = MacroSettings(**own(symbol="hyg", measure="return", over=2, risk_on_above=0.02, risk_off_below=-0.05))
    row = snapshot("2024-03-08", bars("HYG", "2024-03-08", [50, 100, 70, last]), settings=settings)
    assert (row["mine_signal"], row["mine_value"]) == (signal, approx(last / 100 - 1))


def test_a_monthly_series_counts_in_months_and_is_refused_a_daily_lag():
    voter, rates = {"series": "unrate", "measure": "change", "over": 3, "risk_off_above": 0.4}, [3, 3.5, 3.6, 3.7, 4.0]
    settings = MacroSettings(**own(**voter), releases={"UNRATE": {"frequency": "monthly", "day": 10}})
    stored = store(monthly("UNRATE", "2024-02-01", rates), settings=settings)
    values = [
        snapshot(day, observations=stored, settings=settings)["mine_value"] for day in ("2024-03-08", "2024-03-11")
    ]
    assert values == [0.7, 0.5]
    with pytest.raises(BadInputError, match="dated by month"):
        snapshot("2024-03-08", observations=stored, settings=MacroSettings(**own(**voter, lag_days=5)))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (own(risk_on_below=1), "either series or symbol"),
        (own(symbol="HYG"), "give a limit"),
        (own(symbol="HYG", risk_on_below=2, risk_off_above=1), "overlap"),
        (own(symbol="HYG", risk_on_below=2, risk_off_below=1), "overlap"),
        (own(series="X", risk_on_below=1), "needs lag_days"),
        (own(series="CPIAUCSL", lag_days=1, risk_on_below=1), "another release rule"),
        ({"own_voters": {"vix": EXAMPLE["own_voters"]["credit"]}}, "built-in voter"),
        ({"own_voters": dict.fromkeys("abcdefg", EXAMPLE["own_voters"]["credit"])}, "add up to 1.05"),
    ],
)
def test_senseless_voters_are_refused(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        MacroSettings(**settings)
