"""The steps as a Prefect flow, with a task for each."""

import hashlib
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, ParamSpec, TypeVar
from uuid import UUID

from prefect import flow, runtime, tags, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.states import Completed

from regimes.core.errors import RegimesError, message_of
from regimes.flows import history
from regimes.flows.opening import OpenRun
from regimes.flows.steps import RETRIED, RETRY_SECONDS, call_directly, run_steps
from regimes.tasks.home import Home
from regimes.tasks.home.journal import Status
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
            return run_as_tasks(run, progress)
        except Exception as error:
            failures.append(error)
            raise

    try:
        with history.recording(), tags(home_label(run.home)):
            by_hand()
    except Exception as error:
        # An error of Prefect's must neither replace the run's own nor undo its success.
        if failures:
            raise failures[0] from None
        if not run.record.status.has_published:
            raise RegimesError(f"Prefect failed before the run began ({history.in_brief(error)})") from error
        _note_incomplete(run)


def run_as_tasks(run: OpenRun, progress: Progress) -> State[Any]:
    """For use inside a flow, whose final state it returns."""
    problem: str | None = "The run was stopped."
    tasks = Tasks(run.settings.compute.step_timeout_minutes * 60)

    def carry_out(step: Step, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        if history.is_server_gone():  # the labels matter more than the record
            _note_incomplete(run)
            return call_directly(step, work, *args, **kwargs)
        return tasks(step, work, *args, **kwargs)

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
            if not history.is_server_gone():
                create_markdown_artifact(as_markdown(run.record, problem), key=f"summary-{home_label(run.home)}")
                if tasks.last_id:
                    history.wait_until_recorded(tasks.last_id)
    name = "Partial" if run.record.status is Status.PARTIAL else "Completed"
    return Completed(name=name, message=f"Run {run.record.run_id} published {run.record.as_of}.")


def _note_incomplete(run: OpenRun) -> None:
    if _INCOMPLETE not in run.record.notes:
        run.record.add(noted(_INCOMPLETE))


class Tasks:
    """Carries out steps as Prefect tasks. The UI links each to those whose results it takes, and to the one before."""

    def __init__(self, timeout_seconds: float | None = None) -> None:
        self._timeout_seconds = timeout_seconds
        self._previous: list[Any] = []
        self.last_id: UUID | None = None

    def __call__(self, step: Step, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        @wraps(work)
        def stoppable_work(*args: P.args, **kwargs: P.kwargs) -> T:
            self.last_id = UUID(runtime.task_run.id)
            # The task's engine has put its own handler on SIGTERM.
            with stoppable():
                return work(*args, **kwargs)

        as_task: Any = task(
            name=step.stage,
            task_run_name=step.name,
            cache_policy=NO_CACHE,
            persist_result=False,
            timeout_seconds=self._timeout_seconds,
            retries=step.retries,
            retry_delay_seconds=RETRY_SECONDS,
            retry_condition_fn=_is_worth_retrying if step.retries else None,
        )(stoppable_work)
        state = as_task(*args, **kwargs, wait_for=self._previous, return_state=True)
        self._previous = [state]
        result: T = state.result()
        return result


def _is_worth_retrying(task: Any, task_run: Any, state: State[Any]) -> bool:
    return isinstance(state.data, RETRIED)
