"""A DuckDB connection that speaks Polars, and passes every value as a parameter."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from pathlib import Path
from typing import Any, Self

import duckdb
import polars as pl

from regimes.core.errors import BadInputError
from regimes.tasks.home.stop import raise_if_stopped

_CONFIG: dict[str, Any] = {
    "storage_compatibility_version": "v1.0.0",
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    # Merging row groups at each checkpoint would rewrite a fresh backfill. `close_compactly` reclaims space.
    "max_vacuum_tasks": 0,
}
_SESSION = "SET TimeZone = 'UTC'; SET enable_progress_bar = false"
_INTERRUPT_SECONDS = 0.05


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    """For the few statements that take no parameters."""
    return "'" + text.replace("'", "''") + "'"


def log_of(path: Path) -> Path:
    """It would replay onto the next file of that name."""
    return Path(f"{path}.wal")


def delete_database(path: Path) -> None:
    for file in (path, log_of(path)):
        file.unlink(missing_ok=True)


class Database:
    """In a query, a frame passed by keyword is a table of that name, and any other value is `$name`."""

    def __init__(self, path: Path, *, read_only: bool = False, **config: Any) -> None:
        self.path, self.is_open, self._is_in_transaction = path, True, False
        self._is_out_of_time = False
        self.connection = duckdb.connect(path, read_only=read_only, config=_CONFIG | config)
        self.connection.execute(_SESSION).fetchall()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self.is_open = False
        self.connection.close()

    def for_another_thread(self) -> Self:
        other = copy(self)
        other.connection = self.connection.cursor()
        other.connection.execute(_SESSION).fetchall()
        return other

    def frame(self, query: str, /, **given: Any) -> pl.DataFrame:
        with self.bound(given) as parameters:
            rows: pl.DataFrame = self.connection.sql(query, params=parameters).pl()
        return rows

    def rows(self, query: str, /, **given: Any) -> list[tuple[Any, ...]]:
        return self.frame(query, **given).rows()

    def column(self, query: str, /, **given: Any) -> list[Any]:
        """The first value of each row."""
        return self.frame(query, **given).to_series().to_list()

    def row(self, query: str, /, **given: Any) -> dict[str, Any] | None:
        """The first row by its columns' names, if there is one."""
        return next(self.frame(query, **given).iter_rows(named=True), None)

    def value(self, query: str, /, **given: Any) -> Any:
        """The first value of the first row, or None if there is no row."""
        return next(iter(self.column(query, **given)), None)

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
        rows = self.connection.execute("SELECT value FROM warehouse_state WHERE key = ?", [key]).fetchall()
        return str(rows[0][0]) if rows else None

    def set_state(self, key: str, value: str) -> None:
        self.execute(
            "MERGE INTO warehouse_state USING (SELECT $key AS key, $value AS value) AS given USING (key) "
            "WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT",
            key=key,
            value=value,
        )

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """One inside another is part of the outer one."""
        if self._is_in_transaction:
            yield
            return
        self.execute("BEGIN")
        self._is_in_transaction = True
        try:
            yield
            # A query whose callback swallowed the stop may have answered short.
            raise_if_stopped()
        except BaseException:
            # After a full disk the rollback fails too, and the first error is the one to report.
            with suppress(duckdb.Error):
                self.execute("ROLLBACK")
            raise
        finally:
            self._is_in_transaction = False
        self.execute("COMMIT")

    @contextmanager
    def time_limit(self, seconds: float, message: str) -> Iterator[None]:
        """Past it, the running query is interrupted and the next refused. It ends in bad input, with `message`."""
        has_ended = threading.Event()

        def watch() -> None:
            # An interruption that comes between two queries is lost, so it is repeated.
            while not has_ended.wait(_INTERRUPT_SECONDS if self._is_out_of_time else seconds):
                self._is_out_of_time = True
                self.connection.interrupt()

        (watcher := threading.Thread(target=watch, daemon=True)).start()
        try:
            yield
        finally:
            has_ended.set()
            watcher.join()
            # Even with no error: work that passed over a failed query has answered short.
            if self._is_out_of_time:
                self._is_out_of_time = False
                raise BadInputError(message) from None

    @contextmanager
    def bound(self, given: dict[str, Any]) -> Iterator[dict[str, Any] | None]:
        if self._is_out_of_time:
            raise duckdb.InterruptException("out of time")
        frames = {name: value for name, value in given.items() if isinstance(value, pl.DataFrame)}
        try:
            for name, frame in frames.items():
                self.connection.register(name, frame.to_arrow())
            yield {name: value for name, value in given.items() if name not in frames} or None
        finally:
            for name in frames:
                # A failed transaction refuses this too, and its rollback releases the frame.
                with suppress(duckdb.Error):
                    self.connection.unregister(name)
