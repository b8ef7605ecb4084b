"""Refuses SQL that could know more than one ticker's row did on its day. It goes by DuckDB's own parse."""

from collections.abc import Collection

from regimes.core.errors import BadInputError
from regimes.core.spelling import known_name, unquoted_text
from regimes.core.vocabulary import MarketRegime
from regimes.tasks.queries.scan.parsing import Node, as_sql, expressions, names_in, parse
from regimes.tasks.warehouse.database import Database

_RESTATED = "looks ahead: a later split restates it, so it is not what was quoted then. Use dollar_volume or is_liquid"
_FROM_THE_FUTURE = "looks ahead: it is known only after the day"
_HINDSIGHT_COLUMNS = {
    **dict.fromkeys(("open", "high", "low", "close", "adj_close", "volume", "adj_volume"), _RESTATED),
    **dict.fromkeys(("entry_date", "exit_date", "net_return", "next_regime", "last_date"), _FROM_THE_FUTURE),
}
_REFUSED_CLASSES = {
    "SUBQUERY": "a subquery can look ahead, since it reads other days and tables such as forward_returns",
    "WINDOW": "a window function can look ahead. For the bar before, there are previous_regime and return_1d",
    **dict.fromkeys(("STAR", "POSITIONAL_REFERENCE", "PARAMETER"), "each column must be given by its name"),
}
_CLOCK_FUNCTIONS = ("age", "ago")


def checked_condition(db: Database, condition: str, known: Collection[str]) -> tuple[str, list[str]]:
    """The condition as one closed expression, and the columns that it reads."""
    parsed = _parse(db, f"SELECT ({condition}\n)", condition)
    select = parsed["statements"][0]["node"]
    columns = _columns(select, condition, known)
    if not _is_bare(select) or select["modifiers"]:
        raise BadInputError(f"{condition}: give one condition, such as adx > 30")
    return as_sql(db, parsed), columns


def checked_ranking(db: Database, ranking: str, known: Collection[str]) -> list[str]:
    """The columns that an ORDER BY reads."""
    select = _parse(db, f"SELECT 1 ORDER BY {ranking}", ranking)["statements"][0]["node"]
    columns = _columns(select, ranking, known)
    if not _is_bare(select) or len(select["modifiers"]) != 1:
        raise BadInputError(f"{ranking}: give one ranking, such as adx DESC")
    if any(order["expression"]["class"] == "CONSTANT" for order in select["modifiers"][0]["orders"]):
        raise BadInputError(f"{ranking}: a backtest ranks by the names of columns, not by their numbers")
    return columns


def _parse(db: Database, query: str, text: str) -> Node:
    names_in(db, text)  # refuses one that is too large to parse
    parsed = parse(db, query)
    if parsed["error"] or len(parsed["statements"]) != 1:
        raise BadInputError(f"cannot read {text!r}: {parsed.get('error_message', 'give one statement')}")
    return parsed


def _is_bare(select: Node) -> bool:
    clauses = ("where_clause", "having", "qualify", "group_expressions", "sample")
    return (
        select["type"] == "SELECT_NODE"
        and select["from_table"]["type"] == "EMPTY"
        and len(select["select_list"]) == 1
        and not any(select.get(clause) for clause in clauses)
    )


def _columns(select: Node, text: str, known: Collection[str]) -> list[str]:
    nodes = [node for node, _ in expressions(select)]
    for node in nodes:
        if cause := _REFUSED_CLASSES.get(node["class"]):
            raise BadInputError(f"{text}: {cause}")
        if node["class"] == "FUNCTION" and _is_unsteady(node):
            raise BadInputError(f"{text}: {node['function_name']}() is not the same from one run to the next")
    names = [".".join(node["column_names"]).lower() for node in nodes if node["class"] == "COLUMN_REF"]
    for name in names:
        if cause := _FROM_THE_FUTURE if "forward_" in name and name not in known else _HINDSIGHT_COLUMNS.get(name):
            raise BadInputError(f"{text}: {name} {cause}")
        if name in {*MarketRegime, "risk_on", "risk_off"}:
            raise unquoted_text(name)
    return [known_name("column", name, known) for name in dict.fromkeys(names)]


def _is_unsteady(function: Node) -> bool:
    """One without arguments, such as now() or random(), can depend only on the clock or on chance."""
    name = function["function_name"].lower()
    has_arguments = function.get("children") or function.get("arguments")
    return name in _CLOCK_FUNCTIONS or not (has_arguments or name in ("pi", "list_value"))
