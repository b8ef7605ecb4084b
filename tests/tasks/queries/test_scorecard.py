import datetime as dt
import io
import json
import shutil

import numpy as np
import polars as pl
import pytest

from regimes.core.calendars import NYSE, Calendars
from regimes.core.simulation import bars_from_closes, random_walks
from regimes.tasks.queries import past_days
from support.homes import configure, query, regimes, run

DAYS = Calendars().sessions(NYSE, dt.date(2014, 1, 1), dt.date(2023, 12, 29))["date"]
QUICK = "[scorecard]\nresamples = 300\n"
OWN = """
import polars as pl
from regimes.core import Opinion, signal_where

def opinion():
    return Opinion(signal_where(pl.col("rsi_14") < 40, pl.col("rsi_14") > 60), pl.lit(0.5), {})
"""


def card(home, *flags):
    result = regimes("scorecard", "--home", home, "--format", "json", *flags)
    assert result.code == 0, result.err
    return json.loads(result.out)


def states(found, label):
    return {row["state"]: row for row in found["scores"] if row["label"] == label}


def built(folder, returns):
    names = ["SPY", *(f"T{number}" for number in range(1, len(returns)))]
    home = folder / "home"
    configure(home, QUICK)
    run(home, bars_from_closes(names, DAYS, 100 * np.exp(returns.cumsum(axis=1)), np.random.RandomState(0)))
    return home


def noise():
    """Tickers of unlike volatility that share a market."""
    random = np.random.RandomState(0)
    own = np.linspace(0.004, 0.028, 10)[:, None] * random.standard_normal((10, len(DAYS)))
    return own + 0.008 * random.standard_normal(len(DAYS))


@pytest.fixture(scope="module")
def patchy_home(tmp_path_factory):
    """T00001 misses three days, T00002 leaves the universe, and T00003 returns after two years."""
    folder = tmp_path_factory.mktemp("patchy")
    ticker, date = pl.col("ticker"), pl.col("date")
    bars = random_walks(4, 1200, 0, DAYS).filter(
        (ticker != "T00001") | ~date.is_between(DAYS[-300], DAYS[-298]),
        (ticker != "T00003") | ~date.is_between(DAYS[-900], DAYS[-400]),
    )
    (folder / "universe.csv").write_text("ticker,end_date\nT00000,\nT00001,\nT00002,2022-06-30\nT00003,\n")
    configure(folder / "home", QUICK + "[regime]\nvolatility_threshold = 0.01\n")
    run(folder / "home", bars, universe=folder / "universe.csv")
    configure(folder / "home", QUICK)
    return folder / "home"


@pytest.fixture(scope="module")
def patchy_csv(patchy_home):
    return regimes("scorecard", "--home", patchy_home, "--format", "csv")


@pytest.fixture(autouse=True, scope="module")
def few_walks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REGIMES_SCORECARD__WALK_BARS", "20000")
        yield


def test_noise_gives_no_evidence(tmp_path):
    result = regimes("scorecard", "--home", built(tmp_path, noise()))
    assert result.out.count("There is no evidence that any of the") == 2
    assert "higher" not in result.out and "lower" not in result.out


def test_planted_trends_are_found(tmp_path):
    drift = 0.003 * np.sign(np.sin(np.arange(len(DAYS)) / 60 + np.arange(10)[:, None]))
    found = card(built(tmp_path, noise() + drift))
    regime = states(found, "regime")
    assert regime["trending_up"]["return_evidence"] == "higher"
    assert regime["trending_down"]["return_evidence"] == "lower"
    assert "regime (trending_up)" in found["conclusions"][0]


@pytest.mark.parametrize("horizon", [5, 63])
def test_figures_equal_those_of_the_views_without_stale_rows_or_tickers_that_left(patchy_home, horizon):
    assert query(patchy_home, "FROM regime_snapshots WHERE is_stale").height
    assert query(patchy_home, "FROM regime_snapshots WHERE ticker = 'T00002' AND date > '2022-06-30'").height
    found = card(patchy_home, "--horizon", horizon)
    expected = query(
        patchy_home,
        f"""
        SELECT technical_signal, count(*), avg(forward_return_{horizon})
        FROM forward_returns JOIN regime_snapshots USING (ticker, date) GROUP BY ALL ORDER BY ALL
        """,
    )
    assert [
        (name, row["days"], row["return_following"]) for name, row in states(found, "technical_signal").items()
    ] == [(name, days, pytest.approx(mean, abs=1e-6)) for name, days, mean in expected.rows()]
    lasts = query(patchy_home, "SELECT avg(bars) FROM regime_spells").item()
    assert states(found, "regime")["volatile"]["spell_bars"] == pytest.approx(lasts)


def test_volatility_is_that_of_the_returns_after_the_next_close(demo_home):
    spy = query(demo_home, "FROM prices JOIN macro_snapshots USING (date) WHERE ticker = 'SPY' ORDER BY date")
    closes = spy["adj_close"].to_numpy()
    windows = [closes[day + 1 : day + 23] for day in (spy["market_regime"][:-22] == "risk_on").arg_true()]
    expected = np.mean([np.std(window[1:] / window[:-1] - 1, ddof=1) for window in windows]) * np.sqrt(252)
    found = card(demo_home)
    assert states(found, "market_regime")["risk_on"]["volatility_following"] == pytest.approx(expected, abs=1e-6)
    assert found["is_simulated"]
    changes, years = query(
        demo_home,
        "SELECT count(*) FILTER (regime <> previous_regime), sum(date - previous_date) / 365.25 FROM regime_steps",
    ).row(0)
    total = sum(row["changes_a_year"] for row in states(found, "regime").values())
    assert total == pytest.approx(float(changes) / years, abs=1e-4)


def test_walks_are_labelled_with_the_files_settings_not_todays(patchy_csv):
    scores = pl.read_csv(io.StringIO(patchy_csv.out))
    assert scores.filter(label="regime", state="volatile")["walk_share"].item() == 1
    assert "return_evidence" in scores.columns and "evidence" in patchy_csv.err


def test_the_seed_alone_decides_the_result_whatever_the_batches(patchy_home, patchy_csv, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(past_days, "_BATCH_BARS", 2500)
        assert regimes("scorecard", "--home", patchy_home, "--format", "csv").out == patchy_csv.out
    monkeypatch.setenv("REGIMES_SCORECARD__SEED", "1")
    assert regimes("scorecard", "--home", patchy_home, "--format", "csv").out != patchy_csv.out


def test_an_own_strategy_is_scored_until_its_code_changes(patchy_home, tmp_path):
    home = shutil.copytree(patchy_home, tmp_path / "home")
    configure(home, QUICK + '[own_strategies.mine]\nfunction = "mine.py:opinion"\nweight = 0.2\nwarmup = 1\n')
    (home / "mine.py").write_text(OWN)
    run(home)
    assert 0.1 < states(card(home), "mine_signal")["bullish"]["walk_share"] < 0.3
    (home / "mine.py").write_text(OWN.replace("40", "30"))
    result = regimes("scorecard", "--home", home)
    assert result.code == 2 and "own_strategies have changed" in result.err


def test_bad_usage_exits_with_2(patchy_home, tmp_path):
    assert regimes("scorecard", "--home", patchy_home, "--horizon", "10").code == 2
    assert regimes("scorecard", "--home", tmp_path).code == 2


def test_real_data_agrees_with_an_independent_implementation(real_home):
    """The expected figures come from pandas and TA-Lib, on nearly the same days."""
    found = card(real_home)
    for label, changes in (("regime", 11.5), ("confirmed_regime", 8.1), ("market_regime", 25)):
        assert sum(row["changes_a_year"] for row in states(found, label).values()) == pytest.approx(changes, rel=0.03)
    macro = states(found, "market_regime")
    shares = {"risk_on": 0.60, "risk_off": 0.23, "neutral": 0.10, "transitioning": 0.07}
    assert {name: row["share"] for name, row in macro.items()} == pytest.approx(shares, abs=0.01)
    assert [macro[name]["volatility_following"] for name in ("risk_off", "risk_on")] == pytest.approx(
        [0.24, 0.13], abs=0.01
    )
    assert found["conclusions"][0].startswith("There is no evidence")
    # This holds whatever the walks show, of which there are few here.
    assert all(row["return_low"] < 0 < row["return_high"] for row in found["scores"] if row["return_low"] is not None)
    assert states(found, "regime")["volatile"]["volatility_evidence"] == "higher"
