"""What a chart over time holds. `charts.js` draws it for the period in the address."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

import polars as pl
import polars.selectors as cs

from regimes.tasks.pages.site.tables import values

REGIMES = ("trending_up", "mean_reverting", "sideways", "volatile", "trending_down")
MARKET_REGIMES = ("risk_on", "neutral", "transitioning", "risk_off")
_SIGNIFICANT_DIGITS = 7


@dataclass(frozen=True)
class Trace:
    column: str
    name: str
    kind: Literal["line", "candles", "bars", "area", "stack", "limit"] = "line"
    colour: str = "ink"
    """The name of a colour in `site.css`."""


@dataclass(frozen=True)
class Chart:
    title: str
    help: str
    traces: tuple[Trace, ...]
    scale: Literal["price", "number", "large", "fraction", "percent"] = "number"
    shade: str | None = None
    """The column of labels that tints the background."""
    empty: str = "Nothing to draw in this period."


def charts(rows: pl.DataFrame, period: str = "1y", /, **named: Chart) -> dict[str, Any]:
    """Charts that share the dates of `rows`."""
    used = dict.fromkeys(["date", *(column for chart in named.values() for column in _columns(chart))])
    series = rows.select(*used).with_columns(cs.float().round_sig_figs(_SIGNIFICANT_DIGITS))
    return {
        "series": values(series),
        "period": period,
        "charts": {name: asdict(chart) for name, chart in named.items()},
    }


def _columns(chart: Chart) -> list[str]:
    candles = ["open", "high", "low"] * any(trace.kind == "candles" for trace in chart.traces)
    return [*(trace.column for trace in chart.traces), *candles, *filter(None, [chart.shade])]
