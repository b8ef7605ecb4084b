"""Where one company's run of bars ends and the next begins."""

import polars as pl

KEY = ["ticker", "date"]
# Both are for rows sorted by `KEY`.
IS_SAME_TICKER = pl.col("ticker") == pl.col("ticker").shift()
PREVIOUS_CLOSE = pl.when(IS_SAME_TICKER).then(pl.col("close").shift())


def number_bars(bars: pl.DataFrame, gap_days: int) -> pl.DataFrame:
    """Adds `history`, which changes with the ticker and after a long gap, and each bar's `position` in it."""
    ticker, row = pl.col("ticker"), pl.int_range(pl.len(), dtype=pl.Int32)
    is_first = ((ticker != ticker.shift()) | (pl.col("date").to_physical().diff() > gap_days)).fill_null(True)
    return bars.with_columns(history=is_first).with_columns(
        history=pl.col("history").cum_sum(), position=row - (row * pl.col("history")).cum_max()
    )
