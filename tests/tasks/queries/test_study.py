"""Studies of the demo, against plain loops over its prices."""

import io
import json
import math
import re
import shutil
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import fmean

import polars as pl
import pytest
from pytest import approx

from regimes.core.errors import BadInputError
from regimes.tasks.queries import open_home
from regimes.tasks.queries.study.question import study
from regimes.tasks.queries.typed import typed_study
from support.backtests import cautions
from support.homes import day, query, regimes

FIRST, LAST = day("2021-09-01"), day("2025-02-14")
TICKERS = "ticker LIKE 'SIM-TEC%'"


def followed(closes, regimes, at):
    found = {
        f"forward_return_{n}": closes[at + 1 + n] / closes[at + 1] - 1 for n in (5, 21, 63) if at + 1 + n < len(closes)
    }
    if len(month := closes[at : at + 22]) == 22:
        found["forward_volatility_21"] = math.sqrt(252 * fmean(math.log(b / a) ** 2 for a, b in pairwise(month)))
        found["forward_fall_21"] = min(month[1:]) / month[0] - 1
    for n in (n for n in (5, 21) if at + n < len(closes)):
        kinds = ("trending_up", "trending_down", "mean_reverting", "volatile", "sideways")
        found |= {(n, kind): regimes[at + n] == kind for kind in kinds}
    return found


def test_a_study_equals_plain_loops_over_the_prices_up_to_its_end(demo):
    macro = demo.db.frame("SELECT date, vix, market_regime FROM macro_snapshots").rows_by_key("date", unique=True)
    sql = f"FROM prices JOIN regime_snapshots USING (ticker, date) WHERE {TICKERS} AND date <= $last ORDER BY date"
    matches = defaultdict(list)
    for bars in demo.db.frame(sql, last=LAST).partition_by("ticker"):
        closes, labels, days = (bars[name].to_list() for name in ("adj_close", "regime", "date"))
        outcomes = {at: followed(closes, labels, at) for at, date in enumerate(days) if date >= FIRST}
        usual = {
            name: fmean(each[name] for each in outcomes.values() if name in each) for name in outcomes[min(outcomes)]
        }
        for at, each in outcomes.items():
            vix, verdict = macro[days[at]]
            # Prices within a millionth are equal.
            if vix > 15 and closes[at] > 1.000001 * fmean(closes[at - 9 : at + 1]):
                for name, value in each.items():
                    matches[verdict, name].append((value, usual[name]))
    expected = {
        key: approx((len(rows), *map(fmean, zip(*rows, strict=True))), abs=1e-9) for key, rows in matches.items()
    }

    where = [TICKERS, "vix > 15 AND close > sma(close, 10)"]
    found = study(demo, where=where, by="market_regime", start=FIRST, end=LAST, remember=False)
    means = {row[:2]: row[2:] for row in found.outcomes["market_regime", "outcome", "rows", "mean", "usual"].rows()}
    odds = {(value, (bars, regime)): tuple(rest) for value, bars, regime, *rest in found.odds.rows()}
    assert len(expected) == 4 * 15 and means | odds == expected
    assert found.outcomes["difference"].to_list() == approx(
        (found.outcomes["mean"] - found.outcomes["usual"]).to_list(), abs=1e-9
    )


def test_the_manuals_sql_gives_the_mean_and_the_usual(demo):
    manual = (Path(__file__).parents[3] / "docs/studies.md").read_text(encoding="utf-8")
    (sql,) = re.findall(r"```sql\n(.*?)```", manual, re.DOTALL)
    found = study(demo, where="regime = 'volatile' AND vix > 20", remember=False).outcomes
    ours = found.filter(outcome="forward_volatility_21").select("rows", "mean", "usual").row(0)
    assert ours[0] > 100 and ours == approx(query(demo.home.root, sql).row(0))


def test_a_study_tells_of_the_overdue_inputs_that_its_matches_read(demo):
    overdue = "FROM macro_snapshots WHERE date >= $first AND list_contains(overdue_inputs, 'PCEPI')"
    days = demo.db.value(f"SELECT count(*) {overdue} AND isodow(date) = 1", first=LAST)
    said = [
        cautions(study(demo, where=["ticker = 'SPY' AND isodow(date) = 1", where], start=LAST, remember=False))
        for where in ("pce_yoy > 0", "risk_score < 2", "cpi_yoy > 0", "pce_yoy > 99")
    ]
    assert ["overdue" in each for each in said] == [True, True, False, False]
    assert f"On {days} of these days the market's row had an overdue input: PCEPI." in said[0]


def test_a_study_tells_of_its_own_days_and_of_those_unknown(demo):
    ticker = demo.db.value("SELECT ticker FROM member_snapshots GROUP BY 1 ORDER BY min(date) DESC, 1")
    sql = "SELECT date, return_12m FROM member_snapshots WHERE ticker = $ticker AND is_trading ORDER BY date"
    days = demo.db.frame(sql, ticker=ticker)
    where = f"ticker = '{ticker}' AND return_12m > -1 AND (doubt = 'repaired' OR rsi > 0)"
    found = study(demo, where=where, by="round(rsi / 20) * 0.1", remember=False)
    assert f"{days['date'][0]} to {days['date'][-1]}:" in found.title()
    assert found.unknown_share == approx(days["return_12m"].is_null().mean(), abs=1e-4) and found.unknown_share
    assert 0.3 in found.outcomes[found.by].to_list()


def test_a_small_difference_gets_the_digits_that_show_it_and_too_few_its_reason(demo):
    found = study(demo, where="ticker = 'SPY' AND rsi > 50", start=LAST, remember=False)
    figures = {"mean": 0.00413, "usual": 0.00411, "difference": 2e-5, "difference_low": 4e-6, "difference_high": 4e-5}
    verdicts = pl.Series(["higher", "no evidence", "too few", "no evidence", "no evidence"])
    outcomes = found.outcomes.with_columns(**figures, rows=99, episodes=8, verdict=verdicts)
    said = replace(found, outcomes=outcomes).verdict()
    assert "0.4130% against 0.4110%" in said and "Too few to judge the 63-bar return: the days that met" in said


def test_a_number_is_split_into_fifths_and_the_unknown(demo):
    found = study(demo, where=TICKERS, by="return_12m", remember=False).outcomes.filter(outcome="forward_return_5")
    *bands, unknown = found["return_12m"]
    ends = [float(end) for band in bands for end in band.split(" to ")]
    low, high = demo.db.frame(f"SELECT min(return_12m), max(return_12m) FROM member_snapshots WHERE {TICKERS}").row(0)
    assert unknown is None and len(bands) == 5 and ends == sorted(ends)
    assert (ends[0], ends[-1]) == approx((low, high), rel=5e-3)
    assert found["rows"][:5].to_list() == approx([found["rows"][:5].mean()] * 5, rel=0.03)


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ({"where": "ticker = 'SPY'"}, "so they are the usual"),
        ({"where": "date BETWEEN '2022-03-01' AND '2022-05-31'"}, "1 separate episode, and a verdict needs 6"),
        ({"where": "vix > 1000", "by": "rsi"}, "No ticker met this"),
        ({"where": "date = '2025-06-30'"}, "nothing has followed"),
    ],
)
def test_no_verdict_and_why(demo, asked, said):
    found = study(demo, **asked, remember=False)
    assert said in found.verdict() and not found.outcomes["difference_low"].count()


@pytest.mark.parametrize(
    ("where", "by", "said"),
    [
        ("", None, "name a screen"),
        ("close > 10", None, "look ahead"),
        ("", "close", "look ahead"),
        ("", "forward_fall_21", "looks ahead"),
        ("", "date", "takes 200 values"),
        ("", "regime, sector", "one column"),
        ("", "stale_inputs", "this is a list"),
        ("", "repeat(ticker, 9)", "not among the functions"),
        ("vix > (SELECT 1)", "regime", "no subquery"),
    ],
)
def test_what_is_refused(demo, where, by, said):
    with pytest.raises(BadInputError, match=said):
        typed_study(demo, None, where, by, remember=False)


def test_the_command_prints_each_form_and_counts_tries_with_backtests(demo_home, tmp_path):
    home = shutil.copytree(demo_home, tmp_path / "home", ignore=shutil.ignore_patterns("backtests.jsonl"))
    asked = ("study", "--home", home, "--where", TICKERS, "--by", "regime")
    table = regimes(*asked).out
    assert "tried 1 variant" in table and "This market is simulated." in table and "survivors only" in table
    assert max(len(line) for line in table.splitlines() if "─" in line) <= 100

    assert open_home(home).backtest("dips", start="2025-01-01").variants == 2
    document = json.loads(regimes(*asked, "--format", "json").out)
    assert (
        document["variants"] == 2
        and {"kind": "simulated", "message": "This market is simulated."} in document["warnings"]
    )
    for name, flags in (("outcomes", ()), ("odds", ("--odds",))):
        assert pl.read_csv(io.StringIO(regimes(*asked, *flags, "--format", "csv").out)).to_dicts() == document[name]
    alone = json.loads(regimes(*asked, "--odds", "--format", "json").out)
    assert alone == {name: value for name, value in document.items() if name != "outcomes"}
    assert list(document["outcomes"][0])[:7] == ["regime", "outcome", "rows", "mean", "low", "high", "usual"]
