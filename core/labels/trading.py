"""A ticker whose bars keep coming with no trades behind them: halted, delisted, or filled in by its source."""

import math
from collections.abc import Iterable

import numpy as np
import polars as pl

from regimes.core.columns import Column
from regimes.core.figures.indicator import Bars, Figures, indicator
from regimes.core.method import Method
from regimes.core.settings import BarSettings

# A cheap stock's close can stand for a week of real trades.
_LONGER_WITHOUT_VOLUME = 4


@indicator(
    Column(
        "is_trading",
        pl.Boolean,
        "Whether trades are behind the price",
        note="It is false after {bars.frozen_bars} unchanged bars on no volume, or a jump on none. "
        "Such a row has no trend and no signals.",
        warmup=lambda method: max(_LONGER_WITHOUT_VOLUME * method.bars.frozen_bars, method.bars.bad_prints.bars + 1),
        is_tracked=True,
    ),
    is_windowed=True,
)
def trades(bars: Bars, method: Method) -> Figures:
    frame = bars.frame
    has_idle_bars = ((frame["high"] == frame["low"]) & (frame["volume"].fill_null(0) == 0)).any()
    yield "is_trading", bars.evaluate(is_trading(method.bars)) if has_idle_bars else np.ones_like(bars.close)


def is_trading(settings: BarSettings) -> pl.Expr:
    """For numbered bars. A jump on no volume may be a bad print, which only a later bar can show."""
    close, volume, row = pl.col("close"), pl.col("volume"), pl.int_range(pl.len())
    is_flat = (pl.col("high") == pl.col("low")) & (pl.col("position") > 0)
    is_still, is_untraded = is_flat & (close == close.shift()), (volume == 0).fill_null(False)

    def bars_in_a_row(holds: pl.Expr) -> pl.Expr:
        return row - (row * ~holds).cum_max()

    untraded = bars_in_a_row(is_flat & is_untraded)
    last_trade, prints = row - untraded, settings.bad_prints
    is_far = (close / close.gather(last_trade)).log().abs() >= math.log(prints.on_no_volume)
    return ~(
        (bars_in_a_row(is_still & is_untraded) >= settings.frozen_bars)
        | (bars_in_a_row(is_still & (volume.fill_null(0) == 0)) >= _LONGER_WITHOUT_VOLUME * settings.frozen_bars)
        | (is_far & (untraded <= prints.bars) & (volume.gather(last_trade) > 0).fill_null(False))
    )


def without_signals(rows: pl.DataFrame, columns: Iterable[Column]) -> pl.DataFrame:
    """Where the ticker is not trading, it loses what a stale row does."""
    if rows["is_trading"].all():
        return rows
    return rows.with_columns(pl.when("is_trading").then(column.name) for column in columns if column.is_withheld)
