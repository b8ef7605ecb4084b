"""The columns of the market's row, which a formula may use beside a ticker's own."""

from collections.abc import Iterable

import polars as pl

from regimes.tasks.queries.published import Published
from regimes.tasks.warehouse.database import identifier


def market_rows(published: Published, names: Iterable[str]) -> pl.DataFrame:
    """By `date`, with those of `names` that are the market's. A ticker's day takes the newest row up to it."""
    stored = published.market_columns
    selected = [f"{identifier(stored[name])} AS {identifier(name)}" for name in names if name in stored]
    return published.db.frame(f"SELECT {', '.join(['date', *selected])} FROM macro_snapshots ORDER BY 1")
