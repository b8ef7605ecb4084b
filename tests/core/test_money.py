"""Units, rates as each day knew them, and liquidity in one currency."""

import datetime as dt

import polars as pl
import pytest

from regimes.core.clock import Clock
from regimes.core.library import compute_snapshots
from regimes.core.method import Method
from regimes.core.money.rates import Rates
from regimes.core.money.units import quoted_unit
from regimes.core.schemas import RATES
from regimes.core.symbols import exchange_of
from support.bars import market
from support.homes import day


def rates(*rows):
    return pl.DataFrame([(day(date), *pair.split("/"), rate) for date, pair, rate in rows], RATES, orient="row")


def known(rows, date, currency, into, exchange="XNYS"):
    found = Rates(rows, Clock.usual(exchange).cutoffs).on(pl.Series([day(date)]), currency, into).row(0)
    return pytest.approx(found[0]), found[1] and str(found[1]), found[2]


@pytest.mark.parametrize(
    ("ticker", "stated", "expected"),
    [
        ("VOD.L", None, ("GBP", 0.01, True)),
        ("VUSA.L", "GBP", ("GBP", 1, False)),
        ("VOD.L", "GBp", ("GBP", 0.01, False)),
        ("VOD.L", " gbx", ("GBP", 0.01, False)),
        ("NPN.JO", "ZAC", ("ZAR", 0.01, False)),
        ("^FTSE", None, ("GBP", 1, True)),
        ("AAPL", "$", ("USD", 1, True)),
        ("BTC-EUR", None, ("EUR", 1, False)),
        ("EURUSD=X", None, ("USD", 1, False)),
        ("ODD.XX", None, ("CHF", 1, True)),
    ],
)
def test_a_tickers_unit_in_a_swiss_home(ticker, stated, expected):
    unit = quoted_unit(ticker, exchange_of(ticker), stated, "CHF")
    assert (unit.currency, unit.factor, unit.is_assumed) == expected


def test_a_market_that_closes_before_the_ecb_uses_the_day_befores_rate():
    rows = rates(("2024-03-07", "EUR/JPY", 160), ("2024-03-08", "EUR/JPY", 161))
    assert known(rows, "2024-03-08", "EUR", "JPY", "XTKS") == (160, "2024-03-07", False)
    for exchange in ("XLON", "XNYS", "24/7"):
        assert known(rows, "2024-03-08", "EUR", "JPY", exchange) == (161, "2024-03-08", False)
    assert known(rows, "2024-03-07", "EUR", "JPY", "XTKS") == (None, None, None)


def test_a_rate_goes_stale_by_the_euros_days_and_then_ends():
    rows = rates(("2024-03-28", "EUR/USD", 1.25))
    # Good Friday and Easter Monday have no rate, and one more may be missed.
    assert known(rows, "2024-04-02", "USD", "EUR") == (0.8, "2024-03-28", False)
    assert known(rows, "2024-04-03", "USD", "EUR") == (0.8, "2024-03-28", True)
    assert known(rows, "2024-05-02", "USD", "EUR") == (0.8, "2024-03-28", True)
    assert known(rows, "2024-05-03", "USD", "EUR") == (None, None, None)
    assert known(rows, "2024-05-03", "XYZ", "XYZ") == (1, "2024-05-03", False)


def test_a_cross_rate_takes_the_newest_way_and_the_date_of_its_oldest_leg():
    ecb = [(date, *one) for date in ("2024-03-04", "2024-03-08") for one in (("EUR/USD", 1.2), ("EUR/GBP", 0.9))]
    rows = rates(*ecb, ("2024-03-07", "USD/TWD", 30), ("2024-03-04", "GBP/USD", 1.5))
    assert known(rows, "2024-03-08", "TWD", "GBP") == (0.9 / 1.2 / 30, "2024-03-07", False)
    assert known(rows, "2024-03-04", "GBP", "USD") == (1.5, "2024-03-04", False)
    assert known(rows, "2024-03-08", "GBP", "USD") == (1.2 / 0.9, "2024-03-08", False)


def liquidity(volumes, method=None, **given):
    """Of tickers whose close is 200."""
    bars = market(*volumes, bars=64).select(
        "ticker", "date", close=200.0, volume=pl.col("ticker").replace_strict(volumes)
    )
    last = compute_snapshots(bars, method, **given).filter(date=dt.date(2024, 3, 8))
    return {ticker: tuple(rest) for ticker, *rest in last["ticker", "dollar_volume", "is_liquid"].rows()}


def test_the_library_judges_liquidity_in_the_currency_of_most_tickers():
    volumes = {"A.L": 10_000, "FUND.L": 10_000, "^FTSE": 10**9, "7203.T": 10**6, "2330.TW": 10**6}
    given = rates(("2024-03-08", "EUR/JPY", 160), ("2024-03-08", "EUR/GBP", 0.8))
    assert liquidity(volumes, currencies={"FUND.L": "GBP"}, rates=given) == {
        "A.L": (20_000, False),
        "FUND.L": (2_000_000, True),
        "7203.T": (1_000_000, True),
        "2330.TW": (None, None),
        "^FTSE": (200 * 10**9, True),
    }


def test_the_threshold_is_about_a_million_dollars_unless_it_is_set():
    volumes = {"1.T": 499_999, "2.T": 500_000}
    assert liquidity(volumes) == {"1.T": (99_999_800, False), "2.T": (100_000_000, True)}
    assert liquidity(volumes, Method(price={"liquid_dollar_volume": 1_000_000}))["1.T"] == (99_999_800, True)


def test_a_coins_volume_is_money_unless_it_has_fractions():
    assert liquidity({"A-USD": 50_000.0, "B-USD": 50_000.5}) == {"A-USD": (50_000, False), "B-USD": (10_000_100, True)}
