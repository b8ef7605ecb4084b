"""What the warehouse derives from the columns' declarations and the SQL files' comments."""

import shutil
from contextlib import nullcontext
from unittest import mock

import duckdb
import polars as pl
import pytest

from regimes.core.columns import Role, label
from regimes.core.vocabulary import MarketRegime
from regimes.tasks.compute.rebuild import blueprint_of, bring_up_to_date
from regimes.tasks.settings import Settings
from regimes.tasks.warehouse import schema, tables
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.declarations import snapshot_columns
from regimes.tasks.warehouse.revisions import published_labels
from regimes.tasks.warehouse.schema import scripts


@pytest.fixture
def db(tmp_path):
    blueprint_of(Settings()).write_empty_file(tmp_path / "empty.duckdb")
    with Database(tmp_path / "empty.duckdb") as db:
        yield db


def comments(db):
    return dict(db.rows("SELECT table_name || '.' || column_name, comment FROM data_dictionary"))


def test_comments_name_the_homes_own_settings(db):
    assert "over 14 bars" in comments(db)["latest_scan.adx"]
    bring_up_to_date(db, blueprint_of(Settings(regime={"adx_period": 10, "window": 80, "volatility_threshold": 0.55})))
    for table in ("regime_snapshots", "latest_scan"):
        assert "over 10 bars" in comments(db)[f"{table}.adx"]
        assert "80 returns, as a fraction. Above 0.55 " in comments(db)[f"{table}.volatility"]
    assert "bar 81" in db.value("SELECT table_comment FROM data_dictionary WHERE table_name = 'regime_snapshots'")
    assert db.rows("FROM pending_recompute") == []


def test_an_unchanged_blueprint_is_not_made_again(db):
    with mock.patch.object(db, "execute", wraps=db.execute) as execute:
        bring_up_to_date(db, blueprint_of(Settings()))
    assert [call.args[0] for call in execute.mock_calls] == ["BEGIN", "COMMIT"]


def test_the_dictionary_has_units_and_allowed_values_and_puts_answers_first(db):
    rows = db.frame("SELECT table_name, column_name, unit, allowed_values FROM data_dictionary")
    entries = {(table, column): rest for table, column, *rest in rows.rows()}
    assert entries["latest_scan", "volatility"] == entries["forward_returns", "forward_return_5"] == ["fraction", None]
    assert entries["regime_snapshots", "regime"] == entries["regime_spells", "next_regime"] == [None, [*MarketRegime]]
    assert entries["label_revisions", "cause"] == [None, ["late_data", "restatement", "settings"]]
    assert (rows["table_name"][0], rows["table_name"][-1]) == ("latest_scan", "warehouse_state")


def test_a_column_that_a_migration_adds_keeps_its_comment(db, monkeypatch):
    added = "ALTER TABLE tickers ADD COLUMN isin VARCHAR; -- The security's number.\n"
    later = {"migrations": (*scripts("migrations"), added), "views": scripts("views")}
    for module in (schema, tables):
        monkeypatch.setattr(module, "scripts", later.get)
    before = comments(db)
    bring_up_to_date(db, blueprint_of(Settings()))
    assert comments(db) == before | {"tickers.isin": "The security's number."}


def test_a_new_label_has_no_revisions_until_it_is_published_however_many_runs_fail(awkward_home, tmp_path):
    mood = label("mood", ("calm", "{it's wild}"), "The mood")
    with Database(shutil.copy(awkward_home / "regimes.duckdb", tmp_path / "copy.duckdb")) as db:
        for settings in (Settings(), Settings(regime={"window": 70})):
            bring_up_to_date(db, blueprint_of(settings, [mood]))
            assert {"regime", "mood"} & set(published_labels(db, "regime_snapshots")) == {"regime"}
        db.execute("INSERT INTO runs SELECT * REPLACE (run_id + 1 AS run_id) FROM runs")
        assert "mood" in published_labels(db, "regime_snapshots")


def test_readers_learn_whose_a_column_is_from_the_file(awkward_home):
    with Database(awkward_home / "regimes.duckdb", read_only=True) as db:
        assert [(one.name, one.role, one.is_withheld) for one in snapshot_columns(db) if one.strategy == "mine"] == [
            ("mine_signal", Role.SIGNAL, True),
            ("mine_confidence", Role.CONFIDENCE, True),
            ("mine_range", Role.METRIC, False),
        ]


@pytest.mark.parametrize("is_in_transaction", [False, True])
def test_a_failed_query_releases_its_frames(db, is_in_transaction):
    with pytest.raises(duckdb.Error, match="convert"), db.transaction() if is_in_transaction else nullcontext():
        db.execute("SELECT CAST(word AS INTEGER) FROM words", words=pl.DataFrame({"word": ["x"]}))
    with pytest.raises(duckdb.CatalogException):
        db.rows("FROM words")
