"""Seeded, nested screens, on a market with dividends, splits, a halt, a young ticker and a thin one."""

import json
import random

import pandas as pd
import polars as pl
import pytest
from pytest import approx

from regimes.tasks.queries.alerts import alerts_on
from regimes.tasks.queries.backtest.question import backtest
from regimes.tasks.queries.published import read_published
from regimes.tasks.queries.scan.day_scan import day_scan
from regimes.tasks.queries.scan.search import scan_universe
from regimes.tasks.queries.study.question import study
from support.bars import PRICES, market, scaled, sessions, where
from support.homes import configure, query, run
from support.plain_screens import as_seen_on, evaluate

DAYS = sessions(200)
DAY, LATER_SPLIT = DAYS[170], DAYS[185]
TICKER, DATE = pl.col("ticker"), pl.col("date")
NAMES = ("A", "B", "C", "D", "HALTED", "PAYS", "SPLITS", "THIN", "YOUNG", "SPY")
DIVIDENDS = {"PAYS": (60, 150, 165, 170, 180), "SPLITS": (160, 190), "SPY": (163, 178)}


class Draw:
    """Each is a figure or a condition that no split changes, apart from `price`."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def one(self, depth, plain, nested):
        text = self.random.choice(nested if depth else plain)
        parts = {"P": self.price, "N": self.number, "C": self.condition, "V": self.volume}
        fill = lambda each: parts[each](depth - 1) if each in parts else each  # noqa: E731
        return "".join(str(self.random.choice((2, 3, 5, 9, 20))) if each == "#" else fill(each) for each in text)

    def price(self, depth):
        looks_back = [f"{name}(P, #)" for name in ("ago", "sma", "ema", "highest", "lowest")]
        return self.one(depth, PRICES, [*looks_back, "(P + P) / 2", "(P + stdev(P, #))", "close"])

    def volume(self, depth):
        return self.one(depth, ["volume"], ["sma(V, #)", "ago(V, #)", "ema(V, #)", "lowest(V, #)"])

    def number(self, depth):
        nested = ["(P / P)", "(V / V)", "(sma(N, #) / N)", "(ago(N, #) / N)", "(rank_of(N) / 50)", "(ema(N, #) / N)"]
        return self.one(depth, ["(rsi / 50)", "(adx / 20)", "(close / open)"], nested)

    def condition(self, depth):
        nested = [
            "P > P", "P - P <= 0", "V > V", "N > N", "crosses_above(P, P) or N > 1", "not crosses_below(N, N) and C",
            "(C) and (C)", "(C) or (C)", "times(C, #) >= 2", "ago(C, #)", "sma(P * V, #) > 1.2e8",
            "P / benchmark_close > sma(P / benchmark_close, #)",
        ]  # fmt: skip
        return self.one(depth, ["close > open", "rsi > 50"], nested)


SCREENS = {f"drawn-{seed}": Draw(seed).condition(3 + seed % 2) for seed in range(12, 26)}
SCREENS["market"] = "rsi / 50 + risk_score > 1 + ago(risk_score, 9)"
FIGURES = [draw(3) for seed in range(12) for draw in (Draw(seed).price, Draw(seed).number)]
FIGURES += ["ln(close) - ema(ln(low), 9)", "stdev(ln(close), 20)", "ago(2 * ln(close * volume), 12)"]
# Only a scan takes these.
FIGURES += [
    "times(close > 95, 20)",
    "sma(close - 100, 20)",
    "stdev(close + volume / 1e6, 9)",
    "ago(benchmark_close, 9)",
]


def delivered(last):
    """As a vendor would give them on that day: in its shares, with closes adjusted for the dividends so far."""
    bars = market(*NAMES, bars=200, seed=5).with_columns(pl.col(PRICES).round(1), split=0.0, dividend=0.0)
    bars = bars.remove((TICKER == "HALTED") & DATE.is_between(DAYS[128], DAYS[167]))
    bars = scaled(bars.remove((TICKER == "YOUNG") & (DATE < DAYS[105])), 1, TICKER == "THIN", volume=1e-4)
    if last >= LATER_SPLIT:
        bars = scaled(bars, 1 / 3, TICKER.is_in(["SPLITS", "SPY"]), volume=3)
        bars = where(bars, TICKER.is_in(["SPLITS", "SPY"]) & (DATE == LATER_SPLIT), split=3.0)
    bars = bars.filter(DATE <= last).with_columns(adj_close="close")
    for ticker, days in DIVIDENDS.items():
        for day in (day for day in DAYS[list(days)] if day <= last):
            bars = where(bars, (TICKER == ticker) & (DATE < day), adj_close=pl.col("adj_close") * 0.97)
    return bars.drop("dividend")


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    """On the day, and after later bars, dividends and a split. On that day alone, each match enters `NAME-today`."""
    folder, today = tmp_path_factory.mktemp("drawn"), f"date = '{DAY}'"
    screens = SCREENS | {f"{name}-today": f"({text}) AND {today}" for name, text in SCREENS.items()}
    toml = "".join(f"[screens.{name}]\nwhere = {json.dumps(text)}\n" for name, text in screens.items())
    for name, last in (("then", DAY), ("later", DAYS[-1])):
        run(folder / name, delivered(last), as_of=last)
        configure(folder / name, f"{toml}[alerts]\nenters = {json.dumps([f'{name}-today' for name in SCREENS])}")
    with read_published(folder / "then") as then, read_published(folder / "later") as later:
        yield then, later


@pytest.fixture(scope="module")
def plain(homes):
    """The value of a text on the day, by ticker."""
    stored = query(homes[0].home.root, "SELECT ticker, date, rsi, adx, is_liquid FROM member_snapshots").to_pandas()
    macro = query(homes[0].home.root, "SELECT date, risk_score FROM macro_snapshots").to_pandas()
    bars = as_seen_on(delivered(DAY).to_pandas().merge(stored, how="left").merge(macro, how="left"), DAY)
    bars["is_ranked"], is_the_day = bars["is_liquid"].eq(True), bars["date"] == pd.Timestamp(DAY)
    assert bars.loc[is_the_day & ~bars["is_ranked"], "ticker"].to_list() == ["THIN"]
    return lambda text: evaluate(text, bars)[is_the_day].set_axis(bars["ticker"][is_the_day])


def test_every_use_finds_what_pandas_does_on_the_day_and_later(homes, plain):
    expected = {name: set(plain(text).loc[lambda holds: holds == 1].index) for name, text in SCREENS.items()}
    assert sum(0 < len(found) < len(NAMES) for found in expected.values()) > 2 / 3 * len(SCREENS)
    then, later = homes
    on_the_dashboard, alerts = day_scan(later, DAY).screens, alerts_on(later, DAY).rows
    for name, tickers in expected.items():
        traded = backtest(later, name, start=DAYS[168], end=DAYS[173], hold=1, remember=False).trades
        found = {
            "a scan then": scan_universe(then, where=SCREENS[name]).rows["ticker"],
            "a scan later": scan_universe(later, name, date=DAY).rows["ticker"],
            "the dashboard": on_the_dashboard[name].tickers,
            "an alert": alerts.filter(screen=f"{name}-today")["ticker"],
            "a backtest": traded.filter(signal_date=DAY)["ticker"],
            "a study": study(later, name, by="ticker", start=DAY, end=DAY, remember=False).outcomes["ticker"],
        }
        assert {use: set(each) for use, each in found.items()} == dict.fromkeys(found, tickers), SCREENS[name]


def test_the_figures_are_those_of_pandas(homes, plain):
    shown = scan_universe(homes[0], columns=["ticker", *FIGURES]).rows.to_pandas().set_index("ticker")
    assert shown.notna().to_numpy().mean() > 0.8
    for text in FIGURES:
        assert shown[text].astype(float).to_dict() == approx(plain(text).to_dict(), rel=1e-7, nan_ok=True), text


def test_a_backtest_over_all_history_finds_each_days_scan(homes):
    text = "times(close * volume > 1.1e8, 9) >= 5 AND ema(close, 9) > ago(sma(low, 5), 3) AND ago(rank_of(rsi), 2) > 20"
    traded = backtest(homes[1], where=text, hold=1, remember=False).trades
    for day in DAYS[[100, 150, 165, 169, 170]]:
        scanned = scan_universe(homes[0], where=text, date=day).rows["ticker"]
        assert set(traded.filter(signal_date=day)["ticker"]) == set(scanned) != set()
