"""Fits a file's declared tables, its views and every comment to the declarations, whenever those have changed."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import polars as pl
from polars.datatypes import DataTypeClass

from regimes.core.columns import Column, Table, with_settings
from regimes.tasks.warehouse.database import Database, delete_database, identifier, literal
from regimes.tasks.warehouse.declarations import DECLARATIONS, Described, read_comments, store_declarations
from regimes.tasks.warehouse.schema import migrate, scripts

# A view's column with no line of its own is declared by its namesake in the first of these that has one.
_VIEW_SOURCES = ("regime_snapshots", "macro_snapshots", "tickers", "prices", "breadth_daily")
_COLUMNS = "SELECT table_name, column_name, data_type, comment FROM duckdb_columns() WHERE NOT internal"

# Most of the cost of a small first run is its comments, a statement each. A process pays for them once.
_empty_files: dict[str, bytes] = {}


class Blueprint:
    """Everything that a file holds apart from its rows, with comments that name the values of `settings`."""

    def __init__(self, tables: Sequence[Table], settings: object) -> None:
        self._tables, self._settings = (*tables, DECLARATIONS), settings
        sql = "\n".join((*scripts("migrations"), *scripts("views")))
        known = {column.name: column for table in reversed(tables) for column in table.columns}
        self._described = read_comments(sql, known) | {
            table.name: Described("TABLE", table.meaning, {column.name: column for column in table.columns})
            for table in self._tables
        }
        facts = [
            (name, with_settings(one.meaning, settings), [self._facts(column) for column in one.columns.values()])
            for name, one in self._described.items()
        ]
        self._digest = hashlib.sha256(repr((sql, facts)).encode()).hexdigest()

    def _facts(self, column: Column) -> tuple[object, ...]:
        marks = (column.allowed, column.is_withheld, column.is_tracked, column.strategy, column.role)
        return column.name, column.dtype, column.comment(self._settings), *marks

    def write_empty_file(self, path: Path) -> None:
        if self._digest in _empty_files:
            path.write_bytes(_empty_files[self._digest])
            return
        delete_database(path)
        with Database(path) as db:
            migrate(db)
            with db.transaction():
                self.fit(db)
            db.execute("CHECKPOINT")
        _empty_files[self._digest] = path.read_bytes()

    def fit(self, db: Database) -> set[tuple[str, str]]:
        """Call it in a transaction, after `migrate`. Returns each table and column that it added, NULL so far."""
        if db.state("blueprint") == self._digest:
            return set()
        stored = db.frame(_COLUMNS)
        added = {(table.name, name) for table in self._tables for name in _fit_table(db, table, stored)}
        # Views hold no data, and follow the tables' columns.
        db.execute("\n".join(scripts("views")))
        store_declarations(db, self._comment(db), added, self._settings)
        db.set_state("blueprint", self._digest)
        return added

    def _comment(self, db: Database) -> dict[tuple[str, str], Column]:
        """Returns the declaration of each column in the file."""
        inherited: dict[str, Column] = {}
        for source in _VIEW_SOURCES:
            inherited = self._described[source].columns | inherited
        columns, comments, stored = {}, {}, db.rows(_COLUMNS)
        for table, name, _, comment in stored:
            if table in self._described and (column := self._described[table].columns.get(name, inherited.get(name))):
                columns[table, name] = column
                if (text := column.comment(self._settings)) != comment:
                    comments[f"COLUMN {table}.{identifier(name)}"] = text
        for name, one in self._described.items():
            if one.kind == "MACRO" or any(table == name for table, *_ in stored):
                kind = "MACRO TABLE" if one.kind == "MACRO" else one.kind
                comments[f"{kind} {name}"] = with_settings(one.meaning, self._settings)
        db.execute("".join(f"COMMENT ON {subject} IS {literal(text)};" for subject, text in comments.items()))
        return columns


def _fit_table(db: Database, table: Table, stored_columns: pl.DataFrame) -> list[str]:
    """Returns the columns added to a table that was there. One no longer declared goes: nothing would fill it."""
    shape = pl.DataFrame(schema={column.name: _stored_type(column.dtype) for column in table.columns})
    wanted = {name: kind for name, kind, *_ in db.rows("FROM (DESCRIBE shape)", shape=shape)}
    stored = dict(stored_columns.filter(table_name=table.name).select("column_name", "data_type").rows())
    if not stored:
        required = {one.name: "NOT NULL" for one in table.columns if one.is_required}
        lines = (f"{identifier(name)} {kind} {required.get(name, '')}" for name, kind in wanted.items())
        db.execute(f"CREATE TABLE {table.name} ({', '.join(lines)})")
        return []
    for name in (name for name, kind in stored.items() if wanted.get(name) != kind):
        db.execute(f"ALTER TABLE {table.name} DROP COLUMN {identifier(name)}")
    added = [name for name, kind in wanted.items() if stored.get(name) != kind]
    for name in added:
        db.execute(f"ALTER TABLE {table.name} ADD COLUMN {identifier(name)} {wanted[name]}")
    return added


def _stored_type(dtype: pl.DataType | DataTypeClass) -> pl.DataType | DataTypeClass:
    """Labels are plain text, which every client reads."""
    if isinstance(dtype, pl.List):
        return pl.List(_stored_type(dtype.inner))
    return pl.String if dtype in (pl.Enum, pl.Categorical) else dtype
