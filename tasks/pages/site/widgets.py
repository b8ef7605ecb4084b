"""The data of a page's tables and charts, which `widgets.js` brings to life."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

import polars as pl
import polars.selectors as cs

from regimes.tasks.pages.headings import FORMATS, Heading

_SIGNIFICANT_DIGITS = 7


@dataclass(frozen=True)
class Trace:
    column: str
    name: str
    kind: Literal["line", "candles", "bars", "area", "stack", "limit", "marks"] = "line"
    """`marks` flags the days on which its column has words."""
    colour: str = "ink"
    """The name of a colour in `site.css`."""


@dataclass(frozen=True)
class Chart:
    title: str
    help: str
    traces: tuple[Trace, ...]
    scale: Literal["price", "level", "number", "count", "large", "fraction", "percent"] = "number"
    shade: str | None = None
    """The column of labels that tints the background."""
    empty: str = "Nothing to draw in this period."


def charts(rows: pl.DataFrame, period: str = "1y", /, **named: Chart) -> dict[str, Any]:
    """Charts that share the dates of `rows`."""
    used = dict.fromkeys(["date", *(column for chart in named.values() for column in _columns(chart))])
    series = rows.select(*used).with_columns(cs.float().round_sig_figs(_SIGNIFICANT_DIGITS))
    return {"series": values(series), "period": period, "charts": {name: asdict(one) for name, one in named.items()}}


def _columns(chart: Chart) -> list[str]:
    candles = ["open", "high", "low"] if any(trace.kind == "candles" for trace in chart.traces) else []
    return [*(trace.column for trace in chart.traces), *candles, *filter(None, [chart.shade])]


def table(rows: pl.DataFrame, headings: Mapping[str, Heading]) -> dict[str, Any]:
    return {
        "columns": [
            {"name": name, **asdict(each), "format": FORMATS.get(each.form)} for name, each in headings.items()
        ],
        "values": values(rows.with_columns(cs.float().round(6))),
        "height": rows.height,
    }


def marked(table: dict[str, Any], marks: pl.DataFrame) -> dict[str, Any]:
    """With the unshown columns by which `cells.js` flags a ticker."""
    return table | {"values": table["values"] | values(marks)}


def values(rows: pl.DataFrame) -> dict[str, list[Any]]:
    """In JSON's types, which have no date and no infinity."""
    finite = pl.when(cs.float().is_finite()).then(cs.float())
    days = (cs.date().cast(pl.String), cs.datetime().dt.strftime("%Y-%m-%d %H:%M"))
    return rows.with_columns(*days, finite, cs.decimal().cast(pl.Float64)).to_dict(as_series=False)
