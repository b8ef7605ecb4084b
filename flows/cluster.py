"""Computes batches on a Dask cluster. Workers get bars and return rows: they touch no disk, and one process writes."""

import logging
import os
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.metadata import version
from typing import Any

import polars as pl

from regimes.core.errors import RegimesError
from regimes.core.method import FORMULA_REVISION
from regimes.core.nightly import Batch, compute_batch

LOCAL = "local"
Computer = Callable[[Iterable[Batch]], Iterator[pl.DataFrame]]

_WAIT_SECONDS = 60
# Enough to keep each worker busy while its last result is stored, and few enough to bound the memory here.
_BATCHES_A_WORKER = 2


@contextmanager
def computer(cluster: str | None) -> Iterator[Computer]:
    """Turns batches into their rows, in order: in this process, on a `local` cluster, or at a scheduler's address."""
    if cluster is None:
        yield partial(map, compute_batch)
        return
    from prefect_dask.task_runners import DaskTaskRunner

    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "Sending large graph")
        if cluster == LOCAL:
            runner = DaskTaskRunner(cluster_kwargs=_loopback_cluster())
        else:
            runner = DaskTaskRunner(address=cluster, client_kwargs={"timeout": _WAIT_SECONDS})
        runner.logger.setLevel(logging.WARNING)
        try:
            client = stack.enter_context(runner).client
        except (OSError, ValueError) as error:
            raise RegimesError(f"the Dask cluster cannot be reached: {error}") from error
        yield partial(_computed_on, client)


def _loopback_cluster() -> dict[str, Any]:
    return {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        "n_workers": os.cpu_count(),
        "threads_per_worker": 1,
        "env": {"POLARS_MAX_THREADS": "1"},
        "silence_logs": logging.CRITICAL,
    }


def _computed_on(client: Any, batches: Iterable[Batch]) -> Iterator[pl.DataFrame]:
    # A batch travels inside its task, not scattered ahead, so the scheduler can resend it if a worker dies.
    running: deque[Any] = deque()
    for batch in batches:
        running.append(client.submit(_compute_alike, batch, _versions(), pure=False))
        while len(running) >= _BATCHES_A_WORKER * max(1, len(client.nthreads())):
            yield _result(client, running.popleft())
    while running:
        yield _result(client, running.popleft())


def _result(client: Any, future: Any) -> pl.DataFrame:
    while True:
        try:
            rows: pl.DataFrame = future.result(timeout=_WAIT_SECONDS)
            return rows
        except TimeoutError:
            if not client.nthreads():
                raise RegimesError(f"the Dask cluster has had no worker for {_WAIT_SECONDS} seconds") from None
        except Exception as error:  # whatever a worker raised, or Dask's own word that it lost the batch
            raise RegimesError(f"a batch failed on the Dask cluster: {type(error).__name__}: {error}") from error


def _versions() -> dict[str, str]:
    return {"formulas": str(FORMULA_REVISION), "polars": version("polars")}


def _compute_alike(batch: Batch, versions: dict[str, str]) -> pl.DataFrame:
    if versions != _versions():
        raise RegimesError(f"this worker has {_versions()}, but the run has {versions}: install the same on both")
    return compute_batch(batch)
