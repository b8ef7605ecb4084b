"""`regimes scorecard`."""

from typing import TYPE_CHECKING, Annotated

import polars as pl
import typer

from regimes.cli.figures import fields_of, print_tables
from regimes.cli.options import Format, FormatOption, HomeOption
from regimes.cli.output import out, print_findings, print_heading, print_json, print_rows
from regimes.tasks.pages.results import audit_tables, score_tables
from regimes.tasks.queries.freshness import simulated
from regimes.tasks.queries.published import read_published

if TYPE_CHECKING:
    from regimes.core.evidence.audit import RiskAudit


def scorecard(
    home: HomeOption = None,
    form: FormatOption = Format.TABLE,
    horizon: Annotated[
        int | None, typer.Option(metavar="BARS", help="How far ahead to look: 5, 21 or 63. Default: 21.")
    ] = None,
    risk: Annotated[bool, typer.Option("--risk", help="Only the audit of the forecast and the exposure rule.")] = False,
) -> None:
    """Do the labels and the risk forecast mean anything on your data? What followed each of them."""
    from regimes.tasks.queries.risk_audit import audit_risk
    from regimes.tasks.queries.scorecard import build_scorecard

    with read_published(home) as published:
        print_findings(simulated(published))
        if risk:
            _print_audit(audit_risk(published), form)
            return
        card = build_scorecard(published, horizon=horizon)
    print_heading("\n".join(card.conclusions.sentences()), card.cautions(), form)
    if form is Format.JSON:
        said = {"conclusions": card.conclusions.sentences(), "cautions": [one.sentence() for one in card.cautions()]}
        print_json(fields_of(card) | {"risk": _audit_fields(card.risk)} | said)
    elif form is Format.CSV:
        print_rows(card.scores, form)
    else:
        out.print("\nThe audit of risk, whose tables --risk prints", style="bold")
        out.print("\n".join(card.risk.sentences()))
        if len(card.scores):
            span = f"{card.first_date} to {card.last_date}"
            out.print(f"\n{card.tickers:,} tickers from {span}, beside {card.walks:,} random walks.")
            print_tables(score_tables(card).values())


def _audit_fields(audit: "RiskAudit") -> dict[str, object]:
    return fields_of(audit) | {"conclusions": audit.sentences()}


def _print_audit(audit: "RiskAudit", form: Format) -> None:
    if form is Format.JSON:
        print_json(_audit_fields(audit))
        return
    print_heading("\n".join(audit.sentences()), (), form)
    if form is Format.TABLE:
        print_tables(audit_tables(audit))
    else:
        parts = (table.select(pl.lit(name).alias("audit"), pl.all()) for name, table in audit.tables().items())
        print_rows(pl.concat(parts, how="diagonal"), form)
