"""Carried rows: a ticker with no bar on a trading day keeps its last regime for a while, marked as stale."""

import numpy as np
import polars as pl
import polars.selectors as cs

# Nothing that invites a trade is carried.
_WITHHELD = cs.ends_with("_signal", "_confidence") | cs.by_name(
    "rsi_action", "technical_score", "cross_asset_alignment", "direction", "macro_stance", "conviction"
)


def carried_rows(snapshots: pl.DataFrame, sessions: pl.Series, limit: int) -> pl.DataFrame:
    """Rows for the `sessions` that follow a snapshot with no bar of their own, up to `limit` of them.

    `snapshots` is sorted by ticker and date. `sessions` are their exchange's trading days, up to its last closed.
    """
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
            pl.when(False).then(_WITHHELD.as_expr()).name.keep(),
            date=pl.lit(sessions).gather(pl.col("first_missed") + pl.col("stale_sessions") - 1),
            is_stale=True,
        )
        .select(snapshots.columns)
    )
