"""Signs that a file's writer has stopped before the end."""

import gzip
import os
import zipfile
import zlib
from pathlib import Path

_TAIL_BYTES = 65_536
_SEPARATORS = (b",", b";", b"\t", b"|")


def is_cut_short(path: Path) -> bool:
    """It is empty, or lacks its format's closing mark, or ends in part of a row."""
    if not (tail := _tail(path)):
        return True
    match path.suffix.lower():
        case ".parquet" | ".pq":
            return not tail.endswith(b"PAR1") or len(tail) < 12
        case ".xlsx" | ".xlsm":
            return not zipfile.is_zipfile(path)
        case ".gz":
            return not _unpacks(path)
    if ends_its_line(path) or len(lines := tail.splitlines()) < 2:
        return False
    # A footer is short too, but does not begin as the row above it does.
    row, last = lines[-2:]
    separator = max(_SEPARATORS, key=row.count)
    return last[:1] == row[:1] and last.count(separator) < row.count(separator)


def ends_its_line(path: Path) -> bool:
    is_text = path.suffix.lower() not in (".parquet", ".pq", ".xlsx", ".xlsm", ".gz")
    # UTF-16 pads the newline.
    return is_text and _tail(path).rstrip(b"\0").endswith((b"\n", b"\r"))


def _tail(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
        return file.read()


def _unpacks(path: Path) -> bool:
    """Damage other than an early end is for the reader to report."""
    try:
        with gzip.open(path) as file:
            file.seek(0, os.SEEK_END)
    except EOFError:
        return False
    except (gzip.BadGzipFile, zlib.error):
        pass
    return True
