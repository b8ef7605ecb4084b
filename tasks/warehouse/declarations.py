"""The columns' declarations as a file stores them, so that a reader needs neither its settings nor a user's code."""

from collections.abc import Mapping

import polars as pl

from regimes.core.columns import Column, Role, Table, Unit, label, with_settings
from regimes.tasks.warehouse.database import Database

DECLARATIONS = Table(
    "column_declarations",
    "One row per column: what the pipeline keeps of its declaration. data_dictionary is the one to read.",
    (
        Column("table_name", pl.String, "Name of the table or view", is_required=True),
        Column("column_name", pl.String, "Name of the column", is_required=True),
        Column("meaning", pl.String, "What it holds", is_required=True),
        Column("note", pl.String, "The rest of its comment", is_required=True),
        label("unit", (unit.name.lower() for unit in Unit), "The unit of a number", is_tracked=False),
        Column("allowed_values", pl.List(pl.String), "Every value that a label can take"),
        Column("strategy", pl.String, "The strategy that gives it, built in or the user's own"),
        label("role", Role, "What it is to that strategy or rule", is_tracked=False),
        Column("is_withheld", pl.Boolean, "Whether a stale row leaves it NULL", is_required=True),
        Column("is_tracked", pl.Boolean, "Whether label_revisions lists its changes", is_required=True),
        Column("added_after_run", pl.Int32, "The last run before it was added; 0 if none", is_required=True),
    ),
)
_LAST_RUN = "SELECT coalesce(max(run_id), 0) FROM runs"


def store_declarations(
    db: Database, columns: Mapping[tuple[str, str], Column], added: set[tuple[str, str]], settings: object
) -> None:
    """Both are by table and column name."""
    stored = db.rows("SELECT table_name, column_name, added_after_run FROM column_declarations")
    added_after = {(table, name): run for table, name, run in stored} | dict.fromkeys(added, db.value(_LAST_RUN))
    rows = [
        (
            *place,
            with_settings(column.meaning, settings),
            with_settings(column.note, settings),
            column.unit and column.unit.name.lower(),
            list(column.allowed) or None,
            column.strategy,
            column.role and column.role.value,
            column.is_withheld,
            column.is_tracked,
            added_after.get(place, 0),
        )
        for place, column in columns.items()
    ]
    schema = {column.name: column.dtype for column in DECLARATIONS.columns}
    db.replace(DECLARATIONS.name, pl.DataFrame(rows, schema, orient="row"))


def published_labels(db: Database, table: str) -> list[str]:
    """The columns whose changes are revisions. Filling one that was never published is not."""
    return db.frame(
        "SELECT column_name FROM column_declarations "
        f"WHERE table_name = $table AND is_tracked AND added_after_run < ({_LAST_RUN})",
        table=table,
    )["column_name"].to_list()


def snapshot_columns(db: Database) -> list[Column]:
    """The columns of this file's `regime_snapshots`, in order, with those of the user's strategies."""
    types = db.frame("FROM regime_snapshots LIMIT 0").schema
    stored = db.frame("FROM column_declarations WHERE table_name = 'regime_snapshots'")
    rows = stored.rows_by_key("column_name", named=True, unique=True)
    return [
        Column(
            name,
            types[name],
            row["meaning"],
            row["unit"] and Unit[row["unit"].upper()],
            note=row["note"],
            allowed=tuple(row["allowed_values"] or ()),
            is_withheld=row["is_withheld"],
            is_tracked=row["is_tracked"],
            strategy=row["strategy"],
            role=row["role"] and Role(row["role"]),
        )
        for name in types
        if (row := rows.get(name))
    ]
