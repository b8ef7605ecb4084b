"""A page is a module whose `contents` asks the questions, a template of the same name, and a line here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from regimes.tasks.pages.site.context import PageContext
from regimes.tasks.pages.site.pages import backtests, data, evidence, market, portfolio, scan, today
from regimes.tasks.pages.terms import TERMS
from regimes.tasks.pages.words import naming_benchmark
from regimes.tasks.queries.glossary import column_meanings


@dataclass(frozen=True)
class Page:
    title: str
    contents: Callable[[PageContext], dict[str, Any]]
    date_is: Literal["shown", "end", "ignored"] = "shown"
    """What a date in the address is to the page. Its banners follow from that."""

    @property
    def template(self) -> str:
        return self.title.lower()


def _glossary(context: PageContext) -> dict[str, Any]:
    stored = context.ask(column_meanings)["latest_scan"]
    columns = context.table(context.scan.rows.clear().select(*stored))["columns"]
    return {"terms": naming_benchmark(TERMS, context.published.settings.market.benchmark), "columns": columns}


# By their paths.
MENU = {
    "": Page("Today", today.contents),
    "scan": Page("Scan", scan.contents),
    "market": Page("Market", market.contents),
    "portfolio": Page("Portfolio", portfolio.contents),
    "evidence": Page("Evidence", evidence.contents, "ignored"),
    "data": Page("Data", data.contents, "ignored"),
}
PAGES = MENU | {
    "backtests": Page("Backtests", backtests.contents, "end"),
    "glossary": Page("Glossary", _glossary, "ignored"),
}
