"""The steps as a Prefect flow, with a task for each."""

import hashlib
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar
from uuid import UUID

from prefect import flow, runtime, tags, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.states import Completed

from regimes.core.errors import RegimesError
from regimes.flows import history
from regimes.flows.steps import RETRIED, RETRIES, RETRY_SECONDS, Progress, call_directly, run_steps
from regimes.flows.stopping import stoppable
from regimes.tasks.context import Context
from regimes.tasks.home import Home
from regimes.tasks.journal import Status
from regimes.tasks.summary import as_markdown

T = TypeVar("T")
FLOW_NAME = "regimes"
_REPLY_SECONDS = 20
_INCOMPLETE = "Prefect's server stopped answering, so its record of this run is incomplete"


def home_label(home: Home) -> str:
    """Tells homes apart on a shared server: a copy has another path, and another machine's home another seed."""
    seed = home.work / "prefect.seed"
    with suppress(FileExistsError), seed.open("x") as file:
        file.write(secrets.token_hex())
    digest = hashlib.sha256(seed.read_bytes() + bytes(home.root)).hexdigest()
    return "-".join([*re.findall("[a-z0-9]+", home.root.name.lower()[:30]), digest[:8]])


def run_as_flow(context: Context, progress: Progress) -> None:
    failures: list[Exception] = []

    @flow(name=FLOW_NAME, flow_run_name=f"run-{context.run.run_id}", persist_result=False)
    def by_hand() -> State[Any]:
        try:
            return run_as_tasks(context, progress)
        except Exception as error:
            failures.append(error)
            raise

    try:
        with tags(home_label(context.home)):
            by_hand()
    except Exception as error:
        # An error of Prefect's must neither replace the run's own nor undo its success.
        if failures:
            raise failures[0] from None
        if not context.run.status.has_published:
            raise RegimesError(f"Prefect failed before the run began ({history.in_brief(error)})") from error
        if _INCOMPLETE not in context.run.notes:
            context.run.notes.append(_INCOMPLETE)


def run_as_tasks(context: Context, progress: Progress) -> State[Any]:
    """For use inside a flow, whose final state it returns."""
    problem: str | None = "The run was stopped."
    started: list[UUID] = []

    def carry_out(name: str, work: Callable[[], T], *, may_retry: bool = False) -> T:
        # With the server gone every task would wait out its retries, and the labels matter more than the record.
        if _INCOMPLETE not in context.run.notes and history.unreachable(_REPLY_SECONDS):
            context.run.notes.append(_INCOMPLETE)
        if _INCOMPLETE in context.run.notes:
            return call_directly(name, work, may_retry=may_retry)
        return call_as_task(name, work, may_retry=may_retry, started=started)

    try:
        with stoppable():
            run_steps(context, carry_out, progress)
        problem = None
    except Exception as error:
        problem = str(error) or type(error).__name__
        raise
    finally:
        # A server that has gone must not hide how the run itself ended.
        with suppress(Exception):
            create_markdown_artifact(as_markdown(context.run, problem), key=f"summary-{home_label(context.home)}")
            if started:
                history.wait_until_recorded(started[-1])
    name = "Partial" if context.run.status is Status.PARTIAL else "Completed"
    return Completed(name=name, message=f"Run {context.run.run_id} published {context.run.as_of}.")


def call_as_task(name: str, work: Callable[[], T], *, may_retry: bool = False, started: list[UUID]) -> T:
    # The task takes no argument: Prefect would hash and walk each one, and they are large.
    @task(
        name=name.partition(":")[0],
        task_run_name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=RETRIES * may_retry,
        retry_delay_seconds=RETRY_SECONDS,
        retry_condition_fn=_is_worth_retrying if may_retry else None,
    )
    def step() -> T:
        started.append(UUID(runtime.task_run.id))
        # The task's engine has put its own handler on SIGTERM.
        with stoppable():
            return work()

    return step()


def _is_worth_retrying(task: Any, task_run: Any, state: State[Any]) -> bool:
    return isinstance(state.data, RETRIED)
