"""How a long step says where it is: as `Stage: 3 of 70`, to whoever is watching the run."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")

_COUNT = re.compile(r"(?P<stage>.+): (?P<number>[\d,]+) of (?P<total>[\d,]+)")
_WITHIN = "  "
# A pace is worth quoting once it has been watched for this long.
_PACE_SECONDS = 1
_watcher: ContextVar[Callable[[str], None]] = ContextVar("watcher", default=lambda text: None)


@contextmanager
def watched(watcher: Callable[[str], None]) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def announce(text: str) -> None:
    """From within a step."""
    _watcher.get()(_WITHIN + text)


def counted(stage: str, items: Collection[T]) -> Iterator[T]:
    """Announces each item of a step as its turn begins."""
    for number, item in enumerate(items, 1):
        if len(items) > 1:
            announce(f"{stage}: {number:,} of {len(items):,}")
        yield item


def paged(stage: str, items: Iterable[T], every: int) -> Iterator[T]:
    """For a list whose length is known only at its end."""
    announce(stage)
    for number, item in enumerate(items, 1):
        if number % every == 0:
            announce(f"{stage}: {number:,} so far")
        yield item


@dataclass
class Narrator:
    """Adds the time left to a count. Stages that take turns each get the pace of the whole loop."""

    repeat_seconds: float
    """The least time between two counts of one stage."""
    _began: dict[tuple[str, int], tuple[int, float]] = field(default_factory=dict)
    _due: dict[tuple[str, int], float] = field(default_factory=dict)
    _batch: str | None = None

    def line(self, text: str, now: float) -> str | None:
        """None when it is too soon for another. A count within a batch follows the batch's own."""
        is_within, count = text.startswith(_WITHIN), _COUNT.fullmatch(text.strip())
        line, is_due = self._timed(count, now) if count else (text.strip(), True)
        if not is_within:
            self._batch = line if count else None
        elif self._batch:
            line = f"{self._batch} ({line})"
        return line if is_due else None

    def _timed(self, count: re.Match[str], now: float) -> tuple[str, bool]:
        number, total = (int(count[name].replace(",", "")) for name in ("number", "total"))
        loop, text = (count["stage"], total), count[0]
        if loop not in self._began or number <= self._began[loop][0]:
            self._began[loop], self._due[loop] = (number, now), now + min(_PACE_SECONDS, self.repeat_seconds)
            return text, True
        if is_due := now >= self._due[loop]:
            self._due[loop] = now + self.repeat_seconds
        first, since = self._began[loop]
        if now - since >= _PACE_SECONDS:
            text += f", about {_duration((now - since) / (number - first) * (total - number + 1))} left"
        return text, is_due


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(1, round(seconds))} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
