"""The questions as the methods of one object, for notebooks and scripts."""

import datetime as dt
import warnings
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Concatenate, ParamSpec, Protocol, Self, TypeVar

from pydantic import ValidationError, validate_call

from regimes.core.errors import BadInputError
from regimes.core.findings import Finding, Kind, Rows, StaleDataWarning
from regimes.tasks.queries.alerts import alerts_on
from regimes.tasks.queries.backtest.question import backtest
from regimes.tasks.queries.freshness import behind
from regimes.tasks.queries.groups import group_rotation
from regimes.tasks.queries.health import Health, check_health
from regimes.tasks.queries.history import macro_history, ticker_history
from regimes.tasks.queries.panel import panel
from regimes.tasks.queries.portfolio import portfolio
from regimes.tasks.queries.preview import preview
from regimes.tasks.queries.published import HomeLike, Published, read_published
from regimes.tasks.queries.risk_audit import audit_risk
from regimes.tasks.queries.scan.search import scan_universe
from regimes.tasks.queries.scorecard import build_scorecard
from regimes.tasks.queries.size import size
from regimes.tasks.queries.study.question import study
from regimes.tasks.queries.verdict.changes import changes
from regimes.tasks.queries.verdict.explain import explain
from regimes.tasks.queries.verdict.macro import verdict
from regimes.tasks.warehouse.published import user_query

P = ParamSpec("P")
R = TypeVar("R", covariant=True)

_NOT_STALENESS = {
    Kind.SIMULATED,
    Kind.NOT_A_TRADING_DAY,
    Kind.SHUT,
    Kind.RSI_WITHOUT_REGIME,
    Kind.NO_LABEL,
    Kind.NOT_COUNTED,
}

# Python would show a warning only the first time that a line raises it. The user's own filters still come first.
warnings.simplefilter("always", StaleDataWarning, append=True)


def _answer(question: Callable[Concatenate[Published, P], R]) -> Callable[Concatenate["HomeReader", P], R]:
    """The question as a method. Its arguments are checked, so a date may be given as text."""
    checked = validate_call(config={"arbitrary_types_allowed": True})(question)

    @wraps(question)
    def method(reader: "HomeReader", /, *args: P.args, **kwargs: P.kwargs) -> R:
        with read_published(reader.home) as published:
            try:
                return checked(published, *args, **kwargs)
            except ValidationError as error:
                if error.title != question.__name__:
                    raise
                raise BadInputError(str(error)) from None

    return method


class _Table(Protocol[R]):
    @property
    def rows(self) -> R: ...
    @property
    def findings(self) -> Sequence[Finding]: ...


def _frame(question: Callable[Concatenate[Published, P], _Table[R]]) -> Callable[Concatenate["HomeReader", P], R]:
    """A frame has no place for findings, so those about staleness and doubt are raised as warnings."""
    ask = _answer(question)

    @wraps(question, assigned=("__name__", "__doc__"))
    def method(reader: "HomeReader", /, *args: P.args, **kwargs: P.kwargs) -> R:
        answer = ask(reader, *args, **kwargs)
        for finding in answer.findings:
            if finding.kind not in _NOT_STALENESS:
                warnings.warn(StaleDataWarning(finding), stacklevel=2)
        return answer.rows

    return method


def run_sql(published: Published, query: str) -> Rows:
    """One statement that only reads. It can reach no other file."""
    return Rows(user_query(published.db, query), behind(published))


class HomeReader:
    """Each question opens the published file and closes it, so it sees the newest run and never holds one up."""

    scan = _frame(scan_universe)
    groups = _frame(group_rotation)
    history = _frame(ticker_history)
    macro_history = _frame(macro_history)
    panel = _frame(panel)
    sql = _frame(run_sql)
    verdict = _answer(verdict)
    changes = _answer(changes)
    explain = _answer(explain)
    portfolio = _answer(portfolio)
    size = _answer(size)
    risk_audit = _answer(audit_risk)
    scorecard = _answer(build_scorecard)
    alerts = _answer(alerts_on)
    preview = _answer(preview)
    backtest = _answer(backtest)
    study = _answer(study)

    def __init__(self, home: HomeLike) -> None:
        with read_published(home) as published:
            self.home = published.home

    def status(self) -> Health:
        """The published run, the recent ones, and the problems that `regimes status` lists."""
        return check_health(self.home, dt.datetime.now(dt.UTC))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        """Nothing is open between questions."""
