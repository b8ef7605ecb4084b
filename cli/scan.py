"""`regimes scan`."""

from pathlib import Path
from typing import Annotated

import polars as pl
import typer

from regimes.cli.figures import change, money, percent, styled
from regimes.cli.options import DateOption, Format, FormatOption, HomeOption, comma_separated
from regimes.cli.output import err, out, print_heading, print_rows
from regimes.core.macro.labels import regime_in_words
from regimes.core.prose import listed
from regimes.tasks.queries.published import read_published
from regimes.tasks.queries.scan.screens import BUILT_IN, all_screens
from regimes.tasks.queries.scan.search import Scan, scan_universe

_TABLE_ROWS = 25
_SCREENS = "\n\n".join(f"{name}: {screen.description}" for name, screen in BUILT_IN.items())
_STYLES = {
    **dict.fromkeys(("return_1d", "return_1m", "return_3m", "return_6m", "return_12m"), change),
    **dict.fromkeys(("from_high", "forecast_change"), change),
    **dict.fromkeys(("volatility_forecast", "fall_odds", "var_1d", "var_21d"), percent),
    **dict.fromkeys(("volume", "dollar_volume"), money),
}
_NOTES = {
    "doubt": pl.col("doubt").cast(pl.String),
    "is_stale": pl.when("is_stale").then(pl.lit("stale")),
    "signals_disagree": pl.when("signals_disagree").then(pl.lit("disagree")),
}


def scan(
    screen: Annotated[str | None, typer.Argument(metavar="SCREEN", help=f"One of yours, or:\n\n{_SCREENS}")] = None,
    home: HomeOption = None,
    date: DateOption = None,
    where: Annotated[list[str] | None, typer.Option(metavar="SQL", help='A condition, as "adx > 30".')] = None,
    sort: Annotated[str | None, typer.Option(metavar="SQL", help='The ranking, as "adx desc".')] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help=f"Most rows. Default: {_TABLE_ROWS} in a table, else all.")
    ] = None,
    columns: Annotated[str, typer.Option(metavar="A,B", help="Columns of latest_scan, or all.")] = "",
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
            screens = [(name, each.description, each.where) for name, each in all_screens(published).items()]
            listing = pl.DataFrame(screens, ["screen", "description", "where"], orient="row")
            print_rows(listing.drop("where") if form is Format.TABLE else listing, form)
            return
        found = scan_universe(
            published,
            screen,
            date=date,
            where=where or (),
            sort=sort,
            columns=comma_separated([columns]),
            sectors=sector or (),
            regimes=comma_separated(regime),
            tickers=comma_separated(ticker),
            watchlist=watchlist,
            tradable=tradable,
        )
    print_heading(_title(found), found.findings, form)
    if form is Format.TABLE:
        _print_table(found, limit or _TABLE_ROWS, is_chosen=bool(columns))
    else:
        if not found.misses.is_empty():
            err.print(f"No ticker matches. The nearest misses: {listed(found.misses['ticker'])}.")
        print_rows(found.rows[:limit], form)


def _title(found: Scan) -> str:
    macro, call = found.macro, "no macro verdict"
    if macro and macro["market_regime"]:
        earlier = f" (on {macro['date']})" if macro["date"] != found.day else ""
        regime = regime_in_words(macro["market_regime"], macro["transition_from"], macro["transition_to"])
        call = f"market {regime}, confidence {macro['confidence']:.0f}{earlier}"
    what = f"Screen {found.screen}" if found.screen else "Scan"
    return f"{what}{' of tradable tickers' if found.is_tradable_only else ''} on {found.day}: {call}"


def _condensed(rows: pl.DataFrame, found: Scan) -> pl.DataFrame:
    """So that a row fits a terminal, its flags become one note, and the widest layout loses a date that repeats."""
    if flags := [word for name, word in _NOTES.items() if name in rows.columns]:
        note = pl.concat_str(flags, separator=", ", ignore_nulls=True).replace("", None)
        rows = rows.with_columns(note=note).drop(*_NOTES, "doubt_date", strict=False)
        rows = rows if rows["note"].count() else rows.drop("note")
    return rows.drop("date") if not found.screen and (rows["date"] == found.day).all() else rows


def _print_table(found: Scan, limit: int, is_chosen: bool) -> None:
    matched = len(found.rows)
    if matched:
        rows = found.rows.head(limit) if is_chosen else _condensed(found.rows.head(limit), found)
        print_rows(styled(rows, _STYLES), Format.TABLE, decimals=2)
        rest = f"; these are the first {limit:,}, and --limit shows more" if matched > limit else ""
        out.print(f"{matched:,} of {found.tickers:,} tickers match{rest}.")
    elif found.misses.is_empty():
        out.print("No ticker matches." if found.tickers else "No ticker in the universe has a label on this day.")
    else:
        out.print(f"No ticker matches {found.condition}. The nearest misses:")
        print_rows(styled(found.misses, _STYLES), Format.TABLE, decimals=2)
