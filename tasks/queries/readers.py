"""How a server that stays up shares one published file among those who ask at once."""

import asyncio
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from regimes.tasks.home import Home
from regimes.tasks.queries.published import Published, read_published

_MOST_READERS = 4


class Readers:
    """DuckDB gives a process the file that it already has open, even after a run has replaced it.

    With readers that overlap, that could last for ever. So once the file changes, newcomers wait for the rest to end.
    """

    def __init__(self, home: Home) -> None:
        self.home, self._changes = home, threading.Condition()
        self._readers, self._open_file = 0, self._file()
        self.turns = defaultdict[str, asyncio.Lock](asyncio.Lock)
        """By kind, for work of any size. Each kind does one at a time, which leaves readers to the rest."""

    @contextmanager
    def published(self) -> Iterator[Published]:
        with self.admitted(), read_published(self.home) as published:
            yield published

    @contextmanager
    def admitted(self) -> Iterator[None]:
        """For whatever opens the file."""
        with self._changes:
            self._changes.wait_for(self._admits)
            self._readers += 1
        try:
            yield
        finally:
            with self._changes:
                self._readers -= 1
                self._changes.notify_all()

    def _admits(self) -> bool:
        if not self._readers:
            self._open_file = self._file()
            return True
        return self._readers < _MOST_READERS and self._open_file == self._file()

    def _file(self) -> tuple[int, int] | None:
        try:
            status = self.home.published.stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_mtime_ns
