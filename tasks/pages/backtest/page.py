"""Draws the equity and the drawdowns, and fills the template."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import polars as pl

from regimes.tasks.home.atomic import replacing
from regimes.tasks.queries.backtest.result import Backtest

_LINES = (("The screen", "equity", "drawdown", "#0b63c5"), ("SPY", "spy", "spy_drawdown", "#8a8f98"))


def write_page(result: Backtest, path: Path) -> None:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    plotly = files("plotly").joinpath("package_data/plotly.min.js").read_text(encoding="utf-8")
    page = environment.get_template("page.html").render(result=result, figure=figure(result.equity), plotly=plotly)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def figure(curve: pl.DataFrame) -> dict[str, Any]:
    """Plotly's figure of a backtest's `equity`: the account above, and its drawdowns below."""
    days, traces = curve["date"].cast(pl.String).to_list(), []
    for name, value, drawdown, colour in _LINES:
        if curve[value].count():
            line = {"x": days, "name": name, "legendgroup": name, "line": {"color": colour, "width": 1.5}}
            traces += [
                line | {"y": curve[value].round_sig_figs(6).to_list(), "yhoverformat": ".3~r"},
                line | {"y": curve[drawdown].round(5).to_list(), "yaxis": "y2", "showlegend": False},
            ]
    layout = {
        "xaxis": {"anchor": "y2"},
        "yaxis": {
            "domain": [0.36, 1],
            "type": "log",
            "minorloglabels": "complete",
            "title": {"text": "Growth of 1 (log scale)"},
        },
        "yaxis2": {"domain": [0, 0.3], "tickformat": ".0%", "hoverformat": ".1%", "title": {"text": "Drawdown"}},
        "legend": {"orientation": "h", "y": 1.06},
        "hovermode": "x unified",
        "margin": {"t": 30, "r": 10, "b": 30, "l": 60},
        "height": 560,
    }
    return {"data": traces, "layout": layout, "config": {"responsive": True, "displayModeBar": False}}
