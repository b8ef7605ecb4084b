"""`regimes scan`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import polars as pl
import typer

from regimes.cli.answers import Page, show
from regimes.cli.options import DateOption, Format, FormatOption, HomeOption, WhereOption, comma_separated
from regimes.cli.output import err
from regimes.core.prose import listed
from regimes.tasks.api.documents import dated_rows, screen_rows
from regimes.tasks.pages.headings import Heading, TitledTable, heading
from regimes.tasks.queries.glossary import screen_meanings
from regimes.tasks.queries.published import Published, read_published
from regimes.tasks.queries.scan.screens import BUILT_IN
from regimes.tasks.queries.scan.search import Scan, scan_universe

_TABLE_ROWS = 25
_SCREENS = "\n\n".join(f"{name}: {screen.description}" for name, screen in BUILT_IN.items())
_NOTES = {
    "doubt": pl.col("doubt").cast(pl.String),
    "is_stale": pl.when("is_stale").then(pl.lit("stale")),
    "signals_disagree": pl.when("signals_disagree").then(pl.lit("disagree")),
}


def scan(
    screen: Annotated[str | None, typer.Argument(metavar="SCREEN", help=f"One of yours, or:\n\n{_SCREENS}")] = None,
    home: HomeOption = None,
    date: DateOption = None,
    where: WhereOption = None,
    sort: Annotated[str | None, typer.Option(metavar="SQL", help='The ranking, as "adx desc".')] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help=f"Most rows. Default: {_TABLE_ROWS} in a table, else all.")
    ] = None,
    columns: Annotated[str, typer.Option(metavar="A,B", help="Columns or formulas, or all.")] = "",
    sector: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this sector; repeatable.")] = None,
    regime: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Only these regimes.")] = None,
    ticker: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Only these tickers.")] = None,
    watchlist: Annotated[Path | None, typer.Option(metavar="FILE", help="Only the tickers in this file.")] = None,
    tradable: Annotated[
        bool | None,
        typer.Option(help="Only liquid tickers that are not pinned. Default: on for a screen in a large universe."),
    ] = None,
    list_screens: Annotated[bool, typer.Option("--list", help="List the screens, yours included.")] = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Filter and rank the universe on a day.

    The note "disagree" marks a row whose rsi_signal and direction point opposite ways: explain says why.
    """
    with read_published(home) as published:
        if list_screens:
            listing = screen_rows(published)
            show(form, listing, [listing.drop("where")])
            return
        found = scan_universe(
            published,
            screen,
            date=date,
            where=where or (),
            sort=sort,
            columns=[columns] if columns else (),
            sectors=sector or (),
            regimes=comma_separated(regime),
            tickers=comma_separated(ticker) if ticker else None,
            watchlist=watchlist,
            tradable=tradable,
        )
        page = _page(published, found, limit or _TABLE_ROWS, is_chosen=bool(columns))
        rows = dated_rows(found)[:limit]
        show(form, rows, page, title=found.title(), findings=found.findings, csv=found.rows[:limit])
    if form is not Format.TABLE and len(found.misses):
        err.print(f"No ticker matches. The nearest misses: {listed(found.misses['ticker'])}.")


def _condensed(rows: pl.DataFrame, found: Scan) -> pl.DataFrame:
    """So that a row fits a terminal, its flags become one note, and the widest layout loses a date that repeats."""
    if flags := [word for name, word in _NOTES.items() if name in rows.columns]:
        note = pl.concat_str(flags, separator=", ", ignore_nulls=True).replace("", None)
        rows = rows.with_columns(note=note).drop(*_NOTES, "doubt_date", strict=False)
        rows = rows if rows["note"].count() else rows.drop("note")
    return rows.drop("date") if not found.selection.name and (rows["date"] == found.day).all() else rows


def _page(published: Published, found: Scan, limit: int, is_chosen: bool) -> Page:
    matched, rows = len(found.rows), found.rows.head(limit)
    if matched:
        yield _table(published, found, rows if is_chosen else _condensed(rows, found))
        rest = f"; these are the first {limit:,}, and --limit shows more" if matched > limit else ""
        yield f"{matched:,} of {found.tickers:,} tickers match{rest}."
    elif found.misses.is_empty():
        yield "No ticker matches." if found.tickers else "No ticker in scope has a label on this day."
    else:
        yield f"No ticker matches {found.selection.text}. The nearest misses:"
        yield _table(published, found, found.misses)


def _table(published: Published, found: Scan, rows: pl.DataFrame) -> TitledTable:
    """The columns keep their names, which are what --where and --sort take. A formula's goes on two lines."""
    meanings, headings = screen_meanings(published), {}
    for name, dtype in rows.schema.items():
        like = found.shown[name].unit_of if name in found.shown else None
        usual = heading(like, dtype, meanings[like]) if like else Heading(name, "")
        headings[name] = replace(usual, title=name.replace(", ", ",\n", 1))
    return TitledTable("", rows, headings)
