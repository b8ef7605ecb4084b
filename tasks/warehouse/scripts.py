"""The SQL files, and what their comments say of each table, view and column.

A comment ends the line that makes its subject; a view's columns have `-- name: ...` lines instead. It may name a
setting, as `{regime.window}`. A column's may follow its meaning with `[a unit]`, `[its | allowed | values]` or
`[as another_column]`, which takes over that column's unit or values.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.resources import files

import polars as pl

from regimes.core.columns import Column, Unit

_CREATED = re.compile(r"CREATE (?:OR REPLACE )?(TABLE|VIEW|MACRO) (\w+).* -- (.+)")
_TABLE_COLUMN = re.compile(r"    (\w+) [A-Z].* -- (.+)")
_VIEW_COLUMN = re.compile(r"-- (\w+): (.+)")
_ADDED_COLUMN = re.compile(r"ALTER TABLE (\w+) ADD (?:COLUMN )?(?:IF NOT EXISTS )?(\w+) .* -- (.+)")
_TAGGED = re.compile(r"(.+) \[(.+)\]\. ?(.*)")


@dataclass
class Described:
    kind: str
    """TABLE, VIEW or MACRO."""
    meaning: str
    columns: dict[str, Column] = field(default_factory=dict)


@cache
def scripts(folder: str) -> tuple[str, ...]:
    found = sorted(files("regimes.sql").joinpath(folder).iterdir(), key=lambda file: file.name)
    return tuple(file.read_text(encoding="utf-8") for file in found if file.name.endswith(".sql"))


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
