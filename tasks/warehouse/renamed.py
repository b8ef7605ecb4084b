"""The `renamed_rows` table: what each symbol held under its own name, while a rename joins it to another."""

import json

from regimes.tasks.warehouse.database import Database, literal

# Every table of inputs that are filed by symbol.
_TABLES = ("tickers", "universe_membership", "prices", "headlines", "earnings_dates")


def joined_symbols(db: Database) -> dict[str, str]:
    """Each old symbol, with the one that it is stored under."""
    return dict(db.rows("SELECT DISTINCT own_symbol, ticker FROM renamed_rows WHERE own_symbol <> ticker"))


def in_use(db: Database, symbols: list[str]) -> set[str]:
    """Those of the symbols that something is stored under."""
    tables = ("tickers", "headlines", "earnings_dates")
    query = " UNION ".join(f"SELECT ticker FROM {table} WHERE ticker IN $symbols" for table in tables)
    return set(db.column(query, symbols=symbols))


def keep_own_rows(db: Database, new: str, symbols: list[str]) -> None:
    for table in _TABLES:
        db.execute(
            f"INSERT INTO renamed_rows SELECT $new, ticker, '{table}', to_json(own) FROM {table} AS own "
            "WHERE ticker IN $symbols",
            new=new,
            symbols=symbols,
        )


def put_back_own_rows(db: Database, new: str) -> None:
    """In the place of the joined ones."""
    for table in _TABLES:
        types = literal(json.dumps({name: kind for name, kind, *_ in db.rows(f"FROM (DESCRIBE {table})")}))
        db.execute(f"DELETE FROM {table} WHERE ticker = $new", new=new)
        db.execute(
            f"INSERT INTO {table} BY NAME SELECT unnest(json_transform(raw_values, {types})) FROM renamed_rows "
            f"WHERE ticker = $new AND table_name = '{table}'",
            new=new,
        )
    db.execute("DELETE FROM renamed_rows WHERE ticker = $new", new=new)
