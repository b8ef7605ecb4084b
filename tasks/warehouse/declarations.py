"""What each column is: read from the SQL files' comments, and stored for readers, who lack a user's code.

A comment ends the line that makes its subject; a view's columns have `-- name: ...` lines instead. It may name a
setting, as `{regime.window}`. A column's may follow its meaning with `[a unit]`, `[its | allowed | values]` or
`[as another_column]`, which takes over that column's unit or values.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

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
_CREATED = re.compile(r"CREATE (?:OR REPLACE )?(TABLE|VIEW|MACRO) (\w+).* -- (.+)")
_TABLE_COLUMN = re.compile(r"    (\w+) [A-Z].* -- (.+)")
_VIEW_COLUMN = re.compile(r"-- (\w+): (.+)")
_ADDED_COLUMN = re.compile(r"ALTER TABLE (\w+) ADD (?:COLUMN )?(?:IF NOT EXISTS )?(\w+) .* -- (.+)")
_TAGGED = re.compile(r"(.+) \[(.+)\]\. ?(.*)")
LAST_RUN = "SELECT coalesce(max(run_id), 0) FROM runs"


@dataclass
class Described:
    kind: str
    """TABLE, VIEW or MACRO."""
    meaning: str
    columns: dict[str, Column] = field(default_factory=dict)


def read_comments(sql: str, known: Mapping[str, Column]) -> dict[str, Described]:
    """By the name of the table, view or macro. `known` are the columns that `[as ...]` can name."""
    described: dict[str, Described] = {}
    current = Described("", "")
    for line in sql.splitlines():
        if created := _CREATED.fullmatch(line):
            current = described[created[2]] = Described(created[1], created[3])
        elif added := _ADDED_COLUMN.fullmatch(line):
            described[added[1]].columns[added[2]] = _column(added[2], added[3], known)
        elif listed := (_TABLE_COLUMN if current.kind == "TABLE" else _VIEW_COLUMN).fullmatch(line):
            current.columns[listed[1]] = _column(listed[1], listed[2], known)
    return described


def _column(name: str, comment: str, known: Mapping[str, Column]) -> Column:
    """Its type is left to the SQL."""
    if not (tagged := _TAGGED.fullmatch(comment)):
        return Column(name, pl.Unknown, comment.removesuffix("."))
    column, tag = Column(name, pl.Unknown, tagged[1], note=tagged[3]), tagged[2]
    if " | " in tag:
        return replace(column, allowed=tuple(tag.split(" | ")))
    if model := known.get(tag.removeprefix("as ")):
        return replace(column, unit=model.unit, allowed=model.allowed)
    return replace(column, unit=Unit(tag))


def store_declarations(
    db: Database, columns: Mapping[tuple[str, str], Column], added: set[tuple[str, str]], settings: object
) -> None:
    """Both are by table and column name."""
    stored = db.rows("SELECT table_name, column_name, added_after_run FROM column_declarations")
    added_after = {(table, name): run for table, name, run in stored} | dict.fromkeys(added, db.value(LAST_RUN))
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
