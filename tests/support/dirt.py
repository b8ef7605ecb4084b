"""Real moves, and the slips in data that look like them. `BARS` is the truth that each begins from."""

import polars as pl

from support.bars import PRICES, market, scaled, sessions, where

DATE, DAYS = pl.col("date"), sessions(130)
BARS = market("A", bars=130, seed=3).with_columns(adj_close=pl.lit(None, pl.Float64), dividend=0.0, split=0.0)


def listed(bars, day, ratio):
    return where(bars, DATE == DAYS[day], split=float(ratio))


def moved(bars, day, factor, volume):
    """A real move that lasts, on `volume` times the day's own."""
    return scaled(scaled(bars, factor, DATE >= DAYS[day]), 1, DATE == DAYS[day], volume=volume)


def unsplit(bars, day, ratio, volume=None):
    """The bars before the day, in the old shares."""
    return scaled(bars, ratio, DATE < DAYS[day], volume=volume or 1 / ratio)


def printed(bars, day, factor, volume, count=1):
    is_print = DATE.is_between(DAYS[day], DAYS[day + count - 1])
    return where(scaled(bars, 1, is_print, volume), is_print, **dict.fromkeys(PRICES, pl.col("close") * factor))


def frozen(bars, day, count, volume=0.0):
    last = bars.filter(date=DAYS[day - 1])["close"].item()
    is_frozen = DATE.is_between(DAYS[day], DAYS[day + count - 1])
    return where(bars, is_frozen, **dict.fromkeys(PRICES, last), volume=volume)
