"""A DuckDB connection that speaks Polars, and passes every value as a parameter."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import duckdb
import polars as pl

_CONFIG: dict[str, Any] = {
    "storage_compatibility_version": "v1.0.0",
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    # Merging row groups at each checkpoint would rewrite a fresh backfill. compaction.py reclaims space instead.
    "max_vacuum_tasks": 0,
}


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    """For the few statements that take no parameters."""
    return "'" + text.replace("'", "''") + "'"


class Database:
    """In a query, a frame passed by keyword is a table of that name, and any other value is `$name`."""

    def __init__(self, path: Path, *, read_only: bool = False, **config: Any) -> None:
        self.connection = duckdb.connect(path, read_only=read_only, config=_CONFIG | config)
        self.connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false").fetchall()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self.connection.close()

    def frame(self, query: str, /, **given: Any) -> pl.DataFrame:
        with self.bound(given) as parameters:
            rows: pl.DataFrame = self.connection.sql(query, params=parameters).pl()
        return rows

    def rows(self, query: str, /, **given: Any) -> list[tuple[Any, ...]]:
        return self.frame(query, **given).rows()

    def value(self, query: str, /, **given: Any) -> Any:
        """The first value of the first row, or None if there is no row."""
        rows = self.rows(query, **given)
        return rows[0][0] if rows else None

    def execute(self, statement: str, /, **given: Any) -> None:
        with self.bound(given) as parameters:
            self.connection.execute(statement, parameters).fetchall()

    def insert(self, table: str, rows: pl.DataFrame) -> None:
        if not rows.is_empty():
            self.execute(f"INSERT INTO {identifier(table)} BY NAME FROM new_rows", new_rows=rows)

    def replace(self, table: str, rows: pl.DataFrame) -> None:
        self.execute(f"DELETE FROM {identifier(table)}")
        self.insert(table, rows)

    def state(self, key: str) -> str | None:
        value: str | None = self.value("SELECT value FROM warehouse_state WHERE key = $key", key=key)
        return value

    def set_state(self, key: str, value: str) -> None:
        self.execute(
            "MERGE INTO warehouse_state USING (SELECT $key AS key, $value AS value) AS given USING (key) "
            "WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT",
            key=key,
            value=value,
        )

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.execute("BEGIN")
        try:
            yield
        except BaseException:
            # After a full disk the rollback fails too, and the first error is the one to report.
            with suppress(duckdb.Error):
                self.execute("ROLLBACK")
            raise
        self.execute("COMMIT")

    @contextmanager
    def bound(self, given: dict[str, Any]) -> Iterator[dict[str, Any] | None]:
        frames = {name: value for name, value in given.items() if isinstance(value, pl.DataFrame)}
        for name, frame in frames.items():
            self.connection.register(name, frame.to_arrow())
        yield {name: value for name, value in given.items() if name not in frames} or None
        for name in frames:
            self.connection.unregister(name)
