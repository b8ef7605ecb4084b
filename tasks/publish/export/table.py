"""A published table or view, as an export reads it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from regimes.core.spelling import known_name
from regimes.tasks.warehouse.database import Database, identifier

_BATCH_ROWS = 100_000


@dataclass(frozen=True)
class Sent:
    table: str
    rows: int
    rows_sent: int


@dataclass(frozen=True)
class PublishedTable:
    db: Database
    name: str
    relation: str
    """What to select from."""
    comment: str
    types: dict[str, str]
    comments: dict[str, str]

    @property
    def row_hash(self) -> str:
        """SQL for a row's hash. A sum of these tells whether any row has come, gone or changed, in whatever order."""
        return f"hash(hash({', '.join(map(identifier, self.types))}))"

    def batches(self, query: str, /, **given: Any) -> Iterator[pl.DataFrame]:
        """At least one, so that an empty result still has its columns."""
        with self.db.bound(given) as parameters:
            reader = self.db.connection.sql(query, params=parameters).to_arrow_reader(_BATCH_ROWS)
            yield pl.DataFrame(reader.schema.empty_table())
            yield from map(pl.DataFrame, reader)


def published_tables(db: Database, names: Iterable[str]) -> Iterator[PublishedTable]:
    """Each is good until the next is asked for."""
    dictionary = db.frame("FROM data_dictionary ORDER BY table_name, position")
    known = dictionary["table_name"].unique(maintain_order=True)
    for name in dict.fromkeys([known_name("table or view", name, known) for name in names]):
        columns, relation = dictionary.filter(table_name=name), identifier(name)
        if columns["kind"][0] == "view":
            # An export reads a table several times, and a view would be computed for each.
            db.execute(f"CREATE OR REPLACE TEMP TABLE exported_view AS FROM {relation}")
            relation = "exported_view"
        types, comments = (dict(columns.select("column_name", field).rows()) for field in ("data_type", "comment"))
        yield PublishedTable(db, name, relation, columns["table_comment"][0], types, comments)
