"""Replacing a file so that a reader, or a crash, meets the old one or the new one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path beside `path` to write to, and moves it into place once it is on the disk."""
    draft = path.with_name(f".{path.name}.draft")
    # A killed process may have left one, which DuckDB would open instead of starting afresh.
    draft.unlink(missing_ok=True)
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
