"""Keeps rejected rows and warnings, each once however often it comes, and the checks' totals."""

from collections.abc import Sequence

import polars as pl

from regimes.core.bars.histories import KEY
from regimes.core.schemas import SOURCE_BARS
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.draft import Draft


def quarantine(db: Draft, dataset: str, rows: pl.DataFrame, values: Sequence[str]) -> None:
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
    db.execute(
        """
        INSERT INTO quarantine BY NAME
        SELECT new.*, $run_id AS run_id, $dataset AS dataset
        FROM rejected AS new ANTI JOIN quarantine AS old
            ON old.dataset = $dataset AND old.reason = new.reason AND old.raw_values::VARCHAR = new.raw_values
            AND old.ticker IS NOT DISTINCT FROM new.ticker AND old.date IS NOT DISTINCT FROM new.date
        """,
        rejected=rejected,
        run_id=db.run_id,
        dataset=dataset,
    )


def warn(db: Draft, warnings: pl.DataFrame) -> None:
    """`warnings` has `ticker`, `date` and `check_name`."""
    if not warnings.is_empty():
        db.execute(
            """
            INSERT INTO quality_warnings BY NAME
            SELECT *, $run_id AS run_id FROM warnings ANTI JOIN quality_warnings USING (ticker, date, check_name)
            """,
            warnings=warnings,
            run_id=db.run_id,
        )


def add_results(db: Draft, dataset: str, checked_rows: int, failed: Sequence[tuple[str, str, int]]) -> None:
    """`failed` has each check's name, severity and number of failed rows."""
    results = pl.DataFrame(failed, schema=["check_name", "severity", "failed_rows"], orient="row").with_columns(
        run_id=db.run_id, dataset=pl.lit(str(dataset)), checked_rows=checked_rows, success=pl.col("failed_rows") == 0
    )
    db.execute(
        """
        MERGE INTO quality_results AS total USING results USING (run_id, dataset, check_name)
        WHEN MATCHED THEN UPDATE SET
            checked_rows = total.checked_rows + results.checked_rows,
            failed_rows = total.failed_rows + results.failed_rows,
            success = total.success AND results.success
        WHEN NOT MATCHED THEN INSERT BY NAME
        """,
        results=results,
    )


def held_bars(db: Database, tickers: list[str]) -> pl.DataFrame:
    """The quarantined bars that other settings would let in."""
    return db.frame("FROM held_bars WHERE ticker IN $tickers ORDER BY ticker, date", tickers=tickers)


def hold(db: Database, bars: pl.DataFrame) -> None:
    """`bars` are `SOURCE_BARS` with their `line` and `reason`. Each takes the place of its day's earlier one."""
    if not bars.is_empty():
        db.execute("DELETE FROM held_bars WHERE (ticker, date) IN (FROM days)", days=bars.select(KEY))
        db.insert("held_bars", bars.select(*SOURCE_BARS, "line", "reason").unique(KEY, keep="last"))


def release(db: Database, tickers: list[str]) -> None:
    db.execute("DELETE FROM held_bars WHERE ticker IN $tickers", tickers=tickers)
