"""What a history owes to a bar that is left out of it. Every frame is sorted by ticker and date."""

import polars as pl

from regimes.core.bars.adjust import rescale
from regimes.core.bars.histories import KEY

_DIVIDEND, _SPLIT = pl.col("dividend"), pl.col("split")
# Their median follows a new basis, and not a corrected bar.
_NEIGHBOURS = 5
_ROUNDING = 1e-9


def with_events_of(bars: pl.DataFrame, left_out: pl.DataFrame) -> pl.DataFrame:
    """The `dividend` and `split` of a day with no bar go to the next bar, since that bar's return spans them.

    A split that both days list is one split.
    """
    if (passed := _by_next_bar(bars, left_out)) is None:
        return bars
    paid, ratio = pl.col("paid"), pl.col("ratio")
    return passed.with_columns(
        dividend=pl.when(paid > 0).then(_DIVIDEND.fill_null(0) + paid).otherwise(_DIVIDEND),
        split=pl.when(ratio != 1, ratio.ne_missing(_SPLIT))
        .then(_SPLIT.fill_null(0).replace(0, 1) * ratio)
        .otherwise(_SPLIT),
    ).drop("paid", "ratio")


def without_events_of(bars: pl.DataFrame, left_out: pl.DataFrame) -> pl.DataFrame:
    """Takes back what `with_events_of` gave."""
    if (passed := _by_next_bar(bars, left_out)) is None:
        return bars
    dividend, split = _DIVIDEND - pl.col("paid"), _SPLIT / pl.col("ratio")
    return passed.with_columns(
        dividend=pl.when(dividend.abs() < _ROUNDING).then(0.0).when(dividend > 0).then(dividend).otherwise(_DIVIDEND),
        split=pl.when((split - 1).abs() < _ROUNDING).then(0.0).otherwise(pl.coalesce(split, _SPLIT)),
    ).drop("paid", "ratio")


def _by_next_bar(bars: pl.DataFrame, left_out: pl.DataFrame) -> pl.DataFrame | None:
    events = left_out.select(*KEY, "dividend", "split").filter((_DIVIDEND > 0) | (_SPLIT > 0)).drop_nulls(KEY)
    if events.is_empty():
        return None
    events = events.unique(KEY, keep="first", maintain_order=True).join(bars, on=KEY, how="anti", maintain_order="left")
    paid, ratio = _DIVIDEND.filter(_DIVIDEND > 0).sum(), _SPLIT.filter(_SPLIT > 0).unique().product()
    return with_totals(bars, events, paid=paid, ratio=ratio)


def with_totals(bars: pl.DataFrame, events: pl.DataFrame, **totals: pl.Expr) -> pl.DataFrame:
    """Each event counts for the first bar on or after its day, since that bar's return spans it."""
    days = bars.select(*KEY, bar="date")
    placed = events.join_asof(days, on="date", by="ticker", strategy="forward", check_sortedness=False)
    return bars.join(placed.group_by("ticker", date="bar").agg(**totals), on=KEY, how="left", maintain_order="left")


def rebased(left_out: pl.DataFrame, before: pl.DataFrame, after: pl.DataFrame) -> pl.DataFrame:
    """Bars on the price basis of `before`, rescaled as their neighbours are in `after`. All have `SOURCE_BARS`."""
    if left_out.is_empty():
        return left_out

    def scale(name: str) -> pl.Expr:
        ratio = pl.col(name) / pl.col(f"{name}_old")
        known = pl.when(ratio > 0, ratio.is_finite()).then(ratio)
        return known.rolling_median(_NEIGHBOURS, min_samples=1, center=True).over("ticker")

    scales = (
        after.join(left_out, on="ticker", how="semi", maintain_order="left")
        .join(before, on=KEY, suffix="_old", maintain_order="left")
        .select(*KEY, price=scale("close"), adjusted=scale("source_adj_close"), traded=scale("volume"))
    )
    price = pl.col("price").fill_null(1)
    scaled = left_out.join_asof(scales, on="date", by="ticker", strategy="nearest", check_sortedness=False)
    traded = pl.when(price != 1).then("traded").fill_null(1)
    return rescale(scaled, price, pl.coalesce("adjusted", price), traded).select(left_out.columns)
