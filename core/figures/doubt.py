"""Staleness says that a figure is old. Doubt says that it may be wrong. `adjust` marks the bars; this carries it on."""

import numpy as np
import polars as pl

from regimes.core.columns import Column, label
from regimes.core.figures.indicator import Bars, Figures, indicator
from regimes.core.method import Method
from regimes.core.vocabulary import Doubt

DOUBT_BARS = 252


@indicator(
    label(
        "doubt",
        Doubt,
        f"Why one of the last {DOUBT_BARS} bars may be wrong",
        note="The first outranks the second. NULL if none is in doubt.",
    ),
    Column("doubt_date", pl.Date, "Date of the newest bar in such doubt"),
    is_windowed=True,
    warmup=lambda _: DOUBT_BARS,
)
def doubt(bars: Bars, method: Method) -> Figures:
    histories = bars.histories
    kinds, dates = np.full((2, len(bars.close)), np.nan)
    if (marked := bars.frame["bar_doubt"].is_not_null().arg_true()).len():
        places = np.flatnonzero(histories.is_bar)[marked]
        ends = np.repeat(histories.starts + histories.spans, histories.spans)[places]
        marks = bars.frame.select("bar_doubt", pl.col("date").to_physical(), "doubt_lag")[marked]
        # Each overwrites those before it: the older, and those that it outranks.
        for kind, name in reversed(list(enumerate(Doubt))):
            for place, end, (found, date, lag) in zip(places, ends, marks.rows(), strict=True):
                if found == name:
                    span = slice(place + lag, min(place + DOUBT_BARS, end))
                    kinds[span], dates[span] = kind, date
    yield "doubt", kinds
    yield "doubt_date", dates
