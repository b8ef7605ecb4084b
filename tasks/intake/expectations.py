"""Runs checks on a batch with Great Expectations, stores their totals, and quarantines the rows that they reject."""

import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import polars as pl
import polars.selectors as cs

from regimes.core.bars.validity import Between, NotBelow, Present, Rule
from regimes.core.errors import BadInputError, RegimesError
from regimes.tasks.settings.pipeline import OwnExpectation, Severity
from regimes.tasks.sources.interface import Dataset
from regimes.tasks.warehouse.quarantine import add_results
from regimes.tasks.warehouse.working import Working

# Each expectation copies the table that it is given, so beyond this it gets its own columns alone.
_FEW_ROWS = 20_000
# Great Expectations keeps the batch in hand for the whole process, so a worker's threads would judge each other's rows.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Expectation:
    """One of Great Expectations' own, by its class's name."""

    kind: str
    arguments: Mapping[str, Any]
    columns: tuple[str, ...] = ()
    """All that it reads, where that is known."""


@dataclass(frozen=True)
class Check:
    """A row fails it by failing any of its expectations."""

    name: str
    severity: Severity
    expectations: Sequence[Expectation | Rule]


def expect(kind: str, **arguments: Any) -> Expectation:
    named = [arguments[key] for key in ("column", "column_A", "column_B") if key in arguments]
    return Expectation(kind, arguments, (*named, *arguments.get("column_list", ())))


def never(column: str, value: object) -> Expectation:
    return expect("ExpectColumnValuesToNotBeInSet", column=column, value_set=[value])


def not_after(column: str, latest: object) -> Expectation:
    return expect("ExpectColumnValuesToBeBetween", column=column, max_value=latest)


def unique(*columns: str) -> Expectation:
    return expect("ExpectCompoundColumnsToBeUnique", column_list=list(columns), ignore_row_if="any_value_is_missing")


def rejecting(name: str, *expectations: Expectation | Rule) -> Check:
    return Check(name, Severity.QUARANTINE, expectations)


IS_READABLE = rejecting("unreadable_value", expect("ExpectColumnValuesToBeNull", column="unreadable"))


def own_checks(entries: Mapping[str, OwnExpectation], dataset: Dataset) -> list[Check]:
    return [
        Check(f"own_{name}", Severity(entry.severity), [Expectation(entry.expectation, entry.arguments)])
        for name, entry in entries.items()
        if entry.dataset == dataset
    ]


def try_check(check: Check, sample: pl.DataFrame) -> None:
    """Refuses a user's expectation that cannot judge these rows one by one."""
    try:
        _failed_rows(sample, [check])
    except (RegimesError, AttributeError, TypeError, ValueError) as error:
        raise BadInputError(f"expectations.{check.name.removeprefix('own_')}: {' '.join(str(error).split())}") from None


def validate(db: Working, dataset: Dataset, rows: pl.DataFrame, checks: Sequence[Check]) -> pl.DataFrame:
    """`rows` with a column for each check, true where it failed, and `reason`: the first that rejects the row."""
    failures = _failed_rows(rows, checks)
    add_results(db, dataset, len(rows), [(check.name, check.severity, len(failures[check.name])) for check in checks])
    rejections = [check.name for check in checks if check.severity is Severity.QUARANTINE]
    passed = pl.repeat(False, len(rows), eager=True)
    return rows.with_columns(
        (passed.clone().scatter(sorted(failed), True) if failed else passed).alias(name)
        for name, failed in failures.items()
    ).with_columns(reason=pl.coalesce(pl.when(name).then(pl.lit(name)) for name in rejections))


def _as_expectation(rule: Expectation | Rule) -> Expectation:
    match rule:
        case Present(column):
            return expect("ExpectColumnValuesToNotBeNull", column=column)
        case Between(column, low, high, excludes_low):
            bounds = {"min_value": low, "max_value": high, "strict_min": excludes_low}
            return expect("ExpectColumnValuesToBeBetween", column=column, **bounds)
        case NotBelow(column, other):
            pair = {"column_A": column, "column_B": other, "ignore_row_if": "either_value_is_missing"}
            return expect("ExpectColumnPairValuesAToBeGreaterThanB", or_equal=True, **pair)
    return rule


def _failed_rows(rows: pl.DataFrame, checks: Sequence[Check]) -> dict[str, set[int]]:
    # A range says nothing about a column of blanks, and each expectation has a price.
    blank = {column.name for column in rows if column.null_count() == len(rows)}
    suites: dict[tuple[str, ...], list[tuple[str, Expectation]]] = defaultdict(list)
    for check in checks:
        for rule in check.expectations:
            if not (isinstance(rule, Between) and rule.column in blank):
                one = _as_expectation(rule)
                suites[one.columns if len(rows) > _FEW_ROWS else ()].append((check.name, one))
    failed: dict[str, set[int]] = {check.name: set() for check in checks}
    with _ONE_AT_A_TIME:
        for columns, suite in suites.items():
            for name, places in _judge(rows.select(columns or rows.columns), suite) if len(rows) else ():
                failed[name].update(places)
    return failed


def _judge(rows: pl.DataFrame, listed: Sequence[tuple[str, Expectation]]) -> Iterator[tuple[str, list[int]]]:
    """For each expectation, its check and the places of the rows that fail it."""
    gx, batches = _great_expectations()
    suite = gx.ExpectationSuite(
        name="batch",
        expectations=[
            getattr(gx.expectations, one.kind)(**one.arguments, meta={"check": name}) for name, one in listed
        ],
    )
    # pandas cannot tell NaN from a blank.
    table = rows.with_columns(cs.float().fill_nan(float("inf"))).to_pandas()
    form = {"result_format": "COMPLETE", "return_unexpected_index_query": False}
    for result in batches.get_batch({"dataframe": table}).validate(suite, result_format=form).results:
        name = result.expectation_config.meta["check"]
        # An expectation that breaks does not raise: it reports a failure that has looked at no row.
        if result.result.get("element_count") != len(rows) or "unexpected_index_list" not in result.result:
            raised = [one.get("exception_message") for one in result.exception_info.values() if isinstance(one, dict)]
            cause = next(filter(None, raised), "it does not judge rows one by one")
            raise RegimesError(f"the check {name} itself broke, so the batch cannot be trusted: {cause}")
        yield name, result.result["unexpected_index_list"]


@cache
def _great_expectations() -> tuple[Any, Any]:
    # Imported here because it takes seconds.
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    import great_expectations as gx

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}  # type: ignore[assignment]
    asset = context.data_sources.add_pandas("regimes").add_dataframe_asset("rows")
    return gx, asset.add_batch_definition_whole_dataframe("batch")
