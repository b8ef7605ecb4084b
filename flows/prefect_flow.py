"""The steps as a Prefect flow, with a task for each."""

import hashlib
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast
from uuid import UUID

from prefect import flow, runtime, tags, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.states import Completed

from regimes.core.errors import RegimesError, message_of
from regimes.flows import prefect_history
from regimes.flows.opening import OpenRun
from regimes.flows.steps import RETRIED, RETRY_SECONDS, call_directly, run_steps
from regimes.tasks.home import Home
from regimes.tasks.home.journal import Run, Status
from regimes.tasks.home.outcome import noted
from regimes.tasks.home.progress import Progress, Step
from regimes.tasks.home.stop import stoppable
from regimes.tasks.home.summary import as_markdown

P = ParamSpec("P")
T = TypeVar("T")
FLOW_NAME = "regimes"
_INCOMPLETE = "Prefect's server stopped answering, so its record of this run is incomplete"


def home_label(home: Home) -> str:
    """Tells homes apart on a shared server: a copy has another path, and another machine's home another seed."""
    seed = home.work / "prefect.seed"
    with suppress(FileExistsError), seed.open("x") as file:
        file.write(secrets.token_hex())
    digest = hashlib.sha256(seed.read_bytes() + bytes(home.root)).hexdigest()
    return "-".join([*re.findall("[a-z0-9]+", home.root.name.lower()[:30]), digest[:8]])


def run_as_flow(run: OpenRun, progress: Progress) -> None:
    failures: list[Exception] = []

    @flow(name=FLOW_NAME, flow_run_name=f"run-{run.record.run_id}", persist_result=False)
    def by_hand() -> State[Any]:
        try:
            run_as_tasks(run, progress)
        except Exception as error:
            failures.append(error)
            raise
        return final_state(run.record)

    try:
        with prefect_history.recording(), tags(home_label(run.home)):
            by_hand()
    except Exception as error:
        # An error of Prefect's must neither replace the run's own nor undo its success.
        if failures:
            raise failures[0] from None
        if not run.record.status.has_published:
            raise RegimesError(f"Prefect failed before the run began ({prefect_history.in_brief(error)})") from error
        _note_incomplete(run)


def run_as_tasks(run: OpenRun, progress: Progress) -> None:
    """For use inside a flow. The UI links each task to those whose results it takes, and to the one before."""
    problem: str | None = "The run was stopped."
    states: list[State[Any]] = []
    task_ids: list[UUID] = []

    def carry_out(step: Step, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        @wraps(work)
        def noting_its_id(*args: P.args, **kwargs: P.kwargs) -> T:
            task_ids.append(UUID(runtime.task_run.id))
            return work(*args, **kwargs)

        if prefect_history.is_server_gone():  # the labels matter more than the record
            _note_incomplete(run)
            return call_directly(step, work, *args, **kwargs)
        timed = as_task(step, noting_its_id, run.settings.compute.step_timeout_minutes * 60)
        states[:] = [timed(*args, **kwargs, wait_for=states[:], return_state=True)]
        return cast(T, states[0].result())

    try:
        with stoppable():
            run_steps(run, carry_out, progress)
        problem = None
    except Exception as error:
        problem = message_of(error)
        raise
    finally:
        # A server that fails must not hide how the run itself ended.
        with suppress(Exception):
            if not prefect_history.is_server_gone():
                create_markdown_artifact(as_markdown(run.record, problem), key=f"summary-{home_label(run.home)}")
                if task_ids:
                    prefect_history.wait_until_recorded(task_ids[-1])


def as_task(step: Step, work: Callable[..., Any], timeout_seconds: float | None = None) -> Any:
    return task(
        name=step.stage,
        task_run_name=step.name,
        cache_policy=NO_CACHE,
        persist_result=False,
        timeout_seconds=timeout_seconds,
        retries=step.retries,
        retry_delay_seconds=RETRY_SECONDS,
        retry_condition_fn=(lambda task, task_run, state: isinstance(state.data, RETRIED)) if step.retries else None,
    )(stoppable()(work))  # the task's engine puts its own handler on SIGTERM


def final_state(record: Run) -> State[Any]:
    name = "Partial" if record.status is Status.PARTIAL else "Completed"
    return Completed(name=name, message=f"Run {record.run_id} published {record.as_of}.")


def _note_incomplete(run: OpenRun) -> None:
    if _INCOMPLETE not in run.record.notes:
        run.record.add(noted(_INCOMPLETE))
