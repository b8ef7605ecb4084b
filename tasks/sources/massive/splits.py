"""Of several splits that are listed for one ticker and day, one may be wrong. The prices say which happened."""

import datetime as dt
import math
from collections.abc import Callable, Mapping

import polars as pl

from regimes.core.bars.histories import KEY

_RIVALS = pl.Schema({"ticker": pl.String(), "date": pl.Date(), "day_before": pl.Date(), "split": pl.Float64()})
# How far the night's move may be from a split, in logarithms: a share of the split's own size, within bounds.
_SHARE, _LEAST, _MOST = 0.25, math.log(1.03), math.log(1.3)
# One ratio may be written as 3 to 1 and as 1 to 0.3333.
_ROUNDING = 0.005


def one_split_a_day(
    listed: pl.DataFrame, as_traded: Callable[[Mapping[str, dt.date]], pl.DataFrame]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The splits to apply, and the days that had rivals, with the `split` that was taken or null for none."""
    ratio = pl.col("split")
    is_repeat = (ratio / ratio.shift() - 1).over(KEY) < _ROUNDING
    listed = listed.sort(*KEY, ratio).remove(is_repeat)
    has_rival = pl.len().over(KEY) > 1
    rows = []
    if contested := listed.filter(has_rival).group_by(KEY, maintain_order=True).agg(ratio).rows():
        bars = as_traded({ticker: dt.date.min for ticker, *_ in contested}).filter(pl.col("close") > 0).sort(KEY)
        first_price = pl.when(pl.col("open") > 0).then("open").otherwise("close")
        for ticker, day, ratios in contested:
            before = bars.filter(pl.col("date") < day, ticker=ticker)
            after = bars.filter(pl.col("date") >= day, ticker=ticker).select(first_price).to_series()
            if len(before) and len(after):
                rows.append((ticker, day, before["date"][-1], _supported(ratios, before["close"][-1] / after[0])))
    rivals = pl.DataFrame(rows, _RIVALS, orient="row")
    return pl.concat([listed.remove(has_rival), rivals.drop_nulls().select(listed.columns)]), rivals


def _supported(ratios: list[float], fall: float) -> float | None:
    """One of them, or all together, if the fall is near that, and clearly nearer than to any other reading."""
    misses = sorted((abs(math.log(fall / ratio)), ratio) for ratio in {*ratios, math.prod(ratios), 1.0})
    (miss, ratio), (next_miss, _) = misses[:2]
    allowed = min(max(_SHARE * abs(math.log(ratio)), _LEAST), _MOST) if ratio in ratios else _LEAST
    return ratio if ratio != 1 and miss <= min(allowed, next_miss / 2) else None
