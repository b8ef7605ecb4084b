"""Only prices that could be had. Each expected figure is worked out by hand from the prices beside it."""

import datetime as dt

import polars as pl
import pytest
from pytest import approx

from regimes.core.backtest import exits
from regimes.core.backtest.equity import equity_curve
from regimes.core.backtest.fills import fillable
from regimes.core.bars.histories import number_bars
from regimes.core.distances import Atrs
from support.backtests import traded

START = dt.date(2024, 1, 1)
N, TICKER = pl.col("n"), pl.col("ticker")
PRICES = ("open", "high", "low", "close")
FIRST_OF_A = (N == 0) & (TICKER == "A")


def usual(price):
    """It opens at the price."""
    return price, price + 2, price - 2, price + 1, 1000


def flat(price, volume=0):
    return price, price, price, price, volume


def bars(mirrored=False, **tickers):
    """A bar is (open, high, low, close, volume), with None for an open that was filled in. A mirror is about 100."""
    rows = [
        (ticker, n, START + dt.timedelta(days=n), *bar)
        for ticker, prices in tickers.items()
        for n, bar in enumerate(prices)
    ]
    schema = {"ticker": pl.String, "n": pl.Int64, "date": pl.Date, **dict.fromkeys((*PRICES, "volume"), pl.Float64)}
    frame = pl.DataFrame(rows, schema, orient="row")
    frame = frame.with_columns(is_filled=pl.col("open").is_null(), open=pl.coalesce("open", "close"), is_trading=True)
    if mirrored:
        frame = frame.with_columns(-pl.col(PRICES) + 200).rename({"high": "low", "low": "high"})
    return fillable(number_bars(frame, 365))


def outline(trades):
    days = [(pl.col(name) - START).dt.total_days() for name in ("entry_date", "exit_date")]
    return trades.select(*days, "exit_reason", pl.col("net_return").round(9)).rows()


U = usual(100)
CLOSES, NO_VOLUME = (lambda *prices: [flat(each, None) for each in prices]), (lambda bar: (*bar[:4], None))
# Each holds 2 bars with a stop of 8%, and enters at 100, so that its mirror gives a short the same result.
CASES = {
    "entry in a halt": ([usual(70), flat(71), U, U, usual(103)], (2, 4, "hold", 0.03)),
    "entry at a quote on no volume": ([usual(70), flat(75), U, U, usual(103)], (2, 4, "hold", 0.03)),
    "entry in a halt that repeats a bar": ([usual(70), (*usual(70)[:4], 0), U, U, U], (2, 4, "hold", 0)),
    "entry at an open below the range": ([U, (80, 101, 99, 100, 9), U, U, usual(103)], (2, 4, "hold", 0.03)),
    "entry at an open above the range": ([U, (120, 101, 99, 100, 9), U, U, usual(103)], (2, 4, "hold", 0.03)),
    "entry at a missing open": ([usual(90), (None, 105, 89, 105, 9), U, U, U], (2, 4, "hold", 0)),
    "exit in a halt": ([U, U, flat(101), flat(101), flat(101), usual(130)], (1, 5, "hold", 0.3)),
    "exit at an open outside the range": ([U, U, U, (150, 101, 99, 100, 9), usual(97)], (1, 4, "hold", -0.03)),
    "exit at a missing open": ([U, U, U, (None, 110, 99, 110, 9), usual(104)], (1, 4, "hold", 0.04)),
    "a stop while the exit waits": ([U, U, U, (None, 101, 85, 86, 9), U], (1, 3, "stop", -0.08)),
    "a stop that only the close shows": ([U, U, (100, 101, 95, 90, 9), usual(90)], (1, 2, "stop", -0.08)),
    "no stop at an open outside the range": ([U, U, (80, 101, 99, 100, 9), U], (1, 3, "hold", 0)),
    "no stop at a quote on no volume": ([U, U, flat(90), U], (1, 3, "hold", 0)),
    "a gap with no open": ([U, U, (None, 75, 65, 70, 9), U], (1, 2, "stop", -0.3)),
    "a halt to the end": ([U, U, *[flat(101)] * 30], (1, 1, "stopped_trading", 0.01)),
    "a halt that may yet end": ([U, U, *[flat(101)] * 5], (1, 1, "still_open", 0.01)),
    "closes only": (CLOSES(90, 100, 100, 105), (1, 3, "hold", 0.05)),
    "closes only, with a stop": (CLOSES(90, 100, 85, 105), (1, 2, "stop", -0.15)),
    "closes on no volume, as a fund's": ([flat(each) for each in (90, 100, 100, 105)], (1, 3, "hold", 0.05)),
    "closes and volumes, with a halt": (
        [flat(90, 9), flat(100, 9), flat(100), flat(100), flat(95, 9)],
        (1, 4, "hold", -0.05),
    ),
    "no volumes": ([NO_VOLUME(each) for each in (U, U, U, usual(105))], (1, 3, "hold", 0.05)),
    "no volumes, with a halt": ([NO_VOLUME(each) for each in (U, U, U, flat(101), usual(95))], (1, 4, "hold", -0.05)),
    "no opens: the low comes before the entry, and before the exit": (
        [(90, 91, 89, 90, 9), (100, 101, 85, 100, 9), (99, 101, 98, 99, 9), (90, 99, 88, 90, 9)],
        (1, 3, "stop", -0.08),
    ),
}


@pytest.mark.parametrize("short", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_a_trade_and_its_random_pick_fill_only_where_they_could(case, short):
    prices, expected = CASES[case]
    _, trades, _ = traded(bars(short, A=prices), N == 0, hold=2, stop=0.08, short=short, cost_bp=0)
    assert outline(trades) == [expected]
    assert trades["baseline_return"][0] == (None if "still_open" in expected else approx(expected[-1]))


# Each enters at 100, with a stop at 92, a trail of 10 and a target at 120. The signal's ATR is 2.
RISEN = (100, 115, 99, 114, 9)
LEVELS = {
    "a target": ([U, U, (110, 120, 109, 111, 9)], (2, "target", 0.2)),
    "a target on the day of entry": ([U, (100, 125, 99, 101, 9)], (1, "target", 0.2)),
    "a gap beyond the target": ([U, U, usual(130)], (2, "target", 0.3)),
    "the stop comes before the target": ([U, U, (119, 125, 90, 124, 9)], (2, "stop", -0.08)),
    "but not before an open beyond it": ([U, U, (121, 125, 90, 91, 9)], (2, "target", 0.21)),
    "and with no open it does": ([U, U, (None, 125, 90, 124, 9)], (2, "stop", -0.08)),
    "a gap to the target with no open": ([U, U, (None, 135, 125, 130, 9)], (2, "target", 0.3)),
    "no target at a quote on no volume": ([U, U, flat(130), U], (3, "still_open", 0.01)),
    "a target in closes only": (CLOSES(90, 100, 125), (2, "target", 0.25)),
    "a trail follows the high": ([U, RISEN, (110, 111, 104, 110, 9)], (2, "trail", 0.05)),
    "a gap through the trail": ([U, RISEN, usual(103)], (2, "trail", 0.03)),
    "a trail never retreats": ([U, RISEN, *map(usual, (110, 109, 108, 108, 106))], (6, "trail", 0.05)),
    "a bar's own high does not move its trail": ([U, U, (100, 119, 95, 96, 9), usual(97)], (3, "trail", -0.03)),
    "a trail comes before the target": ([U, RISEN, (110, 125, 104, 124, 9)], (2, "trail", 0.05)),
    "a trail outlasts a halt": ([U, RISEN, flat(150), (110, 111, 104, 110, 9)], (3, "trail", 0.05)),
    "no trail from a high before the entry": ([usual(150), U, U], (2, "still_open", 0.01)),
    "a trail in closes only": (CLOSES(150, 100, 115, 106, 104), (4, "trail", 0.04)),
}


@pytest.mark.parametrize(("short", "step"), [(False, 1), (True, 3), (False, 100), (True, 100)])
@pytest.mark.parametrize("case", LEVELS)
def test_stops_trails_and_targets(case, short, step, monkeypatch):
    monkeypatch.setattr(exits, "_BARS_A_STEP", step)
    monkeypatch.setattr(exits, "_SHORTEST_STEP", 1)
    prices, expected = LEVELS[case]
    prices = bars(short, A=prices).with_columns(atr_ratio=pl.when(N == 0).then(2).otherwise(9) / pl.col("close"))
    _, trades, _ = traded(prices, N == 0, stop=Atrs(4), trail=Atrs(5), target=0.2, short=short, cost_bp=0)
    assert outline(trades) == [(1, *expected)]
    assert trades["baseline_return"][0] == (None if "still_open" in expected else approx(expected[-1]))


@pytest.mark.parametrize("atr", [None, 0.0])
def test_without_an_atr_there_is_no_trade_and_no_pick_that_needs_one(atr):
    prices = bars(A=[U, U, usual(105)], B=[U] * 3).with_columns(
        atr_ratio=pl.when(TICKER == "A").then(0.02).otherwise(atr)
    )
    _, trades, _ = traded(prices, N == 0, hold=1, stop=Atrs(2), cost_bp=0)
    assert trades.select("ticker", "baseline_return").rows() == [(0, approx(0.05))]


@pytest.mark.parametrize("max_positions", [None, 3])
def test_hits_that_wait_for_one_fill_are_one_trade(max_positions):
    prices = bars(A=[U, flat(101), flat(101), U, U], NEVER=[U, *[flat(101)] * 4])
    _, trades, _ = traded(prices, N < 3, hold=1, max_positions=max_positions, order=-N)
    assert trades.select("ticker", "signal_date").rows() == [(0, START)]


@pytest.mark.parametrize("stuck", [flat(101), (50, 102, 100, 101, 9)])
def test_the_account_does_not_resize_a_trade_at_a_price_that_was_not_there(stuck):
    """B begins while all the money is in A, so none of it escapes A's fall."""
    prices = bars(A=[U, U, stuck, usual(60)], B=[U] * 4)
    curve = equity_curve(*traded(prices, N == (TICKER == "B").cast(int), hold=2, cost_bp=0))
    assert curve["equity"].to_list() == approx([1, 1.01, 1.01, 0.6])
