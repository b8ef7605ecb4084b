"""When a source's own adjusted close cannot be believed."""

import math

import polars as pl

from regimes.core.bars.tape import USUAL_BARS
from regimes.core.settings import BarSettings

_NOISE = 0.002
_CENT = 0.01


def is_bent(settings: BarSettings) -> pl.Expr:
    """Whether a bar's return by the adjusted close (`base_fall`) must give way to that by the close (`close_fall`).

    An adjustment takes jumps out, so one that puts a jump in is wrong. And from day to day its factor can only stay
    or rise, reverse splits apart: one that keeps slipping has had its dividends subtracted, which inflates every move.
    """
    adjusted, plain, limit = pl.col("base_fall"), pl.col("close_fall"), math.log(settings.adj_close_jump)
    added = adjusted.abs() - plain.abs()
    slips = (adjusted - plain > _NOISE + _CENT / pl.min_horizontal("base", "close")) & (added > -limit)
    count = slips.fill_null(False).cum_sum()
    earlier = count.gather(pl.int_range(pl.len()) - pl.col("position").clip(upper_bound=USUAL_BARS))
    is_drifting = (count - earlier >= 2) & (added > -limit) & ((adjusted - plain).abs() > 1e-9)
    return (_with_way_back(added > limit, adjusted - plain, limit) | is_drifting).fill_null(False)


def _with_way_back(has_jumped: pl.Expr, step: pl.Expr, limit: float) -> pl.Expr:
    """A `step` of the factor that undoes the one before shares its fate. One without the other would leave a jump."""
    row, is_large = pl.int_range(pl.len()), (step.abs() > limit).fill_null(False)
    last = (row * is_large).cum_max().shift(fill_value=0)
    is_near = row - last <= pl.col("position").clip(upper_bound=USUAL_BARS)
    is_back = is_large & is_near & ((step + step.gather(last)).abs() < _CENT)
    return pl.when(is_back).then(has_jumped.gather(last)).otherwise(has_jumped)
