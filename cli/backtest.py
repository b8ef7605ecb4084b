"""`regimes backtest`."""

import datetime as dt
from pathlib import Path
from typing import Annotated

import typer

from regimes.cli.answers import show
from regimes.cli.options import Format, FormatOption, HomeOption, WhereOption, date_option
from regimes.cli.output import err, out
from regimes.core.backtest.rules import TradingRules
from regimes.tasks.api.documents import backtest_document
from regimes.tasks.pages.results import backtest_tables
from regimes.tasks.queries.published import read_published
from regimes.tasks.queries.trade_list import trade_list


def backtest(
    context: typer.Context,
    screen: Annotated[str | None, typer.Argument(metavar="SCREEN", help="One from `regimes scan --list`.")] = None,
    home: HomeOption = None,
    where: WhereOption = None,
    start: Annotated[dt.date | None, date_option("--from", "The first day of signals.")] = None,
    end: Annotated[dt.date | None, date_option("--to", "The last day. Nothing after it is read.")] = None,
    hold: Annotated[int, typer.Option(metavar="BARS", help="The longest that a trade lasts.")] = TradingRules.hold,
    exit_where: Annotated[str | None, typer.Option(metavar="SQL", help="Leave at the open after this holds.")] = None,
    stop: Annotated[str | None, typer.Option(metavar="8%|2atr", help="Leave at this loss.")] = None,
    trail: Annotated[
        str | None, typer.Option(metavar="10%|3atr", help="Leave this far back from the best price since the entry.")
    ] = None,
    target: Annotated[str | None, typer.Option(metavar="20%|4atr", help="Leave at this gain.")] = None,
    short: Annotated[
        bool | None, typer.Option("--short/--long", help="Sell every hit short, or buy it. Default: the screen's side.")
    ] = None,
    max_positions: Annotated[int | None, typer.Option(metavar="N", help="Most trades open at once.")] = None,
    sort: Annotated[
        str | None, typer.Option(metavar="SQL", help="Which hits come first. Default: the screen's order.")
    ] = None,
    cost_bp: Annotated[float, typer.Option(help="Cost of each side, in basis points.")] = TradingRules.cost_bp,
    tradable: Annotated[
        bool | None, typer.Option("--tradable/--no-tradable", help="Only tickers that were liquid and not pinned.")
    ] = None,
    trades: Annotated[bool, typer.Option("--trades", help="Print the closed trades.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a page with the equity curve.")] = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Did a screen ever work? Its past trades, beside random picks and the benchmark."""
    from regimes.tasks.queries.backtest.question import backtest as ask

    if html:
        from regimes.tasks.pages.report import check_page_path, write_backtest

        check_page_path(html, "--html")
    rules = {name: given for name, given in context.params.items() if name not in ("home", "trades", "html", "form")}
    with read_published(home) as published:
        result = ask(published, **rules)
        closed = trade_list(published, result.trades) if trades else None
        if html:
            write_backtest(published, result, html)
    title, cautions = f"{result.verdict()}\nTested: {result.title()}", result.cautions()
    if closed is not None:
        show(form, closed, [closed], title=title, findings=cautions)
    else:
        tables = backtest_tables(result) if len(result.trades) else []
        show(form, backtest_document(result), tables, title=title, findings=cautions, csv=result.by_year)
    if len(result.open_trades):
        (out if form is Format.TABLE else err).print(f"\n{result.still_open()}")
    if html:
        err.print(f"Wrote {html.resolve()}")
