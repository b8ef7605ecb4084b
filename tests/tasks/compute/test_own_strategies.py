import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from regimes.core.calendars import NYSE, Calendars
from regimes.core.errors import BadInputError
from regimes.core.simulation import random_walks
from regimes.tasks.compute.own_strategies import load_own_strategies
from regimes.tasks.home import Home
from regimes.tasks.settings import load_settings
from regimes.tasks.verdict import explain_ticker, macro_verdict
from support.homes import configure, day, query, regimes, run

PAGE = (Path(__file__).parents[3] / "docs/method.md").read_text()
EXAMPLE = PAGE[PAGE.index("## Your own strategies") :]
CODE, TOML = (re.search(rf"```{language}\n(.*?)```", EXAMPLE, re.DOTALL)[1] for language in ("python", "toml"))
DAYS = Calendars().sessions(NYSE, day("2019-01-02"), day("2024-03-08"))["date"]
BARS = random_walks(3, len(DAYS), seed=1, days=DAYS)
GAP = 'gap = pl.col("close") / average - 1'
SIGNAL = "signal_where(bullish=gap > 0.02, bearish=gap < -0.02)"
WEIGHTS = {"trend": 0.25, "mean_reversion": 0.2, "momentum": 0.25, "volatility": 0.15, "stat_arb": 0.15, "vwap": 0.2}


def install(home, code=CODE, toml=TOML):
    configure(home, toml)
    (home / "vwap.py").write_text(code)
    return home


def snapshots(home):
    return query(home, "FROM regime_snapshots ORDER BY ticker, date")


def load(home):
    return load_own_strategies(Home(home), load_settings(Home(home)))


@pytest.fixture(scope="module")
def vwap_home(tmp_path_factory):
    home = install(tmp_path_factory.mktemp("vwap") / "home")
    run(home, BARS)
    return home


@pytest.fixture
def home(vwap_home, tmp_path):
    return shutil.copytree(vwap_home, tmp_path / "home")


def test_the_manuals_example_computes_the_vwap(vwap_home):
    for ticker in ("T00000", "T00002"):
        high, low, close, volume = BARS.filter(ticker=ticker).select("high", "low", "close", "volume").to_numpy().T
        typical = (high + low + close) / 3
        averages = [
            np.average(typical[end - 20 : end], weights=volume[end - 20 : end]) for end in range(61, len(DAYS) + 1)
        ]
        gap = close[60:] / averages - 1
        rows = snapshots(vwap_home).filter(ticker=ticker)
        assert rows["vwap_gap"].to_numpy() == pytest.approx(gap, abs=1e-6)
        assert list(rows["vwap_signal"]) == list(
            np.select([gap > 0.02, gap < -0.02], ["bullish", "bearish"], "neutral")
        )
        confidence = np.where(abs(gap) > 0.02, np.minimum(abs(gap) * 10, 1), 0.5)
        assert rows["vwap_confidence"].to_numpy() == pytest.approx(confidence, abs=1e-6)


def test_it_joins_the_ensemble_and_the_answers_without_running_its_code(home):
    row = snapshots(home).filter(pl.col("vwap_signal") == "bullish").row(-1, named=True)
    says = {name: weight * row[f"{name}_confidence"] for name, weight in WEIGHTS.items()}
    votes = [say * {"bullish": 1, "neutral": 0, "bearish": -1}[row[f"{name}_signal"]] for name, say in says.items()]
    assert row["technical_score"] == pytest.approx(sum(votes) / sum(says.values()), abs=1e-5)

    (home / "vwap.py").unlink()
    own = explain_ticker(row["ticker"], home, date=row["date"]).strategies["vwap"]
    assert own.contribution == pytest.approx(says["vwap"] / sum(says.values()), abs=1e-5)
    technical = macro_verdict(home, date=row["date"], ticker=row["ticker"]).technical
    assert technical.strategies["vwap"].metrics == own.metrics == {"vwap_gap": row["vwap_gap"]}
    assert re.search(r"vwap +bullish", regimes("explain", row["ticker"], "--date", row["date"], "--home", home).out)


def test_its_columns_have_comments(vwap_home):
    comments = query(vwap_home, "SELECT table_name, comment FROM duckdb_columns() WHERE column_name LIKE 'vwap%'")
    assert len(comments.filter(table_name="regime_snapshots")) == 3
    assert all("strategy vwap" in comment for comment in comments["comment"])


def test_a_metric_is_no_signal_whatever_its_name(tmp_path):
    metrics = '{"raw_signal": gap, "side_signal": pl.lit("up"), "raw_confidence": gap.abs()}'
    home = install(tmp_path / "home", CODE.replace('{"vwap_gap": gap}', metrics))
    bars = BARS.filter(pl.col("date") >= DAYS[-150])
    run(home, bars.remove(ticker="T00001", date=DAYS[-2]))
    before, stale = snapshots(home).filter(ticker="T00001")[-3:-1].to_dicts()
    assert (stale["is_stale"], stale["vwap_signal"], stale["side_signal"]) == (True, None, "up")
    assert (stale["raw_signal"], stale["raw_confidence"]) == (before["raw_signal"], abs(before["raw_signal"]))
    scored = set(pl.read_csv(regimes("scorecard", "--format", "csv", "--home", home).out.encode())["label"])
    assert scored & {"vwap_signal", "raw_signal", "side_signal"} == {"vwap_signal"}


def test_nightly_equals_backfill(tmp_path):
    bars = BARS.filter((pl.col("ticker") != "T00001") | (pl.col("date") != DAYS[-2]))
    nightly, backfill = install(tmp_path / "nightly"), install(tmp_path / "backfill")
    for night in (DAYS[-9], DAYS[-2], DAYS[-1]):
        record = run(nightly, bars, as_of=night, allow_partial=True)
    assert (record.notes, record.counts["snapshots"]) == ([], 6)
    run(backfill, bars)
    assert_frame_equal(snapshots(nightly), snapshots(backfill), abs_tol=2e-6)
    assert snapshots(nightly).filter("is_stale").select("vwap_signal", "vwap_confidence").rows() == [(None, None)]


def test_adding_editing_renaming_and_removing_it_rebuild_the_history(tmp_path, vwap_home):
    home = tmp_path / "home"
    run(home, BARS)
    plain = snapshots(home)

    def rebuilt():
        assert "rebuilt the whole history" in run(home).notes[0]
        return snapshots(home)

    install(home)
    assert_frame_equal(rebuilt(), snapshots(vwap_home))
    assert set(query(home, "FROM label_revisions")["cause"]) == {"settings"}

    edited = CODE.replace("0.02", "0.9").replace('{"vwap_gap": gap}', '{"vwap_gap": gap > 0, "bars": pl.lit(20)}')
    install(home, edited)
    rows = rebuilt()
    assert (set(rows["vwap_signal"]), rows["vwap_gap"].dtype, set(rows["bars"])) == ({"neutral"}, pl.Boolean, {20})

    install(home, edited, TOML.replace("own_strategies.vwap", "own_strategies.mine"))
    assert "vwap_signal" not in rebuilt()
    assert set(explain_ticker("T00000", home).strategies["mine"].metrics) == {"vwap_gap", "bars"}

    configure(home, "")
    assert_frame_equal(rebuilt(), plain)


def test_without_volume_it_has_no_opinion(tmp_path):
    home = install(tmp_path / "home")
    run(home, BARS.with_columns(volume=pl.col("ticker").replace_strict({"T00000": 0.0}, default=None)))
    rows = snapshots(home)
    assert rows.select("vwap_signal", "vwap_confidence", "vwap_gap").unique().rows() == [(None, None, None)]
    assert rows["technical_score"].null_count() == 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("vwap.py:vwap", "absent.py:vwap", "FileNotFoundError"),
        ("vwap.py:vwap", "no_such_module:vwap", "ModuleNotFoundError"),
        ("vwap.py:vwap", "vwap", "file.py:name"),
        ("def vwap", "def other", "defines no vwap"),
        ("def vwap", "def def", r"SyntaxError.*line 6"),
        (GAP, "1 / 0", r"ZeroDivisionError.*\(line 10\)"),
        (GAP, "raise SystemExit(0)", "SystemExit"),
        ('pl.col("volume")', 'pl.col("shares")', 'column "shares"$'),
        ("gap.abs() * 10", "0.7", "Polars expressions"),
        (SIGNAL, 'pl.lit("buy")', "signal 'buy', not bullish"),
        (SIGNAL, "(gap > 0).cast(pl.UInt8)", "not bullish"),
        ('"vwap_gap"', '"adx"', "adx exists already"),
        ('"vwap_gap"', '"sector"', "sector exists already"),
        ('"vwap_gap"', '"My gap"', "lower-case"),
        ("own_strategies.vwap", "own_strategies.trend", "trend_signal exists already"),
        (": gap}", ": pl.concat_list(gap)}", "number, text or boolean"),
        (GAP, f"{GAP}; gap = gap.shift(-1)", "looks ahead"),
        (GAP, f"{GAP}; gap -= gap.mean()", "looks ahead"),
        (": gap}", ": average}", "use ratios"),
        (": gap}", ": typical * volume}", "use ratios"),
        ("warmup = 20", "warmup = 10", "further back than its warmup of 10"),
        (GAP, f"{GAP}; gap = gap.ewm_mean(span=10)", "further back"),
    ],
)
def test_a_broken_strategy_is_told_its_fault(tmp_path, old, new, message):
    install(tmp_path, CODE.replace(old, new), TOML.replace(old, new))
    with pytest.raises(BadInputError, match=rf"regimes.toml: own_strategies\.\w+ .*{message}"):
        load(tmp_path)


def test_a_module_may_return_a_dictionary_and_read_the_days_figures(tmp_path, monkeypatch):
    (tmp_path / "my_rules.py").write_text(
        "import polars as pl\n"
        "def calm():\n"
        "    signal = pl.when(pl.col('regime') == 'trending_up').then(pl.lit('bullish')).otherwise(pl.lit('neutral'))\n"
        "    metrics = {'mean_adx': pl.col('adx').rolling_mean(20)}\n"
        "    return {'signal': signal, 'confidence': pl.lit(1), 'metrics': metrics}\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    configure(tmp_path, TOML.replace("vwap.py:vwap", "my_rules:calm"))
    assert list(load(tmp_path).strategies[0].opinion.metrics) == ["mean_adx"]


@pytest.mark.parametrize(("when", "code"), [("gap > 0", 2), ('pl.col("date").dt.year() == 2024', 1)])
def test_the_published_file_outlives_a_broken_strategy(home, vwap_home, when, code):
    published = (home / "regimes.duckdb").read_bytes()
    install(home, CODE.replace(SIGNAL, f'pl.when({when}).then(pl.lit("bulish"))'))
    result = regimes("run", "--offline", "--direct", "--home", home)
    assert result.code == code
    assert "the strategy vwap gave the signal 'bulish'" in result.err
    assert (home / "regimes.duckdb").read_bytes() == published
    run(install(home))
    assert_frame_equal(snapshots(home), snapshots(vwap_home))
