"""What an answer is in JSON, for the commands and the API alike. A document may hold frames until `plain` has it."""

import json
from collections.abc import Iterable
from dataclasses import is_dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import polars as pl
from pydantic import BaseModel

from regimes.core.findings import Finding, Kind, Rows

# Every command imports this, and needs only its own question.
if TYPE_CHECKING:
    from regimes.core.verdict.models import Changes, MacroVerdict
    from regimes.tasks.home import Home
    from regimes.tasks.queries.backtest.result import Backtest
    from regimes.tasks.queries.health import Health
    from regimes.tasks.queries.portfolio import Portfolio
    from regimes.tasks.queries.published import Published
    from regimes.tasks.queries.study.result import Study

Document = dict[str, Any]

# The closed trades and the daily equity can run to millions of rows.
NOT_OF_A_BACKTEST = ("trades", "equity", "findings", "variant")
NOT_OF_A_STUDY = ("doubts", "cut_short", "findings", "variant")
NOT_OF_A_RUN = ("settings", "findings")


def plain(data: object) -> Any:
    """Only JSON's own types. What is not a finite number becomes null, and a bare finding its sentence."""

    def convert(value: Any) -> Any:
        if isinstance(value, pl.DataFrame):
            return value.to_dicts()
        if isinstance(value, BaseModel):
            return value.model_dump(mode="json")
        if isinstance(value, Finding):
            return value.sentence()
        if is_dataclass(value):
            return vars(value)
        if isinstance(value, Decimal):
            return float(value)
        return value.isoformat() if hasattr(value, "isoformat") else str(value)

    return json.loads(json.dumps(data, default=convert), parse_constant=lambda _: None)


def fields_of(result: object, *left_out: str) -> Document:
    return {name: value for name, value in vars(result).items() if name not in left_out}


def is_out_of_date(findings: Iterable[Finding]) -> bool:
    return any(each.kind is Kind.OUT_OF_DATE for each in findings)


def warned(findings: list[Finding]) -> Document:
    """The two fields by which a verdict says how far to trust it."""
    warnings = [{"kind": each.kind, "message": each.sentence()} for each in findings]
    return {"is_out_of_date": is_out_of_date(findings), "warnings": warnings}


def warned_in_sentences(findings: list[Finding]) -> Document:
    """For the documents whose warnings were released without their kinds."""
    return {"warnings": findings, "is_out_of_date": is_out_of_date(findings)}


def dated_rows(found: Rows) -> pl.DataFrame:
    """A list has no place for warnings, so each row says whether it is out of date."""
    return found.rows.with_columns(is_out_of_date=is_out_of_date(found.findings))


def screen_rows(published: "Published") -> pl.DataFrame:
    from regimes.tasks.queries.scan.screens import all_screens

    screens = [(name, each.description, each.where) for name, each in all_screens(published).items()]
    return pl.DataFrame(screens, ["screen", "description", "where"], orient="row")


def verdict_document(verdict: "MacroVerdict", changes: "Changes | None" = None) -> Document:
    return verdict.model_dump(mode="json") | ({"changes": changes.model_dump(mode="json")} if changes else {})


def backtest_document(result: "Backtest") -> Document:
    cautions = result.cautions()
    words = {"verdict": result.verdict(), "cautions": cautions, "exit_reasons": result.exit_reasons()}
    return words | fields_of(result, *NOT_OF_A_BACKTEST) | warned(cautions)


def study_document(result: "Study") -> Document:
    return {"verdict": result.verdict()} | fields_of(result, *NOT_OF_A_STUDY) | warned(result.cautions())


def portfolio_document(book: "Portfolio") -> Document:
    from regimes.core.portfolio.book import filled_columns

    holdings = {"holdings": filled_columns(book.holdings, book.totals.currency)}
    return (
        fields_of(book.totals) | fields_of(book, "totals", "findings") | holdings | warned_in_sentences(book.findings)
    )


def status_document(home: "Home", health: "Health") -> Document:
    from regimes.tasks.home.summary import run_findings

    return {
        "home": home.root,
        "problems": list(map(str, health.problems)),
        "published": health.published and health.published.model_dump(mode="json", exclude={*NOT_OF_A_RUN}),
        "runs": [run.model_dump(mode="json", exclude={*NOT_OF_A_RUN}) for run in reversed(health.runs)],
        "warnings": run_findings(health.last_ended) if health.last_ended else [],
    }
