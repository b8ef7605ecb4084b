"""`regimes backtest`."""

import datetime as dt
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import polars as pl
import typer

from regimes.cli.options import Format, FormatOption, HomeOption, date_option
from regimes.cli.output import err, out, print_json, print_rows, printable
from regimes.core.backtest.rules import Rules
from regimes.tasks.home.summary import listed
from regimes.tasks.queries.published import read_published

if TYPE_CHECKING:
    from regimes.tasks.queries.backtest.result import Backtest

# Prices are left out, since every later dividend restates them.
_TRADE_COLUMNS = (
    "ticker", "signal_date", "entry_date", "exit_date", "net_return", "bars", "exit_reason", "regime", "market_regime",
    "side", "doubt", "doubt_date",
)  # fmt: skip


def backtest(
    screen: Annotated[str | None, typer.Argument(metavar="SCREEN", help="One from `regimes scan --list`.")] = None,
    home: HomeOption = None,
    where: Annotated[list[str] | None, typer.Option(metavar="SQL", help='A condition, as "adx > 30".')] = None,
    start: Annotated[dt.date | None, date_option("--from", "The first day of signals.")] = None,
    end: Annotated[dt.date | None, date_option("--to", "The last day. Nothing after it is read.")] = None,
    hold: Annotated[int, typer.Option(metavar="BARS", help="The longest that a trade lasts.")] = Rules.hold,
    exit_where: Annotated[str | None, typer.Option(metavar="SQL", help="Leave at the open after this holds.")] = None,
    stop: Annotated[str | None, typer.Option(metavar="LOSS", help="Leave at this loss: 8%, or 0.08.")] = None,
    short: Annotated[
        bool | None, typer.Option("--short/--long", help="Sell every hit short, or buy it. Default: the screen's side.")
    ] = None,
    max_positions: Annotated[int | None, typer.Option(metavar="N", help="Most trades open at once.")] = None,
    sort: Annotated[
        str | None, typer.Option(metavar="SQL", help="Which hits come first. Default: the screen's order.")
    ] = None,
    cost_bp: Annotated[float, typer.Option(help="Cost of each side, in basis points.")] = Rules.cost_bp,
    tradable: Annotated[
        bool | None, typer.Option("--tradable/--no-tradable", help="Only tickers that were liquid and not pinned.")
    ] = None,
    trades: Annotated[bool, typer.Option("--trades", help="Print the closed trades.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a page with the equity curve.")] = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Did a screen ever work? Its past trades, beside random picks and SPY."""
    from regimes.tasks.pages.backtest.page import write_page
    from regimes.tasks.pages.paths import check_page_path
    from regimes.tasks.queries.backtest.question import backtest as ask

    if html:
        check_page_path(html, "--html")
    with read_published(home) as published:
        result = ask(
            published,
            screen,
            where=where or (),
            start=start,
            end=end,
            hold=hold,
            exit_where=exit_where,
            stop=stop,
            short=short,
            max_positions=max_positions,
            sort=sort,
            cost_bp=cost_bp,
            tradable=tradable,
        )
    console = out if form is Format.TABLE else err
    console.print(result.verdict(), style="bold")
    console.print(printable(f"Tested: {result.title()}"))
    for sentence in result.cautions():
        console.print(printable(sentence), style="yellow")
    if trades:
        print_rows(result.trades.select(_TRADE_COLUMNS), form)
    elif form is Format.JSON:
        print_json(_as_document(result))
    elif form is Format.CSV:
        print_rows(result.by_year, form)
    elif len(result.trades):
        for title, rows in result.tables().items():
            out.print(f"\n{title}", style="bold")
            print_rows(rows, form, decimals=2)
    if len(result.open_trades):
        held = result.open_trades.select("ticker", "side", "entry_date", "net_return").rows()
        still_open = listed([f"{ticker} ({side} from {day}, {gain:+z.1%})" for ticker, side, day, gain in held])
        console.print(printable(f"\nStill open, and not counted among the trades: {still_open}."))
    if html:
        write_page(result, html)
        err.print(printable(f"Wrote {html.resolve()}"))


def _as_document(result: "Backtest") -> dict[str, object]:
    """Without the closed trades and the daily equity, which can run to millions of rows."""
    left_out = ("trades", "equity", "findings")
    parts = {name: part for name, part in vars(result).items() if name not in left_out}
    return {
        "verdict": result.verdict(),
        "cautions": result.cautions(),
        **{name: part.to_dicts() if isinstance(part, pl.DataFrame) else part for name, part in parts.items()},
        "rules": asdict(result.rules),
        "edge": asdict(result.edge),
        "is_checked_for_splits": True,
    }
