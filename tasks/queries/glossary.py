"""What the columns of the scan and of the market's rows mean, in the file's own words."""

from dataclasses import dataclass

from regimes.core.columns import Unit
from regimes.tasks.queries.published import Published
from regimes.tasks.warehouse.declarations import snapshot_columns


@dataclass(frozen=True)
class Meaning:
    comment: str
    unit: Unit | None = None
    is_label: bool = False


def column_meanings(published: Published) -> dict[str, dict[str, Meaning]]:
    """By table or view, then by column."""
    declared = {column.name: column for column in snapshot_columns(published.db)}
    meanings: dict[str, dict[str, Meaning]] = {}
    for row in published.db.frame("FROM data_dictionary").iter_rows(named=True):
        # The first release's dictionary has only comments.
        column = None if "unit" in row else declared.get(row["column_name"].removeprefix("previous_"))
        unit = column.unit if column else Unit.__members__.get((row.get("unit") or "").upper())
        allowed = column.allowed if column else row.get("allowed_values")
        meaning = Meaning(row["comment"] or "", unit, bool(allowed))
        meanings.setdefault(row["table_name"], {})[row["column_name"]] = meaning
    return meanings
