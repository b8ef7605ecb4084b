"""One batch of a run's work, complete in itself: bars in, the rows to store out."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl
import polars.selectors as cs

from regimes.core.carry import carried_rows
from regimes.core.method import Method
from regimes.core.snapshots import Market, label_bars
from regimes.core.strategies import Strategy

# More would only make the file larger: DuckDB packs short decimals tightly.
STORED_DECIMALS = 6


@dataclass(frozen=True)
class Batch:
    bars: pl.DataFrame
    """`ADJUSTED_BARS`, sorted by ticker and date, from far enough back to warm the figures up."""
    tickers: pl.DataFrame
    """`ticker`, its `exchange`, the date `since` which rows are needed, and the `confirmed_regime` before then."""
    sessions: Mapping[str, pl.Series]
    """Each exchange's trading days, up to its last closed one."""
    market: Market
    method: Method
    own_strategies: Sequence[Strategy]


def compute_batch(batch: Batch) -> pl.DataFrame:
    """Real and carried rows from each ticker's `since`."""
    is_resumed = batch.tickers["since"].max() > (batch.bars["date"].min() or dt.date.max)  # type: ignore[operator]
    resume = batch.tickers.select("ticker", "since", "confirmed_regime") if is_resumed else None
    rows = label_bars(batch.bars, batch.method, batch.market, batch.own_strategies, resume)
    carried = [
        carried_rows(_of(rows, batch.tickers.filter(exchange=exchange)), days, batch.method.bars.carry_sessions)
        for exchange, days in batch.sessions.items()
    ]
    rows = pl.concat([rows, *carried])
    if is_resumed:
        since = pl.col("ticker").replace_strict(batch.tickers["ticker"], batch.tickers["since"], return_dtype=pl.Date)
        rows = rows.filter(pl.col("date") >= since)
    # Only a user's own metric can be NaN or infinite.
    own = cs.float() & cs.by_name([name for strategy in batch.own_strategies for name in strategy.opinion.metrics])
    return rows.with_columns(pl.when(own.is_finite()).then(own)).with_columns(cs.float().round(STORED_DECIMALS))


def _of(rows: pl.DataFrame, tickers: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(pl.col("ticker").is_in(tickers["ticker"].implode()))
