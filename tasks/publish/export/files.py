"""Parquet and CSV files in a folder. A manifest there records what each file holds."""

import hashlib
import json
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from filelock import FileLock, Timeout
from pyarrow.parquet import ParquetWriter
from pydantic import TypeAdapter, ValidationError

from regimes.core.errors import BadInputError, RegimesError
from regimes.tasks.home.atomic import PRIVATE_FOLDER, copy_access, link_or_copy, replacing
from regimes.tasks.publish.csv_text import flattened
from regimes.tasks.publish.export.owner import Owner
from regimes.tasks.publish.export.table import Exported, Options, PublishedTable, Sent
from regimes.tasks.settings.outputs import ExportFormat
from regimes.tasks.warehouse.database import identifier
from regimes.tasks.warehouse.published import published_date

# A spreadsheet wants a table in one file, so CSV divides only those with a row for every ticker and day.
_ROW_PER_BAR = (
    "regime_snapshots",
    "member_snapshots",
    "regime_steps",
    "forward_returns",
    "prices",
    "bi_labels",
    "panel",
)
# In folders of their own, since tools read all that a table's folder holds.
_YEAR_FILE = {ExportFormat.PARQUET: "{}/year={}/data.parquet", ExportFormat.CSV: "{}_csv/{}.csv"}
_OWNER, _DRAFTS = ".owner.json", ".drafts"
_Manifest = TypeAdapter(dict[str, str])


@dataclass(frozen=True)
class _File:
    name: str
    """Its path within the folder."""
    condition: str
    rows: int
    digest: str

    def stamp(self, path: Path) -> str:
        """With the size in it, so that a file that was deleted or cut short is written again."""
        return f"{self.digest} {path.stat().st_size if path.exists() else 'missing'}"


def export_files(
    tables: Iterable[PublishedTable], folder: Path, form: ExportFormat, owner: Owner, options: Options, denied: int
) -> Exported:
    """No file of the export keeps one of the `denied` permission bits."""
    if folder.exists() and not folder.is_dir():
        raise BadInputError(f"{folder}: an export goes to a folder, and this is a file")
    folder.mkdir(0o777 & ~denied, parents=True, exist_ok=True)
    drafts = folder / _DRAFTS
    try:
        with FileLock(folder / ".export.lock", timeout=0):
            # A folder inside a home goes with it, even when that is copied or started afresh.
            if (folder / _OWNER).exists() and not (options.take_over or owner.home in folder.resolve().parents):
                owner.require_to_be((folder / _OWNER).read_bytes(), str(folder), "choose another folder")
            _clear(drafts)  # a killed export leaves them
            drafts.mkdir(PRIVATE_FOLDER)
            try:
                return _update(tables, folder, form, owner, options, denied)
            finally:
                _clear(drafts)
    except Timeout:
        raise RegimesError(f"another export is writing to {folder}") from None


def _update(
    tables: Iterable[PublishedTable], folder: Path, form: ExportFormat, owner: Owner, options: Options, denied: int
) -> Exported:
    """Everything is written aside first, so a failure leaves the last export as it was."""
    drafts, manifest = folder / _DRAFTS, folder / f".{form}-manifest.json"
    held = _read_manifest(manifest, folder, form)
    stamps: dict[str, str] = {}
    written: set[str] = set()
    sent = []
    for table in tables:
        files, rows_sent = _files(table, form), 0
        for file in files:
            path = folder / file.name
            if file.name not in held and path.exists():
                raise BadInputError(f"{path} was not written by an export: move it, or choose another folder")
            if options.full or held.get(file.name) != file.stamp(path):
                path = drafts / file.name
                written.add(file.name)
                _write(_rows(table, file), path, form)
                rows_sent += file.rows
            stamps[file.name] = file.stamp(path)
        sent.append(Sent(table.name, sum(file.rows for file in files), rows_sent))

    listed = {each.table for each in sent}
    unlisted = {name: stamp for name, stamp in held.items() if _table_of(name) not in listed and not options.prune}
    stamps |= unlisted
    for name in stamps:
        _narrow(folder / name, drafts / name, denied)
    _write_record(folder / _OWNER, owner.model_dump_json().encode(), denied)
    if written or stamps != held:
        # Until they have moved, these files are recorded as ours and out of date.
        _write_record(manifest, _Manifest.dump_json(held | dict.fromkeys(written, ""), indent=1), denied)
        _put_in_place(folder, drafts, changed=written | (held.keys() - stamps.keys()))
        _write_record(manifest, _Manifest.dump_json(stamps, indent=1), denied)
    return Exported(sent, sorted({_table_of(name) for name in unlisted if (folder / name).exists()}))


def _table_of(file: str) -> str:
    return Path(Path(file).parts[0]).stem.removesuffix("_csv")


def _narrow(live: Path, draft: Path, denied: int) -> None:
    """A draft is open to those whom the live file is. Neither keeps a denied bit."""
    if live.exists() and draft.exists():
        copy_access(live, draft)
    for path in (live, draft):
        with suppress(FileNotFoundError, PermissionError):  # FAT and many network drives have no modes
            if (mode := stat.S_IMODE(path.stat().st_mode)) & denied:
                path.chmod(mode & ~denied)


def _files(table: PublishedTable, form: ExportFormat) -> list[_File]:
    # The calendar's own `year` would clash with its folders'.
    is_history = "date" in table.types and table.name not in ("latest_scan", "quarantine", "bi_calendar")
    is_yearly = is_history if form is ExportFormat.PARQUET else table.name in _ROW_PER_BAR
    parts = table.db.rows(
        f"SELECT {'year(date)' if is_yearly else '0'} AS part, count(*), sum({table.row_hash})::VARCHAR "
        f"FROM {table.relation} GROUP BY part ORDER BY part"
    )
    published = published_date(table.db)
    return [
        _File(
            name=_YEAR_FILE[form].format(table.name, year) if is_yearly else f"{table.name}.{form}",
            condition=f"date BETWEEN DATE '{year:04}-01-01' AND DATE '{year:04}-12-31'" if is_yearly else "true",
            rows=rows,
            digest=hashlib.sha256(json.dumps([table.types, rows, total]).encode()).hexdigest(),
        )
        for year, rows, total in parts or [(published and published.year, 0, None)]
    ]


def _rows(table: PublishedTable, file: _File) -> Iterator[pl.DataFrame]:
    keys = [key for key in ("date", "ticker", "start_date") if key in table.types]
    order = f"ORDER BY {', '.join(map(identifier, keys))}" if keys else ""
    return table.batches(f"FROM {table.relation} WHERE {file.condition} {order}")


def _write(batches: Iterator[pl.DataFrame], path: Path, form: ExportFormat) -> None:
    shape = next(batches)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        if form is ExportFormat.PARQUET:
            with ParquetWriter(file, shape.to_arrow().schema) as writer:
                for batch in batches:
                    writer.write_table(batch.to_arrow())
        else:
            shape.pipe(flattened).write_csv(file)
            for batch in batches:
                flattened(batch).write_csv(file, include_header=False)
        file.flush()
        os.fsync(file.fileno())


def _put_in_place(folder: Path, drafts: Path, changed: set[str]) -> None:
    """A whole table at a time. A changed file with no draft is one that has gone."""
    names = sorted({Path(name).parts[0] for name in changed})
    for path in (path for name in names for path in (folder / name).rglob("*")):
        within = path.relative_to(folder)
        if within.as_posix() not in changed and (path.is_file() or path.is_symlink()):
            # A file that has not changed, or one of the user's own.
            link_or_copy(path, drafts / within)
    for name in names:
        live, draft = folder / name, drafts / name
        if not draft.exists():
            if live.exists():
                live.rename(draft)
            continue
        if live.is_dir():
            copy_access(live, draft)
            # No folder can be renamed onto another, so the table is absent for an instant. It is never a mixture.
            live.rename(drafts / f"{name}.old")
        draft.replace(live)


def _clear(drafts: Path) -> None:
    """A folder that was moved aside and never replaced goes back first, since it may hold the user's own files."""
    for old in drafts.glob("*.old"):
        if not (live := drafts.with_name(old.stem)).exists():
            old.rename(live)
    shutil.rmtree(drafts, ignore_errors=True)


def _read_manifest(path: Path, folder: Path, form: ExportFormat) -> dict[str, str]:
    try:
        held = _Manifest.validate_json(path.read_bytes()) if path.exists() else {}
    except ValidationError:
        raise BadInputError(f"{path} is damaged: export to an empty folder") from None
    if any(not name.endswith(f".{form}") or Path(name).is_absolute() or ".." in Path(name).parts for name in held):
        raise BadInputError(f"{path} names a file that is not an export in {folder}: export to an empty folder")
    return held


def _write_record(path: Path, contents: bytes, denied: int) -> None:
    with replacing(path) as draft:
        draft.write_bytes(contents)
        _narrow(path, draft, denied)
