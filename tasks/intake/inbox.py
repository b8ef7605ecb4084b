"""Picks, from folders that another program fills, the files that have changed and are whole.

What has been read is noted in the working file, so that it goes back with `regimes undo` and `regimes restore`.
"""

import hashlib
import json
import os
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import polars as pl

from regimes.core.errors import BadInputError
from regimes.tasks.home.journal import Run
from regimes.tasks.home.outcome import Outcome
from regimes.tasks.home.progress import counted
from regimes.tasks.intake.unfinished import ends_its_line, is_cut_short
from regimes.tasks.settings.request import RunRequest
from regimes.tasks.sources.files import ReadOptions, list_files
from regimes.tasks.sources.interface import Dataset, Source
from regimes.tasks.warehouse.database import Database

FILES_READ = "files_read"
# A file that used to end its last line, and no longer does, is taken to be unfinished for this long.
_PATIENCE_SECONDS = 24 * 3600


class Version(NamedTuple):
    stamp: str
    digest: str
    ends_its_line: bool


@dataclass
class Inbox:
    request: RunRequest
    """As it was made."""
    read_before: dict[str, Version]
    unchanged: dict[str, Version] = field(default_factory=dict)
    changed: dict[tuple[Dataset, Path], Version] = field(default_factory=dict)
    waiting: set[Path] = field(default_factory=set)
    unread: dict[str, Version] = field(default_factory=dict)
    """What is noted of a changed file that has to be read again: only how it ends when it is whole."""

    @classmethod
    def look(cls, request: RunRequest, noted: str | None, quiet_seconds: float) -> "Inbox":
        """`noted` is the working file's `FILES_READ`. A file that was written just now is watched until it is quiet."""
        inbox = cls(request, {key: Version(*version) for key, version in json.loads(noted or "{}").items()})
        stamps = {file: _stamp(file[1]) for file in inbox._files()}
        ages = [_age(path) for (dataset, path), stamp in stamps.items() if not inbox._has_read(dataset, path, stamp)]
        pause = min(quiet_seconds, quiet_seconds - min(ages, default=quiet_seconds))
        for _ in counted("Wait for the files to settle", range(max(0, round(pause)))):
            time.sleep(1)
        for dataset, path in counted("Look for changed files", inbox._files()):
            # The other program may take a file away at any moment.
            with suppress(FileNotFoundError):
                inbox._sort(dataset, path, stamps.get((dataset, path)))
        inbox._keep_events_whole()
        return inbox

    @property
    def narrowed(self) -> RunRequest:
        paths: dict[str, list[Path]] = defaultdict(list)
        for dataset, path in self.changed:
            paths[dataset].append(path)
        chosen = {dataset.value: tuple(paths[dataset]) for dataset in Dataset}
        return self.request.model_copy(
            update={**chosen, "reading": self.request.reading if self.changed else ReadOptions()}
        )

    def hold_back_rewritten(self) -> bool:
        """Whether any file has been written to since it was picked. Those now wait."""
        rewritten = [file for file, version in self.changed.items() if _stamp(file[1]) != version.stamp]
        for file in rewritten:
            del self.changed[file]
            self.waiting.add(file[1])
        self._keep_events_whole()
        return bool(rewritten)

    def _files(self) -> list[tuple[Dataset, Path]]:
        return [(dataset, path) for dataset in Dataset for path in _listed(getattr(self.request, dataset))]

    def _sort(self, dataset: Dataset, path: Path, earlier_stamp: str | None) -> None:
        key, stamp = self.key(dataset, path), _stamp(path)
        before = self.read_before.get(key)
        if before and self._has_read(dataset, path, stamp):
            self.unchanged[key] = before
            return
        with path.open("rb") as file:
            version = Version(stamp, hashlib.file_digest(file, "sha256").hexdigest()[:20], ends_its_line(path))
        lost_its_end = bool(before and before.ends_its_line and not version.ends_its_line)
        if stamp != earlier_stamp or is_cut_short(path) or (lost_its_end and _age(path) < _PATIENCE_SECONDS):
            self.waiting.add(path)
            # What is known of its last whole version tells when the next one is.
            self.unchanged |= {key: before} if before else {}
        elif before and before.digest == version.digest and dataset is not Dataset.EVENTS:
            self.unchanged[key] = version
        else:
            self.changed[dataset, path] = version
            self.unread[key] = version._replace(stamp="unread", digest="unread")

    def _has_read(self, dataset: Dataset, path: Path, stamp: str) -> bool:
        before = self.read_before.get(self.key(dataset, path))
        return before is not None and before.stamp == stamp and not self.request.replace

    def _keep_events_whole(self) -> None:
        """The files of events are one list, so all of them are read or none."""
        paths = _listed(self.request.events)
        if self.waiting & {*paths}:
            self.changed = {file: version for file, version in self.changed.items() if file[0] is not Dataset.EVENTS}
        elif any(dataset is Dataset.EVENTS for dataset, _ in self.changed):
            for path in paths:
                if version := self.unchanged.pop(self.key(Dataset.EVENTS, path), None):
                    self.changed[Dataset.EVENTS, path] = version

    def key(self, dataset: Dataset, path: Path) -> str:
        """A file counts as new when it is to be read in another way, and a list of events when it has other files."""
        fellows = sorted(map(str, _listed(self.request.events))) if dataset is Dataset.EVENTS else None
        way = (dataset, path.absolute(), self.request.reading, self.request.unadjusted, fellows)
        return hashlib.sha256(repr(way).encode()).hexdigest()[:20]


def note_files_read(db: Database, inbox: Inbox, files: Source, run: Run) -> Outcome:
    """A file is read again while some of its rows are refused, or too new to be stored."""
    unfinished = {dataset for dataset in Dataset if run.counts[f"{dataset}_deferred"]}
    again: set[str] = set()
    if inbox.narrowed.prices and (run.failures or Dataset.PRICES in unfinished):
        ends = files.held_bars().group_by("source", "ticker").agg(pl.max("date")).collect()
        ends = db.frame("SELECT ends.*, last_date FROM ends LEFT JOIN tickers USING (ticker)", ends=ends)
        is_ahead = (pl.col("date") > pl.col("last_date")).fill_null(True)
        again = {*ends.filter(is_ahead | pl.col("ticker").is_in(list(run.failures)))["source"]}
    done = {
        inbox.key(dataset, path): version
        for (dataset, path), version in inbox.changed.items()
        if (path.name not in again if dataset is Dataset.PRICES else dataset not in unfinished and not run.failures)
    }
    db.set_state(FILES_READ, json.dumps(inbox.unread | inbox.unchanged | done))
    counts = {"changed": len(inbox.changed), "waiting": len(inbox.waiting)}
    counts["unchanged"] = len(inbox.unchanged.keys() - _keys_of_waiting(inbox))
    return Outcome(
        {f"files_{state}": count for state, count in counts.items()},
        notes=("files: " + ", ".join(f"{counts[state]:,} {state}" for state in ("changed", "unchanged", "waiting")),),
        failures={
            path.name: "half-written, by the look of it, and left for the next run" for path in sorted(inbox.waiting)
        },
    )


def _keys_of_waiting(inbox: Inbox) -> set[str]:
    return {inbox.key(dataset, path) for dataset in Dataset for path in inbox.waiting}


def _listed(given: Sequence[Path]) -> list[Path]:
    """A folder may well be empty tonight."""
    files = []
    for path in given:
        try:
            files += list_files([path])
        except BadInputError:
            if not (path.is_dir() and os.access(path, os.R_OK)):
                raise
    return files


def _stamp(path: Path) -> str:
    try:
        status = path.stat()
    except FileNotFoundError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _age(path: Path) -> float:
    try:
        return time.time() - path.stat().st_mtime
    except FileNotFoundError:
        return 0
