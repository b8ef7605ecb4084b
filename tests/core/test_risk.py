import datetime as dt
import math
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regimes.core import BadInputError, Method, TooFewBarsError, compute_snapshots, detect_regime, explain_forecast
from regimes.core.risk import forecast
from regimes.core.risk.exposure import ExposureSettings, market_exposure
from regimes.core.risk.fitted import MODEL, TRACK_RECORD
from regimes.core.risk.terms import PLAIN_BASES
from regimes.core.simulation import random_walks
from support import textbook_risk
from support.bars import PRICES, assert_same, from_closes, market, scaled, sessions, where
from support.homes import day

VIX = market("^VIX", bars=700, seed=9)
ROW = pl.int_range(pl.len())
# Half of the last stored decimal, and a little for ties.
ROUNDING = 5.1e-5


@pytest.fixture(scope="module")
def real(real_data):
    bars = pl.read_parquet(real_data / "market/prices/*.parquet").drop_nulls("close")
    return bars, bars.filter(ticker="^VIX")


def assert_agrees(actual, expected):
    assert len(actual) == len(expected) > 0
    for name, wanted in expected.items():
        if pd.api.types.is_numeric_dtype(wanted):
            # An index trades 1e15 a day, where a float's own step is more than the rounding.
            tolerances = (1e-14, 0.51) if name == "dollar_volume" else (0, ROUNDING)
            np.testing.assert_allclose(actual[name].cast(float).to_numpy(), wanted, *tolerances, err_msg=name)
        else:
            assert actual[name].to_list() == wanted.tolist()


def test_every_basis_against_pandas():
    whole = market("A", bars=600)
    closes_then_ranges = where(whole, ROW < 300, open="close", high="close", low="close")
    vix, seen = VIX.filter(ROW % 7 != 0), set()
    for bars in (whole.tail(300), closes_then_ranges, whole.tail(300).with_columns(open="close")):
        snapshots = compute_snapshots(bars, vix=vix)
        assert_agrees(snapshots, textbook_risk.risk_figures(bars, vix, MODEL))
        assert_agrees(snapshots, textbook_risk.price_figures(bars))
        seen |= set(snapshots["forecast_basis"])
    assert seen == set(PLAIN_BASES)


def test_real_tickers_against_pandas(real):
    bars, vix = real
    for ticker in ("AAPL", "KO", "GE", "NKLA", "MARA", "ARM", "BIL", "HYG", "^N225", "JPY=X", "BTC-USD"):
        own, is_american = bars.filter(ticker=ticker), ticker.isalpha()
        snapshots, days_a_year = compute_snapshots(own, vix=vix), 365 if ticker == "BTC-USD" else 252
        assert_agrees(snapshots, textbook_risk.risk_figures(own, vix if is_american else None, MODEL, days_a_year))
        figures = textbook_risk.price_figures(own)
        # NKLA and MARA were once shells, and a day without trades has no move.
        assert_agrees(snapshots, figures.assign(return_1d=figures.return_1d.where(snapshots["is_trading"].to_numpy())))


@pytest.mark.parametrize(
    ("ticker", "date", "expected"),
    [("AAPL", "2017-06-30", 0.207), ("AAPL", "2020-03-16", 1.39), ("KO", "2024-01-31", 0.138)],
)
def test_forecasts_of_an_independent_fit(real, monkeypatch, ticker, date, expected):
    bars, vix = real[0].filter(pl.col("date") <= day(date), ticker=ticker), real[1]
    assert detect_regime(bars, vix=vix).volatility_forecast == pytest.approx(expected, rel=0.05)
    trial = MODEL.coefficients | {"full": textbook_risk.TRIAL_COEFFICIENTS}
    monkeypatch.setattr(forecast, "MODEL", replace(MODEL, coefficients=trial))
    assert detect_regime(bars, vix=vix).volatility_forecast == pytest.approx(expected, rel=0.003)


def test_odds_and_losses_come_true_in_the_years_that_were_not_fitted(real_data, real):
    bars = pl.read_parquet(real_data / "market/prices/stocks.parquet").drop_nulls("close")
    price = pl.col("adj_close")
    later = bars.select(
        "ticker",
        "date",
        loss_1d=(1 - price.shift(-1) / price).over("ticker"),
        loss_21d=(1 - price.shift(-21) / price).over("ticker"),
        fell=(price.rolling_min(21).shift(-21) <= 0.9 * price).over("ticker"),
    ).filter(pl.col("date").dt.year() > TRACK_RECORD.fitted_years[1])
    cases = compute_snapshots(bars, vix=real[1]).join(later.drop_nulls(), on=["ticker", "date"])
    for horizon in ("1d", "21d"):
        assert (cases[f"loss_{horizon}"] > cases[f"var_{horizon}"]).mean() == pytest.approx(0.05, abs=0.005)
    for band in TRACK_RECORD.bands:
        own = cases.filter(pl.col("fall_odds").is_between(band.lowest, band.highest, closed="left"))
        assert own["fell"].mean() == pytest.approx(own["fall_odds"].mean(), abs=0.03)
        assert TRACK_RECORD.band_of(own["fall_odds"].min()) == TRACK_RECORD.band_of(own["fall_odds"].max()) == band


def test_real_calm_series_get_a_forecast_of_their_own_size(real, real_data):
    rates = pl.read_csv(
        zipfile.Path(real_data / "rates/eurofxref-hist.zip", "eurofxref-hist.csv").read_bytes(), infer_schema=False
    )
    rates = rates.select(pl.col("USD", "HKD", "CHF").cast(float), date=pl.col("Date").str.to_date()).sort("date")
    pairs = {"EURUSD=X": pl.col("USD"), "HKD=X": pl.col("HKD") / pl.col("USD"), "EURCHF=X": pl.col("CHF")}
    series = {ticker: rates.select("date", ticker=pl.lit(ticker), close=close) for ticker, close in pairs.items()}
    series |= {ticker: real[0].filter(ticker=ticker) for ticker in ("JPY=X", "LQD", "BIL")}
    cases = {}
    for ticker, bars in series.items():
        r = pl.col("adj_close" if "adj_close" in bars else "close").log().diff()
        later = bars.select(
            "date", loss=1 - r.shift(-1).exp(), realised=(252 * r**2).rolling_mean(21).shift(-21).sqrt()
        )
        cases[ticker] = compute_snapshots(bars, vix=real[1]).join(later.drop_nulls(), on="date")
    for ticker in ("EURUSD=X", "JPY=X", "LQD"):
        own = cases[ticker]
        assert 0.8 < (own["realised"] / own["volatility_forecast"]).median() < 1, ticker
        assert 0.04 < (own["loss"] > own["var_1d"]).mean() < 0.06, ticker
    assert 0.01 <= cases["BIL"]["volatility_forecast"].min() < cases["BIL"]["volatility_forecast"].median() < 0.02
    # A peg keeps an allowance for being let go, and the forecast follows at once when it is.
    assert 0.01 <= cases["HKD=X"]["volatility_forecast"].min() < cases["HKD=X"]["volatility_forecast"].median() < 0.015
    franc = dict(cases["EURCHF=X"]["date", "volatility_forecast"].rows())
    assert 0.01 < franc[day("2015-01-14")] < 0.03 < 0.15 < franc[day("2015-01-15")]


def calm(bars, share):
    """The same path, with every move this share of its size."""
    return bars.with_columns((pl.col(*PRICES, "adj_close") / 100) ** share * 100)


def test_a_bond_fund_is_calm_and_a_stock_or_a_held_price_never_is(real, monkeypatch):
    def forecasts(bars):
        return compute_snapshots(bars, vix=real[1])["volatility_forecast"]

    fund = real[0].filter(pl.col("date").dt.year().is_between(2016, 2017), ticker="LQD")
    held = pl.when(ROW % 4 != 1).then(pl.col("close", "adj_close")).forward_fill()
    others = {
        "young": fund.head(252),
        "bursts of volume": where(fund, ROW % 20 == 0, volume=pl.col("volume") * 1000),
        "unchanged closes": fund.with_columns(held).with_columns(
            high=pl.max_horizontal("high", "close"), low=pl.min_horizontal("low", "close")
        ),
        "a very quiet stock": calm(real[0].filter(ticker="KO").tail(500).drop("dividend", "split"), 0.3),
    }
    given = {name: forecasts(bars) for name, bars in (others | {"fund": fund}).items()}
    partly = where(fund, ROW % 20 == 0, volume=pl.col("volume") * 15)
    for bars in (partly, fund.with_columns(volume=0.0), others["unchanged closes"]):
        assert_agrees(compute_snapshots(bars, vix=real[1]), textbook_risk.risk_figures(bars, real[1], MODEL))
    monkeypatch.setattr(forecast, "MODEL", replace(MODEL, calm_coefficients={basis: {} for basis in PLAIN_BASES}))
    assert [name for name, bars in others.items() if not forecasts(bars).equals(given[name])] == []
    assert (given["fund"] / forecasts(fund))[192:].median() < 0.9


def test_days_without_a_trade_do_not_read_as_calm():
    bars = market("A", bars=700)
    last_trade = pl.when(ROW % 4 == 0).then("close").forward_fill()
    thin = where(bars, ROW % 4 != 0, **dict.fromkeys(PRICES, last_trade), volume=0.0)
    thin = where(thin, ROW % 4 == 0, **dict.fromkeys(("open", "high", "low"), pl.col("close")))
    every_close = compute_snapshots(bars.drop("open", "high", "low"))["volatility_forecast"][200:].median()
    assert compute_snapshots(thin)["volatility_forecast"][200:].median() == pytest.approx(every_close, rel=0.1)
    assert_agrees(compute_snapshots(thin), textbook_risk.risk_figures(thin, None, MODEL))


@given(st.integers(0, 10_000), st.integers(61, 399))
def test_no_look_ahead_through_the_vix(seed, known):
    bars, so_far = market("A", bars=400, seed=seed), pl.col("date") <= sessions(400)[known - 1]
    early = compute_snapshots(bars.filter(so_far), vix=VIX.filter(so_far))
    assert_same(early, compute_snapshots(bars, vix=VIX).filter(so_far), tolerance=0)


def test_only_new_york_reads_the_vix():
    bars = market("A", "VOD.L", "BTC-USD", "^N225")
    newest = compute_snapshots(bars, vix=VIX).filter(date=bars["date"].max())
    assert newest.filter(forecast_basis="full")["ticker"].to_list() == ["A"]
    assert detect_regime(bars.filter(ticker="A"), Method(risk={"use_vix": False}), vix=VIX).forecast_basis == "no_vix"
    with pytest.raises(BadInputError, match="several tickers"):
        compute_snapshots(bars, vix=bars)


def test_a_seven_day_market_has_a_longer_year_and_the_same_daily_risk():
    weekdays = random_walks(1, 400, seed=1)
    every_day = weekdays.with_columns(date=dt.date(2020, 1, 1) + pl.duration(days=ROW))
    five, seven = detect_regime(weekdays), detect_regime(every_day)
    assert seven.volatility_forecast / five.volatility_forecast == pytest.approx(math.sqrt(365 / 252), abs=1e-3)
    assert (seven.var_1d, seven.var_21d, seven.fall_odds) == (five.var_1d, five.var_21d, five.fall_odds)


def test_a_smaller_fall_is_likelier_and_flat_prices_have_no_odds():
    odds = [detect_regime(market("A"), Method(risk={"fall": fall})).fall_odds for fall in (0.05, 0.1, 0.2)]
    assert odds[0] > odds[1] > odds[2] > 0
    assert detect_regime(from_closes([17.3] * 300)).fall_odds == 0


def test_the_drivers_multiply_to_the_forecast_and_name_the_cause():
    bars = market("A", bars=400)
    wild_week = where(bars, ROW >= 395, high=pl.col("high") * 1.1, low=pl.col("low") / 1.1)
    spike = scaled(VIX, 3, ROW == 699)
    for own, vix, cause in ((bars, spike, "market_fear"), (wild_week, VIX, "past_week")):
        drivers = explain_forecast(own, vix=vix)
        stored = detect_regime(own, vix=vix).volatility_forecast
        assert drivers.usual * math.prod(drivers.factors.values()) == pytest.approx(stored, abs=ROUNDING)
        assert next(iter(drivers.factors)) == cause
        assert drivers.factors[cause] > 1.2
    assert explain_forecast(bars, vix=spike).usual == pytest.approx(explain_forecast(bars, vix=VIX).usual)
    assert set(explain_forecast(bars.head(61)).factors) == {"past_week", "past_quarter", "price_trend"}
    for count in (0, 60):
        with pytest.raises(TooFewBarsError):
            explain_forecast(bars.head(count))


def stilled(bars, since):
    """From this row on, the price stays within a tenth of a percent."""
    level = bars["close"][since]
    return where(bars, ROW >= since, **{name: level * (pl.col(name) / pl.col("close")) ** 0.02 for name in PRICES})


def test_a_takeover_and_a_trust_are_pinned_and_a_bond_fund_is_not():
    def pinned(bars):
        return compute_snapshots(bars)["is_pinned"].to_list()

    stock = market("A", bars=300)
    taken_over = pinned(stilled(stock, 280))
    assert (set(taken_over[:-15]), set(taken_over[-10:])) == ({False}, {True})
    assert set(pinned(bond_fund := stilled(stock, 0))) == {False}
    assert pinned(where(bond_fund, ROW % 10 == 0, volume=pl.col("volume") * 100))[-1] is True
    assert set(pinned(stilled(stock, 280).drop("high", "low"))) == {None}


def test_of_real_stocks_and_funds_only_thinly_traded_ones_are_ever_pinned(real):
    pinned = compute_snapshots(real[0].filter(pl.col("ticker").str.contains("^[A-Z]+$"))).filter("is_pinned")
    assert set(pinned["ticker"]) == {"NKLA", "MARA", "SMCI"}
    # The rule's one mistake here: a very still week in SMCI, while it traded over the counter.
    assert pinned.filter("is_liquid")["date"].is_between(day("2019-04-23"), day("2019-04-30")).all()


def test_a_split_that_the_prices_do_not_show_leaves_dollar_volume_alone():
    bars = market("A", bars=200)
    unadjusted = scaled(bars, 4, ROW < 150, volume=0.25).with_columns(split=4.0 * (ROW == 150))
    assert_same(compute_snapshots(unadjusted), compute_snapshots(bars))


def test_a_few_missing_volumes_do_not_hide_liquidity():
    bars = market("A", bars=200)
    assert compute_snapshots(where(bars, ROW % 10 == 0, volume=None))["is_liquid"][-1] is True
    assert set(compute_snapshots(bars.drop("volume"))["is_liquid"]) == {None}


def test_exposure_against_pandas_and_an_independent_trial(real):
    spy = real[0].filter(pl.col("date") <= day("2024-03-08"), ticker="SPY")
    close = spy.to_pandas().set_index("date").adj_close
    exposure = market_exposure(spy, ExposureSettings())
    assert_agrees(exposure, textbook_risk.exposure(close))

    held = pd.Series(exposure["market_exposure"].to_numpy(), close.index).dropna()
    assert (round(held["2020-03-16"], 2), held["2017-06-30"]) == (0.02, 1)
    # Traded at the next close, at 10 basis points.
    position = held.shift(2).fillna(0)
    earned = position * close.pct_change()[held.index] - 0.001 * position.diff().abs().fillna(0)
    wealth = (1 + earned).cumprod()
    assert round(earned.mean() / earned.std() * math.sqrt(252), 2) == 0.74
    assert round((wealth / wealth.cummax()).min() - 1, 2) == -0.17
    assert round(wealth.iloc[-1] ** (252 / len(wealth)) - 1, 3) == 0.074
