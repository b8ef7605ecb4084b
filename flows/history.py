"""Keeps Prefect's history true: complete when a process ends, and with nothing left "Running"."""

import time
from contextlib import suppress
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.events.worker import EventsWorker
from prefect.exceptions import ObjectNotFound
from prefect.logging.handlers import APILogWorker
from prefect.states import Crashed

_FLUSH_SECONDS = 20
_UNFINISHED = {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}


def unreachable(timeout_seconds: float) -> str | None:
    """Why the server cannot be used, if it cannot."""
    try:
        with get_client(sync_client=True, httpx_settings={"timeout": timeout_seconds}) as client:
            # The health check would pass a wrong login, and any web server.
            client.read_flow_runs(limit=1)
    except Exception as error:
        return in_brief(error)
    return None


def in_brief(error: Exception) -> str:
    """Not the error's own text, which quotes the address with any login in it."""
    reply = getattr(error, "response", None)
    return f"HTTP {reply.status_code}" if reply is not None else type(error).__name__


def flush() -> None:
    for worker in (EventsWorker, APILogWorker):
        worker.drain_all(timeout=_FLUSH_SECONDS)


def wait_until_recorded(task_run_id: UUID) -> None:
    """Tasks' states reach the server as a stream of events, and it may be about to stop."""
    deadline = time.monotonic() + _FLUSH_SECONDS
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            with suppress(ObjectNotFound):
                if (state := client.read_task_run(task_run_id).state) and state.is_final():
                    return
            time.sleep(0.1)


def close_abandoned_runs(only: UUID | None = None) -> None:
    """Marks what a killed process left unfinished: one flow run, or all on a server that has just started."""
    scope = {"id": {"any_": [only]}} if only else {}
    with get_client(sync_client=True) as client:
        for task_run in client.read_task_runs(
            flow_run_filter=FlowRunFilter.model_validate(scope),
            task_run_filter=TaskRunFilter.model_validate(_UNFINISHED),
        ):
            client.set_task_run_state(task_run.id, Crashed(message="Its process died."), force=True)
        for flow_run in client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(scope | _UNFINISHED)):
            client.set_flow_run_state(flow_run.id, Crashed(message="Its process died."), force=True)
