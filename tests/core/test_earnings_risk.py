"""The risk forecast of a ticker whose reports are known."""

import datetime as dt
import math
import statistics

import numpy as np
import polars as pl
import pytest

from regimes.core import BadInputError, Method, compute_snapshots
from regimes.core.clock import Clock
from regimes.core.earnings.reports import with_known_on
from regimes.core.labels.snapshots import Market, label_bars
from regimes.core.library import adjusted_bars
from regimes.core.portfolio.risk import value_at_risk, with_reports
from regimes.core.risk.fitted import MODEL
from regimes.core.risk.fitted_earnings import EARNINGS_MODEL, FITTED_YEARS
from regimes.core.schemas import EARNINGS
from support import textbook_risk
from support.bars import assert_same, market, scaled, where
from support.homes import day

REPORTS = [day("2020-01-21") + dt.timedelta(91 * quarter) for quarter in range(12)]
EVE, DUE = day("2023-01-13"), day("2023-01-17")  # Monday the 16th was a holiday


def reacting(days_later):
    """A's price moves by 10%, up and down in turn, so many days after each report."""
    bars = market("A", bars=900, last=day("2023-01-31"))
    for number, report in enumerate(REPORTS):
        bars = scaled(bars, 1.1 if number % 2 else 1 / 1.1, pl.col("date") >= report + dt.timedelta(days_later))
    return bars


def labelled(bars, *rows):
    dates = pl.DataFrame([*({"date": one} for one in REPORTS), *rows], EARNINGS).with_columns(ticker=pl.lit("A"))
    snapshots = label_bars(adjusted_bars(bars, Method()), Method(), Market(earnings=with_known_on(dates, Clock())))
    return snapshots.rows_by_key("date", named=True, unique=True)


@pytest.mark.parametrize(
    ("rows", "date", "in_month", "hit", "echo"),
    [
        ([], day("2022-11-01"), 0, 0, 0),
        ([{"date": DUE, "announced_on": day("2023-01-03"), "is_after_close": False}], day("2023-01-04"), 1, 0, 0),
        ([{"date": DUE, "announced_on": EVE, "is_after_close": False}], EVE, 1, 1, 0),
        ([{"date": DUE, "announced_on": EVE, "is_after_close": True}], EVE, 1, 0, 0),
        ([{"date": DUE, "announced_on": EVE, "is_after_close": True}], DUE, 1, 1, 0),
        ([{"date": DUE, "is_after_close": True}], DUE, 1, 1, 0),
        ([{"date": DUE, "is_after_close": True}], day("2023-01-18"), 0, 0, 1),
        ([{"date": DUE, "is_after_close": False}], DUE, 0, 0, 1),
        ([{"date": day("2023-01-14"), "is_after_close": True}], DUE, 0, 0, 1),
    ],
)
def test_the_figures_equal_a_calculation_done_apart(rows, date, in_month, hit, echo):
    bars, fit = reacting(0), EARNINGS_MODEL
    row, closes = labelled(bars, *rows)[date], bars.filter(pl.col("date") <= date)
    days, prices = closes["date"].to_list(), closes["close"].to_list()
    firsts = [
        sum(one < report for one in days) for report in [*REPORTS, *(one["date"] for one in rows if len(one) == 2)]
    ]
    move = statistics.fmean(
        [abs(math.log(prices[at + 1] / prices[at - 1])) for at in firsts if at + 1 < len(days)][-8:]
    )
    plain = textbook_risk.risk_figures(closes, None, MODEL).volatility_forecast.iloc[-1] / math.sqrt(252)
    level = textbook_risk.usual_bar(closes)
    report = fit.own_weight * move**2 + fit.level_weight * level**2
    month = math.sqrt((fit.quiet * plain) ** 2 + in_month * report / 21)
    next_bar = math.sqrt((fit.quiet_next_bar * plain) ** 2 + (fit.hit_weight * hit + fit.echo_weight * echo) * report)
    expected = {
        "earnings_move": move,
        "volatility_forecast": month * math.sqrt(252),
        "earnings_effect": month / plain - 1,
        "var_1d": 1 - math.exp(-MODEL.loss_multiples[1] * next_bar),
        "var_21d": 1 - math.exp(-MODEL.loss_multiples[21] * month * math.sqrt(21)),
    }
    assert {name: row[name] for name in expected} == pytest.approx(expected, abs=3e-4)
    assert row["forecast_basis"] == "no_vix_with_earnings"


def test_with_no_hour_given_the_companys_habit_tells_which_bar_is_at_risk():
    mornings, evenings = (labelled(reacting(later), {"date": DUE}) for later in (0, 1))
    assert mornings[EVE]["var_1d"] > 2 * evenings[EVE]["var_1d"]
    assert evenings[DUE]["var_1d"] > 2 * mornings[DUE]["var_1d"]


def test_a_ticker_with_no_dates_keeps_its_forecast_and_no_row_reads_a_later_bar_or_report():
    bars = pl.concat([reacting(1), market("B", bars=400, seed=1)])
    dates = pl.DataFrame({"ticker": "A", "date": [*REPORTS, day("2022-10-03")]})
    whole = compute_snapshots(bars, earnings=dates)
    assert_same(whole.filter(ticker="B"), compute_snapshots(bars).filter(ticker="B"), 0)
    for last in ("2022-10-03", "2022-10-17", "2022-10-18", "2022-10-19"):
        is_known = pl.col("date") <= day(last)
        assert_same(compute_snapshots(bars.filter(is_known), earnings=dates.filter(is_known)), whole.filter(is_known))
    with pytest.raises(BadInputError, match="earnings lack the column date"):
        compute_snapshots(bars, earnings=dates.drop("date"))


def test_a_young_tickers_days_without_a_trade_are_not_calm_ones():
    bars = market("A", bars=200)
    last_trade = pl.when(pl.int_range(pl.len()) % 10 == 0).then("close").forward_fill()
    thin = where(bars, True, **dict.fromkeys(("open", "high", "low", "close"), last_trade))
    snapshots = compute_snapshots(thin)
    assert (snapshots["volatility_forecast"] / snapshots["volatility"]).median() > 1


def test_a_report_in_a_book_is_its_own_companys_risk_unless_another_class_shares_it():
    def book(correlation, *effects, weights=(1, 1)):
        forecasts = [0.3 * (1 + (effect or 0)) for effect in effects]
        rows = pl.DataFrame({"volatility_forecast": forecasts, "earnings_effect": effects, "var_1d": 0.1})
        rows = rows.cast(pl.Float64)
        spreads, matrix = with_reports(np.array(weights), rows, np.array([[1, correlation], [correlation, 1]]), 21)
        return matrix * np.outer(spreads, spreads)

    assert book(0.4, None, None) == pytest.approx(np.array([[0.09, 0.036], [0.036, 0.09]]))
    assert book(0.4, 1.0, -0.1) == pytest.approx(np.array([[0.36, 0.036], [0.036, 0.0729]]))
    # Between reports, a hedge is no better than its correlation says.
    assert book(0.8, -0.1, -0.1, weights=(1, -1)) == pytest.approx(0.0729 * np.array([[1, 0.8], [0.8, 1]]))
    assert book(1.0, 1.0, 1.0) == pytest.approx(np.full((2, 2), 0.36))
    alone = pl.DataFrame({"volatility_forecast": [0.3], "earnings_effect": 0.2, "var_1d": 0.11})
    assert value_at_risk(np.ones(1), *with_reports(np.ones(1), alone, np.eye(1), 1), 1) == pytest.approx(0.11)


def test_on_real_stocks_in_years_that_were_not_fitted(real_data):
    prices = real_data / "market/prices"
    bars = pl.read_parquet(prices / "stocks.parquet").drop_nulls("close").filter(pl.col("date").dt.year() >= 2018)
    vix = pl.read_parquet(prices / "context.parquet").filter(ticker="^VIX")
    dates = pl.read_csv(real_data / "companies/earnings_8k_item202_sp500.csv", try_parse_dates=True)
    bars, change = bars.join(dates, "ticker", "semi", maintain_order="left"), pl.col("adj_close").log().diff()
    later = bars.select(
        "ticker",
        "date",
        loss=(1 - change.shift(-1).exp()).over("ticker"),
        realised=((change**2).rolling_mean(21).shift(-21) * 252).over("ticker"),
    ).filter(pl.col("date").dt.year() > FITTED_YEARS[1] + 1)
    dated, plain = (
        compute_snapshots(bars, vix=vix, earnings=given).join(
            later.drop_nulls(), ["ticker", "date"], maintain_order="left"
        )
        for given in (dates, None)
    )
    plain, dated = (rows.filter(dated["next_earnings_date"].is_not_null()) for rows in (plain, dated))
    ratio, is_exceeded = pl.col("realised") / pl.col("volatility_forecast") ** 2, pl.col("loss") > pl.col("var_1d")
    loss, plain_loss = (rows.select((ratio - ratio.log() - 1).mean()).item() for rows in (dated, plain))
    assert loss < 0.95 * plain_loss
    assert 0.04 < dated.select(is_exceeded.mean()).item() < 0.06
    for is_near in (dated["days_to_earnings"] <= 1, dated["last_earnings_date"] == dated["date"]):
        share, plain_share = (rows.filter(is_near).select(is_exceeded.mean()).item() for rows in (dated, plain))
        assert share < 0.07 < plain_share
