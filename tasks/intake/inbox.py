"""Picks, from folders that another program fills, the files that have changed and are whole.

What has been read is noted in the warehouse, so that it goes back with `regimes undo` and `regimes restore`.
"""

import hashlib
import json
import os
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import polars as pl

from regimes.core.errors import BadInputError
from regimes.tasks.home.journal import Run
from regimes.tasks.home.outcome import Outcome, noted
from regimes.tasks.home.progress import with_progress
from regimes.tasks.intake import unfinished
from regimes.tasks.settings.request import RunRequest
from regimes.tasks.sources.files.names import list_files
from regimes.tasks.sources.files.options import ReadOptions
from regimes.tasks.sources.interface import Dataset, Source
from regimes.tasks.warehouse.database import Database

FILES_READ = "files_read"
# A last line that looks unfinished is taken to be so for this long.
_PATIENCE_SECONDS = 24 * 3600
# One with nothing against it but the newline waits no longer than `serve` does between two tries.
_BRIEF_PATIENCE_SECONDS = 3600
# What one of their files lacks has a meaning, so all of a kind are read or none.
_LISTS = (Dataset.EVENTS, Dataset.EARNINGS)


class Version(NamedTuple):
    stamp: str
    digest: str
    ends_its_line: bool | None
    """When it is whole. None until that is known."""


@dataclass
class Inbox:
    request: RunRequest
    """As it was made."""
    read_before: dict[str, Version]
    unchanged: dict[str, Version] = field(default_factory=dict)
    changed: dict[tuple[Dataset, Path], Version] = field(default_factory=dict)
    waiting: set[Path] = field(default_factory=set)
    shortened: set[Path] = field(default_factory=set)
    """Changed files whose last line waits."""
    unread: dict[str, Version] = field(default_factory=dict)
    """What is noted of a changed file that has to be read again: only how it ends when it is whole."""

    @classmethod
    def look(cls, request: RunRequest, stored: str | None, quiet_seconds: float) -> "Inbox":
        """`stored` is the home's `FILES_READ`. A file that was written just now is watched until it is quiet."""
        inbox = cls(request, {key: Version(*version) for key, version in json.loads(stored or "{}").items()})
        stamps = {file: _stamp(file[1]) for file in inbox._files()}
        ages = [_age(path) for (dataset, path), stamp in stamps.items() if not inbox._has_read(dataset, path, stamp)]
        pause = min(quiet_seconds, quiet_seconds - min(ages, default=quiet_seconds))
        for _ in with_progress("Wait for the files to settle", range(max(0, round(pause)))):
            time.sleep(1)
        for dataset, path in with_progress("Look for changed files", inbox._files()):
            # The other program may take a file away at any moment.
            with suppress(FileNotFoundError):
                inbox._sort(dataset, path, stamps.get((dataset, path)))
        inbox._keep_lists_whole()
        return inbox

    @property
    def narrowed(self) -> RunRequest:
        return self._naming({})

    def to_read(self, folder: Path) -> RunRequest:
        """`narrowed`, with a copy for each file whose last line waits. A copy's path is `folder`'s and then its own."""
        copies = {path: folder.joinpath(*path.resolve().parent.parts[1:], path.name) for path in self.shortened}
        for path, copy in copies.items():
            with suppress(FileNotFoundError):
                unfinished.copy_whole_lines(path, copy)
        return self._naming(copies)

    def _naming(self, copies: dict[Path, Path]) -> RunRequest:
        paths = {one.value: tuple(copies.get(path, path) for of, path in self.changed if of is one) for one in Dataset}
        reading = self.request.reading if self.changed else ReadOptions()
        return self.request.model_copy(update={**paths, "reading": reading})

    def hold_back_rewritten(self) -> bool:
        """Whether any file has been written to since it was picked. Those now wait."""
        rewritten = [file for file, version in self.changed.items() if _stamp(file[1]) != version.stamp]
        for file in rewritten:
            del self.changed[file]
            self.waiting.add(file[1])
        self.shortened -= self.waiting
        self._keep_lists_whole()
        return bool(rewritten)

    def _files(self) -> list[tuple[Dataset, Path]]:
        return [(dataset, path) for dataset in Dataset for path in _listed(self.request, dataset)]

    def _sort(self, dataset: Dataset, path: Path, earlier_stamp: str | None) -> None:
        key, stamp = self.key(dataset, path), _stamp(path)
        before = self.read_before.get(key, Version("unread", "unread", None))
        if self._has_read(dataset, path, stamp):
            self.unchanged[key] = before
            return
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:20]
        version = Version(stamp, digest, unfinished.ends_its_line(path))
        is_open = not (version.ends_its_line or before.digest == digest or _has_lain(path, stamp, before))
        # Text that has lain for long is read, whatever its last row lacks.
        is_cut = unfinished.is_cut_short(path) and (is_open or version.ends_its_line or not path.stat().st_size)
        is_short = is_open and unfinished.ends_in_a_short_number(path)
        is_doubtful = is_short or (is_open and not self._never_ends_its_line(path, stamp, before))
        must_wait = stamp != earlier_stamp or is_cut or (is_doubtful and before.ends_its_line)
        end = before.ends_its_line if must_wait or is_short else version.ends_its_line
        if must_wait or (is_doubtful and (dataset in _LISTS or unfinished.has_few_lines(path))):
            self.waiting.add(path)
            self.unread[key] = Version(_seen(stamp), before.digest, end)
        elif before.digest == digest and dataset not in _LISTS:
            self.unchanged[key] = version
        else:
            self.changed[dataset, path] = version
            self.unread[key] = Version(_seen(stamp), "unread", end)
            self.shortened |= {path} if is_doubtful else set()

    def _never_ends_its_line(self, path: Path, stamp: str, before: Version) -> bool:
        """Whether something shows that this is its writer's way, and no sign of an unfinished line."""
        if before.ends_its_line is None and (
            self._follows_open_ended or _has_lain(path, stamp, before, _BRIEF_PATIENCE_SECONDS)
        ):
            return True
        return before.ends_its_line is False or path.parent in self._open_ended_folders

    @cached_property
    def _open_ended_folders(self) -> set[Path]:
        """Writers do not stall in most of a folder's files, each just at the end of a row."""
        paths = [path for _, path in self._files()]
        files = Counter(path.parent for path in paths)
        open_ended = Counter(path.parent for path in filter(unfinished.lacks_only_its_newline, paths))
        return {folder for folder, count in open_ended.items() if count > max(1, files[folder] / 2)}

    @cached_property
    def _follows_open_ended(self) -> bool:
        """Each night's file may have a new name, and take the last one's place."""
        gone = self.read_before.keys() - {self.key(*file) for file in self._files()}
        return {self.read_before[key].ends_its_line for key in gone} == {False}

    def _has_read(self, dataset: Dataset, path: Path, stamp: str) -> bool:
        before = self.read_before.get(self.key(dataset, path))
        return before is not None and before.stamp == stamp and not self.request.replace

    def _keep_lists_whole(self) -> None:
        for dataset in _LISTS:
            paths = _listed(self.request, dataset)
            if self.waiting & {*paths}:
                self.changed = {file: version for file, version in self.changed.items() if file[0] is not dataset}
            elif any(of is dataset for of, _ in self.changed):
                for path in paths:
                    if version := self.unchanged.pop(self.key(dataset, path), None):
                        self.changed[dataset, path] = version

    def key(self, dataset: Dataset, path: Path) -> str:
        """A file counts as new when it is to be read in another way, and a list of events when it has other files."""
        fellows = sorted(map(str, _listed(self.request, dataset))) if dataset is Dataset.EVENTS else None
        way = (dataset, path.absolute(), self.request.reading, self.request.unadjusted, fellows)
        return hashlib.sha256(repr(way).encode()).hexdigest()[:20]


def _has_lain(path: Path, stamp: str, before: Version, seconds: int = _PATIENCE_SECONDS) -> bool:
    """For so long that its writer is done. A copy can come with an old date, but not with an old change of status."""
    is_as_seen = before.stamp == _seen(stamp) or time.time() - path.stat().st_ctime >= seconds
    return is_as_seen and _age(path) >= seconds


def _seen(stamp: str) -> str:
    """The stamp of a version that the next run is to look at again."""
    return f"unread {stamp}"


def note_files_read(db: Database, inbox: Inbox, files: Source, run: Run) -> Outcome:
    """A file is read again while some of its rows are refused, or too new to be stored."""
    deferred = {dataset for dataset in Dataset if run.counts[f"{dataset}_deferred"] or run.counts[f"{dataset}_awaited"]}
    again: set[str] = set()
    if inbox.narrowed.prices and (run.failures or Dataset.PRICES in deferred):
        ends = files.delivered_bars().group_by("source", "ticker").agg(pl.max("date")).collect()
        ends = db.frame("SELECT ends.*, last_date FROM ends LEFT JOIN tickers USING (ticker)", ends=ends)
        is_ahead = (pl.col("date") > pl.col("last_date")).fill_null(True)
        again = {*ends.filter(is_ahead | pl.col("ticker").is_in(list(run.failures)))["source"]}
    done = {
        inbox.key(dataset, path): version
        for (dataset, path), version in inbox.changed.items()
        if path not in inbox.shortened
        and (path.name not in again if dataset is Dataset.PRICES else dataset not in deferred and not run.failures)
    }
    db.set_state(FILES_READ, json.dumps(inbox.unread | inbox.unchanged | done))
    causes = dict.fromkeys(inbox.waiting, "half-written, by the look of it, and left for the next run")
    causes |= dict.fromkeys(inbox.shortened, "its last line has no newline, so it may be unfinished, and waits")
    counts = {
        "changed": len(inbox.changed) - len(inbox.shortened),
        "unchanged": len(inbox.unchanged),
        "waiting": len(causes),
    }
    failures = {path.name: causes[path] for path in sorted(causes)}
    note = noted("files: " + ", ".join(f"{count:,} {state}" for state, count in counts.items()))
    return Outcome({f"files_{state}": count for state, count in counts.items()}, failures=failures) + note


def _listed(request: RunRequest, dataset: Dataset) -> list[Path]:
    """A folder may well be empty tonight."""
    files = []
    for path in getattr(request, dataset):
        try:
            files += list_files(path, zips=dataset is Dataset.RATES)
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
