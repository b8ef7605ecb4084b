"""A home's deployments, and the loop that carries out their flow runs one at a time.

Prefect's own `serve` cannot pass over a late slot or a holiday without starting a process for it, cannot wait for a
manual run or add a missed night, and leaves a run's process behind when it is killed.
"""

import datetime as dt
import os
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from uuid import UUID

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.schedules import CronSchedule
from prefect.states import Cancelled, Pending

from regimes.core.errors import BadInputError, RegimesError
from regimes.flows import prefect_history
from regimes.flows.job_process import run_job
from regimes.flows.prefect_flow import FLOW_NAME, home_label
from regimes.flows.prefect_setup import Server, server_failure
from regimes.flows.processes import Process, child
from regimes.flows.timetable import Timetable
from regimes.tasks.home import Home
from regimes.tasks.home.stop import raise_if_stopped
from regimes.tasks.publish.alerts import WEBHOOK_VARIABLE, alert_about_failure
from regimes.tasks.queries.health import is_running
from regimes.tasks.queries.published import settled_settings
from regimes.tasks.settings import Settings
from regimes.tasks.settings.schedule import Job

_POLL_SECONDS = int(os.environ.get("PREFECT_RUNNER_POLL_FREQUENCY", "3"))
_STOP_SECONDS = 45
# How long someone else's server may be away before `serve` gives up and says so.
_OUTAGE_SECONDS = 600
_DESCRIPTIONS = {
    Job.NIGHTLY: "Fetch what is new, compute and publish",
    Job.REFETCH: "Fetch whole histories again, to find old corrections",
    Job.BRIEF: "The macro verdict before the open",
}


def keep_running(home: Home, settings: Settings, server: Server, say: Callable[[str], None]) -> None:
    with get_client(sync_client=True) as client:
        deployments = _Deployments(home, settings, client, say)
        say(f"Serving {home.root}. Prefect is at {server.shown.removesuffix('/api')}")
        failing_since = None
        while True:
            try:
                deployments.run_next(dt.datetime.now(dt.UTC))
                failing_since = None
            except Exception as error:
                raise_if_stopped()
                if server.process and server.process.poll() is not None:
                    raise server_failure(home, "has stopped") from None
                problem = f"Prefect at {server.shown} keeps failing ({prefect_history.in_brief(error)})"
                if failing_since is None:
                    failing_since = time.monotonic()
                    say(f"{problem}; trying again")
                elif time.monotonic() - failing_since > _OUTAGE_SECONDS:
                    raise RegimesError(problem) from None
            raise_if_stopped()
            time.sleep(_POLL_SECONDS)


def _slots(settings: Settings) -> object:
    """What the deployments are made from. A run may have moved the home to another market."""
    return settings.schedule.model_dump(), settings.market.exchange, settings.inbox.offline


class _Deployments:
    def __init__(self, home: Home, settings: Settings, client: SyncPrefectClient, say: Callable[[str], None]) -> None:
        self._home, self._client, self._say = home, client, say
        self._timetable = Timetable(home, settings)
        self._ids = self._register(settings)

    def run_next(self, now: dt.datetime) -> None:
        """Carries out at most one flow run."""
        self._follow_settings()
        if is_running(self._home):
            return
        jobs = {deployment: job for job, deployment in self._ids.items()}
        due = self._client.get_scheduled_flow_runs_for_deployments(list(jobs), scheduled_before=now)
        for flow_run in sorted(due, key=lambda flow_run: flow_run.expected_start_time or now):
            assert flow_run.deployment_id
            job, slot = jobs[flow_run.deployment_id], flow_run.expected_start_time or now
            if flow_run.auto_scheduled and (reason := self._timetable.reason_to_skip(job, slot, now)):
                self._client.delete_flow_run(flow_run.id)
                day = self._timetable.settings.clock.local(slot).date()
                self._say(f"{job} of {day}: skipped, since {reason}")
            else:
                self._carry_out(job, flow_run.id, now)
                return
        if self._timetable.is_night_owed(now) and not self._is_paused(Job.NIGHTLY):
            catch_up = self._client.create_flow_run_from_deployment(self._ids[Job.NIGHTLY], name="catch-up")
            self._carry_out(Job.NIGHTLY, catch_up.id, now)

    def _register(self, settings: Settings) -> dict[Job, UUID]:
        flow_id, label = self._client.create_flow_from_name(FLOW_NAME), home_label(self._home)
        ids = {}
        for job in Job:
            cron = CronSchedule(cron=settings.schedule.cron(job, settings.clock), timezone=settings.clock.zone.key)
            # The others are there to ask a provider.
            is_served = job is Job.NIGHTLY or not settings.inbox.offline
            deployment = self._client.create_deployment(
                flow_id,
                f"{job}-{label}",
                schedules=[DeploymentScheduleCreate(schedule=cron)],
                description=f"{_DESCRIPTIONS[job]}, in `{self._home.root}`.",
                tags=[label],
                paused=not is_served,
            )
            if is_served:
                ids[job] = deployment
                self._say(f"Deployment {FLOW_NAME}/{job}-{label}: {cron.cron}, {settings.clock.place} time")
        return ids

    def _follow_settings(self) -> None:
        # The last good settings keep the schedule going, and each run reports the bad ones.
        with suppress(BadInputError):
            settings = settled_settings(self._home)
            if _slots(settings) != _slots(self._timetable.settings):
                self._ids = self._register(settings)
            self._timetable.settings = settings

    def _is_paused(self, job: Job) -> bool:
        deployment = self._client.read_deployment(self._ids[job])
        return deployment.paused or not any(schedule.active for schedule in deployment.schedules)

    def _carry_out(self, job: Job, flow_run_id: UUID, now: dt.datetime) -> None:
        if job is not Job.BRIEF:
            self._timetable.note_try(now)
        self._client.set_flow_run_state(flow_run_id, Pending())
        self._say(f"{job}: started")
        # With the last good webhook, a run can report a settings file that no longer parses.
        webhook = self._timetable.settings.alerts.webhook
        env = os.environ | ({WEBHOOK_VARIABLE: webhook.get_secret_value()} if webhook else {})
        try:
            with child(run_job, self._home, job, flow_run_id, patience_seconds=_STOP_SECONDS, env=env) as process:
                is_cancelled = self._wait(process, flow_run_id)
            if is_cancelled:
                self._client.set_flow_run_state(flow_run_id, Cancelled(), force=True)
            elif process.returncode:
                alert_about_failure(
                    self._home, f"the {job} run died", f"its process ended with code {process.returncode}"
                )
        finally:
            with suppress(Exception):
                prefect_history.close_abandoned_runs(only=flow_run_id)
        if state := self._client.read_flow_run(flow_run_id).state:
            self._say(f"{job}: {state.name}. {state.message or ''}")

    def _wait(self, process: Process, flow_run_id: UUID) -> bool:
        """Until the process ends, or its run is cancelled in the UI, which is then the answer."""
        while True:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
                return False
            # A server that is away for a moment is no reason to stop a run.
            with suppress(Exception):
                state = self._client.read_flow_run(flow_run_id).state
                if state and (state.is_cancelling() or state.is_cancelled()):
                    return True
