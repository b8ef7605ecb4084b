"""Moves and doubt, through real runs: prices are scaled from a day on, so that each move is known beforehand."""

import datetime as dt
import json
import shutil

import polars as pl
import pytest

from regimes.flows import alerting
from regimes.tasks.queries.alerts import alerts_between
from regimes.tasks.queries.published import read_published
from regimes.tasks.warehouse.database import Database
from support.bars import sessions
from support.homes import configure, day, query, regimes, run
from support.operations import webhook

DAYS = list(sessions(130))
FIRST, MISSED, SECOND, THIRD = DAYS[100], DAYS[101], DAYS[102], DAYS[-1]


def bars_of(ticker, jumps, days=DAYS):
    """Near 100, and exactly 100 before its jumps on every day that matters here."""
    level = pl.Series([100.0 + (day < FIRST) * (place % 3) / 2 for place, day in enumerate(days)])
    for start, factor in jumps.items():
        level *= pl.Series([factor if day >= start else 1.0 for day in days])
    prices = {"open": level, "high": level * 1.01, "low": level * 0.99, "close": level}
    return pl.DataFrame({"ticker": ticker, "date": days, **prices, "volume": 1e6})


def test_moves_and_doubt_arrive_despite_missed_nights_halts_a_broken_rule_and_a_kill(tmp_path, monkeypatch):
    home = tmp_path / "home"
    bars = pl.concat(
        [
            bars_of("HELD", {MISSED: 0.74, SECOND: 1.25}),
            bars_of("HALF", {SECOND: 0.5}),
            bars_of("HALT", {SECOND: 0.8}, DAYS[:79] + DAYS[102:]),
            bars_of("LATE", {MISSED: 1.15}),
            bars_of("YOUNG", {SECOND: 0.88, DAYS[105]: 1.5}, DAYS[90:]),
            bars_of("NEW", {SECOND: 0.25}, DAYS[90:]),
            bars_of("OTHER", {SECOND: 0.6}),
        ]
    )
    with webhook() as hook:
        configure(
            home,
            '[portfolio]\nfile = "held.csv"\n[screens.high]\nwhere = "close > 65"\n[screens.broken]\nwhere = "nope"\n'
            '[screens.clean]\nwhere = "doubt IS NULL"\n'
            f'[alerts]\nwebhook = "{hook.url}"\nholdings = true\ntickers = ["HALF", "HALT", "LATE", "YOUNG", "NEW"]\n'
            'leaves = ["high", "clean", "broken"]\nwatchlist = "lost.txt"\nrisk_jump = 99',
        )
        (home / "held.csv").write_text("ticker,shares\nHELD,10\n")
        run(home, bars, as_of=FIRST)
        run(home, bars.remove(pl.col("ticker") == "LATE"), as_of=SECOND, allow_partial=True)
        with monkeypatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr(alerting, "send_digest", lambda *_: exit())
            run(home, bars, as_of=SECOND)
        run(home, bars, as_of=THIRD)
    first, last = (
        [line for line in body["text"].splitlines() if "regime" not in line and "(was " not in line]
        for body in hook.bodies
        if body["status"] == "alerts"
    )
    doubt = f"(in doubt: possible split on {SECOND})"
    assert first == [
        f"{SECOND}, against {FIRST}:",
        f"Moved: NEW -75.0% to 25.00 {doubt}, HALF -50.0% to 50.00 {doubt}, HELD -26.0% to 74.00 on {MISSED}, "
        "HELD +25.0% to 92.50, HALT -20.0% to 80.00, YOUNG -12.0% to 88.00",
        "Came into doubt:",
        f"• HALF close 50.00, return_1d -50.0% {doubt}",
        f"• NEW close 25.00 {doubt}",
        f"No longer ranked in high: HALF close 50.00 {doubt}",
        f"Left clean: HALF close 50.00 {doubt}",
        "Left high: OTHER close 60.00",
    ]
    assert last == [
        f"{SECOND}, from late or corrected data:",
        f"Moved: LATE +15.0% to 115.00 on {MISSED}",
        f"{THIRD}, against {SECOND}:",
        f"Moved: YOUNG +50.0% to 132.00 on {DAYS[105]}",
    ]
    stored = query(
        home, "SELECT kind, doubt, doubt_date FROM alerts WHERE ticker = 'HALF' AND kind <> 'confirmed_regime'"
    )
    kinds = ("move", "doubt", "leaves_in_doubt", "leaves")
    assert set(stored.rows()) == {(kind, "possible_split", SECOND) for kind in kinds}
    problems = next(body["text"] for body in hook.bodies if body["status"] == "alerts_failed")
    assert "nope" in problems and "lost.txt" in problems


def test_a_market_alert_says_when_most_votes_are_missing_or_spy_is_in_doubt(tmp_path, demo_home, monkeypatch):
    monkeypatch.setenv("REGIMES_ALERTS__MARKET", "true")
    shutil.copy(demo_home / "regimes.duckdb", tmp_path)
    turns = "SELECT date FROM macro_snapshots QUALIFY market_regime <> lag(market_regime) OVER (ORDER BY date)"
    turn = query(tmp_path, turns)["date"].max()
    for share, is_said in ((0.5, False), (0.85, True)):
        with Database(tmp_path / "regimes.duckdb") as db:
            db.execute(
                "UPDATE macro_snapshots SET missing_vote_share = $share WHERE date = $day", share=share, day=turn
            )
        said = regimes("alerts", "--home", tmp_path, "--date", turn).out
        assert "Market: " in said
        assert (f"; most votes missing: {share:.0%})" in said) is is_said
        turns = regimes("macro", "--home", tmp_path, "--from", turn - dt.timedelta(30)).out
        assert " ".join(turns.split()).count("with most votes missing") == is_said
    with Database(tmp_path / "regimes.duckdb") as db:
        # Outside the universe it has no label to carry the mark.
        db.execute("DELETE FROM regime_snapshots WHERE ticker = 'SPY'")
        marking = "UPDATE prices SET bar_doubt = 'possible_split', doubt_lag = 0 WHERE ticker = 'SPY' AND date = $day"
        db.execute(marking, day=turn)
    said = regimes("alerts", "--home", tmp_path, "--date", turn).out
    assert f"85%; SPY in doubt: possible split on {turn})" in said
    for asked, is_said in ((turn, True), (turn - dt.timedelta(1), False)):
        assert ("possible_split" in regimes("macro", "--home", tmp_path, "--date", asked).out) is is_said


def test_every_real_fall_alerts(real_home, real_data, monkeypatch):
    since, last = day("2019-03-08"), day("2024-03-08")
    files = (pl.read_parquet(real_data / f"market/prices/{name}.parquet") for name in ("stocks", "etfs"))
    bars = pl.concat(each.select("ticker", "date", "adj_close").drop_nulls() for each in files)
    is_fall = pl.col("adj_close").pct_change().over("ticker").round(6) < -0.1
    falls = bars.filter(is_fall, pl.col("date").is_between(since, last, "right")).select("ticker", "date")
    monkeypatch.setenv("REGIMES_ALERTS__TICKERS", json.dumps(list(set(bars["ticker"]))))
    with read_published(real_home) as published:
        moves = alerts_between(published, since, published, last).rows.filter(kind="move")
    assert len(falls) == 835
    assert set(falls.rows()) <= set(moves.select("ticker", "price_date").rows())
    assert 2.5 * 5 <= moves["ticker"].value_counts()["count"].median() <= 3.5 * 5
    assert "NYCB -25.9% to 3.55" in regimes("alerts", "--home", real_home, "--date", "2024-03-01").out
