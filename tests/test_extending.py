"""Follows the examples of docs/architecture.md in a copy of the source."""

import os
import re
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from regimes import core
from regimes.core.symbols import CONTEXT
from support.bars import PRICES, market, sessions
from support.homes import configure, query, regimes, regimes_process, run, table

PAGE = (Path(__file__).parents[1] / "docs/architecture.md").read_text()


def run_with_the_example(title, home, *flags):
    section = PAGE.partition(f"### {title}")[2].partition("\n##")[0]
    package = home.parent / "source/regimes"
    file, code = re.search(r"Save\sthis as `(.+?)`:\s+```python\n(.*?)```", section, re.DOTALL).groups()
    folder = file.partition("/")[0]
    shutil.copytree(Path(core.__file__).parents[1] / folder, package / folder)
    (package / file).write_text(code)
    line, name, file = re.search(r"add the line `(.+?)` to `(.+?)` in `(.+?)`", section).groups()
    registered = re.sub(
        rf"({name} = \(\n.*?\n)\)", rf"\1    {line}\n)", (package / file).read_text(), count=1, flags=re.DOTALL
    )
    (package / file).write_text(registered)
    if settings := re.search(r"```toml\n(.*?)```", section, re.DOTALL):
        configure(home, settings[1])
    path = os.pathsep.join(filter(None, [str(package.parent), os.environ.get("PYTHONPATH")]))
    result = regimes_process("run", "--direct", "--home", home, *flags, env={"PYTHONPATH": path}, cwd=home.parent)
    assert result.code == 0, result.err
    return {"env": os.environ | {"PYTHONPATH": path}, "cwd": home.parent}


def test_an_indicator_is_one_file_and_one_line(tmp_path):
    home, bars = tmp_path / "home", market("AAA", "^VIX", bars=150)
    run(home, bars, as_of=sessions(150)[-1])
    before = table(home, "regime_snapshots")

    run_with_the_example("An indicator", home, "--offline")

    after = table(home, "regime_snapshots")
    assert_frame_equal(after.drop("week_return", "in_fear"), before)
    assert table(home, "label_revisions").is_empty()
    close, vix = (bars.filter(ticker=ticker)["close"].to_numpy() for ticker in ("AAA", "^VIX"))
    week = close[60:] / close[55:-5] - 1
    is_fear = np.array([vix[bar] > vix[bar - 20 : bar + 1].mean() for bar in range(60, 150)])
    expected = np.select([~is_fear, week < 0], [None, "falls"], "holds").tolist()
    assert set(expected) == {None, "falls", "holds"}
    assert after.filter(ticker="AAA")["in_fear"].to_list() == expected
    np.testing.assert_allclose(after.filter(ticker="AAA")["week_return"], week, atol=1e-6)

    described = query(home, "FROM data_dictionary WHERE table_name = 'latest_scan'")
    assert described.filter(pl.col("column_name").is_in(["week_return", "in_fear"]))[:, -2:].rows() == [
        ("fraction", None),
        (None, ["falls", "holds"]),
    ]
    scan = regimes("scan", "--columns", "ticker,week_return", "--format", "csv", "--home", home)
    assert f"AAA,{round(week[-1], 6)}" in scan.out


def test_a_voter_is_one_file_and_one_line(tmp_path):
    home, days, spreads = tmp_path / "home", sessions(70), tmp_path / "BAMLH0A0HYM2.csv"
    pl.DataFrame({"observation_date": days, "BAMLH0A0HYM2": [4.0] * 67 + [5.0] * 3}).write_csv(spreads)
    run(home, market("AAA", bars=70), macro=[spreads], as_of=days[-1])

    with_it = run_with_the_example("A macro voter", home, "--offline")

    asked_for = "from regimes.tasks.sources.fred import DEFAULT_SERIES; print(*DEFAULT_SERIES)"
    assert b"BAMLH0A0HYM2" in subprocess.check_output([sys.executable, "-c", asked_for], **with_it).split()

    # The spread widens three days from the end, and is public a day later.
    rows = table(home, "macro_snapshots").tail(3)
    assert rows["credit_spread_direction", "risk_score"].rows() == [("flat", 0), ("up", -0.2), ("up", -0.2)]
    assert rows["macro_headwinds"][-1].to_list() == [f"Credit spread up: +1.00 points ({days[-2]})"]
    assert table(home, "macro_inputs")["input", "value", "freshness"].row(-1) == ("BAMLH0A0HYM2", 5, "fresh")
    assert "credit_spread_direction" not in table(home, "label_revisions")["label"]
    described = table(home, "data_dictionary").filter(table_name="macro_snapshots")
    comment = described.filter(column_name="credit_spread_direction")["comment"].item()
    assert comment == "The high-yield spread over 20 trading days: up, down, flat or unknown."


def test_a_source_is_one_file_and_one_line(tmp_path):
    home, days, bars = tmp_path / "home", sessions(70), market("AAA", *CONTEXT, bars=70)
    with sqlite3.connect(tmp_path / "prices.sqlite") as ledger:
        ledger.execute("CREATE TABLE bars (ticker, date, open, high, low, close, volume)")
        rows = bars.select("ticker", pl.col("date").cast(pl.String), *PRICES, "volume").rows()
        ledger.executemany("INSERT INTO bars VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
    # With files for the other datasets, no provider on the web is asked.
    series, news = tmp_path / "DGS10.csv", tmp_path / "news.csv"
    pl.DataFrame({"observation_date": days, "DGS10": 4.0}).write_csv(series)
    news.write_text(f"date,headline\n{days[-1]},Stocks rise\n")
    run_with_the_example("A source", home, "--tickers", "AAA", "--as-of", days[-1], "--macro", series, "--news", news)

    stored = query(home, "SELECT date, close, source FROM prices WHERE ticker = 'AAA' ORDER BY date")
    assert stored.rows() == [(*row, "ledger") for row in bars.filter(ticker="AAA").select("date", "close").rows()]
    assert table(home, "regime_snapshots").filter(ticker="AAA")["date"].to_list() == days[60:].to_list()
