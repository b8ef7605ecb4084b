"""Random walks that match tickers in volatility and dates, and in nothing else."""

import numpy as np
import polars as pl

from regimes.core.simulation import bars_from_closes

# More walks than this for each ticker would hardly narrow an interval.
_MOST_COPIES = 8


def choose_models(tickers: pl.DataFrame, most_bars: int) -> list[str]:
    """The ticker that each walk is to match, evenly spaced in `deviation`. Needs `ticker` and `bars` too."""
    if tickers.is_empty():
        return []
    count = int(np.clip(most_bars * len(tickers) // int(tickers["bars"].sum()), 1, _MOST_COPIES * len(tickers)))
    if count > len(tickers):
        count -= count % len(tickers)
    places = ((np.arange(count) + 0.5) * len(tickers) / count).astype(np.int64)
    return tickers.sort("deviation", "ticker")["ticker"].gather(places).to_list()


def matched_walk(name: str, days: pl.Series, deviation: float, random: np.random.RandomState) -> pl.DataFrame:
    """Bars on `days` whose log returns are independent and normal, with no drift."""
    closes = 100 * np.exp(np.cumsum(deviation * random.standard_normal((1, len(days))), axis=1))
    return bars_from_closes([name], days, closes, random)
