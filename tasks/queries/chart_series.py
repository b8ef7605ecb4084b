"""Prices as a chart draws them, beside the labels of each day."""

import datetime as dt

import polars as pl

from regimes.core.bars.histories import number_bars
from regimes.core.calendars import IS_WEEKEND
from regimes.core.evidence.forecasts import REALISED
from regimes.tasks.queries.published import Published


def charted_bars(published: Published, ticker: str, day: dt.date) -> pl.DataFrame:
    """Every adjusted bar with its row of `regime_snapshots`, if it has one.

    The prices are scaled to meet the quoted close of `day`. `volatility_followed` LOOKS AHEAD: it is what
    `volatility_forecast` tried to foresee, and is null until that is known.
    """
    rows = published.db.frame(
        """
        SELECT date, open, high, low, close, adj_close, adj_volume AS volume, labels.* EXCLUDE (date, ticker), ticker
        FROM (FROM prices WHERE ticker = $ticker AND date <= $day)
        LEFT JOIN (FROM regime_snapshots WHERE ticker = $ticker) AS labels USING (ticker, date)
        ORDER BY date
        """,
        ticker=ticker,
        day=published.date,
    )
    regime, adjustment = published.settings.regime, pl.col("adj_close") / pl.col("close")
    on_the_day = adjustment.filter(pl.col("date") <= day).last().fill_null(adjustment.first())
    year = regime.bars_a_year(IS_WEEKEND.cast(pl.Float64).rolling_mean(regime.window, min_samples=1))
    return number_bars(rows, published.settings.bars.history_gap_days).with_columns(
        pl.col("open", "high", "low", "close") * adjustment / on_the_day,
        quoted_close="close",
        volatility_followed=(REALISED.over("history") * year).clip(0).sqrt(),
    )
