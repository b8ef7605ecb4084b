"""Tables in PostgreSQL, brought up to date in one transaction.

`_export_parts` there records a hash of each ticker's rows in each year. If the rows up to a part's recorded last date
still give that hash, only later ones are sent; otherwise the part is replaced.
"""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl
import polars.selectors as cs
import psycopg
from psycopg.conninfo import conninfo_to_dict
from pydantic import SecretStr

from regimes.core.errors import BadInputError, RegimesError
from regimes.tasks.publish.export.owner import Owner
from regimes.tasks.publish.export.postgres_tables import Connection, fit_columns, is_text
from regimes.tasks.publish.export.table import Exported, Options, PublishedTable, Sent
from regimes.tasks.warehouse.database import identifier

_DEFAULTS: dict[str, Any] = {"connect_timeout": 15, "application_name": "regimes", "client_encoding": "UTF8"}
_LOCK_WAIT = "60s"
_BAD_ADDRESS = (
    "the PostgreSQL address must look like postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
    "with any of @ / : % in the password percent-encoded"
)
_PART = pl.Schema({"ticker": pl.String, "year": pl.Int32, "last_date": pl.Date, "rows": pl.Int64, "digest": pl.String})


def export_postgres(
    tables: Iterable[PublishedTable], url: SecretStr, schema: str, owner: Owner, options: Options
) -> Exported:
    with _transaction_at(url) as pg:
        pg.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [f"regimes export {schema}"])
        # IF NOT EXISTS would demand the right to create schemas even when this one is there.
        if not pg.execute("SELECT FROM pg_namespace WHERE nspname = %s", [schema]).fetchall():
            pg.execute(f"CREATE SCHEMA {identifier(schema)}")
        pg.execute(f"SET LOCAL search_path = {identifier(schema)}")
        ours = _our_tables(pg)
        for (record,) in pg.execute("DELETE FROM _export_owner RETURNING home").fetchall():
            if not options.take_over:
                owner.require_to_be(record, f"the schema {schema}", "set another export.postgres_schema")
        pg.execute("INSERT INTO _export_owner VALUES (%s)", [owner.model_dump_json()])
        sent = [_update(pg, table, schema, options, is_ours=table.name in ours) for table in tables]
        unlisted = sorted(ours - {each.table for each in sent})
        while options.prune and unlisted:
            pg.execute(f"DROP TABLE {identifier(name := unlisted.pop())}")
            pg.execute("DELETE FROM _export_tables WHERE name = %s", [name])
    return Exported(sent, unlisted)


@contextmanager
def _transaction_at(url: SecretStr) -> Iterator[Connection]:
    """Commits on leaving. Whatever may pass, such as a restart or a lock, is a `ConnectionError`."""
    options = _parsed(url)
    try:
        # A prepared statement would outlive the transaction, on a connection that a pooler gives to others.
        with psycopg.connect(**(_DEFAULTS | options), prepare_threshold=None) as connection:
            connection.execute("SELECT set_config('lock_timeout', %s, true)", [_LOCK_WAIT])
            yield connection
    except psycopg.Error as error:
        message = " ".join(str(error).split())
        if password := options.get("password"):
            message = message.replace(password, "***")
        kind = ConnectionError if isinstance(error, psycopg.OperationalError) else RegimesError
        raise kind(f"PostgreSQL: {message}") from None


def _parsed(url: SecretStr) -> dict[str, Any]:
    """No error repeats the password."""
    try:
        options: dict[str, Any] = conninfo_to_dict(url.get_secret_value())
    except (psycopg.Error, UnicodeError):
        raise BadInputError(_BAD_ADDRESS) from None
    # An unescaped @ or / puts part of the password into these, which errors quote.
    if any("@" in options.get(key, "") for key in ("host", "port", "dbname")):
        raise BadInputError(_BAD_ADDRESS)
    return options


def _our_tables(pg: Connection) -> set[str]:
    """Makes the export's records, and forgets a table that has been dropped: its name may now be the user's."""
    pg.execute("CREATE TABLE IF NOT EXISTS _export_owner (home text PRIMARY KEY)")
    pg.execute("CREATE TABLE IF NOT EXISTS _export_tables (name text PRIMARY KEY)")
    pg.execute(
        "CREATE TABLE IF NOT EXISTS _export_parts (name text REFERENCES _export_tables ON DELETE CASCADE, "
        "ticker text, year integer, last_date date, rows bigint, digest text, PRIMARY KEY (name, ticker, year))"
    )
    # A schema outlives its home's upgrades, and may lack this column. IF NOT EXISTS would wait for every reader.
    if len(pg.execute("SELECT * FROM _export_tables").description or ()) == 1:
        # Unlike an oid, a regclass survives a dump and restore. An export's table always has a comment.
        pg.execute("ALTER TABLE _export_tables ADD relation regclass")
        pg.execute(
            "UPDATE _export_tables SET relation = to_regclass(name) "
            "WHERE obj_description(to_regclass(name), 'pg_class') IS NOT NULL"
        )
    pg.execute("DELETE FROM _export_tables WHERE (relation = to_regclass(name)) IS NOT TRUE")
    return {name for (name,) in pg.execute("SELECT name FROM _export_tables")}


def _update(pg: Connection, table: PublishedTable, schema: str, options: Options, *, is_ours: bool) -> Sent:
    target = identifier(table.name)
    if not is_ours:
        if pg.execute("SELECT FROM pg_class WHERE oid = to_regclass(%s)", [target]).fetchall():
            raise BadInputError(f"{schema}.{table.name} was not made by an export: set another export.postgres_schema")
        pg.execute(f"CREATE TABLE {target} ()")  # `fit_columns` adds them
        pg.execute("INSERT INTO _export_tables VALUES (%s, %s::regclass)", [table.name, target])
    cascading = "SELECT conname FROM pg_constraint WHERE confrelid = %s::regclass AND confdeltype IN ('c', 'n', 'd')"
    if found := pg.execute(cascading, [target]).fetchone():
        raise BadInputError(
            f"an export replaces rows of {schema}.{table.name}, and the foreign key {found[0]} would then change "
            "a table of yours: drop it, or make it ON DELETE NO ACTION DEFERRABLE INITIALLY DEFERRED"
        )
    is_reshaped, held = fit_columns(pg, table, prune=options.prune), _held_parts(pg, table.name)
    [(count,)] = pg.execute(f"SELECT count(*) FROM {target}").fetchall()
    if options.full or is_reshaped or count != held["rows"].sum():
        # Not TRUNCATE, after which a reader's older snapshot would find the table empty.
        pg.execute(f"DELETE FROM {target}")
        pg.execute("DELETE FROM _export_parts WHERE name = %s", [table.name])
        held = held.clear()

    parts = _parts(table, held)
    changed = parts.join(held, on=_PART.names(), how="anti")
    outdated = held.join(parts.filter(pl.col("kept_to").is_not_null()), on=["ticker", "year"], how="anti")
    _delete(pg, table, outdated)
    rows_sent = _copy(pg, target, _new_rows(table, changed)) if len(changed) else 0
    _record(pg, table.name, held.join(parts, on=_PART.names(), how="anti"), changed)
    return Sent(table.name, int(parts["rows"].sum()), rows_sent)


def _keys(table: PublishedTable) -> tuple[str, str]:
    """SQL for a row's ticker and date, valid in both databases."""
    ticker = "coalesce(data.ticker, '')" if "ticker" in table.types else "''"
    date = next((f"data.{name}" for name in ("date", "start_date") if name in table.types), "NULL")
    return ticker, f"coalesce({date}, DATE '0001-01-01')"


def _is_in_part(table: PublishedTable) -> str:
    ticker, date = _keys(table)
    return f"part.ticker = {ticker} AND part.year = CAST(extract(year FROM {date}) AS integer)"


def _held_parts(pg: Connection, name: str) -> pl.DataFrame:
    rows = pg.execute(f"SELECT {', '.join(_PART)} FROM _export_parts WHERE name = %s", [name]).fetchall()
    return pl.DataFrame(rows, _PART, orient="row")


def _parts(table: PublishedTable, held: pl.DataFrame) -> pl.DataFrame:
    """The parts as they are now. `kept_to` is the date up to which PostgreSQL's copy of one is right, if any."""
    ticker, date = _keys(table)
    return table.db.frame(
        f"""
        WITH hashed AS (
            SELECT {ticker} AS ticker, {date} AS day, year({date})::INTEGER AS year, {table.row_hash} AS hash
            FROM {table.relation} AS data
        )
        SELECT ticker, year, max(day) AS last_date, count(*) AS rows, sum(hash)::VARCHAR AS digest,
            CASE WHEN (sum(hash) FILTER (day <= held.last_date))::VARCHAR = any_value(held.digest)
                THEN any_value(held.last_date) END AS kept_to
        FROM hashed LEFT JOIN held USING (ticker, year) GROUP BY ticker, year
        """,
        held=held,
    )


def _new_rows(table: PublishedTable, changed: pl.DataFrame) -> Iterable[pl.DataFrame]:
    def value(name: str, kind: str) -> str:
        column = f"data.{identifier(name)}"
        converted = f"to_json({column})::VARCHAR" if kind.endswith("]") else f"{column}::VARCHAR"
        return f"{converted if is_text(kind) else column} AS {identifier(name)}"

    return table.batches(
        f"SELECT {', '.join(value(*column) for column in table.types.items())} "
        f"FROM {table.relation} AS data JOIN part ON {_is_in_part(table)} "
        f"WHERE part.kept_to IS NULL OR {_keys(table)[1]} > part.kept_to",
        part=changed,
    )


def _delete(pg: Connection, table: PublishedTable, parts: pl.DataFrame) -> None:
    if len(parts):
        pg.execute(
            f"DELETE FROM {identifier(table.name)} AS data "
            f"USING unnest(%s::text[], %s::integer[]) AS part (ticker, year) WHERE {_is_in_part(table)}",
            [parts["ticker"].to_list(), parts["year"].to_list()],
        )


def _record(pg: Connection, name: str, old: pl.DataFrame, new: pl.DataFrame) -> None:
    pg.execute(
        "DELETE FROM _export_parts WHERE name = %s "
        "AND (ticker, year) IN (SELECT * FROM unnest(%s::text[], %s::integer[]))",
        [name, old["ticker"].to_list(), old["year"].to_list()],
    )
    _copy(pg, "_export_parts", [new.select(pl.lit(name).alias("name"), *_PART)] if len(new) else [])


def _copy(pg: Connection, target: str, batches: Iterable[pl.DataFrame]) -> int:
    rows = 0
    for batch in batches:
        text = io.BytesIO()
        # PostgreSQL's text cannot hold a NUL.
        batch.with_columns(cs.string().str.replace_all("\0", "\ufffd")).write_csv(text, include_header=False)
        with pg.cursor().copy(f"COPY {target} ({', '.join(map(identifier, batch.columns))}) FROM STDIN CSV") as copy:
            copy.write(text.getbuffer())
        rows += len(batch)
    return rows
