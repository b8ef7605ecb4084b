"""`regimes scan`."""

import datetime as dt
from typing import Annotated

import polars as pl
import typer

from regimes.cli.options import DateOption, Format, FormatOption, HomeOption
from regimes.cli.output import err, out, print_rows, printable
from regimes.tasks.config import load_settings
from regimes.tasks.edition import open_edition
from regimes.tasks.home import Home
from regimes.tasks.scan.header import cautions, market_call
from regimes.tasks.scan.screens import BUILT_IN, EVERYONE, all_screens, spelled
from regimes.tasks.scan.search import Found, Refinements, scan_date, search
from regimes.tasks.summary import listed

_TABLE_ROWS = 25
_SCREENS = "\n\n".join(f"{name}: {screen.description}" for name, screen in BUILT_IN.items())


def scan(
    screen: Annotated[str | None, typer.Argument(help=f"One of yours, or:\n\n{_SCREENS}")] = None,
    home: HomeOption = None,
    date: DateOption = None,
    where: Annotated[list[str] | None, typer.Option(metavar="SQL", help='A condition, as "rsi < 40".')] = None,
    sort: Annotated[str | None, typer.Option(metavar="SQL", help='The ranking, as "adx desc".')] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help=f"Most rows. Default: {_TABLE_ROWS} in a table, else all.")
    ] = None,
    columns: Annotated[str, typer.Option(metavar="A,B", help="Columns of latest_scan, or all.")] = "",
    sector: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this sector; repeatable.")] = None,
    regime: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Only these regimes.")] = None,
    list_screens: Annotated[bool, typer.Option("--list", help="List the screens, yours included.")] = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Filter and rank the universe on a day."""
    place = Home.locate(home)
    settings = load_settings(place)
    flags = Refinements(where or (), sort, _split(columns), sector or (), _split(",".join(regime or ())))
    with open_edition(place) as edition:
        screens = all_screens(settings.screens, edition.settings)
        if list_screens:
            listing = pl.DataFrame(
                [
                    {"screen": name, "description": each.description, "where": each.where}
                    for name, each in screens.items()
                ]
            )
            print_rows(listing.drop("where") if form is Format.TABLE else listing, form)
            return
        name = spelled("screen", screen, screens) if screen else None
        day = scan_date(edition, date)
        found = search(edition.db, day, screens[name] if name else EVERYONE, flags)
        title = f"{f'Screen {name}' if name else 'Scan'} on {day}: {market_call(edition, day)}"
        warnings = cautions(edition, day, found.universe, dt.datetime.now(dt.UTC))

    console = out if form is Format.TABLE else err
    console.print(printable(title), style="bold")
    for line in warnings:
        console.print(printable(line), style="yellow")
    if form is Format.TABLE:
        _print_table(found, limit or _TABLE_ROWS)
    else:
        if not found.misses.is_empty():
            err.print(printable(f"No ticker matches. The nearest misses: {listed(found.misses['ticker'])}."))
        print_rows(found.matches[:limit], form)


def _split(names: str) -> list[str]:
    return [name.strip() for name in names.split(",") if name.strip()]


def _print_table(found: Found, limit: int) -> None:
    matched = len(found.matches)
    if matched:
        print_rows(found.matches.head(limit), Format.TABLE, decimals=2)
        rest = f"; these are the first {limit:,}, and --limit shows more" * (matched > limit)
        out.print(f"{matched:,} of {len(found.universe):,} tickers match{rest}.")
    elif found.misses.is_empty():
        out.print("No ticker matches." if len(found.universe) else "No member has a label on this day.")
    else:
        out.print(printable(f"No ticker matches {found.condition}. The nearest misses:"))
        print_rows(found.misses, Format.TABLE, decimals=2)
