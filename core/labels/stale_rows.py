"""Stale rows: a ticker with no bar on a trading day keeps its last regime for a while, marked as stale."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from regimes.core.columns import Column, Unit
from regimes.core.labels.previous import ON_A_STALE_ROW

COLUMNS = (
    Column(
        "price_date",
        pl.Date,
        "Date of the bar behind the row",
        note="On a stale row it is earlier than date.",
        is_required=True,
    ),
    Column(
        "is_stale",
        pl.Boolean,
        "Whether this is a stale row: the ticker had no bar that day, and has no signals",
        is_required=True,
        is_tracked=True,
    ),
    Column("stale_sessions", pl.Int16, "Time since price_date", Unit.TRADING_DAYS, is_required=True),
)


def stale_rows(snapshots: pl.DataFrame, sessions: pl.Series, limit: int, columns: Iterable[Column]) -> pl.DataFrame:
    """Rows for the `sessions` that follow a snapshot with no bar of their own, up to `limit` of them.

    `snapshots` is sorted by ticker and date. `sessions` are their exchange's trading days, up to its last closed.
    """
    withheld = {column.name for column in columns if column.is_withheld}
    days, day = sessions.to_physical().to_numpy(), snapshots["date"].to_physical().to_numpy()
    is_followed = (snapshots["ticker"] == snapshots["ticker"].shift(-1)).fill_null(False).to_numpy()
    first_missed = days.searchsorted(day, side="right")
    resumed = np.where(is_followed, days.searchsorted(np.roll(day, -1)), len(days))
    missed = pl.DataFrame({"first_missed": first_missed, "missed": np.minimum(resumed - first_missed, limit)})
    return (
        snapshots.hstack(missed)
        .filter(pl.col("missed") > 0)
        .with_columns(stale_sessions=pl.int_ranges(1, pl.col("missed") + 1, dtype=pl.Int16))
        .explode("stale_sessions")
        .with_columns(
            *(pl.lit(None, dtype).alias(name) for name, dtype in snapshots.schema.items() if name in withheld),
            *ON_A_STALE_ROW,
            date=pl.lit(sessions).gather(pl.col("first_missed") + pl.col("stale_sessions") - 1),
            is_stale=True,
        )
        .select(snapshots.columns)
    )
