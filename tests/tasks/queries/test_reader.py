import datetime as dt
import json
import re
import warnings
from pathlib import Path

import polars as pl
import pytest

from regimes.core.errors import BadInputError
from regimes.core.findings import Finding, Kind
from regimes.tasks.queries import StaleDataWarning, open_home
from support.bars import market, sessions
from support.homes import day, regimes, run

pytestmark = pytest.mark.usefixtures("demo")


def asked(question, *arguments, **options):
    """The answer, and the findings that it warned of."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        answer = question(*arguments, **options)
    return answer, [each.message.finding for each in caught if each.category is StaleDataWarning]


def test_the_manuals_example_runs(demo_home):
    page = (Path(__file__).parents[3] / "docs/sql.md").read_text(encoding="utf-8")
    examples = [code for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "open_home" in code]
    defined = {}
    asked(exec, "".join(examples).replace('"regimes-demo"', repr(str(demo_home))), defined)
    assert defined["training"]["date"].min() == day("2023-01-03")
    assert set(defined["leaders"]["regime"]) == {"trending_up"}
    assert defined["history"]["date"][[0, -1]].to_list() == [day("2024-01-02"), day("2024-12-31")]
    assert len(defined["history"]) == len(defined["macro"].filter(pl.col("date").dt.year() == 2024)) == 252


def test_a_history_warns_of_old_doubt_within_its_span(real_home):
    def doubted(**span):
        findings = asked(open_home(real_home).history, "MARA", **span)[1]
        return [each.days for each in findings if each.kind is Kind.POSSIBLE_SPLIT]

    assert (doubted(), doubted(start="2015-01-01")) == ([(day("2013-02-05"),)], [])


def test_the_frames_are_the_published_rows(demo_home, demo):
    home = open_home(demo_home)
    flags = ["--date", "2024-03-08", "--where", "rsi > 50", "--sector", "energy", "--columns", "ticker,rsi"]
    printed = json.loads(regimes("scan", "--home", demo_home, "--format", "json", *flags).out)
    found = home.scan(date="2024-03-08", where="rsi > 50", sectors="energy", columns=["ticker", "rsi"])
    assert [row | {"is_out_of_date": False} for row in found.to_dicts()] == printed != []

    history, findings = asked(home.history, "sim-ene5")
    labels = demo.db.frame("FROM regime_snapshots WHERE ticker = 'SIM-ENE5' ORDER BY date")
    assert history.select(labels.columns).equals(labels)
    closes = dict(demo.db.rows("SELECT date, close FROM prices WHERE ticker = 'SIM-ENE5'"))
    assert history["close"].to_list() == [closes.get(date) for date in labels["date"]]
    assert findings == [Finding(Kind.STALE_TICKER, ("SIM-ENE5",), day("2025-06-25"))]

    macro, findings = asked(home.macro_history)
    assert macro.equals(demo.db.frame("FROM macro_snapshots ORDER BY date"))
    assert findings == [Finding(Kind.OVERDUE_INPUTS, ("PCEPI",))]
    assert [str(problem) for problem in home.status().problems] == ["overdue inputs: PCEPI"]


def test_a_reader_warns_of_old_labels_and_sees_a_new_run(tmp_path):
    bars, (thursday, friday) = market("AAA", bars=70), sessions(2)
    run(tmp_path / "home", bars, as_of=thursday)
    with open_home(tmp_path / "home") as home:
        old = Finding(Kind.OUT_OF_DATE, known=thursday)
        for question, *arguments in ([home.history, "AAA"], [home.sql, "SELECT 1"]):
            assert asked(question, *arguments)[1] == [old]
        for question in (home.scan, home.macro_history):
            assert asked(question)[1] == [old, Finding(Kind.NO_BENCHMARK, values={"benchmark": "SPY"})]
        assert asked(home.history, "AAA", end=thursday)[1] == []
        assert asked(home.history, "AAA", end=friday)[1] == [
            Finding(Kind.OUT_OF_DATE, (), thursday, friday, case="day")
        ]
        run(tmp_path / "home", bars, as_of=friday)
        history, findings = asked(home.history, "AAA", end=friday)
    assert (history["date"][-1], findings) == (friday, [])


def test_bad_questions_are_refused(demo_home, tmp_path):
    with pytest.raises(BadInputError, match="nothing is published"):
        open_home(tmp_path)
    home = open_home(demo_home)
    with pytest.raises(BadInputError, match="did you mean SPY"):
        home.history("SPYY")
    with pytest.raises(BadInputError, match="its first bar is on"):
        home.history("SPY", end=dt.date(1990, 1, 1))
    with pytest.raises(BadInputError, match="only reads"):
        home.sql("DROP TABLE prices")
    with pytest.raises(BadInputError, match="one of 5, 21, 63"):
        home.scorecard(horizon=10)
    with pytest.raises(BadInputError, match="valid date"):
        home.scan(date="8 March")
