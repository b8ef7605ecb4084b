"""Gives a PostgreSQL table the columns, key and comments of the published one."""

from typing import Any

import psycopg
from psycopg import sql

from regimes.core.errors import BadInputError
from regimes.tasks.publish.export.table import PublishedTable
from regimes.tasks.warehouse.database import identifier

Connection = psycopg.Connection[tuple[Any, ...]]

# Spelled as PostgreSQL reports them. Any other type goes as text, and a list as JSON text.
_TYPES = {
    **dict.fromkeys(("TINYINT", "UTINYINT", "SMALLINT"), "smallint"),
    **dict.fromkeys(("USMALLINT", "INTEGER"), "integer"),
    **dict.fromkeys(("UINTEGER", "BIGINT"), "bigint"),
    "UBIGINT": "numeric",
    "FLOAT": "real",
    "DOUBLE": "double precision",
    "BOOLEAN": "boolean",
    "DATE": "date",
    "TIMESTAMP WITH TIME ZONE": "timestamp with time zone",
}
_ROW_NUMBER = "_row"
"""The key of a table whose own columns may repeat, or be NULL."""
_TABLES_BY_KEY = {
    "ticker, date": "regime_snapshots member_snapshots regime_steps regime_changes strength_ranks forward_returns "
    "prices bi_labels panel",
    "ticker": "tickers latest_scan ticker_coverage bi_tickers",
    "date": "macro_snapshots breadth_daily portfolio_totals bi_calendar bi_market",
    "ticker, start_date": "regime_spells member_spells",
    "date, input": "macro_inputs",
    "date, currency": "daily_rates",
    "date, base, currency": "exchange_rates",
    "date, sector": "breadth_by_sector",
    "from_regime, to_regime": "regime_transitions",
    "table_name, column_name": "data_dictionary",
    "run_id": "runs",
}
_KEYS = {name: key for key, names in _TABLES_BY_KEY.items() for name in names.split()}


def is_text(duckdb_type: str) -> bool:
    return duckdb_type not in _TYPES


def fit_columns(pg: Connection, table: PublishedTable, *, prune: bool) -> bool:
    """Whether a column changed. The table is altered, not replaced, so grants and users' views on it survive."""
    target = identifier(table.name)
    columns = pg.execute(
        "SELECT attname, format_type(atttypid, atttypmod), col_description(attrelid, attnum), "
        "obj_description(attrelid, 'pg_class') "
        "FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped AND attname <> %s",
        [target, _ROW_NUMBER],
    ).fetchall()
    held = {name: kind for name, kind, _, _ in columns}
    wanted = {name: _TYPES.get(kind, "text") for name, kind in table.types.items()}
    # An export comments on every column that it makes.
    if not prune and (own := [name for name, _, comment, _ in columns if name not in wanted and comment is None]):
        raise BadInputError(
            f"the column {table.name}.{own[0]} was not made by an export, which would lose its values: "
            "move it to a table of your own, or drop it with `regimes export --prune`"
        )
    changes = [f"DROP {identifier(name)}" for name, kind in held.items() if wanted.get(name) != kind]
    changes += [f"ADD {identifier(name)} {kind}" for name, kind in wanted.items() if held.get(name) != kind]
    if changes:
        pg.execute(f"ALTER TABLE {target} {', '.join(changes)}")
    _fit_key(pg, table.name)
    if not held and "date" in wanted:
        pg.execute(f"CREATE INDEX ON {target} (date)")

    comments = {(name, comment, of_table) for name, _, comment, of_table in columns}
    if changes or comments != {(*column, table.comment) for column in table.comments.items()}:
        pg.execute(f"COMMENT ON TABLE {target} IS {sql.quote(table.comment, pg)}")
        for name, comment in table.comments.items():
            pg.execute(f"COMMENT ON COLUMN {target}.{identifier(name)} IS {sql.quote(comment, pg)}")
    return bool(changes)


def _fit_key(pg: Connection, name: str) -> None:
    """Without a primary key, PostgreSQL deletes no row from a table in a publication."""
    target = identifier(name)
    if pg.execute("SELECT FROM pg_index WHERE indrelid = %s::regclass AND indisprimary", [target]).fetchall():
        return
    # Rows that had no key may repeat. The export sends an emptied table again.
    pg.execute(f"TRUNCATE {target}")
    if name in _KEYS:
        pg.execute(f"ALTER TABLE {target} ADD PRIMARY KEY ({_KEYS[name]})")
    else:
        pg.execute(f"ALTER TABLE {target} DROP IF EXISTS {_ROW_NUMBER}")
        pg.execute(f"ALTER TABLE {target} ADD {_ROW_NUMBER} bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY")
        pg.execute(f"COMMENT ON COLUMN {target}.{_ROW_NUMBER} IS 'The key of this copy of the row. It means nothing.'")
