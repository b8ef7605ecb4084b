"""The replies' types, from which come the schemas that clients read. Docstrings go into them."""

import datetime as dt
from typing import Any, Literal, get_type_hints

import polars as pl
from pydantic import BaseModel, ConfigDict, create_model

from regimes.core.portfolio.book import Totals
from regimes.core.section import Record
from regimes.core.verdict.models import Changes, MacroVerdict
from regimes.tasks.api.documents import NOT_OF_A_BACKTEST, NOT_OF_A_RUN, NOT_OF_A_STUDY
from regimes.tasks.home.journal import Run
from regimes.tasks.queries.backtest.result import Backtest
from regimes.tasks.queries.portfolio import Portfolio
from regimes.tasks.queries.study.result import Study

ErrorKind = Literal[
    "bad_input", "unknown_ticker", "not_found", "wrong_method", "refused", "no_run_yet", "unavailable", "damaged",
    "bad_settings", "fault",
]  # fmt: skip


class Caution(Record):
    """Something to know before relying on the answer."""

    kind: str
    """What a program should test, such as out_of_date, simulated, stale_rows or possible_split. More may come."""
    message: str


class Page(Record):
    """Which part of a long list the answer holds."""

    total: int
    """How many rows there are in all. Of several lists, this is the longest's."""
    totals: dict[str, int]
    """The same for each list that is paged, by its path in the reply."""
    offset: int
    is_cut: bool
    """Whether any row is left out of this reply."""
    next_offset: int | None
    """The `offset` of the next page. Null on the last."""


class Envelope(Record):
    """An answer, with its date and whatever limits it."""

    date: dt.date | None
    """The day that the answer is of, or the last that it reads. Null only if nothing published can be read."""
    is_out_of_date: bool
    """Whether the question reaches past the published data. Check it before acting."""
    is_simulated: bool
    """Whether the market is the demo's."""
    warnings: list[Caution]
    title: str | None
    """What was asked, in words, with the defaults that applied."""
    page: Page | None
    """Null if the answer has no list that can be long."""


class Problem(Record):
    """Why there is no answer."""

    error: str
    kind: ErrorKind


class Row(Record):
    """A row of a table, by its columns' names. Returns and odds are fractions."""

    model_config = ConfigDict(extra="allow")


class ScanRow(Row):
    """A match, with the screen's columns or those asked for. The question `columns` gives their meanings."""

    is_out_of_date: bool


class HistoryRow(Row):
    """A day, with the columns asked for."""

    date: dt.date


class Trade(Row):
    """A closed trade. The regimes are those of the signal's day, and the fills are as the source quotes their days."""

    ticker: str
    signal_date: dt.date
    entry_date: dt.date
    exit_date: dt.date
    net_return: float | None
    bars: int
    exit_reason: str
    side: str
    regime: str | None
    market_regime: str | None
    doubt: str | None
    doubt_date: dt.date | None
    entry_quote: float | None
    exit_quote: float | None
    baseline_return: float | None


class ScreenRow(Record):
    screen: str
    description: str
    where: str


class ColumnRow(Record):
    name: str
    meaning: str
    """With its unit, or the values that a label can take."""
    of: Literal["ticker", "market"]


class Language(Record):
    columns: list[ColumnRow]
    look_backs: list[str]
    """An example of each function that reads earlier bars or other tickers."""
    functions: list[str]
    """Those of SQL's that may be used."""


class Verdict(MacroVerdict):
    """What the market was doing at an instant, from what was public then, and whether that supports a trade."""

    changes: Changes | None = None
    """Only with `start`."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=False)


class Wellness(Record):
    is_healthy: bool
    problems: list[str]
    """As in `regimes status`."""


def envelope_of(question: str, answer: Any) -> type[BaseModel]:
    return create_model(f"{question.title()}Reply", __base__=Envelope, __doc__=Envelope.__doc__, answer=(answer, ...))


def shape_of(name: str, *results: type, without: tuple[str, ...] = (), **more: Any) -> type[BaseModel]:
    """The type of a document that has the fields of these dataclasses, so that it follows them."""
    hints = {field: hint for result in results for field, hint in get_type_hints(result).items()} | more
    fields: dict[str, Any] = {
        field: (list[Row] if hint is pl.DataFrame else hint, ...)
        for field, hint in hints.items()
        if field not in without
    }
    return create_model(name, __base__=Record, **fields)


_OF_A_RUN = {name: field.annotation for name, field in Run.model_fields.items()}
RunShape: Any = shape_of(
    "RunRecord",
    without=NOT_OF_A_RUN,
    **_OF_A_RUN | {"counts": dict[str, int], "rate_warnings": list[Caution], "notes": list[str]},
)
StatusShape = shape_of(
    "HomeStatus", home=str, problems=list[str], published=RunShape | None, runs=list[RunShape], warnings=list[str]
)
BacktestShape = shape_of(
    "BacktestSummary",
    Backtest,
    without=NOT_OF_A_BACKTEST,
    verdict=str,
    cautions=list[str],
    exit_reasons=dict[str, int],
    is_out_of_date=bool,
    warnings=list[Caution],
)
StudyShape = shape_of(
    "StudySummary", Study, without=NOT_OF_A_STUDY, verdict=str, is_out_of_date=bool, warnings=list[Caution]
)
HoldingsShape = shape_of(
    "Holdings", Totals, Portfolio, without=("totals", "findings"), warnings=list[str], is_out_of_date=bool
)
