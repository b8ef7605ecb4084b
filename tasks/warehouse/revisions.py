"""Records each published label that a run changes."""

from collections.abc import Sequence

import polars as pl

from regimes.tasks.home.outcome import Outcome
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.declarations import LAST_RUN
from regimes.tasks.warehouse.draft import Draft


def record_revisions(db: Draft, table: str, old: pl.DataFrame, new: pl.DataFrame, labels: Sequence[str]) -> Outcome:
    """`old` holds the published rows that `new` replaces, each with its `cause`. A null `ticker` is the market."""
    if old.is_empty():
        return Outcome()
    key = ["ticker", "date"]
    pairs = old.join(new.select(*key, *labels), on=key, how="left", suffix="_new", nulls_equal=True).lazy()
    revisions = pl.concat(
        pairs.select(
            *key,
            "cause",
            label=pl.lit(label),
            old_value=pl.col(label).cast(pl.String),
            new_value=pl.col(f"{label}_new").cast(pl.String),
        ).filter(pl.col("old_value").ne_missing(pl.col("new_value")))
        for label in labels
    ).collect()
    db.insert("label_revisions", revisions.with_columns(run_id=db.run_id, table_name=pl.lit(table)))
    return Outcome({"revisions": len(revisions)})


def published_labels(db: Database, table: str) -> list[str]:
    """The columns whose changes are revisions. Filling one that was never published is not."""
    query = "SELECT column_name FROM column_declarations WHERE table_name = $table AND is_tracked"
    return db.column(f"{query} AND added_after_run < ({LAST_RUN})", table=table)
