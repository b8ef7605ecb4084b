"""The steps of a run, and how a long one says where it is to whoever is watching."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import ParamSpec, Protocol, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

# A pace is worth quoting once it has been watched for this long.
_PACE_SECONDS = 1


@dataclass(frozen=True)
class Step:
    stage: str
    number: int = 1
    """Which of the stage's `count` batches or items this is."""
    count: int = 1
    retries: int = 0
    is_within: bool = False
    """Whether it is part of the step before."""

    @property
    def name(self) -> str:
        return f"{self.stage}: {self.number:,} of {self.count:,}" if self.count > 1 else self.stage


class CarryOut(Protocol):
    """Does a step's work: directly, or as a Prefect task."""

    def __call__(self, step: Step, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T: ...


Progress = Callable[[Step], None]
_watcher: ContextVar[Progress] = ContextVar("watcher", default=lambda step: None)


@contextmanager
def watched(watcher: Progress) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def announce(stage: str, number: int = 1, count: int = 1) -> None:
    """From within a step."""
    _watcher.get()(Step(stage, number, count, is_within=True))


def with_progress(stage: str, items: Collection[T]) -> Iterator[T]:
    """Announces each item of a step as its turn begins."""
    for number, item in enumerate(items, 1):
        if len(items) > 1:
            announce(stage, number, len(items))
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

    def line(self, step: Step, now: float) -> str | None:
        """None when it is too soon for another. A count within a batch follows the batch's own."""
        line, is_due = self._timed(step, now) if step.count > 1 else (step.name, True)
        if not step.is_within:
            self._batch = line if step.count > 1 else None
        elif self._batch:
            line = f"{self._batch} ({line})"
        return line if is_due else None

    def _timed(self, step: Step, now: float) -> tuple[str, bool]:
        loop = (step.stage, step.count)
        if loop not in self._began or step.number <= self._began[loop][0]:
            self._began[loop], self._due[loop] = (step.number, now), now + min(_PACE_SECONDS, self.repeat_seconds)
            return step.name, True
        if is_due := now >= self._due[loop]:
            self._due[loop] = now + self.repeat_seconds
        first, since = self._began[loop]
        if now - since < _PACE_SECONDS:
            return step.name, is_due
        left = (now - since) / (step.number - first) * (step.count - step.number + 1)
        return f"{step.name}, about {_duration(left)} left", is_due


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(1, round(seconds))} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
