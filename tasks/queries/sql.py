"""A user's own SQL."""

import polars as pl

from regimes.core.findings import Rows
from regimes.tasks.home import Home
from regimes.tasks.queries.freshness import behind
from regimes.tasks.queries.published import Published
from regimes.tasks.warehouse.published import open_published, user_query


def run_sql(published: Published, query: str) -> Rows:
    """One statement that only reads. It can reach no other file."""
    return Rows(user_query(published.db, query), behind(published))


def query_file(home: Home, query: str) -> pl.DataFrame:
    """The rows alone. This answers even for a file whose run record another version wrote."""
    with open_published(home) as db:
        return user_query(db, query)
