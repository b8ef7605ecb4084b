"""Writes the starter dashboard for Apache Superset, as the ZIP file that its Import button takes.

python -m bi.starter [--home DIR] [--output FILE]
"""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import NAMESPACE_URL, uuid5
from zipfile import ZipFile

from regimes.core.errors import RegimesError
from regimes.core.risk.price import TRADABLE
from regimes.tasks.queries.published import Published, read_published
from regimes.tasks.queries.scan.selection import NO_POSSIBLE_SPLIT

SLUG = "regimes"
Json = dict[str, Any]

DATASETS = {
    "status": "SELECT *, current_date - published_date AS days_old FROM bi_status",
    "market": "SELECT *, date = max(date) OVER () AS is_latest FROM bi_market JOIN bi_calendar USING (date)",
    "scan": "SELECT * FROM latest_scan",
    "labels": "SELECT *, date = (SELECT max(date) FROM bi_market) AS is_latest "
    "FROM bi_labels JOIN bi_calendar USING (date) JOIN bi_tickers USING (ticker)",
}
_SERIES = {"line": "echarts_timeseries_line", "bar": "echarts_timeseries_bar", "area": "echarts_area"}
_COLOURS = {
    "trending_up": "#1f78d1", "trending_down": "#e2600f", "mean_reverting": "#3fb6a0", "sideways": "#9aa5b5",
    "volatile": "#a85bc9", "Up": "#1f78d1", "Down": "#e2600f",
}  # fmt: skip


@dataclass(frozen=True)
class Chart:
    title: str
    dataset: str
    width: int
    """Of 12."""
    form: Json
    """The values of the chart's controls."""
    query: Json
    """What Superset's page derives from those. Its API needs it spelt out."""
    where: str


def _metric(label: str, sql: str) -> Json:
    return {"expressionType": "SQL", "sqlExpression": sql, "label": label, "hasCustomLabel": True}


def _table(title: str, dataset: str, width: int, columns: str, where: str = "true", top: str = "") -> Chart:
    names, order = columns.split(), [[top, False]] if top else []
    shares = {"d3NumberFormat": ".1%", "d3SmallNumberFormat": ".1%"}
    cents = {"d3NumberFormat": ",.2f", "d3SmallNumberFormat": ".2f"}
    form = {
        "viz_type": "table",
        "query_mode": "raw",
        "all_columns": names,
        "order_by_cols": list(map(json.dumps, order)),
        "row_limit": 10,
        "table_timestamp_format": "%Y-%m-%d",
        "show_cell_bars": False,
        "allow_render_html": False,
        "column_config": dict.fromkeys(
            ("return_1d", "return_6m", "fall_odds", "market_exposure", "missing_vote_share"), shares
        )
        | dict.fromkeys(("close", "conviction"), cents),
    }
    return Chart(title, dataset, width, form, {"columns": names, "orderby": order, "row_limit": 10}, where)


def _series(title: str, dataset: str, kind: str, x: str, metrics: Json, where: str, by: str = "", **more: Any) -> Chart:
    measures, groups = [_metric(*each) for each in metrics.items()], [by] if by else []
    form = {"viz_type": _SERIES[kind], "x_axis": x, "metrics": measures, "groupby": groups, **more}
    return Chart(title, dataset, 6, form | {"show_legend": True}, {"columns": [x, *groups], "metrics": measures}, where)


_LAST_YEAR = "days_ago <= 365"
_TRENDS = {side.title(): f"avg(CASE WHEN trend_direction = '{side}' THEN 1 ELSE 0 END)" for side in ("up", "down")}
_RANKED = f"NOT is_stale AND {TRADABLE} AND {NO_POSSIBLE_SPLIT}"
# Each row is its height, and its charts.
ROWS = [
    (22, [
        _table("Published", "status", 5, "published_date days_old status is_simulated"),
        _table("Macro verdict", "market", 7,
               "date market_regime confidence missing_vote_share market_exposure overdue_inputs", "is_latest"),
    ]),
    (45, [
        _series("Risk score and exposure", "market", "line", "date",
                {"Risk score": "avg(risk_score_mean)", "Exposure": "avg(market_exposure)"}, _LAST_YEAR),
        _series("Share of the universe in a trend", "labels", "line", "date", _TRENDS, _LAST_YEAR, y_axis_format=".0%"),
    ]),
    (45, [
        _series("Regimes over the last year", "labels", "area", "date", {"Tickers": "count(*)"}, _LAST_YEAR, "regime",
                stack="Stack", opacity=0.7),
        _series("Regimes by sector, in the last session", "labels", "bar", "sector", {"Tickers": "count(*)"},
                "is_latest", "regime", stack="Stack", orientation="horizontal"),
    ]),
    (52, [
        _table("Highest conviction", "scan", 6, "ticker regime direction conviction return_1d doubt",
               f"{_RANKED} AND conviction > 0", "conviction"),
        _table("Highest odds of a fall", "scan", 6, "ticker regime close fall_odds return_6m doubt",
               f"{_RANKED} AND fall_odds > 0", "fall_odds"),
    ]),
]  # fmt: skip
CHARTS = [chart for _, charts in ROWS for chart in charts]


def write_bundle(published: Published, path: Path) -> None:
    """Superset reads YAML, of which JSON is a part."""
    database = {
        "database_name": "Regimes",
        "sqlalchemy_uri": f"duckdb:///{published.home.published}",
        "extra": {"engine_params": {"connect_args": {"read_only": True, "config": {"enable_external_access": False}}}},
        "expose_in_sqllab": True,
        "allow_dml": False,
        "uuid": _uuid("database"),
    }
    files = {
        "metadata": {"type": "Dashboard"},
        "databases/regimes": database,
        **{f"datasets/regimes/{name}": _dataset(published, name, sql) for name, sql in DATASETS.items()},
        **{f"charts/{number}": _chart(chart) for number, chart in enumerate(CHARTS)},
        "dashboards/regimes": _dashboard(),
    }
    with ZipFile(path, "w") as bundle:
        for name, contents in files.items():
            bundle.writestr(f"regimes/{name}.yaml", json.dumps(contents | {"version": "1.0.0"}, ensure_ascii=False))


def _uuid(name: str) -> str:
    """The same each time, so that a second import makes no copies."""
    return str(uuid5(NAMESPACE_URL, f"regimes:{name}"))


def _dataset(published: Published, name: str, sql: str) -> Json:
    query = (
        "SELECT column_name, comment FROM data_dictionary WHERE table_name LIKE 'bi_%' OR table_name = 'latest_scan'"
    )
    meanings = dict(published.db.rows(query))
    columns = [
        {
            "column_name": column,
            "type": kind,
            "is_dttm": kind.startswith(("DATE", "TIMESTAMP")),
            "description": meanings.get(column),
            "groupby": True,
            "filterable": True,
        }
        for column, kind, *_ in published.db.rows(f"FROM (DESCRIBE {sql})")
    ]
    return {
        "table_name": f"regimes_{name}",
        "sql": sql,
        "columns": columns,
        "metrics": [{"metric_name": "count", "expression": "COUNT(*)"}],
        "uuid": _uuid(name),
        "database_uuid": _uuid("database"),
    }


def _chart(chart: Chart) -> Json:
    # The import puts the dataset's real number in the place of this one.
    form = chart.form | {
        "datasource": "0__table",
        "adhoc_filters": [{"expressionType": "SQL", "clause": "WHERE", "sqlExpression": chart.where}],
    }
    queries = [chart.query | {"extras": {"where": chart.where}}]
    return {
        "slice_name": chart.title,
        "viz_type": form["viz_type"],
        "params": form,
        "query_context": json.dumps({"datasource": {"id": 0, "type": "table"}, "queries": queries, "form_data": form}),
        "uuid": _uuid(chart.title),
        "dataset_uuid": _uuid(chart.dataset),
    }


def _dashboard() -> Json:
    position: Json = {}

    def place(name: str, kind: str, children: list[str], **meta: object) -> str:
        position[name] = {"id": name, "type": kind, "children": children, "meta": meta}
        return name

    def tile(chart: Chart, height: int) -> str:
        number = CHARTS.index(chart) + 1
        return place(
            f"CHART-{number}", "CHART", [], chartId=number, uuid=_uuid(chart.title), width=chart.width, height=height
        )

    rows = [
        place(f"ROW-{number}", "ROW", [tile(chart, height) for chart in charts], background="BACKGROUND_TRANSPARENT")
        for number, (height, charts) in enumerate(ROWS)
    ]
    place("ROOT_ID", "ROOT", [place("GRID_ID", "GRID", rows)])
    return {
        "dashboard_title": "Regimes",
        "slug": SLUG,
        "published": True,
        "position": position | {"DASHBOARD_VERSION_KEY": "v2"},
        "metadata": {"label_colors": _COLOURS},
        "uuid": _uuid("dashboard"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--home")
    parser.add_argument("--output", type=Path, default=Path("regimes-superset.zip"))
    given = parser.parse_args()
    if given.output.suffix != ".zip":
        parser.error("--output needs a file name that ends in .zip")
    try:
        with read_published(given.home) as published:
            write_bundle(published, given.output)
    except RegimesError as error:
        parser.error(str(error))
    print(f"Wrote {given.output}")


if __name__ == "__main__":
    main()
