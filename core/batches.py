"""Works in batches, so that memory depends on the batch and not on the universe."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol, TypeVar

T = TypeVar("T")
R = TypeVar("R")

# Enough to keep each worker busy while its last result is stored, and few enough to bound the memory here.
JOBS_A_WORKER = 2


class Workers(Protocol):
    @property
    def capacity(self) -> int:
        """How many jobs to have under way."""

    def start(self, work: Callable[[T], R], job: T) -> Callable[[], R]: ...


def in_batches(sizes: Mapping[T, int], limit: int) -> list[list[T]]:
    """In order, each batch holding up to `limit` in all, or a single larger item."""
    batches: list[list[T]] = []
    total = 0
    for item, size in sizes.items():
        if not batches or total + size > limit:
            batches.append([])
            total = 0
        batches[-1].append(item)
        total += size
    return batches


def spread(
    work: Callable[[T], R], jobs: Iterable[T], workers: Workers | None = None, *, looks_ahead: bool = True
) -> Generator[tuple[T, Callable[[], R]], None, None]:
    """Each job in order, with a way to wait for its result. Later ones are under way meanwhile, on the workers
    or on a second thread.
    """
    under_way: deque[tuple[T, Callable[[], R]]] = deque()
    with ThreadPoolExecutor(1) as thread:
        for job in jobs:
            under_way.append((job, workers.start(work, job) if workers else thread.submit(work, job).result))
            capacity = workers.capacity if workers else JOBS_A_WORKER
            while len(under_way) >= (capacity if looks_ahead else 1):
                yield under_way.popleft()
        while under_way:
            yield under_way.popleft()
