"""Alerts from night to night. The screen holds on chosen dates, so that what is due is known beforehand."""

import json
import shutil

import polars as pl
import pytest

from regimes.flows import steps
from support.bars import market, sessions
from support.homes import configure, query, regimes, run
from support.operations import webhook

DAYS = sessions(100)
BARS = market(*"ABCDEF", bars=100)
FIRST, SECOND, THIRD = DAYS[-3:]
SETTINGS = f"""
[screens.mine]
where = "ticker = 'A' OR (ticker IN ('B', 'C') AND date >= '{SECOND}') OR (ticker = 'D' AND date = '{FIRST}')"
[compute]
undo_runs = 2
[alerts]
enters = "mine"
leaves = "mine"
retries = 0
"""


@pytest.fixture(scope="module")
def backfilled(tmp_path_factory):
    home = tmp_path_factory.mktemp("alerts") / "home"
    with webhook() as receiver:
        configure(home, f'{SETTINGS}webhook = "{receiver.url}"')
        run(home, BARS, as_of=FIRST)
    assert receiver.bodies == []
    return home


@pytest.fixture
def home(backfilled, tmp_path):
    return shutil.copytree(backfilled, tmp_path / "home")


def news(receiver):
    return [sorted(f"{alert['kind']} {alert['ticker']}" for alert in body["alerts"]) for body in receiver.bodies]


def test_each_is_sent_once_through_a_crash_a_refusal_a_rerun_and_an_undo(home, monkeypatch):
    due = ["enters B", "enters C", "leaves D"]
    with webhook(503) as receiver:
        configure(home, f'{SETTINGS}urls = "{receiver.url.replace("http", "json")}"')
        with monkeypatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr(steps, "publish_draft", lambda *_: exit())
            run(home, BARS, as_of=SECOND)
        assert receiver.bodies == []
        assert run(home, as_of=SECOND).status == "published"
        assert "the next run tries again" in regimes("status", "--home", home).out
        run(home, as_of=SECOND)
        stored = query(home, "SELECT kind || ' ' || ticker FROM alerts WHERE date = $day ORDER BY 1", day=SECOND)
        assert stored.to_series().to_list() == due
        for _ in range(2):
            assert regimes("undo", "--yes", "--home", home).code == 0
        run(home, BARS, as_of=THIRD)
    refused, taken = (body["message"] for body in receiver.bodies)
    assert refused == taken
    assert "Left mine: D" in taken
    shown = json.loads(regimes("alerts", "--home", home, "--date", SECOND, "--format", "json").out)
    assert sorted(f"{row['kind']} {row['ticker']}" for row in shown) == due


def test_a_missed_bar_is_no_news_and_a_late_one_is_not_missed(home):
    with webhook() as receiver:
        configure(home, f'{SETTINGS}webhook = "{receiver.url}"')
        late = pl.col("ticker").is_in(["A", "C"]) & (pl.col("date") == SECOND)
        run(home, BARS.remove(late), as_of=SECOND, allow_partial=True)
        run(home, BARS, as_of=THIRD)
    assert news(receiver) == [["enters B", "leaves D"], ["enters C"]]


def test_a_mistyped_screen_fails_no_run(home):
    configure(home, '[alerts]\nenters = ["dipz"]')
    result = regimes("run", "--home", home, "--offline", "--direct", "--as-of", FIRST)
    assert (result.code, "did you mean dips" in result.err) == (0, True)
    assert "did you mean dips" in regimes("status", "--home", home).out


def test_the_market_and_followed_tickers(demo_home, monkeypatch):
    def alerts(changes):
        day, *change = query(demo_home, f"{changes} ORDER BY date DESC LIMIT 1").row(0)
        monkeypatch.setenv("REGIMES_ALERTS__TICKERS", json.dumps([(change[0] or "spy").lower(), "NOSUCH"]))
        result = regimes("alerts", "--home", demo_home, "--date", day, "--format", "json")
        assert "can raise no alert: NOSUCH" in result.err
        return change, [[row["ticker"], row["old_value"], row["new_value"]] for row in json.loads(result.out)]

    assert "no alerts are set" in regimes("alerts", "--home", demo_home).err
    monkeypatch.setenv("REGIMES_ALERTS__MARKET", "true")
    for changes in (
        "SELECT date, NULL, lag(market_regime) OVER (ORDER BY date) AS old, market_regime AS new "
        "FROM macro_snapshots QUALIFY old <> new",
        "SELECT date, ticker, previous_confirmed_regime AS old, confirmed_regime AS new "
        "FROM regime_steps WHERE old <> new",
    ):
        change, found = alerts(changes)
        assert change in found
