"""Judges a batch's rows with Great Expectations, and stores the totals and the rows that it rejects."""

import os
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from types import ModuleType
from typing import Any

import polars as pl
import polars.selectors as cs

from regimes.core.bars.validity import Between, NotBelow, Present, QualitySettings, Rule
from regimes.core.calendars import NYSE, Calendars
from regimes.core.errors import BadInputError, RegimesError
from regimes.core.schemas import BAR_VALUES
from regimes.tasks.home.outcome import Outcome, counted
from regimes.tasks.settings import Settings
from regimes.tasks.settings.pipeline import OwnExpectation, Severity
from regimes.tasks.settings.request import RunRequest
from regimes.tasks.sources.interface import Dataset
from regimes.tasks.warehouse.draft import Draft
from regimes.tasks.warehouse.quarantine import add_results, quarantine

QUARANTINED_VALUES = {Dataset.PRICES: BAR_VALUES, Dataset.MACRO: ("realtime_start", "value")}
# The engine holds one batch, so a worker's threads would judge each other's rows.
_ONE_AT_A_TIME = threading.Lock()
# Two fifths of the time that the import takes, for expectations about a whole column's distribution.
_NOT_NEEDED = ("scipy.stats", "altair")
_FORMAT = {"result_format": {"result_format": "COMPLETE"}, "catch_exceptions": False}


@dataclass(frozen=True)
class Expectation:
    """One of Great Expectations' own, by its class's name."""

    kind: str
    arguments: Mapping[str, Any]
    columns: tuple[str, ...] = ()
    """All that it reads, where that is known. It copies the table that it is given."""


@dataclass(frozen=True)
class Check:
    """A row fails it by failing any of its expectations."""

    name: str
    severity: Severity
    expectations: Sequence[Expectation | Rule]


@dataclass(frozen=True)
class Judged:
    dataset: Dataset
    rows: pl.DataFrame
    """With a `ticker` and a `date`, a column for each check, true where it failed, and the first rejecting `reason`."""
    checks: Sequence[Check]
    outcome: Outcome
    """How many of the delivered rows go no further."""

    @cached_property
    def passed(self) -> pl.DataFrame:
        return self.rows.filter(pl.col("reason").is_null())

    @property
    def rejected(self) -> pl.DataFrame:
        return self.rows.drop_nulls("reason")


def expect(kind: str, **arguments: Any) -> Expectation:
    named = [arguments[key] for key in ("column", "column_A", "column_B") if key in arguments]
    return Expectation(kind, arguments, (*named, *arguments.get("column_list", ())))


def never(column: str, value: object) -> Expectation:
    return expect("ExpectColumnValuesToNotBeInSet", column=column, value_set=[value])


def above(column: str, other: str, *, or_equal: bool = False) -> Expectation:
    pair = {"column_A": column, "column_B": other, "ignore_row_if": "either_value_is_missing"}
    return expect("ExpectColumnPairValuesAToBeGreaterThanB", or_equal=or_equal, **pair)


def rejecting(name: str, *expectations: Expectation | Rule) -> Check:
    return Check(name, Severity.QUARANTINE, expectations)


IS_READABLE = rejecting("unreadable_value", expect("ExpectColumnValuesToBeNull", column="unreadable"))


@dataclass(frozen=True)
class CheckSettings:
    """All of the settings that a check is sent. The others may hold a key or a password."""

    quality: QualitySettings
    calendars: Calendars
    expectations: Mapping[str, OwnExpectation]
    home_exchange: str = NYSE

    @classmethod
    def of(cls, settings: Settings) -> "CheckSettings":
        return cls(settings.quality, settings.calendars, settings.expectations, settings.market.exchange)

    def own(self, dataset: Dataset) -> list[Check]:
        return [
            Check(f"own_{name}", Severity(entry.severity), [Expectation(entry.expectation, entry.arguments)])
            for name, entry in self.expectations.items()
            if entry.dataset == dataset
        ]


def try_check(check: Check, sample: pl.DataFrame) -> None:
    """Refuses a user's expectation that cannot judge these rows one by one."""
    try:
        _failures(sample, check)
    except RegimesError as error:
        raise BadInputError(f"expectations.{check.name.removeprefix('own_')}: {' '.join(str(error).split())}") from None


def judge(
    dataset: Dataset, rows: pl.DataFrame, checks: Sequence[Check], measures: Mapping[str, pl.Expr] = {}, **left_out: int
) -> Judged:
    """The checks may ask about `measures` as about columns. `left_out` counts the rows that needed no judging."""
    measured = rows.with_columns(**measures)
    rows = rows.with_columns(_failures(measured, check) for check in checks)
    rejections = [check.name for check in checks if check.severity is Severity.QUARANTINE and rows[check.name].any()]
    reason = pl.coalesce(*(pl.when(name).then(pl.lit(name)) for name in rejections), pl.lit(None, pl.String))
    rows = rows.with_columns(reason=reason)
    return Judged(dataset, rows, checks, counted(dataset, **left_out, quarantined=rows["reason"].count()))


def record_judgement(db: Draft, judged: Judged) -> None:
    rows, dataset = judged.rows, judged.dataset
    add_results(db, dataset, len(rows), [(one.name, one.severity, int(rows[one.name].sum())) for one in judged.checks])
    quarantine(db, dataset, judged.rejected, QUARANTINED_VALUES.get(dataset) or dataset.schema.names())


def _failures(rows: pl.DataFrame, check: Check) -> pl.Series:
    failed = pl.repeat(False, len(rows), eager=True).alias(check.name)
    for rule in check.expectations if len(rows) else ():
        # A range says nothing about a column of blanks.
        if not (isinstance(rule, Between) and rows[rule.column].null_count() == len(rows)):
            try:
                failed.scatter(_unexpected_places(rows, _as_expectation(rule)), True)
            except Exception as error:  # it wraps some errors and lets others through
                message = f"the check {check.name} itself broke, so the batch cannot be trusted: {error}"
                raise RegimesError(message) from error
    return failed


def _as_expectation(rule: Expectation | Rule) -> Expectation:
    match rule:
        case Present(column):
            return expect("ExpectColumnValuesToNotBeNull", column=column)
        case Between(column, low, high, excludes_low):
            bounds = {"min_value": low, "max_value": high, "strict_min": excludes_low}
            return expect("ExpectColumnValuesToBeBetween", column=column, **bounds)
        case NotBelow(column, other):
            return above(column, other, or_equal=True)
    return rule


_graphs: dict[str, tuple[Any, Any]] = {}


def _unexpected_places(rows: pl.DataFrame, one: Expectation) -> list[int]:
    """`Batch.validate` would fingerprint the rows, and plan each expectation anew, which costs more than judging."""
    # pandas cannot tell NaN from a blank.
    table = rows.select(one.columns or rows.columns).with_columns(cs.float().fill_nan(float("inf")))
    with _ONE_AT_A_TIME:
        gx, engine = _great_expectations()
        engine.load_batch_data("rows", table.to_pandas())
        if repr(one) not in _graphs:
            needs = getattr(gx.expectations, one.kind)(**one.arguments).get_validation_dependencies(engine, _FORMAT)
            listings = [m for m in needs.get_metric_configurations() if m.metric_name.endswith("unexpected_index_list")]
            if not listings:
                raise ValueError("it does not judge rows one by one")
            graph = gx.validator.validation_graph.ValidationGraph(engine)
            graph.build_metric_dependency_graph(listings[0], _FORMAT)
            _graphs[repr(one)] = graph, listings[0].id
        graph, listing = _graphs[repr(one)]
        places: list[int] = graph.resolve(_FORMAT, show_progress_bars=False)[0][listing]
    return places


@contextmanager
def importing_great_expectations(request: RunRequest) -> Iterator[None]:
    """It takes seconds, which another thread spends while this one copies and reads files."""
    with ThreadPoolExecutor(1) as thread:
        if not request.offline or any(getattr(request, dataset) for dataset in Dataset):
            # Both threads need it, and neither may find it half imported.
            import_module("pandas")
            thread.submit(_great_expectations)
        yield


@cache
def _great_expectations() -> tuple[Any, Any]:
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    with _imported_when_used(_NOT_NEEDED):
        import great_expectations as gx
        from great_expectations.execution_engine.pandas_execution_engine import PandasExecutionEngine
    return gx, PandasExecutionEngine(caching=False)


@contextmanager
def _imported_when_used(names: Sequence[str]) -> Iterator[None]:
    """What imports these modules meanwhile gets a stand-in, which imports the real one when asked for anything."""

    class StandIn(ModuleType):
        def __getattr__(self, name: str) -> Any:
            if name.startswith("__"):
                raise AttributeError(name)
            if sys.modules.get(self.__name__) is self:
                del sys.modules[self.__name__]
            return getattr(import_module(self.__name__), name)

    sys.modules.update({name: StandIn(name) for name in names if name not in sys.modules})
    try:
        yield
    finally:
        for name in names:
            if isinstance(sys.modules.get(name), StandIn):
                del sys.modules[name]
