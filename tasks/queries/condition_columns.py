"""The names that a condition may use, for a caller that has no SQL to list them with."""

from regimes.tasks.queries.formulas.reading import known_names
from regimes.tasks.queries.glossary import ColumnMeaning, column_meanings
from regimes.tasks.queries.published import Published


def condition_columns(published: Published) -> list[dict[str, str]]:
    """Every `name` that a condition may use, with its `meaning` and whether it is `of` the ticker or the market."""
    meanings, market = column_meanings(published), published.market_columns
    own = meanings["prices"] | {"benchmark_close": ColumnMeaning("The benchmark's close.")} | meanings["latest_scan"]
    return [
        {"name": name, "meaning": meanings["macro_snapshots"][market[name]].comment, "of": "market"}
        if name in market
        else {"name": name, "meaning": own[name].comment, "of": "ticker"}
        for name in known_names(published)
    ]
