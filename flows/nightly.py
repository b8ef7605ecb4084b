"""The steps as a Prefect flow, with a task for each."""

from collections.abc import Callable
from typing import Any, TypeVar

from prefect import flow, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State

from regimes.flows.steps import RETRIED, RETRIES, RETRY_SECONDS, Progress, run_steps
from regimes.tasks.context import Context
from regimes.tasks.summary import as_markdown

T = TypeVar("T")


def run_as_flow(context: Context, progress: Progress) -> None:
    @flow(name="regimes-run", flow_run_name=f"run-{context.run.run_id}", persist_result=False)
    def nightly() -> None:
        run_as_tasks(context, progress)

    nightly()


def run_as_tasks(context: Context, progress: Progress) -> None:
    """For use inside a flow."""
    problem = None
    try:
        run_steps(context, _call_as_task, progress)
    except Exception as error:
        problem = str(error)
        raise
    finally:
        create_markdown_artifact(as_markdown(context.run, problem), key="regimes-summary")


def _call_as_task(name: str, work: Callable[[], T], *, may_retry: bool = False) -> T:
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
        return work()

    return step()


def _is_worth_retrying(task: Any, task_run: Any, state: State[Any]) -> bool:
    return isinstance(state.data, RETRIED)
