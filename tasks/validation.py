"""Runs a list of checks on a batch with Great Expectations, and stores what they found."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache
from typing import Any

import polars as pl

from regimes.core.errors import RegimesError
from regimes.tasks.context import Context


class Severity(StrEnum):
    QUARANTINE = "quarantine"
    EVENT = "event"
    WARNING = "warning"


@dataclass(frozen=True)
class Check:
    """An expectation of one figure, which is worked out from each row. A null figure passes a range."""

    name: str
    severity: Severity
    figure: pl.Expr
    expectation: str
    arguments: dict[str, Any] = field(default_factory=dict)


def within(name: str, severity: Severity, figure: pl.Expr, **bounds: float) -> Check:
    return Check(name, severity, figure.cast(pl.Float64), "ExpectColumnValuesToBeBetween", bounds)


def never(name: str, severity: Severity, condition: pl.Expr) -> Check:
    return Check(name, severity, condition.fill_null(False), "ExpectColumnValuesToBeInSet", {"value_set": [False]})


def present(name: str, value: pl.Expr) -> Check:
    return Check(name, Severity.QUARANTINE, pl.when(value.is_not_null()).then(1.0), "ExpectColumnValuesToNotBeNull")


def validate(context: Context, dataset: str, rows: pl.DataFrame, checks: Sequence[Check]) -> pl.DataFrame:
    """`rows` with a column for each check, true where it failed, and `reason`: the first that rejects the row."""
    failures = _failed_rows(rows.select(check.figure.alias(check.name) for check in checks), checks)
    rejections = [check.name for check in checks if check.severity is Severity.QUARANTINE]
    rows = rows.with_columns(
        pl.repeat(False, len(rows), eager=True).scatter(indices, True).alias(name) for name, indices in failures.items()
    ).with_columns(reason=pl.coalesce(pl.when(name).then(pl.lit(name)) for name in rejections))
    results = pl.DataFrame(
        [(check.name, check.severity.value, len(failures[check.name])) for check in checks],
        schema=["check_name", "severity", "failed_rows"],
        orient="row",
    ).with_columns(
        run_id=context.run.run_id,
        dataset=pl.lit(dataset),
        checked_rows=len(rows),
        success=pl.col("failed_rows") == 0,
    )
    context.db.execute(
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
    return rows


def _failed_rows(figures: pl.DataFrame, checks: Sequence[Check]) -> dict[str, list[int]]:
    if figures.is_empty():
        return {check.name: [] for check in checks}
    gx, batches = _great_expectations()
    suite = gx.ExpectationSuite(
        name="batch",
        expectations=[
            getattr(gx.expectations, check.expectation)(column=check.name, **check.arguments) for check in checks
        ],
    )
    outcome = batches.get_batch({"dataframe": figures.to_pandas()}).validate(
        suite, result_format={"result_format": "COMPLETE"}
    )
    results = {result.expectation_config.kwargs["column"]: result.result for result in outcome.results}
    for check in checks:
        # An expectation that breaks does not raise: it reports a failure that has looked at no row.
        if results.get(check.name, {}).get("element_count") != len(figures):
            raise RegimesError(f"the check {check.name} itself broke, so the batch cannot be trusted")
    return {name: result["unexpected_index_list"] for name, result in results.items()}


@cache
def _great_expectations() -> tuple[Any, Any]:
    # Imported here because it takes seconds.
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    import great_expectations as gx

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}  # type: ignore[assignment]
    asset = context.data_sources.add_pandas("regimes").add_dataframe_asset("figures")
    return gx, asset.add_batch_definition_whole_dataframe("batch")
