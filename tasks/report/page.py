"""Fills the template, and puts the file in place."""

import datetime as dt
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from regimes.core.errors import BadInputError
from regimes.tasks.atomic import replacing
from regimes.tasks.config import Settings
from regimes.tasks.edition import Edition, open_edition
from regimes.tasks.home import Home
from regimes.tasks.report import charts, sections
from regimes.tasks.scorecard import build_scorecard


def write_report(
    home: Home, settings: Settings, now: dt.datetime, output: Path | None = None, tickers: Sequence[str] = ()
) -> Path:
    """`tickers` get price charts in place of the watch list. Returns the file's path."""
    path = output or home.root / "report.html"
    with open_edition(home) as edition:
        _check_output(path)
        page = _render(_contents(edition, home, settings, now, tickers))
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")
    return path


def _check_output(path: Path) -> None:
    # This also keeps a slip of the hand from replacing the warehouse or the settings.
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise BadInputError(f"{path}: the report needs a file name that ends in .html")
    if not path.parent.is_dir():
        raise BadInputError(f"{path}: the folder {path.parent} does not exist")


def _contents(
    edition: Edition, home: Home, settings: Settings, now: dt.datetime, tickers: Sequence[str]
) -> dict[str, Any]:
    db, run = edition.db, edition.run
    scan = sections.scan(db)
    charted, chart_note = charts.choose_tickers(db, scan, settings, tickers)
    try:
        scorecard, scorecard_problem = build_scorecard(edition, home, settings), None
    except BadInputError as error:
        scorecard, scorecard_problem = None, str(error)
    breadth = charts.breadth(db)
    expires_at, sectors_date = sections.expiry(edition.date, settings), breadth["date"].max()
    return {
        "run": run,
        "now": now,
        "is_old": expires_at <= now,
        "problems": sections.problems(home, run),
        "macro": sections.macro(edition, charted),
        "quality": sections.quality(db, run),
        "charted": sections.headings(db, scan, charted),
        "chart_note": chart_note,
        "sectors_date": sectors_date,
        "scorecard": scorecard,
        "scorecard_problem": scorecard_problem,
        "data": {
            "expires_at": expires_at.isoformat(),
            "market": charts.columns(charts.market(db)),
            "breadth": charts.columns(breadth),
            "sectors": charts.columns(charts.sectors(db, sectors_date)),
            "prices": [charts.columns(charts.prices(db, ticker, settings.report.chart_bars)) for ticker in charted],
            "scan": charts.columns(scan),
            "scores": scorecard.scores.to_dicts() if scorecard else [],
        },
    }


def _render(contents: dict[str, Any]) -> str:
    environment = Environment(
        loader=PackageLoader("regimes.tasks.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"number": _number, "words": _words}
    plotly = files("plotly").joinpath("package_data/plotly.min.js").read_text(encoding="utf-8")
    return environment.get_template("report.html").render(contents, plotly=plotly)


def _number(value: float | None, form: str = ",") -> str:
    return "\N{EN DASH}" if value is None else format(value, form)


def _words(label: str | None) -> str:
    return (label or "unknown").replace("_", " ")
