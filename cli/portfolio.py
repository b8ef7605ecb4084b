"""`regimes portfolio`."""

from pathlib import Path
from typing import Annotated

import polars as pl
import typer
from rich.text import Text

from regimes.cli.answers import Page, show
from regimes.cli.options import BookCurrencyOption, DateOption, Format, FormatOption, HomeOption
from regimes.core.findings import Finding, Kind
from regimes.core.prose import printable
from regimes.core.verdict.earnings_wording import report_lines
from regimes.tasks.api.documents import portfolio_document
from regimes.tasks.pages.headings import TitledTable
from regimes.tasks.pages.results import costs_table, holding_headings, portfolio_tables
from regimes.tasks.queries.portfolio import Portfolio
from regimes.tasks.queries.portfolio import portfolio as ask
from regimes.tasks.queries.published import read_published
from regimes.tasks.sources.files.options import DecimalMark, ReadOptions


def portfolio(
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="A broker's export. Default: the setting portfolio.file.")
    ] = None,
    currency: BookCurrencyOption = None,
    home: HomeOption = None,
    date: DateOption = None,
    form: FormatOption = Format.TABLE,
    decimal: Annotated[DecimalMark | None, typer.Option(help="The decimal mark in 1.234.")] = None,
    columns: Annotated[
        str | None, typer.Option(metavar="A,B", help="The file's columns in order, as ticker,-,shares.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The sheet to read from a workbook.")] = None,
) -> None:
    """Where the risk of your holdings comes from."""
    options = ReadOptions(decimal=decimal, columns=columns, sheet=sheet)
    with read_published(home) as published:
        book = ask(published, file, date=date, currency=currency, options=options)
    data = portfolio_document(book)
    show(form, data, _page(book), findings=() if form is Format.TABLE else book.findings, csv=data["holdings"])


def _page(book: Portfolio) -> Page:
    totals = book.totals
    gross = ", longs and shorts added" if Finding(Kind.GROSS_WEIGHTS) in book.findings else ""
    yield Text(f"Portfolio on {totals.date}: {totals.value:,.0f} {totals.currency}{gross}", "bold")
    yield totals.risk()
    if totals.volatility is not None:
        beta = "not known" if totals.beta is None else f"{totals.beta:.2f}"
        yield f"Beta to {totals.benchmark} {beta}. The correlations are from {book.correlation_bars} days."
    yield from (one.sentence() for one in book.clusters)
    yield from book.findings
    yield from (_holdings(book), costs_table(book))
    if book.earnings:
        yield Text("\nEarnings", "bold")
        yield from map(printable, report_lines(book.earnings))
    yield from portfolio_tables(book)


def _holdings(book: Portfolio) -> TitledTable:
    """So that a row fits a terminal, its status, doubt and change of regime become one note."""
    status, before = pl.col("status").cast(pl.String), pl.col("previous_regime").cast(pl.String)
    was = pl.format("was {} before {}", before, pl.col("regime_changed_on").dt.strftime("%b %d"))
    doubt = pl.format("{} on {}", pl.col("doubt").cast(pl.String), pl.col("doubt_date").dt.strftime("%b %d"))
    note = pl.coalesce(doubt, pl.when(status.is_in(["measured", "cash"])).then(was).otherwise(status))
    columns = ("ticker", "value", "weight", "risk_share", "regime", "return_1d", "volatility_forecast")
    return TitledTable("Holdings", book.holdings.select(*columns, note=note), holding_headings(book))
