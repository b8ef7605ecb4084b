"""Stops, trails and targets replayed in backtesting.py, whose own stop and limit orders do the fills.

It reads the vendor's files, and takes the ATR from TA-Lib. Only the hits come from the home.
"""

import pandas as pd
import pytest
import talib
from backtesting import Backtest, Strategy
from pytest import approx

from regimes.tasks.queries import open_home
from support.homes import query

TICKERS = ("NVDA", "TSLA", "XOM")
FIRST, LAST = "2020-01-02", "2021-12-31"
HIT = f"ticker IN {TICKERS} AND abs(return_1d) > 0.01"
OPEN, CLOSE = pd.Timedelta(hours=9.5), pd.Timedelta(hours=16)
COST = 0.001


class Trader(Strategy):
    """Each day is two rows, its open alone and then the whole bar, so that levels can be set from the entry price."""

    side = hold = stop = trail = target = None

    def init(self):
        self.bars = self.peak = self.atr = None

    def away(self, distance, price, direction):
        if distance:
            size = float(distance[:-3]) * self.atr if distance.endswith("atr") else float(distance[:-1]) / 100 * price
            return price + direction * self.side * size
        return None

    def furthest(self, *prices):
        return (max if self.side > 0 else min)(filter(None, prices), default=None)

    def next(self):
        data, is_open = self.data, len(self.data) % 2
        if is_open and not self.position and data.is_hit[-2]:
            self.bars, self.peak, self.atr = 0, data.Open[-1], data.atr[-2]
            stop, target = self.away(self.stop, self.peak, -1), self.away(self.target, self.peak, 1)
            floor = self.furthest(stop, self.away(self.trail, self.peak, -1))
            (self.buy if self.side > 0 else self.sell)(size=1, sl=floor, tp=target, tag=stop)
        elif not is_open and self.position:
            self.bars, self.peak = self.bars + 1, self.furthest(self.peak, data.High[-1], data.Low[-1])
            if self.bars == self.hold:
                self.trades[0].close()
            elif self.trail:
                self.trades[0].sl = self.furthest(self.trades[0].sl, self.away(self.trail, self.peak, -1))


def replayed(ticker, rows, side, **rules):
    trades = Backtest(rows, Trader, cash=1e9).run(side=side, **rules)["_trades"]
    for each in trades.itertuples():
        reason = "stop" if each.SL == each.Tag else "trail"
        if each.ExitBar - each.EntryBar == 2 * rules["hold"] - 1:
            reason = "hold"
        elif "target" in rules and side * (each.ExitPrice - each.TP) >= 0:
            reason = "target"
        # The home stores `atr_ratio` to six decimals.
        gain = approx(each.ReturnPct - 2 * COST, abs=1e-5 if "atr" in str(rules) else 1e-9)
        yield each.EntryTime.date(), ticker, each.ExitTime.date(), reason, gain


@pytest.fixture(scope="module")
def days(real_data, real_home):
    stocks, found = pd.read_parquet(real_data / "market/prices/stocks.parquet", filters=[("ticker", "in", TICKERS)]), {}
    hits = query(real_home, f"SELECT ticker, date FROM regime_snapshots WHERE {HIT}").to_pandas()
    for ticker, raw in stocks.astype({"date": "datetime64[ns]"}).groupby("ticker"):
        raw = raw.set_index("date").sort_index()
        bars = raw[["open", "high", "low", "close"]].mul(raw.adj_close / raw.close, axis=0).rename(columns=str.title)
        bars["atr"] = talib.ATR(bars.High, bars.Low, bars.Close, 14)
        bars["is_hit"] = bars.index.isin(hits.date[hits.ticker == ticker])
        bars = bars[FIRST:LAST]
        opens = bars.assign(High=bars.Open, Low=bars.Open, Close=bars.Open)
        found[ticker] = pd.concat([opens.shift(freq=OPEN), bars.shift(freq=CLOSE)]).sort_index()
    return found


@pytest.mark.filterwarnings("ignore:Some trades remain open", "ignore:DatetimeIndex.dayofweek")
@pytest.mark.parametrize("short", [False, True])
@pytest.mark.parametrize(
    "rules",
    [
        {"stop": "2%", "target": "3%", "hold": 3},
        {"stop": "2atr", "trail": "10%", "target": "20%", "hold": 20},
        {"trail": "1.5atr", "target": "2atr", "hold": 7},
    ],
    ids=str,
)
def test_each_trade_agrees_with_backtesting_py(real_home, days, rules, short):
    ours = open_home(real_home).backtest(where=HIT, start=FIRST, end=LAST, short=short, remember=False, **rules).trades
    theirs = [trade for ticker in TICKERS for trade in replayed(ticker, days[ticker], -1 if short else 1, **rules)]
    assert len(theirs) > 80
    assert {trade[3] for trade in theirs} == set(rules)
    assert ours.select("entry_date", "ticker", "exit_date", "exit_reason", "net_return").rows() == sorted(theirs)
