"""Sets the labels under two sets of settings side by side. Frames have `ticker`, `date` and the labels."""

import polars as pl

from regimes.core.bars.histories import IS_SAME_TICKER
from regimes.core.calendars import CALENDAR_YEAR

_SIDES = ("now", "preview")


def differences(now: pl.DataFrame, preview: pl.DataFrame, labels: list[str]) -> pl.DataFrame:
    """A row for each ticker and label that differs, from one row of each ticker."""
    sides = (
        rows.select("ticker", pl.col(labels).cast(pl.String)).unpivot(
            index="ticker", variable_name="label", value_name=side
        )
        for side, rows in zip(_SIDES, (now, preview), strict=True)
    )
    both = next(sides).join(next(sides), on=["ticker", "label"], how="full", coalesce=True)
    return both.filter(pl.col("now").ne_missing(pl.col("preview"))).sort(
        pl.col("label").cast(pl.Enum(labels)), "ticker"
    )


def state_shares(now: pl.DataFrame, preview: pl.DataFrame, label: str) -> pl.DataFrame:
    """Each state's share of the labelled days."""
    first, second = (
        rows[label].cast(pl.String).drop_nulls().alias("state").value_counts(normalize=True, name=side)
        for side, rows in zip(_SIDES, (now, preview), strict=True)
    )
    both = first.join(second, on="state", how="full", coalesce=True).fill_null(0.0).sort("state")
    return both.select(pl.lit(label).alias("label"), pl.all())


def changes_a_year(rows: pl.DataFrame, label: str, gap_days: int) -> float | None:
    """For one ticker, on average. Bars more than `gap_days` apart are not neighbours."""
    state, elapsed = pl.col(label), pl.col("date").diff().dt.total_days()
    steps = rows.sort("ticker", "date").select(is_change=state != state.shift(), elapsed=elapsed, ticker="ticker")
    is_neighbour = IS_SAME_TICKER & (pl.col("elapsed") <= gap_days)
    changes, days = steps.filter(is_neighbour).drop_nulls().select(pl.sum("is_change", "elapsed")).row(0)
    return float(changes / days * CALENDAR_YEAR) if days else None
