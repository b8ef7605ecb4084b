"""A German home is judged against the DAX, and says so."""

import datetime as dt
import json
import re
import shutil

import numpy as np
import polars as pl
import pytest

from regimes.core import compute_snapshots
from regimes.core.errors import BadInputError
from regimes.core.macro.known import MARKET_BARS, MacroFacts
from regimes.core.macro.snapshots import compute_macro
from regimes.core.method import Method
from regimes.core.symbols import is_likely_name
from regimes.tasks.pages.site.pages import PAGES
from regimes.tasks.settings import Settings
from support.bars import PRICES, market, where
from support.homes import configure, query, regimes, run
from support.pages import client_of

DAX, TICKER = "^GDAXI", pl.col("ticker")
BARS = market("AAA.DE", "BBB.DE", DAX, bars=270, exchange="XETR")
GERMANY = {"benchmark": DAX, "currency": "EUR", "exchange": "XETR"}
BACKTEST = ("backtest", "--where", "return_1d > 0", "--no-tradable")


@pytest.fixture(scope="module")
def german(tmp_path_factory):
    home = tmp_path_factory.mktemp("german") / "home"
    configure(home, "[scorecard]\nwalk_bars = 1000\n")
    run(home, BARS)
    return home


def closes(ticker):
    return BARS.filter(ticker=ticker)["close"].to_numpy()


def test_beta_and_alignment_are_against_the_benchmark_alone(german):
    own, index = closes("AAA.DE"), closes(DAX)
    slope = np.polyfit(*(each[-63:] / each[-64:-1] - 1 for each in (index, own)), 1)[0]
    rows = query(german, "FROM regime_snapshots WHERE ticker = 'AAA.DE' ORDER BY date")
    assert rows["beta"][-1] == pytest.approx(slope, abs=1e-4)
    moves = [(each[20:] / each[:-20] - 1)[-len(rows) :] for each in (own, index)]
    sides = [np.sign(move) * (abs(move) > 0.01) for move in moves]
    expected = np.where(sides[0] == sides[1], "aligned", np.where(sides[0] == -sides[1], "divergent", "mixed"))
    assert rows["cross_asset_alignment"].to_list() == expected.tolist()

    method, stock = Method(market=GERMANY), BARS.filter(ticker="AAA.DE")
    assert compute_snapshots(stock, method, benchmark=BARS.filter(ticker=DAX))["beta"][-1] == pytest.approx(
        slope, abs=1e-4
    )
    with pytest.raises(BadInputError, match="as `benchmark`"):
        compute_snapshots(stock, method, spy=stock)


def test_no_output_has_a_stray_spy_or_dollar(german):
    commands = ("scan", "divergent"), ("scan", "--list"), ("explain", "AAA.DE"), ("macro",), ("scorecard",), BACKTEST
    shown = {" ".join(command): regimes(*command, "--home", german).out for command in commands}
    with client_of(german) as client:
        for path in (*PAGES, "ticker/AAA.DE", "backtests?where=return_1d>0"):
            shown[f"/{path}"] = client.get(f"/{path}").raise_for_status().text
    stray = {
        name: re.findall(r".{0,40}(?:SPY|\$|[Dd]ollar volume|\{market\.).{0,40}", text) for name, text in shown.items()
    }
    assert {name: found for name, found in stray.items() if found} == {}
    assert "DAX, shaded by" in shown["/"] and "Strength against DAX" in shown["/ticker/AAA.DE"]
    assert "DAX" in shown[" ".join(BACKTEST)] and "dividends" not in shown[" ".join(BACKTEST)]
    assert "backdrop, which a run without --offline fetches: QQQ, VIX," in " ".join(shown["macro"].split())

    verdict = json.loads(regimes("macro", "--home", german, "--format", "json", "--from", "2023-12-01").out)
    assert (verdict["benchmark"], verdict["spy_direction"], verdict["changes"]["spy_return"]) == (DAX, "unknown", None)
    assert verdict["benchmark_direction"] != "unknown" and verdict["changes"]["benchmark_return"]


def test_only_the_benchmarks_bars_requeue_every_member(german, tmp_path):
    home = shutil.copytree(german, tmp_path / "home")
    assert not run(home, market("SPY", bars=100)).counts["snapshots"]
    days = BARS.filter(ticker=DAX)["date"]
    late = where(
        BARS.filter(ticker=DAX), pl.col("date") == days[-30], **{name: pl.col(name) * 1.001 for name in PRICES}
    )
    betas = "SELECT beta FROM latest_scan ORDER BY ticker"
    run(home, late)
    assert (query(home, betas)["beta"] != query(german, betas)["beta"]).all()


def test_a_missing_benchmark_is_named_with_its_likely_file(tmp_path):
    home, advice = tmp_path / "home", 'add "DAX" = "^GDAXI" under [universe.renames]'
    run(home, BARS.filter(pl.col("date") > dt.date(2023, 9, 1)).with_columns(TICKER.replace(DAX, "DAX")))
    for command in (("status",), ("explain", "AAA.DE"), ("scorecard", "--risk"), BACKTEST):
        assert advice in " ".join(regimes(*command, "--home", home).out.split()), command
    assert advice in " ".join(regimes("scan", "--where", "benchmark_close > 0", "--home", home).err.split())
    assert [is_likely_name(name, "^NSEI") for name in ("NSEI", "NIFTY", "NIFTY_50", "DAX")] == [True] * 3 + [False]


def test_the_dax_alone_reads_risk_off_in_march_2020(real_data):
    bars = pl.read_parquet(real_data / "market/prices/context.parquet").filter(ticker=DAX)
    facts = MacroFacts(bars.select(MARKET_BARS.names()).cast(MARKET_BARS))
    rows = compute_macro(facts, dt.date(2020, 3, 9), dt.date(2020, 3, 27), Settings().in_market(**GERMANY)).snapshots
    assert set(rows["market_regime"]) == {"risk_off"}
