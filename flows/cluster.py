"""Spreads a run's batches over a Dask cluster. Workers return results, and the run stores them."""

import logging
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property, partial
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any, TypeVar

from regimes.core.batches import JOBS_A_WORKER
from regimes.core.errors import BadInputError, RegimesError
from regimes.tasks.warehouse.schema import this_release

T = TypeVar("T")
R = TypeVar("R")
LOCAL = "local"

_WAIT_SECONDS = 60


class Cluster:
    """A `local` one, or the one at a scheduler's address. It is started when first needed, and ends with `stack`."""

    def __init__(self, address: str, stack: ExitStack) -> None:
        if not find_spec("distributed"):
            raise BadInputError("computing on Dask needs the `dask` extra: install this package again with [dask]")
        self._address, self._stack = address, stack

    @property
    def capacity(self) -> int:
        return JOBS_A_WORKER * max(1, len(self._client.nthreads()))

    def start(self, work: Callable[[T], R], job: T) -> Callable[[], R]:
        # A job travels inside its task, not scattered ahead, so the scheduler can resend it if a worker dies.
        future = self._client.submit(_on_a_like_worker, work, _Sealed(job), _versions(), pure=False)
        return partial(self._result, future)

    @cached_property
    def _client(self) -> Any:
        from distributed import Client

        self._stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "Sending large graph")
        where = _loopback_cluster() if self._address == LOCAL else {"address": self._address}
        try:
            return self._stack.enter_context(Client(**where, timeout=_WAIT_SECONDS))  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise RegimesError(f"the Dask cluster cannot be reached: {error}") from error

    def _result(self, future: Any) -> Any:
        while True:
            try:
                return future.result(timeout=_WAIT_SECONDS)
            except TimeoutError:
                if not self._client.nthreads():
                    raise RegimesError(f"the Dask cluster has had no worker for {_WAIT_SECONDS} seconds") from None
            except Exception as error:  # whatever a worker raised, or Dask's own word that it lost the batch
                raise RegimesError(f"a batch failed on the Dask cluster: {type(error).__name__}: {error}") from error


class _Sealed:
    """Dask would look through a list or a dataclass for futures, and rebuild it."""

    def __init__(self, job: Any) -> None:
        self.job = job


def _loopback_cluster() -> dict[str, Any]:
    # Unlike `os.cpu_count`, it keeps to a container's limit.
    from dask.system import CPU_COUNT

    return {
        "host": "127.0.0.1",
        # Without keys of its own, it would run any local account's code.
        "security": True,
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        "n_workers": CPU_COUNT,
        "threads_per_worker": 1,
        "env": {"POLARS_MAX_THREADS": "1"},
        "silence_logs": logging.CRITICAL,
    }


def _versions() -> dict[str, str]:
    return {"regimes": this_release(), "polars": version("polars")}


def _on_a_like_worker(work: Callable[[Any], R], sealed: _Sealed, versions: dict[str, str]) -> R:
    if versions != _versions():
        raise RegimesError(f"this worker has {_versions()}, but the run has {versions}: install the same on both")
    return work(sealed.job)
