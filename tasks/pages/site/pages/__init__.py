"""A page is a module whose `contents` asks the questions, a template of the same name, and a line here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from regimes.tasks.pages.site.context import PageContext
from regimes.tasks.pages.site.pages import backtests, data, evidence, market, portfolio, scan, today
from regimes.tasks.queries.glossary import column_meanings


@dataclass(frozen=True)
class Page:
    title: str
    contents: Callable[[PageContext], dict[str, Any]]

    @property
    def template(self) -> str:
        return self.title.lower()


def _glossary(context: PageContext) -> dict[str, Any]:
    stored = context.ask(column_meanings)["latest_scan"]
    return {"columns": context.table(context.scan.rows.clear().select(*stored))["columns"]}


# By their paths.
MENU = {
    "": Page("Today", today.contents),
    "scan": Page("Scan", scan.contents),
    "market": Page("Market", market.contents),
    "portfolio": Page("Portfolio", portfolio.contents),
    "evidence": Page("Evidence", evidence.contents),
    "data": Page("Data", data.contents),
}
PAGES = MENU | {"backtests": Page("Backtests", backtests.contents), "glossary": Page("Glossary", _glossary)}
