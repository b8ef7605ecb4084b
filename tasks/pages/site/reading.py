"""Lets many requests read a home at once, and each of them see the newest run."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from regimes.tasks.home import Home
from regimes.tasks.queries.published import Published, read_published

_MOST_READERS = 4


class ReadingRoom:
    """DuckDB gives a process the file that it already has open, even after a run has replaced it.

    With readers that overlap, that could last for ever. So once the file changes, newcomers wait for the room to empty.
    """

    def __init__(self, home: Home) -> None:
        self._home, self._door = home, threading.Condition()
        self._readers, self._open_file = 0, self._file()

    @contextmanager
    def published(self) -> Iterator[Published]:
        with self._door:
            self._door.wait_for(self._admits)
            self._readers += 1
        try:
            with read_published(self._home) as published:
                yield published
        finally:
            with self._door:
                self._readers -= 1
                self._door.notify_all()

    def _admits(self) -> bool:
        if not self._readers:
            self._open_file = self._file()
            return True
        return self._readers < _MOST_READERS and self._open_file == self._file()

    def _file(self) -> tuple[int, int] | None:
        try:
            status = self._home.published.stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_mtime_ns
