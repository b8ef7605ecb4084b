"""Telling a damaged file from a healthy one."""

from pathlib import Path

import duckdb

from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.schema import format_version

WAY_OUT_OF_DAMAGE = "`regimes restore`, or the next run, publishes it again from the working file."
_SIGNS = ("corrupt", "checksum", "could not read")


def is_damage(error: duckdb.Error) -> bool:
    """A fault in a query is none, whatever words of the query its message quotes."""
    return not isinstance(error, duckdb.ProgrammingError) and any(sign in str(error).lower() for sign in _SIGNS)


def is_lock(error: duckdb.Error) -> bool:
    return "lock" in str(error).lower().replace("block", "")


def fault_of(path: Path) -> str | None:
    """What is wrong with a warehouse's file, as words that follow its name. It reads the whole file."""
    if not path.exists():
        return "is missing"
    try:
        with Database(path, read_only=True) as db:
            if not format_version(db):
                return "is empty"
            db.read_every_block()
    except duckdb.Error as error:
        if is_lock(error):
            raise
        return f"is damaged ({error})"
    return None
