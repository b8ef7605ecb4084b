"""Which files a list of paths stands for."""

import re
from collections.abc import Iterable
from pathlib import Path

from regimes.core.errors import BadInputError

# .xls and .ods are listed so that they are refused aloud, and not passed over.
DATA_SUFFIX = re.compile(r"\.((csv|tsv|tab|psv|txt)(\.gz)?|parquet|pq|xlsx|xlsm|xls|ods)$", re.IGNORECASE)
_NOT_DATA = re.compile(r"\.|~\$|(readme|licen[cs]e|notes)\.txt$", re.IGNORECASE)


def list_files(paths: Iterable[Path]) -> list[Path]:
    """Each file, and the data files directly in each folder, once. Every bad path is named at once."""
    files: list[Path] = []
    problems = []
    for path in paths:
        try:
            found = _files_at(path)
        except OSError as error:
            problems.append(f"{path}: {error.strerror}")
            continue
        if not found:
            problems.append(f"{path}: no CSV, TSV, Parquet or xlsx file is directly in this folder")
        files += found
    if problems:
        raise BadInputError("\n".join(problems))
    return list(dict.fromkeys(files))


def _files_at(path: Path) -> list[Path]:
    if not path.is_dir():
        path.stat()
        return [path]
    return sorted(
        file
        for file in path.iterdir()
        if DATA_SUFFIX.search(file.name) and not _NOT_DATA.match(file.name) and not file.is_dir()
    )
