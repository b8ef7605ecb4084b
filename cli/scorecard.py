"""`regimes scorecard`."""

from typing import TYPE_CHECKING, Annotated

import polars as pl
import typer

from regimes.cli.options import Format, FormatOption, HomeOption
from regimes.cli.output import caution, err, out, print_json, print_rows
from regimes.core.scorecard.settings import HORIZONS
from regimes.tasks.config import load_settings
from regimes.tasks.edition import open_edition
from regimes.tasks.home import Home

if TYPE_CHECKING:
    from regimes.tasks.scorecard import Scorecard


def scorecard(
    home: HomeOption = None,
    form: FormatOption = Format.TABLE,
    horizon: Annotated[
        int | None, typer.Option(metavar="BARS", help="How far ahead to look: 5, 21 or 63. Default: 21.")
    ] = None,
) -> None:
    """Do the labels mean anything on your data? What followed each of them, beside random walks."""
    from regimes.tasks.scorecard import build_scorecard

    if horizon not in (None, *HORIZONS):
        raise typer.BadParameter(f"choose one of {', '.join(map(str, HORIZONS))}", param_hint="--horizon")
    place = Home.locate(home)
    settings = load_settings(place)
    if horizon:
        settings = settings.model_copy(update={"scorecard": settings.scorecard.model_copy(update={"horizon": horizon})})
    with open_edition(place) as edition:
        if edition.is_simulated:
            caution("The market is simulated: this says nothing about a real one.")
        card = build_scorecard(edition, place, settings)

    if form is Format.JSON:
        print_json(vars(card) | {"is_simulated": edition.is_simulated, "scores": card.scores.to_dicts()})
        return
    if form is Format.CSV:
        print_rows(card.scores, form)
    elif len(card.scores):
        _print_tables(card)
    for sentence in card.conclusions:
        (err if form is Format.CSV else out).print(sentence, style="bold")


def _print_tables(card: "Scorecard") -> None:
    out.print(
        f"{card.tickers:,} tickers from {card.first_date} to {card.last_date}, beside {card.walks:,} random walks."
    )
    habits = {
        "days %": 100 * pl.col("share"),
        "walk %": 100 * pl.col("walk_share"),
        "spell bars": pl.col("spell_bars"),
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
