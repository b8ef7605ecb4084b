"""Glossary: every label and column."""

from typing import Any

from regimes.tasks.pages.site.visit import Visit


def contents(visit: Visit) -> dict[str, Any]:
    return {"columns": visit.table(visit.board.rows.clear())["columns"]}
