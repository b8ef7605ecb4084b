"""The flat views for BI tools, and the starter dashboard that rests on them."""

import datetime as dt
import json
import runpy
import shutil
from pathlib import Path
from zipfile import ZipFile

from regimes.tasks.queries.published import read_published
from regimes.tasks.warehouse.database import Database
from support.bars import sessions
from support.homes import query


def test_no_bi_view_has_a_type_that_a_driver_may_not_know(awkward_home):
    kinds = query(
        awkward_home, "FROM data_dictionary WHERE table_name LIKE 'bi\\_%' ESCAPE '\\' OR table_name = 'latest_scan'"
    )
    plain = {"BIGINT", "BOOLEAN", "DATE", "DOUBLE", "INTEGER", "SMALLINT", "TIMESTAMP WITH TIME ZONE", "VARCHAR"}
    assert kinds["table_name"].n_unique() == 6 and set(kinds["data_type"]) <= plain


def test_the_market_keeps_its_lists_as_text(demo_home):
    lists, texts = (
        query(demo_home, f"SELECT reasoning FROM {name} ORDER BY date") for name in ("macro_snapshots", "bi_market")
    )
    assert texts["reasoning"].to_list() == [" | ".join(each) for each in lists["reasoning"].to_list()]


def test_every_label_joins_one_day_and_one_ticker(awkward_home):
    joined = query(awkward_home, "FROM bi_labels JOIN bi_calendar USING (date) JOIN bi_tickers USING (ticker)")
    dates = query(awkward_home, "SELECT date FROM member_snapshots")["date"]
    in_new_york = dates.is_in(list(sessions(700, dates.max())))
    assert 0 < len(joined) == in_new_york.sum() < len(dates), "London alone trades on New York's holidays"
    (published,) = query(awkward_home, "FROM bi_status")["published_date"]
    for row in query(awkward_home, "FROM bi_calendar").iter_rows(named=True):
        day = row["date"]
        assert (row["weekday"], row["month_start"]) == (day.isoweekday(), day.replace(day=1))
        assert (row["week_start"], row["days_ago"]) == (day - dt.timedelta(day.weekday()), (published - day).days)
        assert not (row["is_us_trading_day"] and day.isoweekday() > 5)


def test_the_starters_rankings_leave_out_a_possible_split_and_show_a_repair(demo_home, tmp_path):
    shutil.copy(demo_home / "regimes.duckdb", tmp_path)
    charts = runpy.run_path(str(Path(__file__).parents[2] / "bi/starter.py"))["CHARTS"]
    with Database(tmp_path / "regimes.duckdb") as db:
        db.execute("UPDATE regime_snapshots SET doubt = if(hash(ticker) % 2 = 0, 'possible_split', 'repaired')")
        assert set(db.frame("FROM bi_labels")["doubt"]) == {"possible_split", "repaired"}
        rankings = [chart for chart in charts if chart.query.get("orderby")]
        queries = (
            f"SELECT {', '.join(each.query['columns'])} FROM latest_scan WHERE {each.where}" for each in rankings
        )
        assert [set(db.frame(sql)["doubt"]) for sql in queries] == [{"repaired"}] * 2


def test_the_starters_charts_ask_for_what_the_file_has(demo_home, tmp_path):
    """Superset itself is tried by bi/run_superset.py."""
    starter = runpy.run_path(str(Path(__file__).parents[2] / "bi/starter.py"))
    with read_published(demo_home) as published:
        starter["write_bundle"](published, tmp_path / "starter.zip")
        with ZipFile(tmp_path / "starter.zip") as bundle:
            files = [json.loads(bundle.read(name)) for name in bundle.namelist()]
        datasets = {each["uuid"]: each["sql"] for each in files if "sql" in each}
        charts = [each for each in files if "query_context" in each]
        assert len(charts) == 8
        for chart in charts:
            (asked,) = json.loads(chart["query_context"])["queries"]
            parts = [*asked["columns"], *(metric["sqlExpression"] for metric in asked.get("metrics", ()))]
            source = f"FROM ({datasets[chart['dataset_uuid']]}) WHERE {asked['extras']['where']}"
            assert published.db.rows(f"SELECT {', '.join(parts)} {source} GROUP BY ALL"), chart["slice_name"]
