"""Tells a webhook about a run that needs a person. The webhook's address is a secret, so no message quotes it."""

import html
import os
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from charset_normalizer import from_bytes
from pydantic import Field, HttpUrl, SecretStr, ValidationError, field_validator

from regimes.core.errors import RegimesError
from regimes.core.section import Section
from regimes.tasks.home import Home
from regimes.tasks.journal import Run, Status
from regimes.tasks.summary import cautions

WEBHOOK_VARIABLE = "REGIMES_ALERTS__WEBHOOK"
# Discord's limit, the smallest among the usual receivers.
_LONGEST_TEXT = 2000


class AlertSettings(Section):
    """Where to report a failed, blocked or partial run, or an overdue input."""

    webhook: SecretStr | None = None
    """An address that takes a JSON POST, such as a Slack incoming webhook. It is never printed or stored."""
    timeout_seconds: Annotated[float, Field(ge=0.01, le=120)] = 10
    """The longest that one try may take."""
    retries: Annotated[int, Field(ge=0, le=5)] = 2
    """How many more times to try after no reply, a server error or a rate limit."""
    backoff_seconds: Annotated[float, Field(ge=0, le=60)] = 2
    """The wait before the first retry; it doubles for each further one."""

    @field_validator("webhook")
    @classmethod
    def _web_address(cls, webhook: SecretStr | None) -> SecretStr | None:
        if not webhook:
            return None
        try:
            return SecretStr(str(HttpUrl(webhook.get_secret_value())))
        except ValidationError:
            raise ValueError("must be an http or https address") from None


class _RefusedError(RegimesError):
    """The webhook did not take the alert."""


class _UnavailableError(_RefusedError):
    """It may take it later."""


def salvage_settings(home: Home) -> AlertSettings:
    """The webhook alone, for when the settings as a whole are refused."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        if WEBHOOK_VARIABLE in os.environ:
            return AlertSettings(webhook=SecretStr(os.environ[WEBHOOK_VARIABLE]))
        tables = tomllib.loads(str(from_bytes(home.settings_file.read_bytes()).best()))
        return AlertSettings(webhook=tables["alerts"]["webhook"])
    return AlertSettings()


def alert_about_run(home: Home, settings: AlertSettings, run: Run) -> str | None:
    """Alerts if the run calls for it. Returns why the alert was not delivered, if it was not."""
    if run.is_simulated or run.status is Status.INTERRUPTED:
        return None
    if run.status is Status.PUBLISHED and not run.overdue_inputs:
        return _remember(home, None)
    title = f"run {run.run_id}{f' for {run.as_of}' if run.as_of else ''} ended as {run.status}"
    problems = [*filter(None, [run.message]), *cautions(run)]
    about = run.model_dump(mode="json", include={"status", "run_id", "as_of"})
    return _send(home, settings, title, problems, about)


def alert_about_failure(home: Home, settings: AlertSettings, title: str, cause: str) -> str | None:
    """The same for a failure that left no run's record."""
    return _send(home, settings, title, [cause], {"status": Status.FAILED, "run_id": None, "as_of": None})


def undelivered_alert(home: Home) -> str | None:
    """Why the last alert did not arrive, until one does or a run needs none."""
    with suppress(FileNotFoundError):
        return _failure_file(home).read_text("utf-8")
    return None


def _send(home: Home, settings: AlertSettings, title: str, problems: list[str], about: dict[str, Any]) -> str | None:
    if not settings.webhook:
        return None
    from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

    # Slack reads <...> as a link or a mention.
    text = html.escape("\n".join([f"regimes in {home.root}: {title}", *problems]), quote=False)
    body = {"text": text[:_LONGEST_TEXT], "home": str(home.root), **about, "problems": problems}
    retrying = Retrying(
        retry=retry_if_exception_type(_UnavailableError),
        stop=stop_after_attempt(1 + settings.retries),
        wait=wait_exponential(settings.backoff_seconds),
        reraise=True,
    )
    try:
        retrying(_post, settings.webhook, body, settings.timeout_seconds)
    except _RefusedError as error:
        return _remember(home, f"the alert was not delivered: the webhook {error}")
    return _remember(home, None)


def _post(webhook: SecretStr, body: dict[str, Any], timeout_seconds: float) -> None:
    # curl bounds the whole exchange and not each read, and it logs no address.
    from curl_cffi import CurlError, requests

    try:
        reply = requests.post(webhook.get_secret_value(), json=body, timeout=timeout_seconds, allow_redirects=False)
    except CurlError as error:
        raise _UnavailableError(f"gave no reply ({type(error).__name__})") from None
    if (status := reply.status_code) >= 300:
        raise (_UnavailableError if status == 429 or status >= 500 else _RefusedError)(f"answered HTTP {status}")


def _remember(home: Home, failure: str | None) -> str | None:
    with suppress(OSError):
        if failure:
            _failure_file(home).write_text(failure, "utf-8")
        else:
            _failure_file(home).unlink()
    return failure


def _failure_file(home: Home) -> Path:
    return home.work / "undelivered-alert.txt"
