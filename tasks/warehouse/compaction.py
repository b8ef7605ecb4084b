"""Keeps the warehouse near the size of a fresh one. DuckDB reuses freed space, but seldom hands it back."""

from regimes.tasks.home.atomic import replacing
from regimes.tasks.warehouse.database import Database, delete_database, identifier, literal

_TOLERATED_GROWTH = 1.2
# Under this, a file grows by whole blocks and would be rewritten most nights, to save next to nothing.
_SMALL_FILE_BYTES = 16_000_000


def close_compactly(db: Database, memory_limit: str) -> None:
    """Closes the file, and rewrites it if a bar takes up much more room than it did when the file was last new."""
    is_bloated = _is_bloated(db)
    # Closing would do this too, but would not report a full disk.
    db.execute("CHECKPOINT")
    db.close()
    if is_bloated:
        with replacing(db.path) as path:
            delete_database(path)
            with Database(path, memory_limit=memory_limit) as new:
                target = identifier(new.value("SELECT current_database()"))
                new.execute(f"ATTACH {literal(str(db.path))} AS bloated (READ_ONLY)")
                new.execute(f"COPY FROM DATABASE bloated TO {target}; DETACH bloated; CHECKPOINT")
                new.set_state("bytes_a_bar", str(_bytes_a_bar(new)))
                new.execute("CHECKPOINT")


def _is_bloated(db: Database) -> bool:
    db.execute("CHECKPOINT")
    if db.path.stat().st_size < _SMALL_FILE_BYTES:
        return False
    now, when_new = _bytes_a_bar(db), float(db.state("bytes_a_bar") or "inf")
    if now * _TOLERATED_GROWTH < when_new:
        db.set_state("bytes_a_bar", str(now))
    return now > _TOLERATED_GROWTH * when_new


def _bytes_a_bar(db: Database) -> float:
    return db.path.stat().st_size / max(int(db.value("SELECT count(*) FROM prices")), 1)
