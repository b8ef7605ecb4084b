"""The process that carries out one flow run of a deployment, so that its memory and its faults end with it."""

import datetime as dt
import re
from contextlib import suppress
from typing import Any
from uuid import UUID

from prefect import flow, get_client
from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.objects import State
from prefect.flow_engine import run_flow
from prefect.states import Completed

from regimes.core.errors import BadInputError
from regimes.flows import prefect_history, runner
from regimes.flows.prefect_flow import FLOW_NAME, as_task, final_state, home_label, run_as_tasks
from regimes.tasks.home import Home
from regimes.tasks.home.atomic import replacing
from regimes.tasks.home.progress import Step
from regimes.tasks.home.stop import stoppable
from regimes.tasks.publish.alerts import alert_about_failure
from regimes.tasks.settings import load_settings
from regimes.tasks.settings.request import RunRequest
from regimes.tasks.settings.schedule import Job


def run_job(home: Home, job: str, flow_run_id: str) -> None:
    @flow(name=FLOW_NAME, persist_result=False)
    def served() -> State[Any]:
        return _brief(home) if job == Job.BRIEF else _night(home, Job(job))

    with suppress(KeyboardInterrupt), stoppable(), prefect_history.recording(), get_client(sync_client=True) as client:
        run_flow(served, client.read_flow_run(UUID(flow_run_id)), return_type="state")


def _night(home: Home, job: Job) -> State[Any]:
    request = RunRequest(offline=True)
    # The run itself meets the same fault in the settings, and reports it.
    with suppress(BadInputError):
        request = load_settings(home).inbox.request(home.root, job)
    return final_state(runner.run(home, request, in_prefect=run_as_tasks))


def _brief(home: Home) -> State[Any]:
    path = home.root / "brief.txt"

    def write() -> str:
        from regimes.core.verdict.wording import verdict_text
        from regimes.tasks.queries.verdict.brief import brief_verdict

        text = verdict_text(brief_verdict(home, load_settings(home), dt.datetime.now(dt.UTC)))
        with replacing(path) as draft:
            draft.write_text(text, encoding="utf-8")
        return text

    try:
        # Yesterday's brief must not pass for today's.
        path.unlink(missing_ok=True)
        text = as_task(Step("Write the brief"), write)()
    except Exception as error:
        alert_about_failure(home, "the brief failed", error)
        raise
    # An indented block, which no headline can break out of.
    create_markdown_artifact(re.sub(r"(?m)^|(?<=\r)", "    ", text), key=f"brief-{home_label(home)}")
    return Completed(message=f"Saved as {path}.")
