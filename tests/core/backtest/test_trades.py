"""Each expected figure is worked out by hand from the few prices beside it."""

import datetime as dt
from functools import partial

import polars as pl
import pytest
from pytest import approx

from regimes.core.backtest.equity import equity_curve
from regimes.core.backtest.rules import TradingRules, read_exit
from regimes.core.backtest.summary import beside_benchmark, by_year, performance
from regimes.core.distances import Atrs
from regimes.core.errors import BadInputError
from support.backtests import traded

START = dt.date(2024, 1, 1)
N, TICKER = pl.col("n"), pl.col("ticker")
read_stop = partial(read_exit, "stop")


def bars(**tickers):
    """A bar is one price, or (open, high, low, close); None is a missing day. `n` counts the days."""
    rows = [
        (ticker, n, START + dt.timedelta(days=n), *map(float, bar if isinstance(bar, tuple) else [bar] * 4))
        for ticker, prices in tickers.items()
        for n, bar in enumerate(prices)
        if bar
    ]
    return pl.DataFrame(rows, ["ticker", "n", "date", "open", "high", "low", "close"], orient="row")


def outline(trades):
    days = [(pl.col(name) - START).dt.total_days() for name in ("entry_date", "exit_date")]
    return trades.select("ticker", *days, "exit_reason", pl.col("net_return").round(9)).rows()


def test_a_hit_is_bought_at_the_next_open_and_pays_twice():
    _, trades, _ = traded(bars(A=[9, (10, 12, 9, 11), None, 14, (12, 20, 12, 20)]), N == 0, hold=2)
    assert outline(trades) == [(0, 1, 4, "hold", 0.198)]


def test_a_ticker_has_one_trade_at_a_time_and_may_enter_at_the_open_at_which_it_leaves():
    _, trades, _ = traded(bars(A=[10] * 7), pl.lit(True), hold=2, cost_bp=0)
    assert [row[1:4] for row in outline(trades)] == [(1, 3, "hold"), (3, 5, "hold"), (5, 6, "still_open")]


@pytest.mark.parametrize("max_positions", [None, 1])
@pytest.mark.parametrize(
    ("bar", "short", "gain", "next_entry"),
    [
        ((95, 96, 90, 96), False, -0.1, 3),
        ((80, 99, 80, 99), False, -0.2, 2),
        ((105, 110, 99, 99), True, -0.1, 3),
        ((130, 130, 99, 99), True, -0.3, 2),
    ],
)
def test_a_stop_fills_at_its_level_or_at_the_open_after_a_gap(bar, short, gain, next_entry, max_positions):
    rules = {"stop": 0.1, "short": short, "cost_bp": 0, "max_positions": max_positions}
    _, trades, _ = traded(bars(A=[100, 100, bar, 99, 99]), pl.lit(True), **rules)
    assert outline(trades)[0] == (0, 1, 2, "stop", gain)
    assert outline(trades)[1][1] == next_entry


def test_a_stop_counts_on_the_day_of_entry_but_not_after_the_exit():
    prices = bars(A=[100, (100, 100, 85, 100), 100, 100], B=[100, 100, 100, (100, 100, 50, 50)])
    _, trades, _ = traded(prices, N == 0, hold=2, stop=0.1, cost_bp=0)
    assert outline(trades) == [(0, 1, 1, "stop", -0.1), (1, 1, 3, "hold", 0)]


def test_an_exit_condition_sells_at_the_open_after_it_holds():
    prices = bars(A=[10, 10, 11, 12, 13, 14], B=[10, 10, 11, 12, 13, 14])
    is_exit = (N == 0) | ((N == 2) & (TICKER == "B"))
    _, trades, _ = traded(prices, N == 0, is_exit=is_exit, hold=4, cost_bp=0)
    assert outline(trades) == [(0, 1, 5, "hold", 0.4), (1, 1, 3, "exit_where", 0.2)]
    assert trades["baseline_return"].to_list() == approx([0.4, 0.2])


def test_a_ticker_that_stops_trading_is_sold_at_its_last_close():
    prices = bars(GONE=[10, 10, (9, 9, 2, 2)], LATE=[10] * 29, REUSED=[10, 10, 5, *[None] * 400, 70])
    _, trades, _ = traded(prices, N == 0, hold=50, cost_bp=0)
    assert [outline(trades)[n] for n in (0, 2)] == [
        (0, 1, 2, "stopped_trading", -0.8),
        (2, 1, 2, "stopped_trading", -0.5),
    ]
    _, trades, _ = traded(prices.filter(N < 32), N == 0, hold=50, end=START + dt.timedelta(days=31))
    assert trades["exit_reason"].to_list() == ["stopped_trading", "still_open", "stopped_trading"]


def test_the_order_decides_when_there_is_no_room():
    prices = bars(A=[10] * 6, B=[10] * 6, C=[10] * 6)
    _, trades, _ = traded(prices, N < 3, hold=2, max_positions=2, order=-pl.col("bar").cast(int))
    assert [row[:3] for row in outline(trades)] == [(1, 1, 3), (2, 1, 3), (1, 3, 5), (2, 3, 5)]


def test_random_picks_are_that_days_members_with_the_same_stop():
    prices = bars(HIT=[10, 10, 12], UP=[10, 10, 11], DOWN=[10, (10, 10, 5, 5), 5], OUTSIDER=[10, 10, 90])
    is_hit = (N == 0) & (TICKER == "HIT")
    _, trades, _ = traded(prices, is_hit, is_member=TICKER != "OUTSIDER", hold=1, stop=0.15)
    assert trades["baseline_return"].to_list() == approx([(0.2 + 0.1 - 0.15) / 3 - 0.002])


@pytest.mark.parametrize(
    ("rules", "equity"),
    [
        ({}, [1, 1.1, 1.2, 0.6 * 1.25 + 0.6 * 1.1, 0.75 + 0.6 * 1.5]),
        ({"max_positions": 4}, [1, 1.025, 1.05, 1.125 + 0.2625 * 0.1, 1.125 + 0.2625 * 0.5]),
        ({"max_positions": 1, "short": True}, [1, 0.9, 0.8, 0.5, 0.5]),
    ],
)
def test_the_account(rules, equity):
    prices = bars(A=[10, (10, 11, 10, 11), 12, 15, 99], B=[20, 20, 20, 22, 30])
    is_hit = N == pl.when(TICKER == "A").then(0).otherwise(1)
    assert equity_curve(*traded(prices, is_hit, hold=2, cost_bp=0, **rules))["equity"].to_list() == approx(equity)


def test_an_account_that_is_wiped_out_stays_so():
    curve = equity_curve(*traded(bars(A=[10, 10, 30, 5, 5]), N == 0, hold=3, short=True, cost_bp=0))
    assert curve["equity"].to_list() == [1, 1, 0, 0, 0]


def test_the_benchmark_is_compared_on_the_days_that_it_has():
    days = [dt.date(year, 12, 31) for year in range(2019, 2024)]
    curve = pl.DataFrame({"date": days, "equity": [1.0, 2, 1, 1, 1.5]})
    curve = beside_benchmark(curve, pl.DataFrame({"date": days[2:], "adj_close": [50.0, 40, 72]}))
    assert curve["benchmark"].to_list() == [None, None, 1, 0.8, approx(1.44)]
    assert performance(curve, "SPY").select("account", "yearly_return", "worst_drawdown").rows() == [
        ("screen", approx(1.5**0.25 - 1, abs=1e-3), -0.5),
        ("screen", approx(1.5**0.5 - 1, abs=1e-3), 0),
        ("SPY", approx(0.2, abs=1e-3), approx(-0.2)),
    ]
    trades = pl.DataFrame({"signal_date": days[1], "net_return": [0.1, -0.3], "baseline_return": 0.1})
    years = by_year(trades, curve).select("trades", "win_share", "excess", "equity_return", "benchmark_return").rows()
    assert (years[1], years[4]) == ((2, 0.5, approx(-0.2), 1, None), (0, None, None, 0.5, approx(0.8)))


@pytest.mark.parametrize(
    "given", [{"hold": 0}, {"stop": 8}, {"stop": float("nan")}, {"max_positions": 0}, {"cost_bp": -1}]
)
def test_impossible_rules_are_refused(given):
    with pytest.raises(BadInputError, match=f"--{next(iter(given)).replace('_', '-')}"):
        TradingRules(**given)


@pytest.mark.parametrize("name", ["stop", "trail", "target"])
def test_atrs_are_read_however_they_are_spelt(name):
    assert {read_exit(name, each) for each in ("2atr", "2ATR", " 2 atr", "2.0 ATRs", "2xATR", "2 * atr")} == {Atrs(2)}


def test_only_a_target_can_be_over_100_percent_and_only_with_the_sign():
    assert read_exit("target", "150%") == 1.5
    for name, given, advice in (("target", 20, "20%"), ("trail", "150%", "8%")):
        with pytest.raises(BadInputError, match=f"--{name} is .* type {advice}"):
            read_exit(name, given)


def test_a_stop_is_a_percentage_or_a_fraction():
    assert list(map(read_stop, ("8%", " 7.3 % ", "0.08", 0.08, "0.5%", None))) == [0.08, 0.073, 0.08, 0.08, 0.005, None]


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        *[(each, "type 8% or 0.08") for each in (8, "0%", 0, "150%", 150, "nan", "inf%", "0.08%")],
        ("12.5", "type 12.5% or 0.125"),
        ("0.1%", "type 10% or 0.1"),
        ("-5%", "type 5% or 0.05"),
        *[(each, "such as 8% or 2atr") for each in ("$8", "atr", "2% atr", "")],
        *[(each, "from 0.1 to 100 ATR") for each in ("0atr", "-2atr", "nan atr", "1e9atr")],
    ],
)
def test_an_absurd_stop_is_told_what_to_type(given, advice):
    with pytest.raises(BadInputError, match=advice):
        read_stop(given)
