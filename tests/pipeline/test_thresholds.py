"""The volatility threshold by group: who gets which, and that every answer follows it."""

import polars as pl
import pytest

from regimes.core import Method, compute_snapshots, detect_regime
from regimes.core.calendars import ALWAYS_OPEN
from regimes.core.labels.thresholds import GROUPS, group_thresholds, unknown_groups
from regimes.core.settings import RegimeSettings
from regimes.tasks.queries import open_home
from support.bars import LAST_DAY, market
from support.homes import assert_same_labels, configure, query, run, table


def test_the_narrowest_group_wins_and_among_ones_own_the_highest():
    rows = [(one, way, name) for one in "ABCD" for way, name in (("exchange", ALWAYS_OPEN), ("kind", "unknown"))]
    rows += [(one, "sector", "Energy") for one in "BCD"] + [(one, "industry", "Oil") for one in "CD"]
    groups = pl.DataFrame(
        [*rows, ("D", "tier", "core"), ("D", "theme", "peg"), ("E", "kind", "fund")], GROUPS, orient="row"
    )
    given = {"coins": 1.0, "ENERGY": 0.5, "Oil": 0.6, "core": 0.2, "peg": 0.1, "Enrgy": 2, "unknown": 3}
    settings = RegimeSettings(volatility_thresholds=given)
    assert group_thresholds(groups, settings) == {"A": 1.0, "B": 0.5, "C": 0.6, "D": 0.2}
    mistyped, unknown = (each.message for each in unknown_groups(groups, settings))
    assert "'Enrgy'" in mistyped
    assert mistyped.endswith("The nearest name is 'Energy'.")
    assert "'unknown'" in unknown
    with pytest.raises(ValueError, match="twice"):
        RegimeSettings(volatility_thresholds={"coins": 1, "Coins": 2})


def test_the_library_knows_coins_and_takes_other_groups():
    method = Method(regime={"volatility_threshold": 0.001, "volatility_thresholds": {"coins": 9, "Chips": 8}})
    bars = market("A", "B", "BTC-USD", bars=70)
    newest = compute_snapshots(bars, method, groups={"B": "chips"}).filter(date=LAST_DAY)
    assert newest["volatility_threshold"].to_list() == [0.001, 8, 9]
    assert (newest["regime"] == "volatile").to_list() == [True, False, False]
    assert detect_regime(bars.filter(ticker="A"), method, group="Chips").regime != "volatile"
    with pytest.warns(UserWarning, match="'Chips'"):
        assert detect_regime(bars.filter(ticker="A"), method).regime == "volatile"


def test_a_change_of_group_relabels_that_ticker_and_the_answers_follow(home, fresh):
    bars = pl.concat([market("A", "B", bars=120), market("BTC-USD", bars=120, exchange=ALWAYS_OPEN)])
    toml = "[regime]\nvolatility_threshold = 0.001\n[regime.volatility_thresholds]\ncoins = 9\nwild = 8\n"
    universe = home.with_name("universe.csv")

    def run_with(own, tier):
        configure(own, toml)
        universe.write_text(f"ticker,tier\nA,tame\nB,{tier}\nBTC-USD,\n")
        return " ".join(each.message for each in run(own, bars, universe=universe, as_of=LAST_DAY).findings)

    def volatile():
        return query(home, "SELECT ticker FROM regime_snapshots WHERE regime = 'volatile'")["ticker"]

    assert "No ticker is in the group 'wild'" in run_with(home, "tame")
    assert sorted(volatile()) == ["A"] * 60 + ["B"] * 60
    assert "relabelled for another volatility threshold: B" in run_with(home, "wild")
    assert set(volatile()) == {"A"}
    assert table(home, "label_revisions").select("ticker", "cause").unique().rows() == [("B", "settings")]
    run_with(fresh, "wild")
    assert_same_labels(home, fresh)

    reader = open_home(home)
    why = reader.explain("B")
    assert (why.path[0].threshold, why.path[0].holds) == (8, False)
    assert [each.threshold for each in why.next_labels if each.regime == "volatile"] == [8]
    tried = reader.preview({"regime.volatility_thresholds.tame": 7, "regime.volatility_thresholds.tmae": 7})
    assert tried.today.filter(label="regime").select("ticker", "now").rows() == [("A", "volatile")]
    assert "The nearest name is 'tame'." in tried.findings[-1].message
    # One ticker in three is always volatile, and so are its walks.
    scores = reader.scorecard().scores.filter(label="regime", state="volatile")
    assert scores["walk_share"].item() == pytest.approx(1 / 3, abs=0.01)
