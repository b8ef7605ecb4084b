"""Keeps Prefect's history true: complete when a process ends, and with nothing left "Running"."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.context import SyncClientContext
from prefect.events.clients import PrefectCloudEventsClient, PrefectEventsClient
from prefect.events.worker import EventsWorker, emit_events_to_cloud
from prefect.exceptions import ObjectNotFound
from prefect.logging.handlers import APILogWorker
from prefect.states import Crashed

REPLY_SECONDS = 20
# Prefect makes this many at once, and sleeps before each further one. An event that it could not send is kept.
_RECONNECTIONS = 3
_UNFINISHED = {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}
_gone = threading.Event()


@contextmanager
def recording() -> Iterator[None]:
    """Flows run inside this. It ends once the server has their record, or at once if the server has gone."""
    _gone.clear()
    events_client = PrefectCloudEventsClient if emit_events_to_cloud() else PrefectEventsClient
    EventsWorker.set_client_override(events_client, reconnection_attempts=_RECONNECTIONS)
    try:
        with SyncClientContext(httpx_settings={"event_hooks": {"request": [_refuse_if_gone]}}):
            yield
    finally:
        _flush(REPLY_SECONDS)


def is_server_gone() -> bool:
    """Once it is, it is asked nothing more: each request would wait out Prefect's retries."""
    if not _gone.is_set() and unreachable(REPLY_SECONDS):
        _gone.set()
        _flush(0)  # the workers that take their place have never connected, and so do not retry
    return _gone.is_set()


def _refuse_if_gone(request: object) -> None:
    if _gone.is_set():
        raise ConnectionError("Prefect's server has gone")


def _flush(timeout_seconds: float) -> None:
    for worker in (EventsWorker, APILogWorker):
        worker.drain_all(timeout=timeout_seconds)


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


def wait_until_recorded(task_run_id: UUID) -> None:
    """Tasks' states reach the server as a stream of events, and it may be about to stop."""
    deadline = time.monotonic() + REPLY_SECONDS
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
