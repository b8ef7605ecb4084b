"""A backtest's trades as the command and the page list them."""

import polars as pl

from regimes.tasks.queries.published import Published

_COLUMNS = (
    "ticker", "signal_date", "entry_date", "exit_date", "net_return", "bars", "exit_reason", "regime", "market_regime",
    "side", "doubt", "doubt_date", "entry_quote", "exit_quote", "baseline_return",
)  # fmt: skip
# More would only show the rounding of a source's adjusted close.
_DIGITS = 7
_QUOTES = """
    SELECT place, price * close / adj_close AS quote FROM fills JOIN prices USING (ticker, date)
    WHERE ticker IN $tickers AND date BETWEEN $first AND $last
"""


def trade_list(published: Published, trades: pl.DataFrame) -> pl.DataFrame:
    """Some of `Backtest.trades`, with each fill in the source's prices of its day, which no later dividend restates."""
    ends = (trades.select("ticker", date=f"{end}_date", price=f"{end}_price") for end in ("entry", "exit"))
    fills, quotes = pl.concat(ends).with_row_index("place"), pl.Series(dtype=pl.Float64)
    if len(fills):
        span = {
            "tickers": trades["ticker"].unique().to_list(),
            "first": fills["date"].min(),
            "last": fills["date"].max(),
        }
        quotes = published.db.frame(_QUOTES, fills=fills, **span).sort("place")["quote"].round_sig_figs(_DIGITS)
    return trades.with_columns(entry_quote=quotes[: len(trades)], exit_quote=quotes[len(trades) :]).select(_COLUMNS)
