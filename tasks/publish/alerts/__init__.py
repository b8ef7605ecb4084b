"""Tells the user's addresses about a run that needs a person. The nightly digest is in `digest.py`."""

import os
from contextlib import suppress
from typing import Any

from regimes.core.errors import BadInputError, message_of
from regimes.tasks.home import Home
from regimes.tasks.home.journal import Run, Status
from regimes.tasks.home.summary import run_findings
from regimes.tasks.home.waiting import is_quiet_wait
from regimes.tasks.publish.alerts.channels import Message, channels, note_undelivered, undelivered
from regimes.tasks.settings import load_settings, read_settings_file
from regimes.tasks.settings.outputs import AlertSettings

WEBHOOK_VARIABLE = "REGIMES_ALERTS__WEBHOOK"


def alert_about_run(home: Home, settings: AlertSettings, run: Run) -> str | None:
    """Alerts if the run calls for it. Returns why the alert was not delivered, if it was not."""
    if run.is_simulated or run.status is Status.INTERRUPTED or is_quiet_wait(home, run):
        return None
    if run.status is Status.PUBLISHED and not run.overdue_inputs:
        return note_undelivered(home, "alert", None)
    title = f"run {run.run_id}{f' for {run.as_of}' if run.as_of else ''} ended as {run.status}"
    about = run.model_dump(mode="json", include={"status", "run_id", "as_of"})
    problems = [*filter(None, [run.message]), *(finding.sentence() for finding in run_findings(run))]
    return alert(home, settings, title, problems, **about)


def alert_about_failure(home: Home, title: str, cause: object) -> None:
    """For a failure that left no run's record. The settings themselves may be its cause."""
    alert(home, _alert_settings(home), title, [message_of(cause)], status=Status.FAILED, run_id=None, as_of=None)


def alert(home: Home, settings: AlertSettings, title: str, problems: list[str], **about: Any) -> str | None:
    """`about` is more for the webhook's JSON. Returns why the alert was not delivered, if it was not."""
    fields = {"home": str(home.root), **about, "problems": problems}
    message = Message.of_lines(f"regimes in {home.root}: {title}", problems, fields)
    if not (outcomes := [channel.send(message) for channel in channels(settings)]):
        return None
    failures = "; ".join(filter(None, outcomes))
    return note_undelivered(home, "alert", f"the alert was not delivered: {failures}" if failures else None)


def undelivered_alert(home: Home) -> str | None:
    """Why the last alert did not arrive, until one does or a run needs none."""
    return undelivered(home, "alert") or undelivered(home, "digest")


def send_sample(home: Home, settings: AlertSettings) -> dict[str, str | None]:
    """By the name of each address, why it did not take a sample digest, or None."""
    lines = [
        "This is a test, and nothing has changed. A digest has lines like this one:",
        "Entered dips: AAA close 52.10, rsi 38.20",
    ]
    sample = Message.of_lines("regimes: a test", lines, {"home": str(home.root), "status": "test"})
    return {channel.name: channel.send(sample) for channel in channels(settings)}


def _alert_settings(home: Home) -> AlertSettings:
    """If the settings as a whole are refused, the addresses alone, where those can be read."""
    with suppress(BadInputError):
        return load_settings(home).alerts
    found = {}
    for name, variable in (("webhook", WEBHOOK_VARIABLE), ("urls", "REGIMES_ALERTS__URLS")):
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            given = os.environ[variable] if variable in os.environ else read_settings_file(home)["alerts"][name]
            found[name] = getattr(AlertSettings.model_validate({name: given}), name)
    return AlertSettings(**found)
