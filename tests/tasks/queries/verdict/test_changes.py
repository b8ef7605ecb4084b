"""What changed, the exposure's reasons, and the forecast in an explanation."""

import math

import polars as pl
import pytest

from regimes.core.risk.exposure import ExposureSettings
from regimes.core.verdict.risk_wording import exposure_reasons
from regimes.core.verdict.wording import explanation_text
from regimes.tasks.queries.verdict.changes import changes
from regimes.tasks.queries.verdict.explain import explain
from support.homes import day, regimes

START, END = day("2022-03-01"), day("2022-06-01")


def test_changes_are_the_differences_between_two_days_rows(demo):
    found = changes(demo, start=START, end=END)
    old, new = demo.macro_row(START), demo.macro_row(END)
    assert found.labels and all(old[one.label] == one.before != one.after == new[one.label] for one in found.labels)
    assert (found.market_exposure.before, found.vix.after) == (old["market_exposure"], new["vix"])

    query = "FROM scan_as_of($day) JOIN (SELECT ticker, date, adj_close FROM prices) USING (ticker, date)"
    before, after = (
        demo.db.frame(query, day=one).rows_by_key("ticker", named=True, unique=True) for one in (START, END)
    )
    both = before.keys() & after.keys()
    turned = {(t, before[t]["regime"], after[t]["regime"]) for t in both if before[t]["regime"] != after[t]["regime"]}
    assert {(one.ticker, one.before, one.after) for one in found.regime_changes} == turned != set()
    gains = {t: after[t]["adj_close"] / before[t]["adj_close"] - 1 for t in both if after[t]["is_liquid"]}
    worst = {ticker: gains[ticker] for ticker in sorted(gains, key=gains.get)[:5]}
    assert {move.ticker: move.change for move in found.fallers} == pytest.approx(worst, abs=1e-4)
    assert found.spy_return == pytest.approx(gains["SPY"], abs=1e-4)

    days = demo.db.frame("FROM macro_snapshots ORDER BY date").filter(pl.col("date").is_between(START, END))
    runs = days.select(pl.struct("market_regime", "market_exposure").rle_id().max()).item()
    assert len(found.turns) == runs > 0
    assert "CPIAUCSL" in [release.input for release in found.releases]


def test_by_default_it_is_since_the_trading_day_before(demo):
    assert (changes(demo).start, changes(demo).end) == (day("2025-06-27"), day("2025-06-30"))
    assert changes(demo, end=day("2025-06-29")).start == day("2025-06-26")


@pytest.mark.usefixtures("demo")
def test_macro_tells_what_changed_and_takes_a_span(demo_home, ask):
    page = regimes("macro", "--home", demo_home).out
    assert page.index("\nExposure") < page.index("from Fri 2025-06-27 to Mon 2025-06-30") < page.index("\nScore")
    assert "to Fri 2025-06-27" in regimes("macro", "--home", demo_home, "--at", "2025-06-30T12:00").out
    span = ["macro", "--home", demo_home, "--from", "2025-06-23", "--to", "2025-06-27"]
    answer = ask(*span)
    assert (answer["as_of"][:10], answer["changes"]["start"]) == ("2025-06-27", "2025-06-23")
    assert len(regimes(*span, "--format", "csv").out.splitlines()) == 1 + 5
    for flags in (["--from", "2025-06-30"], ["--from", "2025-06-02", "--at", "2025-06-30T12:00"]):
        assert regimes("macro", "--home", demo_home, *flags).code == 2


def test_the_exposure_gives_its_reasons():
    row = {"market_exposure": 0.55, "exposure_target": 0.4583, "exposure_trend": 0.6667, "exposure_calm": 0.25}
    trend, calm, held = exposure_reasons(row, ExposureSettings(), "SPY")
    assert "up over 2 of 3" in trend and "2.00 times its usual" in calm and "mean is 46%" in held
    assert len(exposure_reasons(row | {"market_exposure": 0.4561}, ExposureSettings(), "SPY")) == 2
    assert "needs 253 bars" in exposure_reasons({"market_exposure": None}, ExposureSettings(), "SPY")[0]


def test_an_explanation_takes_the_stored_forecast_apart_and_says_why_two_methods_disagree(demo):
    date = demo.db.value("SELECT max(date) FROM regime_snapshots WHERE rsi_action = 'buy' AND direction = 'short'")
    row = demo.db.frame("FROM scan_as_of($day) WHERE signals_disagree ORDER BY ticker", day=date).row(0, named=True)
    why = explain(demo, row["ticker"], date=date)
    row["home_currency"] = None  # dollars go without saying in a US home
    assert dict(why.price) == {name: row[name] for name in dict(why.price)}
    assert why.risk.usual * math.prod(why.risk.drivers.values()) == pytest.approx(row["volatility_forecast"], rel=2e-3)
    assert why.risk.record.lowest <= row["fall_odds"] < why.risk.record.highest
    text = " ".join(explanation_text(why).split())
    assert f"{row['return_6m']:+.1%} in 6 months" in text and f"came true {why.risk.record.came_true:.1%}" in text
    assert f"averaged {why.risk.record.mean_odds:.1%} and came true" in text
    assert f"The RSI says {row['rsi_signal']} and the direction is {row['direction']}" in text
