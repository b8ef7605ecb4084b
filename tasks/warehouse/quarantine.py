"""Keeps rejected rows and warnings, each once however often it comes."""

from collections.abc import Sequence

import polars as pl

from regimes.tasks.context import Context


def quarantine(context: Context, dataset: str, rows: pl.DataFrame, values: Sequence[str]) -> None:
    """`rows` has `ticker`, `date`, `reason`, `source`, `line`, `unreadable` and the columns named in `values`."""
    if rows.is_empty():
        return
    as_text = pl.when(pl.col("unreadable").is_null()).then(
        pl.struct(pl.col(values).cast(pl.String)).struct.json_encode()
    )
    rejected = rows.select(
        "ticker", "date", "reason", "source", "line",
        raw_values=as_text.otherwise(pl.struct(row="unreadable").struct.json_encode()),
    ).unique(["ticker", "date", "reason", "raw_values"], keep="first", maintain_order=True)  # fmt: skip
    context.db.execute(
        """
        INSERT INTO quarantine BY NAME
        SELECT new.*, $run_id AS run_id, $dataset AS dataset
        FROM rejected AS new ANTI JOIN quarantine AS old
            ON old.dataset = $dataset AND old.reason = new.reason AND old.raw_values::VARCHAR = new.raw_values
            AND old.ticker IS NOT DISTINCT FROM new.ticker AND old.date IS NOT DISTINCT FROM new.date
        """,
        rejected=rejected,
        run_id=context.run.run_id,
        dataset=dataset,
    )


def warn(context: Context, warnings: pl.DataFrame) -> None:
    """`warnings` has `ticker`, `date` and `check_name`."""
    if not warnings.is_empty():
        context.db.execute(
            """
            INSERT INTO quality_warnings BY NAME
            SELECT *, $run_id AS run_id FROM warnings ANTI JOIN quality_warnings USING (ticker, date, check_name)
            """,
            warnings=warnings,
            run_id=context.run.run_id,
        )
