"""Scan: the day's universe and every screen's matches. The page itself filters and sorts them."""

from typing import Any

from regimes.core.spelling import known_name
from regimes.tasks.pages.site.context import PageContext
from regimes.tasks.pages.words import prose, title
from regimes.tasks.queries.doubt import IS_POSSIBLE_SPLIT
from regimes.tasks.queries.scan.selection import is_tradable_by_default
from regimes.tasks.settings.screens import DOUBT_COLUMNS

_LEADING = ("ticker", "name", "close", "return_1d")
_EVERYONE = (
    "return_1m", "regime", "technical_signal", "conviction", "rsi", "relative_strength", "volatility_forecast",
    "sector", "doubt",
)  # fmt: skip


def contents(context: PageContext) -> dict[str, Any]:
    scan = context.scan
    if asked := context.given.get("screen"):
        known_name("screen", asked, scan.screens)

    # These are worth their room only if some row has something to say in them.
    idle = {name for name in ("name", "sector") if scan.rows[name].is_null().all()}
    idle |= {"doubt_date"} if scan.rows["doubt"].count() else {*DOUBT_COLUMNS}
    idle |= {"date"} if (scan.rows["date"] == context.day).all() else set()

    def shown(*columns: str) -> list[str]:
        return [name for name in dict.fromkeys([*_LEADING, *columns]) if name in scan.rows and name not in idle]

    are_lists_tradable_only = is_tradable_by_default(context.published, is_ranking=False)
    everyone = {"title": "All", "help": "Every ticker with a label, the highest conviction first", "tickers": None}
    screens = {"": everyone | {"columns": shown(*_EVERYONE), "is_tradable_only": scan.is_tradable_only}} | {
        name: {
            "title": title(name.replace("-", " ")),
            "help": f"This screen cannot run: {each.problem}" if each.problem else prose(each.screen.description),
            "condition": each.screen.where,
            "columns": shown(*each.screen.columns),
            "tickers": each.tickers,
            "is_testable": each.screen.is_ranking,
            "is_tradable_only": scan.is_tradable_only and (each.screen.is_ranking or are_lists_tradable_only),
            "is_broken": bool(each.problem),
        }
        for name, each in scan.screens.items()
    }
    return {
        "scan": context.table(scan.rows),
        "screens": screens,
        "tradable": scan.tradable,
        "has_splits": not scan.rows.filter(IS_POSSIBLE_SPLIT).is_empty(),
        "sectors": scan.rows["sector"].drop_nulls().unique().sort().to_list(),
        "findings": context.unsaid(scan.findings),
    }
