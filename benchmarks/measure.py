"""Wall time, CPU time and peak memory of a piece of work, in a process of its own."""

import multiprocessing
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import astuple, dataclass
from functools import partial

Work = Callable[[], object]

COMMAND = [sys.executable, "-c", "from regimes.cli.app import main; main()"]

_WHOSE = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
_BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Measurement:
    wall_seconds: float
    cpu_seconds: float
    """User and system time of every thread, and of the commands that the work waited for."""
    peak_bytes: int
    """The largest resident size of the process or of one of its commands, imports and inputs included."""


def measure(prepare: Callable[..., Work], *arguments: object, repeats: int = 1) -> Measurement:
    """The best of `repeats` runs of the work that `prepare(*arguments)` returns. Preparing is not timed.

    Each run has a new process, so `prepare` and its arguments must pickle.
    """
    # A spawned process would report this one's peak memory as its own, and Polars' threads do not survive a fork.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([])
    runs = []
    for _ in range(repeats):
        with ProcessPoolExecutor(1, context) as process:
            runs.append(process.submit(_measure_here, prepare, arguments).result())
    return Measurement(*map(min, zip(*map(astuple, runs), strict=True)))


def command(*words: object) -> Measurement:
    quietly = partial(subprocess.run, [*COMMAND, *map(str, words)], check=True, capture_output=True)
    return measure(partial, quietly)


def row(work: str, result: Measurement, remark: str = "") -> str:
    figures = f"{result.wall_seconds:.1f} | {result.cpu_seconds:.1f} | {result.peak_bytes / 1e9:.2f}"
    return f"| {work} | {figures} | {remark} |"


def _measure_here(prepare: Callable[..., Work], arguments: tuple[object, ...]) -> Measurement:
    work = prepare(*arguments)
    wall, cpu = time.perf_counter(), _cpu_seconds()
    work()
    wall, cpu = time.perf_counter() - wall, _cpu_seconds() - cpu
    peak = max(resource.getrusage(whose).ru_maxrss for whose in _WHOSE)
    return Measurement(wall, cpu, peak * _BYTES_PER_RSS_UNIT)


def _cpu_seconds() -> float:
    return sum(usage.ru_utime + usage.ru_stime for usage in map(resource.getrusage, _WHOSE))
