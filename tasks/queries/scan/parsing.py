"""What DuckDB's parse tells of a user's SQL: its size, the columns that it reads, and how near a row comes to it."""

import json
from collections.abc import Iterator
from typing import Any

from regimes.core.errors import BadInputError
from regimes.tasks.warehouse.database import Database

Node = dict[str, Any]

# Past these, planning takes minutes or overflows the stack. A term is a column, an operator or a function.
MOST_CHARACTERS = 20_000
MOST_TERMS = 500
MOST_LEVELS = 50
# Some functions repeat their arguments, so the work doubles with each that is nested.
_LEVELS_OF_A_CALL = 7
# A wrong label, or a missing figure, is further off than any figure can be.
_FAR = 1000


def parse(db: Database, query: str) -> Node:
    """Its `statements`, or else its `error_message`."""
    parsed: Node = json.loads(db.value("SELECT json_serialize_sql($query::VARCHAR)", query=query))
    return parsed


def as_sql(db: Database, parsed: Node) -> str:
    """What a parsed SELECT of one expression selects, in brackets."""
    query: str = db.value("SELECT json_deserialize_sql($parsed::JSON)", parsed=json.dumps(parsed))
    return f"({query.removeprefix('SELECT ')})"


def expressions(tree: Node) -> Iterator[tuple[Node, int]]:
    """Each with its level of nesting, in the order of the text."""
    waiting: list[tuple[Any, int]] = [(tree, 0)]
    while waiting:
        part, level = waiting.pop()
        if isinstance(part, dict):
            if "class" in part:
                is_call = part["class"] == "FUNCTION" and not part.get("is_operator")
                level += _LEVELS_OF_A_CALL if is_call else part["class"] != "CONSTANT"
                yield part, level
            part = list(part.values())
        if isinstance(part, list):
            waiting += ((each, level) for each in reversed(part))


def names_in(db: Database, sql: str) -> list[str]:
    """The names that it reads as columns. It is refused if too large; whether it makes sense shows when it runs."""
    opening = f"{' '.join(sql[:40].split())}...: a condition or a ranking may have"
    if len(sql) > MOST_CHARACTERS:
        raise BadInputError(f"{opening} {MOST_CHARACTERS:,} characters, and this has {len(sql):,}")
    too_deep = BadInputError(f"{opening} {MOST_LEVELS} levels, and this is nested more deeply")
    try:
        # Whatever can be a condition can be sorted by, so one parse serves both.
        found = list(expressions(parse(db, f"SELECT 1 ORDER BY {sql}")))
    except RecursionError:
        raise too_deep from None
    if any(level > MOST_LEVELS for _, level in found):
        raise too_deep
    if (terms := sum(node["class"] != "CONSTANT" for node, _ in found)) > MOST_TERMS:
        raise BadInputError(f"{opening} {MOST_TERMS} terms, and this has {terms:,}. For a list of values, use IN")
    return [name.lower() for node, _ in found if node["class"] == "COLUMN_REF" for name in node["column_names"]]


def distance_from(db: Database, condition: str) -> str:
    """SQL that is 0 where `condition` holds, and else adds up the shortfalls, each in its own standard deviations."""
    parsed = parse(db, f"SELECT ({condition}\n)")
    select = parsed["statements"][0]["node"]
    whole = select["select_list"][0]

    def text(node: Node) -> str:
        select["select_list"] = [node]
        return as_sql(db, parsed)

    def gap(left: Node, right: Node) -> str:
        difference = " - ".join(f"TRY_CAST({text(side)}::VARCHAR AS DOUBLE)" for side in (left, right))
        size = f"CASE WHEN isfinite({difference}) THEN {difference} END"
        return f"abs({size}) / coalesce(nullif(stddev({size}) OVER (), 0), 1)"

    def distance(node: Node) -> str:
        if node["class"] == "CONJUNCTION":
            parts = [distance(child) for child in node["children"]]
            return f"({' + '.join(parts)})" if node["type"] == "CONJUNCTION_AND" else f"least({', '.join(parts)})"
        shortfall = "NULL"
        if node["class"] == "COMPARISON":
            shortfall = gap(node["left"], node["right"])
        elif node["class"] == "BETWEEN":
            shortfall = f"least({gap(node['input'], node['lower'])}, {gap(node['input'], node['upper'])})"
        return f"CASE WHEN {text(node)} THEN 0 ELSE coalesce({shortfall}, {_FAR}) END"

    return distance(whole)
