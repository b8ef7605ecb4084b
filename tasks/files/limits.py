"""Bounds on one file, far above real use, so that a wrong file is refused before it fills memory."""

from regimes.core.errors import BadInputError

MAX_FILE_BYTES = 2**30  # text and workbooks; Parquet is scanned, and bounded by its rows
MAX_UNPACKED_BYTES = 2**30
MAX_LINE_BYTES = 4 * 2**20
MAX_LINES = 30_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 300_000_000
MAX_SHEET_ROWS = 2**20
MAX_SHEET_CELLS = 30_000_000
MAX_PARQUET_ROWS = 500_000_000


def check_limit(amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise BadInputError(f"it is over the limit of {limit:,} {unit}")
