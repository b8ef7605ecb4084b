"""Finds or starts the Prefect server for a home. Prefect reads its settings on import, so that comes last."""

import logging
import os
import shutil
import socket
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import uvicorn
from filelock import FileLock, Timeout

from regimes.core.errors import BadInputError, RegimesError
from regimes.flows.processes import Process, long_import, server_beside
from regimes.tasks.home import Home
from regimes.tasks.home.atomic import replacing
from regimes.tasks.home.serving import LOOPBACK, PortError, url_of, web_server

API_URL = "PREFECT_API_URL"
_START_SECONDS = 180
_WAY_ROUND = "`regimes run --direct` needs no Prefect"

_NO_CALLS_OUT = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}
# Its log lines still reach the flow run's page.
_QUIET = {f"PREFECT_LOGGING_HANDLERS_{handler}_LEVEL": "CRITICAL" for handler in ("CONSOLE", "DEBUG")}
_OWN_SERVER = {
    # No flow here uses a block, and registering their types slows the first start.
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
    "PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD": "P90D",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_UI_API_URL": "/api",
}


@dataclass(frozen=True)
class Server:
    api_url: str
    process: Process | None = None
    """Set if this process started it."""

    @property
    def shown(self) -> str:
        """The address without any login."""
        parts = urlsplit(self.api_url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def _folder(home: Home) -> Path:
    return home.work / "prefect"


@contextmanager
def prefect_session(home: Home, ui_port: int | None = None) -> Iterator[Server]:
    """Connects to `PREFECT_API_URL`, else to the home's running server, else to one that lasts for this block."""
    _folder(home).mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        given = os.environ.get(API_URL)
        server = Server(given) if given else _home_server(home, ui_port, stack)
        stack.enter_context(_client_environment(home, server))
        with long_import():
            from prefect.settings import PREFECT_API_URL, temporary_settings

            from regimes.flows import prefect_history

        stack.enter_context(temporary_settings({PREFECT_API_URL: server.api_url}))
        if problem := prefect_history.unreachable(prefect_history.REPLY_SECONDS if given else _START_SECONDS):
            if not given:
                raise server_failure(home, "did not start")
            raise RegimesError(
                f"{API_URL} names {server.shown}, where no Prefect server answers ({problem}). "
                f"Start it, or unset the variable; {_WAY_ROUND}"
            )
        if server.process:
            prefect_history.close_abandoned_runs()
        yield server


def server_failure(home: Home, what: str) -> RegimesError:
    return RegimesError(
        f"Prefect's server {what}. Its log is in {_folder(home)}, which holds only Prefect's own history "
        f"and is safe to delete; {_WAY_ROUND}"
    )


def _home_server(home: Home, ui_port: int | None, stack: ExitStack) -> Server:
    """One server at a time has the database. A run shares that of `serve`, and `serve` waits for a run's to end."""
    lock, address = FileLock(home.work / "prefect.lock"), home.work / "prefect.url"
    while True:
        with suppress(Timeout):
            stack.enter_context(lock.acquire(timeout=0))
            break
        if ui_port is None:
            with suppress(FileNotFoundError):
                return Server(address.read_text())
        time.sleep(0.5)
    address.unlink(missing_ok=True)
    server = _start(home, ui_port, stack)
    stack.callback(address.unlink, missing_ok=True)
    with replacing(address) as draft:
        draft.write_text(server.api_url)
    return server


def _start(home: Home, ui_port: int | None, stack: ExitStack) -> Server:
    folder = _folder(home)
    _check_database(home)
    # Prefect saves each failure's exception here, and never removes one.
    shutil.rmtree(folder / "storage", ignore_errors=True)
    # None of the user's Prefect settings applies: one could name their own database, which this server would prune.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    environment |= _isolated(home) | _OWN_SERVER
    environment |= {
        "PREFECT_SERVER_UI_ENABLED": str(ui_port is not None),
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(folder / "ui"),
    }
    log = stack.enter_context((folder / "server.log").open("w"))
    try:
        beside = server_beside(_prefect_server, home, ui_port or 0, env=environment, cwd=folder, stderr=log)
        address, process = stack.enter_context(beside)
    except RegimesError as error:
        if ui_port and isinstance(error, PortError):
            raise BadInputError(f"Prefect's UI {error}. Name another with --port") from None
        raise server_failure(home, f"did not start ({error})") from None
    return Server(f"{address}/api", process)


def _prefect_server(home: Home, listener: socket.socket) -> uvicorn.Server:
    # By default Prefect answers any web page that the user's browser has open.
    os.environ["PREFECT_SERVER_CORS_ALLOWED_ORIGINS"] = url_of(listener)
    from prefect.server.api.server import create_app

    return web_server(create_app(final=True), home, listener)


def _check_database(home: Home) -> None:
    try:
        with closing(sqlite3.connect(_folder(home) / "prefect.db")) as database:
            (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.DatabaseError as error:
        verdict = str(error)
    if verdict != "ok":
        raise server_failure(home, f"has a damaged database ({' '.join(verdict.split())})")


def _isolated(home: Home) -> dict[str, str]:
    """Keeps the user's own Prefect profiles out, and loopback requests away from any proxy."""
    folder = _folder(home)
    unproxied = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), LOOPBACK]))
    return _NO_CALLS_OUT | {
        "PREFECT_HOME": str(folder),
        "PREFECT_PROFILES_PATH": str(folder / "profiles.toml"),
        "PREFECT_PROFILE": "ephemeral",
        "PREFECT_SERVER_EPHEMERAL_ENABLED": "false",
        **({} if unproxied.startswith("*") else {"no_proxy": unproxied}),
    }


@contextmanager
def _client_environment(home: Home, server: Server) -> Iterator[None]:
    former = dict(os.environ)
    # The default of five retries costs a minute for each request to a server that has gone.
    ours = _isolated(home) | _QUIET | {API_URL: server.api_url, "PREFECT_CLIENT_MAX_RETRIES": "2"}
    os.environ.update(ours)
    # Prefect prints a traceback for each log line that it cannot deliver, unless this is off.
    logging.raiseExceptions = False
    try:
        yield
    finally:
        for name in ours:
            del os.environ[name]
        os.environ.update(former)
