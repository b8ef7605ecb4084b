"""Prefect's settings, which it reads from the environment when it is first imported."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from regimes.tasks.home import Home

_NO_CALLS_OUT = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}


def configure_prefect(home: Home) -> None:
    """Prefect keeps its records in the home, and uses a server only if `PREFECT_API_URL` names one."""
    defaults = {
        "PREFECT_HOME": str(home.work / "prefect"),
        "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
        "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",
    }
    os.environ.update(defaults | dict(os.environ) | _NO_CALLS_OUT)


@contextmanager
def prefect_session(home: Home) -> Iterator[None]:
    configure_prefect(home)
    yield
