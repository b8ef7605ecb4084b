"""`regimes run`."""

import datetime as dt
import gc
import signal
from pathlib import Path
from typing import Annotated, Any

import typer

from regimes.cli.options import DirectOption, HomeOption, comma_separated, date_option
from regimes.cli.output import caution, err, out, progress
from regimes.core.symbols import normalise_symbol
from regimes.tasks.home import Home
from regimes.tasks.home.journal import Run, Status
from regimes.tasks.home.progress import Step, watched
from regimes.tasks.home.summary import facts, run_findings
from regimes.tasks.settings.request import NamedUniverse, RunRequest
from regimes.tasks.sources import providers
from regimes.tasks.sources.files.options import DateOrder, DecimalMark, ReadOptions
from regimes.tasks.sources.interface import Dataset

PARTIAL_EXIT = 3

_SOURCES = "The provider of prices: " + " or ".join(
    name for name, provider in providers().items() if Dataset.PRICES in provider.datasets
)
_REMEMBERED = "The home remembers it, until you give `default`: that of most members' market."


def _files(name: str, what: str) -> Any:
    return typer.Option(name, metavar="PATH", help=f"A file or folder of {what}. Repeatable.", rich_help_panel="Inputs")


def _input(name: str, meaning: str, metavar: str | None = None) -> Any:
    return typer.Option(name, metavar=metavar, help=meaning, rich_help_panel="Inputs")


def _reading(name: str, meaning: str, metavar: str | None = None) -> Any:
    return typer.Option(name, metavar=metavar, help=meaning, rich_help_panel="Reading files")


def run(
    context: typer.Context,
    home: HomeOption = None,
    prices: Annotated[list[Path] | None, _files("--prices", "daily bars, in place of Yahoo")] = None,
    macro: Annotated[list[Path] | None, _files("--macro", "FRED series or vintages, in place of FRED")] = None,
    news: Annotated[list[Path] | None, _files("--news", "headlines, in place of Yahoo")] = None,
    events: Annotated[list[Path] | None, _files("--events", "dated events: the whole list")] = None,
    earnings: Annotated[list[Path] | None, _files("--earnings", "dates of earnings, past and coming")] = None,
    rates: Annotated[list[Path] | None, _files("--rates", "exchange rates: the ECB's, or your own pairs")] = None,
    changed_only: Annotated[
        bool, _input("--changed-only", "Pass over files that were read before, or are half-written.")
    ] = False,
    source: Annotated[str | None, _input("--source", f"{_SOURCES}. The home remembers it.", "NAME")] = None,
    universe: Annotated[
        Path | None, _input("--universe", "sp500, us, or a file of tickers. The home remembers it.", "NAME|FILE")
    ] = None,
    tickers: Annotated[str | None, _input("--tickers", "The universe. The home remembers it.", "A,B")] = None,
    benchmark: Annotated[
        str | None, _input("--benchmark", f"What tickers are compared with. {_REMEMBERED}", "SYMBOL")
    ] = None,
    currency: Annotated[str | None, _input("--currency", f"The home's money. {_REMEMBERED}", "CODE")] = None,
    offline: Annotated[bool, _input("--offline", "Call no provider.")] = False,
    refetch: Annotated[bool, _input("--refetch", "Fetch whole histories, to find old corrections.")] = False,
    replace: Annotated[
        str | None, _input("--replace", "Set what is stored for these tickers or series aside for the new rows.", "A,B")
    ] = None,
    ticker: Annotated[str | None, _reading("--ticker", "The ticker or series of a file that names none.")] = None,
    unadjusted: Annotated[bool, _reading("--unadjusted", "Apply the dividends that the files list.")] = False,
    date_order: Annotated[DateOrder | None, _reading("--date-order", "How to read 01/02/2024.")] = None,
    decimal: Annotated[DecimalMark | None, _reading("--decimal", "The decimal mark in 1.234.")] = None,
    columns: Annotated[
        str | None, _reading("--columns", "The columns of a file with no header.", "date,-,close")
    ] = None,
    sheet: Annotated[str | None, _reading("--sheet", "The sheet to read from a workbook.")] = None,
    dry_run: Annotated[bool, _reading("--dry-run", "Show how each file is understood, and change nothing.")] = False,
    as_of: Annotated[dt.date | None, date_option("--as-of", "Take in nothing later than this day.")] = None,
    start: Annotated[dt.date | None, date_option("--start", "How far back to fetch.")] = None,
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Recompute everything from the stored inputs.")] = False,
    allow_partial: Annotated[bool, typer.Option("--allow-partial", help="Publish although the gate fails.")] = False,
    dask: Annotated[
        str | None, typer.Option("--dask", metavar="local|ADDRESS", help="Spread the work over a Dask cluster.")
    ] = None,
    direct: DirectOption = False,
) -> None:
    """Fetch what is new, validate it, compute every day not yet computed, and publish."""
    # The other flags go as they are into the fields of their names.
    given = {name: value for name, value in context.params.items() if value is not None}
    named = _named_universe(universe, tickers)
    request = RunRequest.model_validate(
        {name: value for name, value in given.items() if name in RunRequest.model_fields}
        | {
            "source": source and source.lower(),
            "benchmark": benchmark and normalise_symbol(benchmark),
            "currency": currency and currency.strip().upper(),
            "universe": None if named else universe,
            "named_universe": named,
            "tickers": _symbols(tickers, "--tickers"),
            "replace": _symbols(replace, "--replace"),
            "reading": {name: value for name, value in given.items() if name in ReadOptions.model_fields},
        }
    )
    if dry_run:
        _show_readings(Home.locate(home), request)
    elif run_and_report(Home.locate(home), request, direct=direct).status is Status.PARTIAL:
        raise typer.Exit(PARTIAL_EXIT)


def run_and_report(home: Home, request: RunRequest, *, direct: bool) -> Run:
    # Searching the libraries' objects for cycles, again and again while they are imported, takes half a second.
    gc.set_threshold(max(gc.get_threshold()[0], 50_000))
    # A service manager's stop is as clean as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with progress() as show:
            show(Step("Start"))
            from regimes.flows import runner

            finished = runner.run(home, request, direct=direct, progress=show)
    except KeyboardInterrupt:
        err.print("Stopped. The last published file stands, and the next run picks up from here.")
        raise typer.Exit(1) from None
    out.print(f"Published {finished.as_of} to {home.published}", style="bold")
    for line in facts(finished):
        out.print(line)
    for finding in run_findings(finished):
        caution(finding.sentence())
    return finished


def _named_universe(universe: Path | None, tickers: str | None) -> NamedUniverse | None:
    """A file of the same name comes first. With `--tickers`, the name is left to be refused as any file is."""
    if universe is None or tickers or universe.is_file():
        return None
    return next((named for named in NamedUniverse if named == str(universe).lower()), None)


def _symbols(text: str | None, flag: str) -> tuple[str, ...]:
    symbols = tuple(map(normalise_symbol, comma_separated([text or ""])))
    if text is not None and not symbols:
        raise typer.BadParameter("it names no ticker", param_hint=flag)
    return symbols


def _show_readings(home: Home, request: RunRequest) -> None:
    from regimes.tasks.intake.request import understand_files

    # So that a stop clears the copy of the files away.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with progress() as show, watched(show):
        readings = understand_files(home, request)
    for path, understood in readings:
        out.print(str(path), style="bold")
        for topic, finding in understood.items():
            out.print(f"  {topic}: {finding}")
    err.print("Nothing was changed.")
