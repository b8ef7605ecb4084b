"""Units, rates as each day knew them, and liquidity in one currency."""

import datetime as dt

import polars as pl
import pytest

from regimes.core.clock import Clock
from regimes.core.findings import how_to_get_rate
from regimes.core.library import compute_snapshots
from regimes.core.method import Method
from regimes.core.money.doubt import doubtful_rates
from regimes.core.money.rates import Rates
from regimes.core.money.units import Said, quoted_unit, settled_units, unusual_units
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
        ("ETH-KRW", None, ("KRW", 1, False)),
        ("XRP-USDC", None, ("USDC", 1, False)),
        ("NE-WTA", None, ("USD", 1, True)),
        ("EURUSD=X", None, ("USD", 1, False)),
        ("ODD.XX", None, ("CHF", 1, True)),
    ],
)
def test_a_tickers_unit_in_a_swiss_home(ticker, stated, expected):
    unit = quoted_unit(ticker, exchange_of(ticker), stated, "CHF")
    assert (unit.currency, unit.factor, unit.is_assumed) == expected


@pytest.mark.parametrize(
    ("listed", "provided", "expected", "named"),
    [
        ({"SHEL.L": "GBP", "VOD.L": "GBP", "VUSA.L": "pounds"}, {}, ["GBp", "GBp", "GBP"], ["VUSA.L"]),
        ({"SHEL.L": "GBP", "VOD.L": "GBX", "VUSA.L": "GBP"}, {}, ["GBp", "GBp", "GBP"], ["VUSA.L"]),
        ({"VOD.L": "GBP", "BA.L": "GBP"}, {"VOD.L": "GBp"}, ["GBp", "GBp"], []),
        ({"SHEL.L": "GBP", "0700.HK": "USD"}, {"SHEL.L": "GBP", "0700.HK": "HKD"}, ["GBP", "HKD"], []),
        ({"VUSA.L": "GBP", "0700.HK": "USD", "ODD.XX": "EUR"}, {}, ["GBP", "USD", "EUR"], ["0700.HK", "VUSA.L"]),
    ],
)
def test_a_lists_currency_gives_way_to_evidence(listed, provided, expected, named):
    said = [Said(one, exchange_of(one), provided.get(one), one in provided, code) for one, code in listed.items()]
    units = settled_units(said, {"SHEL.L": 2064, "VOD.L": 120, "VUSA.L": 60}, "USD")
    assert [unit.code for unit in units.values()] == expected
    assert [name for one in unusual_units(units) for name in one.names] == named


def test_a_rate_is_in_doubt_while_it_is_used_if_the_week_before_or_other_pairs_disagree():
    def others(date, *rows):
        found = doubtful_rates(Rates(rates(*rows)), day(date), "USD", {"GBP": ["A.L"]})
        return [one.values["other"] for one in found]

    week = [(f"2024-03-0{date}", "GBP/USD", 1.25) for date in range(1, 8)]
    slip = ("2024-03-08", "GBP/USD", 1.52)
    assert others("2024-03-08", *week, slip) == others("2024-03-20", *week, slip) == [1.25]
    assert others("2024-03-07", *week, slip) == others("2024-03-11", *week, slip, ("2024-03-11", "GBP/USD", 1.3)) == []
    assert others("2024-03-08", slip, ("2024-03-08", "EUR/USD", 1), ("2024-03-08", "EUR/GBP", 0.8)) == [1.25]
    assert others("2024-04-08", *week, ("2024-04-08", "GBP/USD", 1.33)) == []


def test_the_advice_is_not_to_ask_the_ecb_for_what_it_lacks():
    assert "--offline" in how_to_get_rate("GBP", "USD")
    assert "--offline" not in (advice := how_to_get_rate("USDT", "USD")) and "USDT/USD" in advice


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
