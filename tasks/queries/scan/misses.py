"""How far a row is from meeting a condition, worked out from DuckDB's parse of it."""

from regimes.tasks.queries.scan.parsing import Node, as_sql, parse
from regimes.tasks.warehouse.database import Database

# A wrong label, or a missing figure, is further off than any figure can be.
_FAR = 1000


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
