"""Applies the SQL files. The `--` comment that ends a table's or column's line becomes its comment in DuckDB."""

import re
from importlib.resources import files

from regimes.core.errors import BadInputError
from regimes.tasks.warehouse.database import Database, identifier, literal

_OBJECT = re.compile(r"CREATE (?:OR REPLACE )?(TABLE|VIEW|MACRO) (\w+).* -- (.+)")
_TABLE_COLUMN = re.compile(r"    (\w+) [A-Z].* -- (.+)")
_VIEW_COLUMN = re.compile(r"-- (\w+): (.+)")
# A view's column with no line of its own takes the comment of its namesake in the first of these that has one.
_COMMENT_SOURCES = ("regime_snapshots", "macro_snapshots", "tickers", "prices")


def _scripts(folder: str) -> list[str]:
    found = sorted(files("regimes.sql").joinpath(folder).iterdir(), key=lambda file: file.name)
    return [file.read_text(encoding="utf-8") for file in found if file.name.endswith(".sql")]


def format_version(db: Database) -> int:
    """How many migrations the file has had. One from a newer release is refused."""
    has_state = db.value("SELECT count(*) FROM duckdb_tables() WHERE table_name = 'warehouse_state'")
    version = int(db.state("format_version") or 0) if has_state else 0
    if version > (known := len(_scripts("migrations"))):
        raise BadInputError(
            f"this home was written by a newer release (format {version}; this one knows {known}): upgrade regimes"
        )
    return version


def migrate(db: Database) -> None:
    """All the missing migrations, or none of them."""
    version, migrations = format_version(db), _scripts("migrations")
    if version < len(migrations):
        with db.transaction():
            for script in migrations[version:]:
                _apply(db, script)
            db.set_state("format_version", str(len(migrations)))


def create_views(db: Database) -> None:
    """Views hold no data and follow the tables' columns, so each run makes them afresh."""
    with db.transaction():
        for script in _scripts("views"):
            _apply(db, script)
        uncommented = db.rows(
            """
            SELECT own.table_name, column_name, arg_min(source.comment, list_position($sources, source.table_name))
            FROM duckdb_columns() AS own JOIN duckdb_columns() AS source USING (column_name)
            WHERE NOT own.internal AND own.comment IS NULL
                AND source.comment IS NOT NULL AND source.table_name IN $sources
            GROUP BY ALL
            """,
            sources=list(_COMMENT_SOURCES),
        )
        for view, column, text in uncommented:
            comment_on_column(db, view, column, text)


def comment_on_column(db: Database, table: str, column: str, text: str) -> None:
    db.execute(f"COMMENT ON COLUMN {identifier(table)}.{identifier(column)} IS {literal(text)}")


def _apply(db: Database, script: str) -> None:
    db.execute(script)
    kind = name = ""
    for line in script.splitlines():
        if created := _OBJECT.fullmatch(line):
            kind, name, text = created.groups()
            db.execute(f"COMMENT ON {'MACRO TABLE' if kind == 'MACRO' else kind} {name} IS {literal(text)}")
        elif column := (_TABLE_COLUMN if kind == "TABLE" else _VIEW_COLUMN).fullmatch(line):
            comment_on_column(db, name, *column.groups())
