"""Scan: the day's universe and every screen's matches. The page itself filters and sorts them."""

from typing import Any

import polars as pl
from pydantic import TypeAdapter, ValidationError

from regimes.core.errors import BadInputError
from regimes.core.spelling import known_name
from regimes.tasks.pages.site.context import PageContext
from regimes.tasks.pages.site.pages.backtests import is_testable
from regimes.tasks.pages.site.widgets import values
from regimes.tasks.pages.words import prose, title
from regimes.tasks.queries.chart_series import recent_closes
from regimes.tasks.queries.doubt import IS_POSSIBLE_SPLIT
from regimes.tasks.queries.glossary import label_values
from regimes.tasks.queries.lookup import directory
from regimes.tasks.queries.scan.selection import is_tradable_by_default
from regimes.tasks.queries.typed import TypedScan, typed_scan
from regimes.tasks.settings.screens import DOUBT_COLUMNS

_LEADING = ("ticker", "name", "close", "return_1d")
_EVERYONE = (
    "return_1m", "regime", "technical_signal", "conviction", "rsi", "relative_strength", "volatility_forecast",
    "sector", "doubt",
)  # fmt: skip
_BESIDE_A_CONDITION = ("regime", "conviction", "relative_strength", "sector", "doubt")
_CHARTS_ON_A_PAGE, _CHART_BARS = 24, 252


def contents(context: PageContext) -> dict[str, Any]:
    scan, where, asked = context.scan, context.where, context.given.get("screen")
    chosen = known_name("screen", asked, scan.screens) if asked else ""
    screens, remarks = _screens(context), {name: each.findings for name, each in scan.screens.items()}
    rows, formulas, typed, problem = scan.rows, dict(scan.shown), None, None
    if where:
        screen = screens[chosen]
        try:
            typed = context.ask_typed(typed_scan, chosen or None, where, context.day)
        except BadInputError as error:
            problem = str(error)
            screen |= {"help": "The condition cannot run", "tickers": [], "is_testable": False, "is_broken": True}
        else:
            rows, formulas, remarks[chosen] = _with_figures(rows, typed), typed.figures | formulas, typed.findings
            screen |= {
                "help": f"{screen['help'] or screen['title']}, with your condition" if chosen else "Your condition",
                "columns": [*screen["columns"], *typed.figures] if chosen else [*typed.figures, *_BESIDE_A_CONDITION],
                "tickers": typed.rows["ticker"].to_list(),
                "is_testable": not typed.hindsight and (screen["is_testable"] or not chosen),
                "is_tradable_only": typed.is_tradable_only,
            }

    # These are worth their room only if some row has something to say in them.
    idle = {name for name in ("name", "sector") if rows[name].is_null().all()}
    idle |= {"doubt_date"} if rows["doubt"].count() else {*DOUBT_COLUMNS}
    idle |= {"date"} if (rows["date"] == context.day).all() else set()
    for screen in screens.values():
        screen["columns"] = [name for name in dict.fromkeys([*_LEADING, *screen["columns"]]) if name not in idle]
    # The day's rows have the other names.
    known = context.ask(directory).with_columns(pl.when(~pl.col("ticker").is_in(rows["ticker"].implode())).then("name"))
    return {
        "scan": context.table(rows, **context.headings(rows, formulas)),
        "directory": {"values": values(known), "height": known.height},
        "label_values": context.ask(label_values),
        "screens": screens,
        "remarks": remarks,
        "typed": typed,
        "problem": problem,
        "charts_on_a_page": _CHARTS_ON_A_PAGE,
        "tradable": scan.tradable,
        "has_splits": not rows.filter(IS_POSSIBLE_SPLIT).is_empty(),
        "sectors": rows["sector"].drop_nulls().unique().sort().to_list(),
        "findings": context.unsaid(scan.findings),
    }


def _screens(context: PageContext) -> dict[str, dict[str, Any]]:
    scan, are_lists_tradable_only = context.scan, is_tradable_by_default(context.published, is_ranking=False)
    everyone = {"title": "All", "help": "Every ticker with a label, the highest conviction first", "tickers": None}
    return {"": everyone | {"columns": _EVERYONE, "is_testable": False, "is_tradable_only": scan.is_tradable_only}} | {
        name: {
            "title": title(name.replace("-", " ")),
            "help": f"This screen cannot run: {each.problem}" if each.problem else prose(each.screen.description),
            "condition": each.screen.where,
            "columns": each.columns,
            "tickers": each.tickers,
            "is_testable": is_testable(name, each.screen),
            "is_tradable_only": scan.is_tradable_only and (each.screen.is_ranking or are_lists_tradable_only),
            "is_broken": bool(each.problem),
        }
        for name, each in scan.screens.items()
    }


def _with_figures(rows: pl.DataFrame, typed: TypedScan) -> pl.DataFrame:
    """Only the matches have those that the day's rows lack. A long look-back can also find an older doubt."""
    added = typed.rows.select("ticker", *(name for name in typed.figures if name not in rows))
    doubts = typed.rows.select("ticker", *(name for name in DOUBT_COLUMNS if name in typed.rows))
    return rows.join(added, "ticker", "left", maintain_order="left").update(doubts, on="ticker")


def closes(context: PageContext) -> dict[str, Any]:
    """What one page of small charts draws."""
    try:
        tickers = TypeAdapter(list[str]).validate_json(context.given.get("tickers", ""))[:_CHARTS_ON_A_PAGE]
    except ValidationError:
        raise BadInputError('give the tickers as ["AAPL", "MSFT"]') from None
    rows = recent_closes(context.published, tickers, context.day, _CHART_BARS)
    rows = rows.with_columns(pl.col(pl.Float64).round_sig_figs(5))
    by_ticker = rows.partition_by("ticker", as_dict=True, include_key=False)
    return {"bars": _CHART_BARS, "series": {ticker: values(own) for (ticker,), own in by_ticker.items()}}
