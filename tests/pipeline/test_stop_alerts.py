"""Stops and flickers through real runs, on bars that are flat at 100 but for the nights named here."""

import json
import os

import polars as pl
import pytest

from support.bars import sessions
from support.homes import configure, regimes, run
from support.operations import webhook

DAYS = list(sessions(90))
NIGHTS = DAYS[-6:]
# From the first night on: the close, or the low and the close.
PATHS = {
    "LONG": [100, 94, 93, 97, 99, 94],
    "SHORT": [100, 100, 106],
    "WICK": [100, 100, 100, (94, 99), 100],
    "LOTS": [100, 94, 94, 94, 94, 89],
    "PAST": [100],
    "ADDED": [100],
    "SLIP": [100],
    "SPLIT": [100, 100, 25],
    "FLICK": [100, 110, 100, 110],
}
BOOK = """ticker,shares,avg cost,stop
LONG,10,80,95
SHORT,-10,100,105
WICK,10,,95
LOTS,5,,95
LOTS,5,,90
PAST,10,,101
SPLIT,10,80,90
NOSUCH,1,,5
"""


def bars():
    rows = []
    for ticker, path in PATHS.items():
        calm = [100 + place % 3 / 2 for place in range(len(DAYS) - len(NIGHTS))]
        for date, bar in zip(DAYS, [*calm, *path, *[path[-1]] * len(NIGHTS)], strict=False):
            low, close = bar if isinstance(bar, tuple) else (bar * 0.995, bar)
            split = 4.0 * (ticker == "SPLIT" and date == NIGHTS[2])
            rows.append((ticker, date, close, close * 1.005, low, close, 1e6, split))
    names = ["ticker", "date", "open", "high", "low", "close", "volume", "split"]
    return pl.DataFrame(rows, names, orient="row", infer_schema_length=None)


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """The home, and what each night sent. Nights 3 and 4 are missed."""
    home, sent = tmp_path_factory.mktemp("stops") / "home", {}
    screen = "[screens.high]\nwhere = \"ticker = 'FLICK' AND close > 1.05 * lowest(close, 20) AND rsi > 0\"\n"
    with webhook() as hook:
        for night in (0, 1, 2, 5):
            rules = 'enters = "high"\nleaves = "high"' if night else ""
            configure(home, f'[portfolio]\nfile = "book.csv"\n{screen}[alerts]\nwebhook = "{hook.url}"\n{rules}')
            (home / "book.csv").write_text(BOOK + ("ADDED,1,,102\nSLIP,1,,96 GTC\n" if night == 5 else "SLIP,1,,95\n"))
            os.utime(home / "book.csv", (0, 0))
            run(home, bars(), as_of=NIGHTS[night])
            sent[night] = hook.bodies.pop() if hook.bodies else {"alerts": []}
    return home, sent


def news(alerts, kinds):
    return sorted((row["ticker"], row["kind"], row["price_date"]) for row in alerts if row["kind"].startswith(kinds))


def test_each_crossing_of_a_stop_is_told_once(nights):
    def stop(ticker, night):
        return ticker, "stop", str(NIGHTS[night])

    unread = "SLIP", "stop_unwatched", str(NIGHTS[5])
    assert {night: news(body["alerts"], "stop") for night, body in nights[1].items()} == {
        0: [("NOSUCH", "stop_unwatched", None), stop("PAST", 0)],
        1: [stop("LONG", 1), stop("LOTS", 1)],
        2: [stop("SHORT", 2)],
        5: [stop("ADDED", 5), stop("LONG", 5), stop("LOTS", 5), unread, stop("WICK", 3)],
    }
    assert nights[1][1]["text"].splitlines()[2:4] == [
        "Stop reached:",
        "• LONG stop 95.00, close 94.00, low 93.53, gain +17.5%",
    ]
    assert f"WICK stop 95.00, close 99.00 on {NIGHTS[3]}, low 94, last_close 100" in nights[1][5]["text"]


def test_a_flicker_is_not_told_and_an_entry_has_its_figures(nights):
    told = {
        night: [kind for _, kind, _ in news(body["alerts"], ("enters", "leaves"))] for night, body in nights[1].items()
    }
    assert {night: kinds for night, kinds in told.items() if kinds} == {1: ["enters"], 2: ["leaves"]}
    entry = nights[1][1]["alerts"][-1]
    assert (entry["close"], list(entry["figures"])) == (110, ["lowest(close, 20)", "rsi"])
    assert entry["figures"]["lowest(close, 20)"] == 100
    assert "Note: RSI's thresholds differ by regime" in nights[1][1]["text"]


def test_the_command_tells_what_was_sent_after_missed_nights(nights):
    home, sent = nights
    shown = regimes("alerts", "--home", home, "--date", NIGHTS[5], "--format", "json")
    assert json.loads(shown.out) == sent[5]["alerts"]
    assert "RSI's thresholds" in shown.err
