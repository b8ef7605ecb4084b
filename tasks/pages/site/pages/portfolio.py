"""Portfolio: where the risk of the stored book comes from."""

from typing import Any

import polars as pl

from regimes.core.findings import Kind
from regimes.core.portfolio.tables import HoldingStatus
from regimes.tasks.pages.results import costs_table, holding_headings, portfolio_tables
from regimes.tasks.pages.site.context import PageContext
from regimes.tasks.pages.site.widgets import marked
from regimes.tasks.queries.portfolio import Portfolio, earlier_closes, stored_portfolio
from regimes.tasks.queries.verdict.tickers import known_tickers

_COLUMNS = (
    "value", "weight", "risk_share", "regime", "previous_regime", "return_1d", "return_1m", "volatility_forecast",
    "fall_odds", "beta", "status",
)  # fmt: skip


def contents(context: PageContext) -> dict[str, Any]:
    book, run = context.ask(stored_portfolio, context.asked), context.published.run
    file = context.published.current_settings.portfolio.file
    about = {"book": book, "file": file, "failure": None if context.is_past else run.failures.get("portfolio")}
    if book is None:
        return about | {"not_current": ()}
    is_newest = book.totals.date == run.as_of
    *groupings, falls = portfolio_tables(book)
    costs = costs_table(book)
    # In a weekend's book, the closes of the very session shown are not earlier ones.
    findings = [each for each in book.findings if each.kind is not Kind.SHUT] + earlier_closes(
        book.holdings, min(context.day, book.totals.date)
    )
    return about | {
        "findings": findings + [each for each in run.findings if is_newest and each.kind is Kind.FILE_CAUTION],
        "not_current": findings,
        "holdings": holdings(context, book, *_COLUMNS),
        "costs": _marked(context, book, costs.rows),
        "costs_note": costs.note,
        "groupings": groupings,
        "falls": falls,
    }


def holdings(context: PageContext, book: Portfolio, *columns: str) -> dict[str, Any]:
    return _marked(context, book, book.holdings.select("ticker", *columns))


def _marked(context: PageContext, book: Portfolio, rows: pl.DataFrame) -> dict[str, Any]:
    """Cash, and a symbol that the home does not know, have no page to link to."""
    table = context.table(rows, "portfolio_snapshots", **holding_headings(book))
    status, is_known = pl.col("status"), pl.col("ticker").is_in(context.ask(known_tickers)["ticker"].implode())
    held = rows.select("ticker").join(book.holdings.unique("ticker", keep="first"), "ticker", maintain_order="left")
    marks = held.select(
        "price_date",
        "doubt",
        "doubt_date",
        is_unlinked=~is_known | (status == HoldingStatus.UNKNOWN.value),
        is_stale=status == HoldingStatus.STALE.value,
        is_trading=status != HoldingStatus.NOT_TRADING.value,
    )
    return marked(table, marks)
