"""Prices as a chart draws them, beside the labels of each day."""

import datetime as dt
from collections.abc import Sequence

import polars as pl

from regimes.core.bars.histories import number_bars
from regimes.core.calendars import IS_WEEKEND
from regimes.core.evidence.forecasts import REALISED
from regimes.core.figures.breadth import MEAN_BARS
from regimes.core.figures.indicator import recent_on
from regimes.tasks.queries.earnings import past_reports
from regimes.tasks.queries.past_days import benchmark_closes
from regimes.tasks.queries.published import Published

_MEANS = {f"mean_{bars}": pl.col("close").rolling_mean(bars).over("history") for bars in MEAN_BARS}


def charted_bars(published: Published, ticker: str, day: dt.date) -> pl.DataFrame:
    """Every adjusted bar up to `day`, with its row of `regime_snapshots`, if it has one.

    The prices are scaled to meet the quoted close of `day`. `volatility_followed` LOOKS AHEAD: it is what
    `volatility_forecast` tried to foresee, and is null where that was not known by `day`.
    """
    rows = published.db.frame(
        """
        SELECT date, open, high, low, close, adj_close, adj_volume AS volume, labels.* EXCLUDE (date, ticker), ticker
        FROM (FROM prices WHERE ticker = $ticker AND date <= $day)
        LEFT JOIN (FROM regime_snapshots WHERE ticker = $ticker) AS labels USING (ticker, date)
        ORDER BY date
        """,
        ticker=ticker,
        day=day,
    )
    regime, adjustment = published.settings.regime, pl.col("adj_close") / pl.col("close")
    year = regime.bars_a_year(IS_WEEKEND.cast(pl.Float64).rolling_mean(regime.window, min_samples=1))
    return number_bars(rows, published.settings.bars.history_gap_days).with_columns(
        pl.col("open", "high", "low", "close") * adjustment / adjustment.last(),
        quoted_close="close",
        volatility_followed=(REALISED.over("history") * year).clip(0).sqrt(),
    )


def with_trend(published: Published, bars: pl.DataFrame) -> pl.DataFrame:
    """Adds the bars' means, and `strength`: the close over the benchmark's. It ends at 100."""
    index = recent_on(bars["date"], benchmark_closes(published), published.settings.market.correlation_max_age_days)
    ratio = pl.col("close") / index["adj_close"]
    return bars.with_columns(**_MEANS, strength=100 * ratio / ratio.drop_nulls().last())


def with_reports(published: Published, bars: pl.DataFrame, ticker: str, day: dt.date) -> pl.DataFrame:
    """Adds `report`: words on the first bar from each report that was known on `day`."""
    hour = pl.col("is_after_close").replace_strict({True: ", after the close", False: ", before the close"}, default="")
    marks = (
        past_reports(published, ticker, day)
        .join_asof(bars.select(bar="date"), left_on="date", right_on="bar", strategy="forward", tolerance="7d")
        .select(date="bar", report=pl.format("earnings on {}{}", pl.col("date").dt.strftime("%-d %b"), hour))
    )
    return bars.join(marks.unique("date", keep="first"), "date", "left", maintain_order="left")


def recent_closes(published: Published, tickers: Sequence[str], day: dt.date, bars: int) -> pl.DataFrame:
    """Each ticker's last `bars` closes up to `day`, adjusted to meet the last, with their means."""
    query = """
        SELECT ticker, date, adj_close * arg_max(close / adj_close, date) OVER (PARTITION BY ticker) AS close
        FROM prices WHERE ticker IN $tickers AND date <= $day ORDER BY ticker, date
    """
    rows = published.db.frame(query, tickers=list(tickers), day=day)
    rows = number_bars(rows, published.settings.bars.history_gap_days).select("ticker", "history", "close", **_MEANS)
    newest = rows.filter(pl.col("history") == pl.col("history").max().over("ticker")).drop("history")
    return newest.group_by("ticker", maintain_order=True).tail(bars)
