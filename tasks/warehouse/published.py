"""Reading the published file."""

import datetime as dt
from contextlib import ExitStack
from typing import Any

import duckdb
import polars as pl
import polars.selectors as cs

from regimes.core.errors import BadInputError, RegimesError
from regimes.tasks.home import Home
from regimes.tasks.home.journal import Run
from regimes.tasks.home.refusals import is_refusal
from regimes.tasks.warehouse.damage import DamagedError, is_damage, is_lock, is_obstacle
from regimes.tasks.warehouse.database import Database, identifier
from regimes.tasks.warehouse.kept import has_published
from regimes.tasks.warehouse.schema import format_version

# With that optimizer, DuckDB 2.0.1 drops a LIMIT over an outer join whose other side it can tell to be empty.
_READER: dict[str, Any] = {"enable_external_access": False, "disabled_optimizers": "statistics_propagation"}
_READING = (duckdb.StatementType.SELECT, duckdb.StatementType.EXPLAIN)
_SHOWN_AS_TEXT = ("INTERVAL", "UNION", "BIT", "BIGNUM", "VARIANT", "TIME WITH")


class NothingPublishedError(BadInputError):
    def __init__(self, home: Home) -> None:
        super().__init__(f"nothing is published in {home.root} yet: try `regimes run`, or name another --home")


def open_published(home: Home) -> Database:
    """Read-only, and shut off from every other file, so that no query can write anything. It may be outdated."""
    if not home.published.exists():
        raise DamagedError(home.published, "is missing") if has_published(home) else NothingPublishedError(home)
    try:
        with ExitStack() as stack:
            db = stack.enter_context(Database(home.published, read_only=True, **_READER))
            if not (format_version(db) and db.state("published_run")):
                raise DamagedError(home.published, "was not published by a run")
            stack.pop_all()
    except duckdb.Error as error:
        if not is_obstacle(error):
            raise DamagedError(home.published, f"cannot be opened ({error})") from error
        advice = "\nConnect other programs read-only." if is_lock(error) else ""
        raise RegimesError(f"{home.published} cannot be opened: {error}{advice}") from error
    return db


def published_run(db: Database) -> Run:
    return Run.model_validate_json(db.state("published_run") or "")


def published_date(db: Database) -> dt.date | None:
    day = db.state("published_as_of")
    return dt.date.fromisoformat(day) if day else None


def earliest_day(db: Database) -> dt.date | None:
    """The earliest day that a run can be for. The first release could publish one with no label, which binds none."""
    labelled = db.value("SELECT max(as_of) FROM runs WHERE status IN ('published', 'partial') AND active_tickers > 0")
    day = published_date(db)
    return min(day, labelled) if day and labelled else None


def user_query(db: Database, query: str, **given: Any) -> pl.DataFrame:
    """A query that holds a user's own SQL, so that its errors are bad input."""
    try:
        statements = db.connection.extract_statements(query)
        if len(statements) != 1 or statements[0].type not in _READING:
            raise BadInputError("give one statement that only reads, such as SELECT")
        with db.bound(given) as parameters:
            result = db.connection.sql(query, params=parameters)
            # Polars has no counterpart of these types.
            columns = (
                f"#{number}{'::VARCHAR' if str(kind).startswith(_SHOWN_AS_TEXT) else ''} AS {identifier(name)}"
                for number, (name, kind) in enumerate(zip(result.columns, result.types, strict=True), 1)
            )
            rows = pl.DataFrame(result.select(", ".join(columns)).pl())
    except duckdb.Error as error:
        if is_damage(error) or (isinstance(error, duckdb.IOException) and is_refusal(error)):
            raise
        raise BadInputError(str(error)) from error
    for column in rows.select(cs.date() | cs.datetime()):
        if not column.cast(pl.Date).is_between(dt.date.min, dt.date.max).all():
            raise BadInputError(f"{column.name} has a date outside the years 1 to 9999: cast it to VARCHAR")
    return rows
