"""`regimes portfolio`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import polars as pl
import typer

from regimes.cli.figures import change, money, percent, print_findings, styled
from regimes.cli.options import DateOption, Format, FormatOption, HomeOption
from regimes.cli.output import out, print_json, print_rows, printable
from regimes.core.errors import BadInputError
from regimes.tasks.home.summary import listed
from regimes.tasks.queries.findings import Finding, Kind
from regimes.tasks.queries.published import read_published
from regimes.tasks.sources.files.options import ReadOptions

if TYPE_CHECKING:
    from regimes.core.portfolio.book import Totals
    from regimes.core.portfolio.stress import Stress
    from regimes.tasks.queries.portfolio import Portfolio

_STYLES = {"value": money, "return_1d": change, **dict.fromkeys(("weight", "risk_share", "forecast"), percent)}


def portfolio(
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="A broker's export. Default: the setting portfolio.file.")
    ] = None,
    home: HomeOption = None,
    date: DateOption = None,
    form: FormatOption = Format.TABLE,
    decimal: Annotated[str | None, typer.Option(metavar="MARK", help="The decimal mark in 1.234: . or ,")] = None,
    columns: Annotated[
        str | None, typer.Option(metavar="A,B", help="The file's columns in order, as ticker,-,shares.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The sheet to read from a workbook.")] = None,
) -> None:
    """Where the risk of your holdings comes from."""
    from regimes.tasks.queries.portfolio import portfolio as ask

    if decimal not in (None, ".", ","):
        raise BadInputError(f"--decimal takes . or , and not {decimal!r}")
    options = ReadOptions.model_validate({"decimal": decimal, "columns": columns, "sheet": sheet})
    with read_published(home) as published:
        book = ask(published, file, date=date, options=options)
    if form is Format.TABLE:
        _print_page(book)
        return
    print_findings(book.findings, form)
    if form is Format.CSV:
        print_rows(book.holdings, form)
    else:
        print_json(
            asdict(book.totals)
            | {name: getattr(book, name).to_dicts() for name in ("holdings", "by_regime", "by_sector")}
            | {name: list(map(asdict, getattr(book, name))) for name in ("clusters", "stresses")}
            | {"correlation_bars": book.correlation_bars, "warnings": [one.sentence() for one in book.findings]}
        )


def _print_page(book: "Portfolio") -> None:
    totals, status, before = book.totals, pl.col("status").cast(pl.String), pl.col("previous_regime").cast(pl.String)
    gross = ", longs and shorts added" * (Finding(Kind.GROSS_WEIGHTS) in book.findings)
    out.print(f"Portfolio on {totals.date}: {totals.value:,.0f} {totals.currency}{gross}", style="bold")
    print_findings(book.findings, Format.TABLE)
    was = pl.format("was {} before {}", before, pl.col("regime_changed_on").dt.strftime("%b %d"))
    doubt = pl.format("{} on {}", pl.col("doubt").cast(pl.String), pl.col("doubt_date").dt.strftime("%b %d"))
    note = pl.coalesce(doubt, pl.when(status.is_in(["measured", "cash"])).then(was).otherwise(status))
    rows = book.holdings.select(
        "ticker", "value", "weight", "risk_share", "regime", "return_1d", forecast="volatility_forecast", note=note
    )
    print_rows(styled(rows, _STYLES), Format.TABLE)
    part = f", for {totals.part()}" * (totals.unmeasured > 0)
    _section(f"Risk{part}", _risk(totals, book.correlation_bars))
    for shares in (book.by_regime, book.by_sector):
        if set(shares.to_series()) - {"unknown", "cash", "not measured"}:
            out.print()
            print_rows(styled(shares, _STYLES), Format.TABLE)
    groups = [
        f"{', '.join(one.tickers)}: {one.weight:.0%} of the book and {one.risk_share:.0%} of its risk "
        f"(correlation {one.correlation:.2f})"
        for one in book.clusters
    ]
    _section("Holdings that move as one", groups or ["None."])
    falls = list(map(_stress, book.stresses))
    _section(f"The same weights, held from the market's top to its bottom{part}", falls)
    out.print("\nThese figures give the size of moves. They are not advice, or a forecast of return.")


def _section(title: str, lines: list[str]) -> None:
    if lines:
        out.print(f"\n{title}", style="bold")
        out.print(printable("\n".join(f"  {line}" for line in lines)))


def _risk(totals: "Totals", bars: int) -> list[str]:
    if totals.volatility is None or totals.var_1d is None or totals.var_21d is None:
        return ["Not known: no holding can be measured."]
    beta = "not known" if totals.beta is None else f"{totals.beta:.2f}"
    day, month = (f"{loss:.1%} ({loss * totals.measured_value:,.0f})" for loss in (totals.var_1d, totals.var_21d))
    return [
        f"Volatility {totals.volatility:.1%} a year, with correlations from {bars} days. Beta to SPY {beta}.",
        f"One time in 20, expect to lose over {day} in a day, or over {month} in 21 days.",
    ]


def _stress(stress: "Stress") -> str:
    title = f"{stress.episode:<11}{stress.start} to {stress.end}"
    if stress.book_return is None:
        return f"{title}  not known: the home lacks the prices of that time"
    spy = "" if stress.spy_return is None else f", SPY {stress.spy_return:+.0%}"
    by_beta = f"; {stress.estimated_weight:.0%} of it estimated by beta: {listed(stress.estimated)}"
    return f"{title}  {stress.book_return:+z.0%}{spy}{by_beta * bool(stress.estimated)}"
