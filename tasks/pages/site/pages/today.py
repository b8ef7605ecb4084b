"""Today: the verdict, what changed and moved, and the user's own tickers."""

from typing import Any

import polars as pl

from regimes.core.symbols import VIX
from regimes.core.verdict.models import EarningsView
from regimes.core.verdict.wording import market_changes
from regimes.core.vocabulary import SHORT_DECIMALS
from regimes.tasks.pages.headings import Form, Heading
from regimes.tasks.pages.site.context import PageContext
from regimes.tasks.pages.site.pages import market, portfolio
from regimes.tasks.pages.site.widgets import marked
from regimes.tasks.publish.alerts.digest import stored_alerts
from regimes.tasks.queries.alerts import followed_tickers
from regimes.tasks.queries.days import not_yet_listed
from regimes.tasks.queries.doubt import IS_POSSIBLE_SPLIT
from regimes.tasks.queries.earnings import earnings_on, is_due_this_week
from regimes.tasks.queries.history import latest_headlines
from regimes.tasks.queries.portfolio import Portfolio, stored_portfolio
from regimes.tasks.queries.verdict.changes import latest_changes
from regimes.tasks.settings.screens import DOUBT_COLUMNS

_MOVERS = 8
_HEADLINES = 6
_YEAR_BARS = 253
_MOVER_COLUMNS = ("ticker", "close", "return_1d", "volume_ratio", "regime")
_WATCHED_COLUMNS = ("ticker", "name", "close", "return_1d", "return_1m", "regime", "technical_signal", "fall_odds")
_ALERT_HEADINGS = {
    "ticker": Heading("Ticker", "Blank for the market.", Form.TICKER),
    "news": Heading("Alert", "What changed, of the things that [alerts] in regimes.toml asks for."),
    "before": Heading("Was", "On the day published before. For the forecast, 5 bars before."),
    "after": Heading("Now", "On this day, with the close and the figures behind it.", Form.SENTENCE),
}


def contents(context: PageContext) -> dict[str, Any]:
    rows, macro = context.scan.rows, market.verdict_on(context)
    fresh = rows.filter(~pl.col("is_stale"), pl.col("date") == context.day)
    tradable = fresh.filter(pl.col("ticker").is_in(context.scan.tradable))
    is_tradable_only = context.scan.is_tradable_only
    in_scope = tradable if is_tradable_only else fresh
    days = context.ask(market.history, context.day).filter(pl.col("date") <= context.day)
    later = context.ask(not_yet_listed, context.day)
    watch_list = [
        name for name in dict.fromkeys(context.published.current_settings.fetch.watch_list) if name not in later
    ]
    watched = rows.filter(pl.col("ticker").is_in(watch_list)).sort("ticker")
    book, cautions = context.ask(stored_portfolio, context.asked), market.cautions(context, macro)
    trading = fresh.filter("is_trading")
    changes = context.ask(latest_changes, context.published.row_time(context.day))
    return {
        "macro": macro,
        "cautions": cautions,
        "changes": changes,
        "change_lines": changes and market_changes(changes),
        "book": book,
        "holdings": book and portfolio.holdings(context, book, "weight", "risk_share", "return_1d", "regime"),
        "alerts": _alerts(context),
        "reporting": _reporting(context, book, watch_list),
        "market": days.row(-1, named=True) if len(days) else {},
        "vix_day": next((one.observation_date for one in macro.inputs if one.input == VIX), None) if macro else None,
        "since": days["date"][-days["market_regime"].rle().struct.field("len")[-1]] if len(days) else None,
        "benchmark": _last_move(days.drop_nulls("close")),
        "drawn": context.charts(days.tail(_YEAR_BARS), benchmark=market.BENCHMARK_CHART),
        "tickers": trading.height,
        "trends": {side: (trading["trend_direction"] == side).mean() for side in ("up", "down")},
        "confirmed": _changed(context, in_scope, "confirmed_regime"),
        "changed": _changed(context, in_scope, "regime"),
        "is_tradable_only": is_tradable_only,
        "movers": {name: _table(context, side, *_MOVER_COLUMNS) for name, side in _movers(tradable).items()},
        "watched": _table(context, watched, *_WATCHED_COLUMNS),
        "unlabelled": [ticker for ticker in watch_list if ticker not in watched["ticker"]],
        "headlines": macro and latest_headlines(context.published, macro.as_of, watch_list).head(_HEADLINES).to_dicts(),
        "findings": context.unsaid(context.scan.findings, beside=[*cautions, *context.dateline().findings]),
    }


def _reporting(context: PageContext, book: Portfolio | None, watch_list: list[str]) -> list[EarningsView]:
    """With the stocks that have no dates, which may report too."""
    held = [view.ticker for view in book.earnings] if book else []
    followed, _ = followed_tickers(context.published, context.asked, or_first=False)
    views = context.ask(earnings_on, (*held, *watch_list, *followed), context.day)
    return [view for view in views if is_due_this_week(view) or view.is_move_pending or not view.next_earnings_date]


def _alerts(context: PageContext) -> dict[str, Any]:
    """Those that the day's runs stored, and those of a weekend or holiday that it stands for."""
    rows = [
        (
            each.ticker,
            each.heading,
            each.before,
            " ".join(filter(None, (each.after, each.caution and f"({each.caution})"))),
        )
        for each in stored_alerts(context.published.db, context.day)
        if context.day <= each.date <= context.asked
    ]
    return context.table(pl.DataFrame(rows, dict.fromkeys(_ALERT_HEADINGS, pl.String), orient="row"), **_ALERT_HEADINGS)


def _last_move(bars: pl.DataFrame) -> dict[str, Any] | None:
    last = bars.tail(2).select("date", "quoted_close", change=pl.col("close").pct_change().round(SHORT_DECIMALS))
    return last.row(-1, named=True) if len(last) else None


def _table(context: PageContext, rows: pl.DataFrame, *columns: str) -> dict[str, Any]:
    marks = rows.select("is_stale", "is_trading", "price_date", *DOUBT_COLUMNS)
    return marked(context.table(rows.select(columns)), marks)


def _changed(context: PageContext, fresh: pl.DataFrame, label: str) -> dict[str, Any]:
    """The most traded first."""
    before = f"previous_{label}"
    rows = fresh.filter("is_trading", pl.col(label) != pl.col(before))
    rows = rows.sort("dollar_volume", "ticker", descending=[True, False], nulls_last=True)
    return _table(context, rows, "ticker", before, label, "return_1d")


def _movers(fresh: pl.DataFrame) -> dict[str, pl.DataFrame]:
    rows, move = fresh.remove(IS_POSSIBLE_SPLIT), pl.col("return_1d")
    return {
        "Gainers": rows.filter(move > 0).sort(-move, "ticker").head(_MOVERS),
        "Losers": rows.filter(move < 0).sort(move, "ticker").head(_MOVERS),
    }
