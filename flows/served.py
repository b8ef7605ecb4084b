"""The process that carries out one flow run of a deployment, so that its memory and its faults end with it."""

import datetime as dt
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import UUID

from prefect import flow, get_client
from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.objects import State
from prefect.flow_engine import run_flow
from prefect.states import Completed

from regimes.flows import history, runner
from regimes.flows.nightly import FLOW_NAME, call_as_task, home_label, run_as_tasks
from regimes.flows.stopping import stop_with_parent, stoppable
from regimes.tasks.atomic import replacing
from regimes.tasks.config import load_settings
from regimes.tasks.home import Home
from regimes.tasks.request import RunRequest
from regimes.tasks.schedule import Job


def main(home: Home, job: Job, flow_run_id: UUID) -> None:
    @flow(name=FLOW_NAME, persist_result=False)
    def served() -> State[Any]:
        return _brief(home) if job is Job.BRIEF else _night(home, RunRequest(refetch=job is Job.REFETCH))

    stop_with_parent()
    with suppress(KeyboardInterrupt), stoppable(), get_client(sync_client=True) as client:
        run_flow(served, client.read_flow_run(flow_run_id), return_type="state")


def _night(home: Home, request: RunRequest) -> State[Any]:
    states = []
    runner.attend(home, request, lambda context, progress: states.append(run_as_tasks(context, progress)))
    return states[0]


def _brief(home: Home) -> State[Any]:
    path = home.root / "brief.txt"

    def write() -> str:
        from regimes.tasks.verdict.brief import brief_text

        text = brief_text(home, load_settings(home), dt.datetime.now(dt.UTC))
        with replacing(path) as draft:
            draft.write_text(text, encoding="utf-8")
        return text

    try:
        # Yesterday's brief must not pass for today's.
        path.unlink(missing_ok=True)
        text = call_as_task("Write the brief", write, started=[])
    except Exception as error:
        runner.report_failure(home, "the brief failed", error)
        raise
    # An indented block, which no headline can break out of.
    create_markdown_artifact(re.sub(r"(?m)^|(?<=\r)", "    ", text), key=f"brief-{home_label(home)}")
    return Completed(message=f"Saved as {path}.")


if __name__ == "__main__":
    main(Home(Path(sys.argv[1])), Job(sys.argv[2]), UUID(sys.argv[3]))
    history.flush()
