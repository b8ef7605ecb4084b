"""Records each published label that a run changes."""

from collections.abc import Sequence

import polars as pl

from regimes.tasks.context import Context


def label_columns(rows: pl.DataFrame) -> list[str]:
    return [
        name for name, dtype in rows.schema.items() if dtype in (pl.String, pl.Enum, pl.Boolean) and name != "ticker"
    ]


def record_revisions(context: Context, table: str, old: pl.DataFrame, new: pl.DataFrame, labels: Sequence[str]) -> None:
    """`old` holds the published rows that `new` replaces, each with its `cause`. A null `ticker` is the market."""
    if old.is_empty():
        return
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
    context.db.insert("label_revisions", revisions.with_columns(run_id=context.run.run_id, table_name=pl.lit(table)))
    context.run.counts["revisions"] += len(revisions)
