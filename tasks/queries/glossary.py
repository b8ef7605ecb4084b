"""What the columns of the scan and of the market's rows mean, in the file's own words."""

from dataclasses import dataclass

from regimes.core.columns import Unit
from regimes.tasks.queries.published import Published


@dataclass(frozen=True)
class ColumnMeaning:
    comment: str
    unit: Unit | None = None
    is_label: bool = False


def column_meanings(published: Published) -> dict[str, dict[str, ColumnMeaning]]:
    """By table or view, then by column."""
    meanings: dict[str, dict[str, ColumnMeaning]] = {}
    for row in published.db.frame("FROM data_dictionary").iter_rows(named=True):
        unit = Unit.__members__.get((row["unit"] or "").upper())
        meaning = ColumnMeaning(row["comment"] or "", unit, bool(row["allowed_values"]))
        meanings.setdefault(row["table_name"], {})[row["column_name"]] = meaning
    return meanings


def label_values(published: Published) -> list[str]:
    """Every value that a label of the scan can take, on any day."""
    query = "SELECT DISTINCT unnest(allowed_values) AS label FROM data_dictionary WHERE table_name = 'latest_scan'"
    return published.db.frame(query)["label"].sort().to_list()


def screen_meanings(published: Published) -> dict[str, ColumnMeaning]:
    """Of the columns that a screen may name: a ticker's, and the market's."""
    meanings = column_meanings(published)
    market = {name: meanings["macro_snapshots"][stored] for name, stored in published.market_columns.items()}
    return market | meanings["latest_scan"]
