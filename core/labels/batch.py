"""One batch of a run's work, complete in itself: bars in, the rows to store out."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl
import polars.selectors as cs

from regimes.core.earnings.table import with_own_dates
from regimes.core.labels.snapshots import Market, label_bars
from regimes.core.labels.stale_rows import stale_rows
from regimes.core.labels.strategies import Strategy
from regimes.core.labels.table import all_columns
from regimes.core.method import Method

# More would only make the file larger: DuckDB packs short decimals tightly.
STORED_DECIMALS = 6


@dataclass(frozen=True)
class Batch:
    bars: pl.DataFrame
    """`MARKED_BARS`, sorted by ticker and date, from far enough back to warm the figures up."""
    tickers: pl.DataFrame
    """`ticker`, its `exchange`, the date `since` which rows are needed, and the `confirmed_regime` before then."""
    sessions: Mapping[str, pl.Series]
    """Each exchange's trading days, up to its last closed one."""
    market: Market
    method: Method
    own_strategies: Sequence[Strategy]


def compute_batch(batch: Batch) -> pl.DataFrame:
    """Real and stale rows from each ticker's `since`."""
    is_resumed = batch.tickers["since"].max() > (batch.bars["date"].min() or dt.date.max)  # type: ignore[operator]
    resume = batch.tickers.select("ticker", "since", "confirmed_regime") if is_resumed else None
    market = replace(batch.market, exchanges=dict(batch.tickers.select("ticker", "exchange").rows()))
    rows = label_bars(batch.bars, batch.method, market, batch.own_strategies, resume)
    columns = all_columns(batch.own_strategies)
    stale = [
        stale_rows(_of(rows, batch.tickers.filter(exchange=exchange)), days, batch.method.bars.carry_sessions, columns)
        for exchange, days in batch.sessions.items()
    ]
    rows = pl.concat([rows, *(with_own_dates(some, market.earnings) for some in stale)])
    if is_resumed:
        since = pl.col("ticker").replace_strict(batch.tickers["ticker"], batch.tickers["since"], return_dtype=pl.Date)
        rows = rows.filter(pl.col("date") >= since)
    # Only a user's own metric can be NaN or infinite.
    own = cs.float() & cs.by_name([name for strategy in batch.own_strategies for name in strategy.opinion.metrics])
    return rows.with_columns(pl.when(own.is_finite()).then(own)).with_columns(cs.float().round(STORED_DECIMALS))


def _of(rows: pl.DataFrame, tickers: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(pl.col("ticker").is_in(tickers["ticker"].implode()))
