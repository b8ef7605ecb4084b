"""Telling a damaged file from a healthy one."""

import re
from pathlib import Path

import duckdb
import numpy as np

from regimes.core.errors import RegimesError
from regimes.tasks.home.refusals import is_refusal
from regimes.tasks.warehouse.database import Database, identifier
from regimes.tasks.warehouse.schema import format_version

WAY_OUT_OF_DAMAGE = "`regimes restore` goes back to the file that the last run replaced."
# Only DuckDB's own opening words count: the rest of a message quotes paths and values, which can hold any word.
_DAMAGE = re.compile(
    r"""([^"'/\\]|Original error: ")*(corrupt|checksum|could not read|The file .* is not a valid DuckDB)""",
    re.IGNORECASE,
)
_LOCK = re.compile(r"IO Error: (Could not set lock|Cannot open file .*\sFile is already open in)", re.DOTALL)
# DuckDB's storage, in words of 8 bytes: three headers and then the blocks, each led by its checksum.
_HEADER_WORDS, _BLOCK_WORDS, _BLOCK_COUNT_WORD = 512, 32_768, 4
_CHECKSUM_SEED, _CHECKSUM_FACTOR = 5381, 0xBF58476D1CE4E5B9
_BLOCKS_AT_ONCE = 16


class DamagedError(RegimesError):
    """The published file is damaged or lost."""

    def __init__(self, path: Path, fault: str) -> None:
        super().__init__(f"{path} {fault}. {WAY_OUT_OF_DAMAGE}")


def is_damage(error: duckdb.Error) -> bool:
    is_the_querys = isinstance(error, duckdb.ProgrammingError | duckdb.DataError)
    return not (is_the_querys or is_obstacle(error)) and bool(_DAMAGE.match(str(error)))


def is_lock(error: duckdb.Error) -> bool:
    return bool(_LOCK.match(str(error)))


def is_obstacle(error: duckdb.Error) -> bool:
    """Another program, or a lack of room, memory or rights, was in the way. That says nothing of the file."""
    return is_lock(error) or is_refusal(error) or isinstance(error, duckdb.OutOfMemoryException)


def fault_of(path: Path) -> str | None:
    """What is wrong with a warehouse's file, as words that follow its name. It reads the whole file."""
    if not path.exists():
        return "is missing"
    is_intact = checksums_hold(path)
    try:
        with Database(path, read_only=True) as db:
            if not format_version(db):
                return "is empty"
            if not is_intact:
                _read_every_value(db)
    except duckdb.Error as error:
        if not is_obstacle(error):
            return f"is damaged ({error})"
        if not is_intact:
            raise
    return None


def checksums_hold(path: Path) -> bool:
    """Far quicker than having DuckDB unpack every value. False proves nothing: the block may be out of use."""
    try:
        with path.open("rb") as file:
            headers = np.fromfile(file, "<u8", 3 * _HEADER_WORDS).reshape(3, _HEADER_WORDS)
            newest = max(headers[1:], key=lambda header: header[1])
            left = int(newest[_BLOCK_COUNT_WORD])
            holds = _match_checksums(headers)
            while holds and left:
                left -= (count := min(left, _BLOCKS_AT_ONCE))
                holds = _match_checksums(np.fromfile(file, "<u8", count * _BLOCK_WORDS).reshape(count, _BLOCK_WORDS))
    except ValueError:  # the file ends too soon
        return False
    return holds


def _match_checksums(blocks: np.ndarray) -> bool:
    blocks[:, 1:] *= np.uint64(_CHECKSUM_FACTOR)
    return bool((np.bitwise_xor.reduce(blocks, axis=1) == _CHECKSUM_SEED).all())


def _read_every_value(db: Database) -> None:
    """DuckDB checks a block when it reads it. `last` reads every value, where `max` can answer from statistics."""
    for name in db.column("SELECT table_name FROM duckdb_tables()"):
        db.execute(f"SELECT last(COLUMNS(*)) FROM {identifier(name)}")
