"""Seeded, simulated bars."""

import datetime as dt

import numpy as np
import polars as pl

from regimes.core.schemas import Floats


def bars_from_closes(
    tickers: list[str], days: pl.Series, closes: Floats, random: np.random.RandomState
) -> pl.DataFrame:
    """Plausible bars around `closes`, which has a row for each ticker and a column for each day."""
    previous = np.concatenate([closes[:, :1], closes[:, :-1]], axis=1)
    returns = np.log(closes / previous)
    usual_move = returns.std(axis=1, keepdims=True)
    opens = previous * np.exp(0.3 * returns + 0.2 * usual_move * random.standard_normal(closes.shape))
    above, below = np.exp(0.4 * usual_move * np.abs(random.standard_normal((2, *closes.shape))))
    volume = 1e6 * np.exp(0.3 * random.standard_normal(closes.shape)) * (1 + 20 * np.abs(returns))
    return pl.DataFrame(
        {
            "ticker": pl.Series(tickers).gather(np.repeat(np.arange(len(tickers)), len(days))),
            "date": days.gather(np.tile(np.arange(len(days)), len(tickers))),
            "open": opens.ravel(),
            "high": (np.maximum(opens, closes) * above).ravel(),
            "low": (np.minimum(opens, closes) / below).ravel(),
            "close": closes.ravel(),
            "volume": volume.round().ravel(),
        }
    )


def random_walks(tickers: int, bars: int, seed: int, days: pl.Series | None = None) -> pl.DataFrame:
    """Tickers T00000 and up, with volatilities from 10% to 60%, on the last of `days` or on weekdays from 2000."""
    random = np.random.RandomState(seed)
    if days is None:
        days = pl.select(pl.lit(dt.date(2000, 1, 3)).dt.add_business_days(pl.int_range(bars))).to_series()
    deviation = random.uniform(0.1, 0.6, (tickers, 1)) / np.sqrt(252)
    closes = 100 * np.exp(np.cumsum(deviation * random.standard_normal((tickers, bars)), axis=1))
    return bars_from_closes([f"T{number:05}" for number in range(tickers)], days.tail(bars), closes, random)
