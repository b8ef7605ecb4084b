"""Which of a bar's prices could have been had. Only the bar and those before it are read."""

from functools import partial

import numpy as np
import polars as pl

from regimes.core.schemas import Flags, Ints

# A file without volumes, ranges or opens shows none for this many bars. A halt or a fault is a break in one that does.
_BARS_WITHOUT_TRADES, BARS_WITHOUT_OPENS = 63, 20
_ROUNDING = 1e-6


def fillable(bars: pl.DataFrame) -> pl.DataFrame:
    """Sets `open` to the price at which an order fills, or NaN, and `high` and `low` to NaN on a halted bar.

    `bars` are numbered, with `volume`, `is_trading`, and `is_filled` where a blank open, high or low was filled in.
    Adds `is_halted`, and `is_at_close` where the file has no opens, so that orders fill at the close.
    """
    start, high, low, close, volume = (bars[name].to_numpy() for name in ("open", "high", "low", "close", "volume"))
    lately = partial(_lately, bars["position"].to_numpy())
    is_flat, is_unchanged = high == low, np.diff(close, prepend=np.nan) == 0
    lacks_volume = (volume == 0) & lately(volume > 0, _BARS_WITHOUT_TRADES) & (is_flat | is_unchanged)
    lacks_range = ~(volume > 0) & lately(~is_flat, _BARS_WITHOUT_TRADES) & is_flat & is_unchanged
    is_halted = lacks_volume | lacks_range | ~bars["is_trading"].fill_null(True).to_numpy()
    high, low, (has_open, is_at_close) = np.fmax(high, close), np.fmin(low, close), real_opens(bars)
    prices = {"open": np.where(is_at_close, close, np.where(has_open, start, np.nan)), "high": high, "low": low}
    return bars.drop("volume", "is_trading", "is_filled").with_columns(
        **{name: np.where(is_halted, np.nan, each) for name, each in prices.items()},
        is_halted=is_halted,
        is_at_close=is_at_close,
    )


def real_opens(bars: pl.DataFrame) -> tuple[Flags, Flags]:
    """Whether each bar's open is its own and within its range, and whether its file has no opens."""
    start, high, low, close, is_filled = (
        bars[name].to_numpy() for name in ("open", "high", "low", "close", "is_filled")
    )
    is_in_range = (np.fmin(low, close) * (1 - _ROUNDING) <= start) & (start <= np.fmax(high, close) * (1 + _ROUNDING))
    has_open = is_in_range & ~(is_filled & (start == close))
    return has_open, ~_lately(bars["position"].to_numpy(), has_open & (start != close), BARS_WITHOUT_OPENS)


def _lately(position: Ints, holds: Flags, count: int) -> Flags:
    """Whether it holds on any of a history's last so many bars."""
    row = np.arange(1, len(holds) + 1, dtype=np.int32)
    is_near: Flags = row - np.maximum.accumulate(row * holds) <= np.minimum(position, count - 1)
    return is_near
