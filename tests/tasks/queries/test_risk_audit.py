"""The scorecard's audit of risk, against plain loops over the published rows."""

import json
import math
import statistics
from itertools import pairwise

import polars as pl
import pytest

from regimes.core.evidence import forecasts
from regimes.core.evidence.accounts import exposure_record
from regimes.core.evidence.audit import RiskAudit
from regimes.tasks.queries import risk_audit
from regimes.tasks.queries.published import read_published
from support.homes import day, regimes

YEAR = 2023


@pytest.fixture(scope="module")
def audit(demo):
    return risk_audit.audit_risk(demo)


def tallied(demo, first, last):
    return risk_audit._tally(demo, pl.DataFrame({"ticker": [first, last]}))[0]


def cases_of(demo, ticker):
    """Each of the ticker's stored rows that has 21 later bars, with the daily log returns before and after it."""
    query = "FROM prices LEFT JOIN member_snapshots USING (ticker, date) WHERE ticker = $ticker ORDER BY date"
    rows = demo.db.frame(query, ticker=ticker).to_dicts()
    returns = [math.log(new["adj_close"] / old["adj_close"]) for old, new in pairwise(rows)]
    return [
        (row, returns[:at], returns[at : at + 21]) for at, row in enumerate(rows[:-21]) if row["fall_odds"] is not None
    ]


def test_one_tickers_year_matches_plain_loops(demo):
    cases = [case for case in cases_of(demo, "SIM-TEC1") if case[0]["date"].year == YEAR]
    tallies = tallied(demo, "SIM-TEC1", "SIM-TEC1").filter(year=YEAR)

    def loss(variance):
        ratios = [statistics.fmean(r * r for r in after) / variance(row, before) for row, before, after in cases]
        return pytest.approx(statistics.fmean(x - math.log(x) - 1 for x in ratios), abs=1e-5)

    def ewma(_, before):
        return statistics.fmean([r * r for r in reversed(before)], [0.94**age for age in range(len(before))])

    assert forecasts.losses(tallies)["cases", "forecast_loss", "trailing_loss", "ewma_loss"].rows() == [
        (
            len(cases),
            loss(lambda row, _: row["volatility_forecast"] ** 2 / 252),
            loss(lambda _, before: statistics.variance(before[-60:])),
            loss(ewma),
        )
    ]
    breached = [
        statistics.fmean(math.exp(sum(after[:bars])) - 1 < -row[f"var_{bars}d"] for row, _, after in cases)
        for bars in (1, 21)
    ]
    assert forecasts.breaches(tallies)["var_1d_exceeded", "var_21d_exceeded"].row(0) == pytest.approx(
        breached, abs=1e-6
    )
    assert breached[0] > 0


def test_each_band_of_odds_counts_the_falls_that_followed_it(demo):
    cases = cases_of(demo, "SIM-TEC1")
    bands = forecasts.calibration(tallied(demo, "SIM-TEC1", "SIM-TEC1")).to_dicts()
    for band in bands:
        own = [after for row, _, after in cases if band["odds_from"] <= row["fall_odds"] < band["odds_to"]]
        fell = [min(sum(after[:bars]) for bars in range(1, 22)) <= math.log(0.9) for after in own]
        assert (band["cases"], band["came_true"]) == (len(own), pytest.approx(statistics.fmean(fell), abs=1e-6))
    assert sum(band["cases"] for band in bands) == len(cases) and any(band["came_true"] for band in bands)


def test_a_ticker_without_volume_is_not_counted_as_liquid():
    figures = "realised forecast trailing ewma fall_odds lowest change_1 change_21 var_1d var_21d earnings_effect"
    cases = pl.DataFrame({"is_liquid": [True, False, None]}).with_columns(
        **dict.fromkeys(figures.split(), 0.1),
        date=day("2023-01-03"),
        forecast_basis=pl.lit("full"),
        last_earnings_date=None,
        days_to_earnings=5,
    )
    assert dict(forecasts.tally(cases, 0.1)["tickers", "cases"].rows()) == {"liquid": 1, "illiquid": 2}


def test_fitted_years_are_marked_and_never_judge_the_forecast(demo, audit):
    tallies = tallied(demo, "SIM-CON1", "SIM-CON9")
    moved = tallies.with_columns(pl.col("year") - 13)
    assert dict(forecasts.breaches(moved)["year", "is_fitted"].rows()) == {y: y <= 2009 for y in moved["year"]}
    assert forecasts.losses(moved).filter("is_fitted")["years"].str.ends_with("2009").all()
    old = tallies.with_columns(pl.col("year") - 16)
    fitted = RiskAudit(
        forecasts.losses(old),
        forecasts.calibration(old),
        forecasts.breaches(old),
        audit.reports,
        audit.exposure,
        forecasts.fitted_until(old),
        0.1,
        10,
        "SPY",
    )
    assert "too few cases after 2009" in fitted.sentences()[0]


def test_the_exposure_rule_trades_at_the_next_close_and_pays_for_it():
    # The rule leaves on day 300, so it still takes the fall of day 301, and misses that of day 302.
    prices = [100.0] * 301 + [90.0] + [45.0] * 149
    days = pl.date_range(day("2020-01-01"), day("2021-03-26"), eager=True)
    index = pl.DataFrame({"date": days, "adj_close": prices, "market_exposure": [1.0] * 300 + [0.0] * 151})
    record = exposure_record(index, 0.01).rows_by_key("rule", named=True, unique=True)
    assert record["market_exposure"]["return_a_year"] == pytest.approx(0.99 * 0.9 * 0.99 - 1, abs=1e-6)
    assert record["buy and hold"]["worst_drawdown"] == pytest.approx(0.99 * 0.45 - 1, abs=1e-6)
    assert exposure_record(index.head(400), 0.01).is_empty()


def test_the_command_prints_the_audit_in_each_format(demo_home, audit):
    table, text, data = (
        regimes("scorecard", "--risk", "--home", demo_home, "--format", f) for f in ("table", "csv", "json")
    )
    assert all(sentence in table.out for sentence in audit.sentences()) and "simulated" in table.err
    assert len(text.out.splitlines()) == 1 + sum(map(len, audit.tables().values()))
    assert json.loads(data.out)["breaches"] == audit.breaches.to_dicts()


def test_on_real_data_the_forecast_and_the_rule_reach_their_marks(real_home):
    with read_published(real_home) as published:
        audit = risk_audit.audit_risk(published)
    liquid = audit.losses.filter(years="2010-2024", tickers="liquid").row(0, named=True)
    assert liquid["forecast_loss"] < 0.37 < min(liquid["trailing_loss"], liquid["ewma_loss"])
    bands = audit.calibration.filter(years="2010-2024")
    assert (bands["came_true"] - bands["mean_odds"]).abs().max() < 0.03
    figures = audit.exposure.select(pl.col("return_a_year").round(3), pl.col("sharpe", "worst_drawdown").round(2))
    assert figures.rows() == [(0.074, 0.74, -0.17), (0.1, 0.59, -0.55), (0.065, 0.6, -0.25)]
