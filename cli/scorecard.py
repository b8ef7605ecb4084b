"""`regimes scorecard`."""

from typing import TYPE_CHECKING, Annotated

import polars as pl
import typer

from regimes.cli.options import Format, FormatOption, HomeOption
from regimes.cli.output import caution, err, out, print_json, print_rows
from regimes.tasks.queries.published import read_published

if TYPE_CHECKING:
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
    from regimes.cli.audit import as_json, print_audit
    from regimes.tasks.queries.risk_audit import audit_risk
    from regimes.tasks.queries.scorecard import build_scorecard

    with read_published(home) as published:
        if published.is_simulated:
            caution("The market is simulated: this says nothing about a real one.")
        if risk:
            print_audit(audit_risk(published), form)
            return
        card = build_scorecard(published, horizon=horizon)
    for sentence in card.cautions():
        caution(sentence)
    if form is Format.JSON:
        plain = {"scores": card.scores.to_dicts(), "conclusions": card.conclusions.sentences()}
        plain["cautions"] = card.cautions()
        print_json(vars(card) | plain | {"risk": as_json(card.risk)})
        return
    if form is Format.CSV:
        print_rows(card.scores, form)
    elif len(card.scores):
        _print_tables(card)
    for sentence in card.conclusions.sentences():
        (err if form is Format.CSV else out).print(sentence, style="bold")
    if form is Format.TABLE:
        print_audit(card.risk, form)


def _print_tables(card: "Scorecard") -> None:
    out.print(
        f"{card.tickers:,} tickers from {card.first_date} to {card.last_date}, beside {card.walks:,} random walks."
    )
    habits = {
        "days %": 100 * pl.col("share"),
        "walk %": 100 * pl.col("walk_share"),
        "lasts bars": pl.col("spell_bars"),
        "walk bars": pl.col("walk_spell_bars"),
        "entries a year": pl.col("changes_a_year"),
        "walk entries": pl.col("walk_changes_a_year"),
    }
    _print_table("How common and how lasting", card.scores, habits, 1)
    for outcome, title, decimals in (("return", "Return", 2), ("volatility", "Annualised volatility", 1)):
        figures = {name: f"{outcome}_{name}" for name in ("following", "usual", "excess", "low", "high")}
        columns = {name: 100 * pl.col(column) for name, column in figures.items()}
        columns |= {"walk": 100 * pl.col(f"walk_{outcome}_excess"), "evidence": pl.col(f"{outcome}_evidence")}
        _print_table(
            f"{title} over {card.horizon} bars from the next close, in percent", card.scores, columns, decimals
        )
    out.print(
        "\nusual: the same tickers on all their days (SPY, for a macro state). walk: the excess on random walks.\n"
        f"low to high: the excess, with {100 * card.confidence:g}% confidence for all the intervals together.\n"
    )


def _print_table(title: str, scores: pl.DataFrame, columns: dict[str, pl.Expr], decimals: int) -> None:
    out.print(f"\n{title}", style="bold")
    label = pl.when(pl.col("label").is_first_distinct()).then("label")
    print_rows(scores.select(label, "state", **columns), Format.TABLE, decimals)
