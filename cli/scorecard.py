"""`regimes scorecard`."""

from typing import TYPE_CHECKING, Annotated

import polars as pl
import typer
from rich.text import Text

from regimes.cli.answers import Page, print_page, show
from regimes.cli.options import Format, FormatOption, HomeOption
from regimes.cli.output import err
from regimes.core.findings import Finding
from regimes.tasks.api.documents import fields_of, warned
from regimes.tasks.pages.results import audit_tables, score_tables
from regimes.tasks.queries.freshness import home_findings
from regimes.tasks.queries.published import read_published

if TYPE_CHECKING:
    from regimes.core.evidence.audit import RiskAudit
    from regimes.tasks.queries.scorecard import Scorecard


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
        print_page(findings := home_findings(published, None), err)
        if risk:
            _show_audit(audit_risk(published), findings, form)
            return
        card = build_scorecard(published, horizon=horizon)
    conclusions, cautions = card.conclusions.sentences(), card.cautions()
    data = fields_of(card) | {"risk": _audit_fields(card.risk), "conclusions": conclusions, "cautions": cautions}
    data |= warned(findings + cautions)
    show(form, data, _page(card), title="\n".join(conclusions), findings=cautions, csv=card.scores)


def _page(card: "Scorecard") -> Page:
    yield Text("\nThe audit of risk, whose tables --risk prints", "bold")
    yield from card.risk.sentences()
    if len(card.scores):
        span = f"{card.first_date} to {card.last_date}"
        yield f"\n{card.tickers:,} tickers from {span}, beside {card.walks:,} random walks."
        yield from score_tables(card).values()


def _audit_fields(audit: "RiskAudit") -> dict[str, object]:
    return fields_of(audit) | {"conclusions": audit.sentences()}


def _show_audit(audit: "RiskAudit", findings: list[Finding], form: Format) -> None:
    parts = (table.select(pl.lit(name).alias("audit"), pl.all()) for name, table in audit.tables().items())
    title = "" if form is Format.JSON else "\n".join(audit.sentences())
    data = _audit_fields(audit) | warned(findings)
    show(form, data, audit_tables(audit), title=title, csv=pl.concat(parts, how="diagonal"))
