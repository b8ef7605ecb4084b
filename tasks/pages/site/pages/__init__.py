"""A page is a module whose `contents` asks the questions, a template of the same name, and a line here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from regimes.tasks.pages.site.pages import backtests, data, evidence, market, portfolio, scan, today
from regimes.tasks.pages.site.visit import Visit


@dataclass(frozen=True)
class Page:
    title: str
    contents: Callable[[Visit], dict[str, Any]]

    @property
    def template(self) -> str:
        return self.title.lower()


def _glossary(visit: Visit) -> dict[str, Any]:
    return {"columns": visit.table(visit.board.rows.clear())["columns"]}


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
