"""`backtest stage-2` beside the same condition written by hand in Polars: `python -m benchmarks.stage_two HOME`.

The peer reads DuckDB and ranks the strength itself, and hands its hits to the same fills, trades, picks and account.
It makes no tables by year or regime, and no cautions. Start-up is counted for neither.
"""

import datetime as dt
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from benchmarks.measure import Work, measure, row
from regimes.core.backtest.edge import measure_edge
from regimes.core.backtest.equity import equity_curve
from regimes.core.backtest.fills import fillable
from regimes.core.backtest.market import MarketBars
from regimes.core.backtest.rules import TradingRules
from regimes.core.backtest.trades import IS_OPEN, trade
from regimes.core.bars.histories import number_bars
from regimes.core.evidence.settings import ScorecardSettings
from regimes.core.settings import BarSettings
from regimes.tasks.queries import open_home
from regimes.tasks.queries.published import read_published
from regimes.tasks.queries.scan.selection import is_tradable_by_default

_COMPARED = ("ticker", "signal_date", "entry_date", "exit_date", "net_return", "baseline_return")
_TICKERS_A_BATCH = 200
# Vendors round their adjusted closes, so prices this near count as equal.
_TIE = 1e-6
_TICKERS = """
    SELECT ticker, dense_rank() OVER (ORDER BY exchange)::TINYINT AS market
    FROM tickers SEMI JOIN member_spells USING (ticker) ORDER BY ticker
"""
_BARS = """
    SELECT market, number AS ticker, date, open, high, low, close, volume, adj_close,
        is_trading, is_liquid, is_pinned,
        coalesce(volatility_forecast, volatility)::FLOAT AS risk, round(return_3m + return_6m + return_12m, 6) AS score,
        bar_doubt IS NOT DISTINCT FROM 'possible_split' AS is_split,
        doubt IS DISTINCT FROM 'possible_split' AND stay.ticker IS NOT NULL AS is_in,
        filled.ticker IS NOT NULL AS is_filled
    FROM (FROM prices WHERE ticker BETWEEN $first AND $last) AS bar
    JOIN batch USING (ticker)
    LEFT JOIN (FROM regime_snapshots WHERE ticker BETWEEN $first AND $last AND NOT is_stale) USING (ticker, date)
    LEFT JOIN (
        SELECT DISTINCT ticker, date FROM quality_warnings WHERE check_name IN ('filled_price', 'stand_in_close')
    ) AS filled USING (ticker, date)
    LEFT JOIN member_spells AS stay ON stay.ticker = bar.ticker AND date BETWEEN start_date AND end_date
    WHERE date <= $end
"""


def _in_template() -> pl.Expr:
    """All but the strength. Windows run over a whole batch, and the position keeps them within one history."""
    close, high, low = pl.col("adj_close"), *(pl.col(name) * pl.col("factor") for name in ("high", "low"))
    fast, middle, slow = (close.rolling_mean(bars) for bars in (50, 150, 200))
    rising = ((close, fast), (fast, middle), (middle, slow), (slow, slow.shift(21)))
    return pl.all_horizontal(
        pl.col("position") >= 251,
        *(above > below * (1 + _TIE) for above, below in rising),
        close >= 1.3 * (1 - _TIE) * low.rolling_min(252),
        close >= 0.75 * (1 - _TIE) * high.rolling_max(252),
    )


def _batches(db: duckdb.DuckDBPyConnection, tickers: pl.DataFrame, end: dt.date) -> Iterator[pl.DataFrame]:
    for batch in tickers.iter_slices(_TICKERS_A_BATCH):
        span = {"first": batch["ticker"][0], "last": batch["ticker"][-1], "end": end}
        bars = db.register("batch", batch).sql(_BARS, params=span).pl()
        bars = bars.sort(pl.col("ticker").cast(pl.Int64) * 2**32 + pl.col("date").to_physical())
        yield number_bars(bars, BarSettings().history_gap_days)


def _strong_enough(rows: pl.DataFrame) -> np.ndarray:
    """The bars that fit and rank 70 or more. A market that is shut competes with its last day's scores."""
    opened = rows.select("market", "date").unique().sort("date")
    days = opened.select(day="date").unique().join(opened.select("market").unique(), how="cross").sort("day")
    days = days.join_asof(opened, left_on="day", right_on="date", by="market", tolerance="14d", check_sortedness=False)
    strength = (1 + 99 * (2 * pl.col("score").rank() - 1) // (2 * pl.len())).over("day")
    hits = rows.join(days, ["market", "date"]).filter("fits", pl.col("day") == pl.col("date"), strength >= 70)
    return hits["bar"].sort().to_numpy().astype(np.int32)


def by_hand(home: Path, end: dt.date, is_tradable_only: bool) -> pl.DataFrame:
    parts, ranked, offset = [], [], 0
    is_in, is_liquid, score = pl.col("is_in"), pl.col("is_liquid"), pl.col("score")
    is_tradable = is_liquid & ~pl.col("is_pinned").fill_null(False) if is_tradable_only else True
    with duckdb.connect(home / "regimes.duckdb", read_only=True, config={"memory_limit": "1GB"}) as db:
        tickers = db.sql(_TICKERS).pl()
        tickers = tickers.with_columns(number=pl.int_range(pl.len(), dtype=pl.Int32))
        for batch in _batches(db, tickers, end):
            bars = batch.with_columns(
                factor=pl.col("adj_close") / pl.col("close"),
                is_member=(is_in & pl.col("is_trading") & is_tradable).fill_null(False),
            )
            fits = bars.lazy().with_row_index("bar", offset).with_columns(fits=_in_template() & pl.col("is_member"))
            fits = fits.filter(is_in, is_liquid, score.is_not_null())
            ranked.append(fits.select("bar", "date", "market", score, "fits").collect())
            kept = ("ticker", "date", "risk", "is_member", "is_split", "is_halted", "is_at_close")
            parts.append(fillable(bars).select(*kept, pl.col("open") * pl.col("factor"), close="adj_close"))
            offset += len(bars)
    hits = _strong_enough(pl.concat(ranked))
    whole = pl.concat(parts, rechunk=False)
    del parts, ranked
    market, rules = MarketBars.of(whole, end, BarSettings()), TradingRules()
    trades, _ = trade(market, hits, rules)
    equity_curve(market, trades, rules)
    measure_edge(trades := trades.remove(IS_OPEN), ScorecardSettings())
    return trades.with_columns(ticker=tickers["ticker"].gather(trades["ticker"]))


def _ours(home: Path, saved: Path) -> Work:
    return lambda: open_home(home).backtest("stage-2", remember=False).trades.select(_COMPARED).write_ipc(saved)


def _peer(home: Path, saved: Path) -> Work:
    with read_published(home) as published:
        work = partial(by_hand, home, published.date, is_tradable_by_default(published))
    return lambda: work().select(_COMPARED).write_ipc(saved)


def main(home: Path) -> None:
    with TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("ours", "peer")]
        ours, peer = (measure(prepare, home, file) for prepare, file in zip((_ours, _peer), files, strict=True))
        trades = [pl.read_ipc(file.read_bytes()) for file in files]
    print("| Work | Wall, s | CPU, s | Peak, GB | |\n|---|--:|--:|--:|---|")
    print(row("`backtest stage-2`", ours, f"{ours.cpu_seconds / peer.cpu_seconds:.2f} times the peer's CPU"))
    print(row("By hand in Polars", peer))
    assert_frame_equal(*trades, rel_tol=1e-9, abs_tol=1e-12)
    print(f"\nBoth made the same {len(trades[0]):,} trades.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
