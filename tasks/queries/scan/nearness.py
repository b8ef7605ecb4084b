"""How near a row comes to a condition that it fails."""

from regimes.tasks.queries.formulas.formula import Formula, joined
from regimes.tasks.queries.formulas.parsing import Node, as_sql, expression, expressions

# A wrong label, or a missing figure, is further off than any figure can be.
_FAR = 1000


def distance_from(condition: Formula) -> Formula:
    """It is 0 where `condition` holds, and else adds up the shortfalls, each in its own standard deviations."""

    def gap(left: Node, right: Node) -> str:
        difference = " - ".join(f"TRY_CAST({as_sql(side)}::VARCHAR AS DOUBLE)" for side in (left, right))
        size = f"CASE WHEN isfinite({difference}) THEN {difference} END"
        return f"abs({size}) / coalesce(nullif(stddev({size}) OVER (), 0), 1)"

    def distance(node: Node) -> str:
        if node["class"] == "CONJUNCTION":
            parts = [distance(child) for child in node["children"]]
            return f"({' + '.join(parts)})" if node["type"] == "CONJUNCTION_AND" else f"least({', '.join(parts)})"
        # Window functions cannot be nested.
        shortfall, has_window = "NULL", any(each["class"] == "WINDOW" for each in expressions(node))
        if node["class"] == "COMPARISON" and not has_window:
            shortfall = gap(node["left"], node["right"])
        elif node["class"] == "BETWEEN" and not has_window:
            shortfall = f"least({gap(node['input'], node['lower'])}, {gap(node['input'], node['upper'])})"
        return f"CASE WHEN {as_sql(node)} THEN 0 ELSE coalesce({shortfall}, {_FAR}) END"

    return joined(distance(expression(condition.sql)), [condition])
