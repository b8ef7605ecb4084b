"""Signs that a file's writer has stopped before the end."""

import gzip
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

_TAIL_BYTES = 65_536
_SEPARATORS = (b",", b";", b"\t", b"|")
_ROWS_COMPARED = 60
_NUMBER = re.compile(rb'[-+" ]*+(?P<whole>\d{0,30}+)(?P<rest>[\d.," ]*)')
# A lost digit leaves a tenth. A half day's volume is seldom under a third of the lowest before it.
_FAR_BELOW = 1 / 3


def is_cut_short(path: Path) -> bool:
    """It is empty, or lacks its format's closing mark, or ends in part of a row."""
    if not (tail := _tail(path)):
        return True
    if is_closed := _IS_CLOSED.get(path.suffix.lower()):
        return not is_closed(path)
    if ends_its_line(path) or len(lines := tail.splitlines()) < 2:
        return False
    # A footer is short too, but does not begin as the row above it does.
    row, last = lines[-2:]
    separator = max(_SEPARATORS, key=row.count)
    return last[:1] == row[:1] and last.count(separator) < row.count(separator)


def ends_its_line(path: Path) -> bool:
    """The other formats have a closing mark instead."""
    is_text = path.suffix.lower() not in _IS_CLOSED
    # UTF-16 pads the newline.
    return not is_text or _tail(path).rstrip(b"\0").endswith((b"\n", b"\r"))


def ends_in_a_short_number(path: Path) -> bool:
    """Its last cell has fewer decimals than any of those above it, or is a whole number far below them all."""
    *rows, last = _tail(path).replace(b"\0", b"").splitlines()[-_ROWS_COMPARED:] or [b""]
    separator = max(_SEPARATORS, key=last.count)
    cells = (row.rpartition(separator)[2] for row in rows if row.count(separator) == last.count(separator))
    above = list(filter(None, map(_NUMBER.fullmatch, cells)))
    if not above or not (cell := _NUMBER.fullmatch(last.rpartition(separator)[2])):
        return False
    if (not cell[0] and all(one[0] for one in above)) or len(cell["rest"]) < min(len(one["rest"]) for one in above):
        return True
    return not cell["rest"] and int(cell["whole"] or 0) < _FAR_BELOW * min(int(one["whole"] or 0) for one in above)


def lacks_only_its_newline(path: Path) -> bool:
    try:
        return not (ends_its_line(path) or is_cut_short(path) or ends_in_a_short_number(path))
    except FileNotFoundError:
        return False


def has_few_lines(path: Path) -> bool:
    """So few that all but the last may be its header."""
    return len(_tail(path).splitlines()) < 5 and path.stat().st_size < _TAIL_BYTES


def copy_whole_lines(path: Path, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    tail = _tail(shutil.copyfile(path, copy))
    last = tail[max(map(tail.rfind, b"\r\n")) + 1 :]
    # In little-endian UTF-16, the padding belongs to the newline before it.
    os.truncate(copy, copy.stat().st_size - len(last.lstrip(b"\0") if last.endswith(b"\0") else last))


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


def _ends_as_parquet(path: Path) -> bool:
    return len(tail := _tail(path)) >= 12 and tail.endswith(b"PAR1")


# By suffix, since a file that is half written may not show its format yet.
_IS_CLOSED: dict[str, Callable[[Path], bool]] = {
    ".parquet": _ends_as_parquet,
    ".pq": _ends_as_parquet,
    ".xlsx": zipfile.is_zipfile,
    ".xlsm": zipfile.is_zipfile,
    ".zip": zipfile.is_zipfile,
    ".gz": _unpacks,
}
