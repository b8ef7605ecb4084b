"""The steps as a Prefect flow, with a task for each."""

import hashlib
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar
from uuid import UUID

from prefect import flow, runtime, tags, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.states import Completed

from regimes.flows import history
from regimes.flows.steps import RETRIED, RETRIES, RETRY_SECONDS, Progress, run_steps
from regimes.flows.stopping import stoppable
from regimes.tasks.context import Context
from regimes.tasks.home import Home
from regimes.tasks.journal import Status
from regimes.tasks.summary import as_markdown

T = TypeVar("T")
FLOW_NAME = "regimes"


def home_label(home: Home) -> str:
    """Tells homes apart on a shared server: a copy has another path, and another machine's home another seed."""
    seed = home.work / "prefect.seed"
    with suppress(FileExistsError), seed.open("x") as file:
        file.write(secrets.token_hex())
    digest = hashlib.sha256(seed.read_bytes() + bytes(home.root)).hexdigest()
    return "-".join([*re.findall("[a-z0-9]+", home.root.name.lower()[:30]), digest[:8]])


def run_as_flow(context: Context, progress: Progress) -> None:
    @flow(name=FLOW_NAME, flow_run_name=f"run-{context.run.run_id}", persist_result=False)
    def by_hand() -> State[Any]:
        return run_as_tasks(context, progress)

    try:
        with tags(home_label(context.home)):
            by_hand()
    except Exception as error:
        if not context.run.status.has_published:
            raise
        context.run.notes.append(f"Prefect's record of this run is incomplete ({type(error).__name__})")


def run_as_tasks(context: Context, progress: Progress) -> State[Any]:
    """For use inside a flow, whose final state it returns."""
    problem: str | None = "The run was stopped."
    started: list[UUID] = []
    try:
        with stoppable():
            run_steps(context, partial(call_as_task, started=started), progress)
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
