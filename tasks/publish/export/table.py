"""A published table or view, as an export reads it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from regimes.core.findings import Finding, Kind, naming
from regimes.core.spelling import known_name
from regimes.tasks.warehouse.database import Database, identifier

_BATCH_ROWS = 100_000
_POSITIONS = "portfolio_snapshots"
# The words of a run that read the user's book can name what is in it.
_RUNS_WITHOUT_POSITIONS = """(
    SELECT * REPLACE (
        CASE WHEN timings LIKE '%portfolio%' THEN [] ELSE notes END AS notes,
        CASE WHEN json_exists(failures, 'portfolio')
            THEN json_merge_patch(failures, '{"portfolio": "see regimes status"}') ELSE failures END AS failures
    ) FROM runs
)"""


@dataclass(frozen=True)
class Options:
    full: bool = False
    """Send everything, not only what changed."""
    prune: bool = False
    """Remove the tables that are no longer listed."""
    take_over: bool = False
    """Replace another home's export."""


@dataclass(frozen=True)
class Sent:
    table: str
    rows: int
    rows_sent: int


@dataclass(frozen=True)
class Exported:
    sent: list[Sent]
    unlisted: list[str]
    """Tables of earlier exports that are still there, and get no new rows."""

    @property
    def findings(self) -> list[Finding]:
        return naming(Kind.TABLES_NOT_UPDATED, self.unlisted)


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
    # In PostgreSQL, a comment marks what an export made.
    dictionary = dictionary.with_columns(pl.col("comment", "table_comment").fill_null("Exported by regimes."))
    known = dictionary["table_name"].unique(maintain_order=True)
    wanted = dict.fromkeys([known_name("table or view", name, known) for name in names])
    for name in wanted:
        columns, relation = dictionary.filter(table_name=name), identifier(name)
        if columns["kind"][0] == "view":
            # An export reads a table several times, and a view would be computed for each.
            db.execute(f"CREATE OR REPLACE TEMP TABLE exported_view AS FROM {relation}")
            relation = "exported_view"
        elif name == "runs" and _POSITIONS not in wanted:
            relation = _RUNS_WITHOUT_POSITIONS
        types, comments = (dict(columns.select("column_name", field).rows()) for field in ("data_type", "comment"))
        yield PublishedTable(db, name, relation, columns["table_comment"][0], types, comments)
