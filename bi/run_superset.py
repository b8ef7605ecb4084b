"""Installs Apache Superset in a folder of its own, starts it on loopback, imports the starter and checks each chart.

python -m bi.run_superset FOLDER [--home DIR] [--port N] [--stay]
"""

import argparse
import os
import secrets
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

from bi.starter import CHARTS, SLUG, write_bundle
from regimes.core.errors import RegimesError
from regimes.tasks.queries.published import read_published

# Superset imports rich and cachetools without asking for them, and does not start with the newest flask-caching.
_PACKAGES = (
    "apache-superset==6.1.0",
    "rich",
    "cachetools",
    "flask-caching<2.4",
    "duckdb>=2,<3",
    "duckdb-engine==0.17.0",
)
# Superset leaves many versions open, so this keeps to those that it was tried with.
_PUBLISHED_BY = "--exclude-newer=2026-12-25"
_USER = "admin"


def install(folder: Path) -> dict[str, str]:
    """Returns Superset's environment variables. A finished step is not done again."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in ("secret-key", "password"):
        if not (folder / name).exists():
            (folder / name).touch(mode=0o600)
            (folder / name).write_text(secrets.token_hex(24))
    env = {
        name: value for name, value in os.environ.items() if name != "PYTHONPATH" and not name.startswith("SUPERSET")
    }
    env |= {
        "SUPERSET_HOME": str(folder),
        "SUPERSET_SECRET_KEY": (folder / "secret-key").read_text(),
        "SCARF_ANALYTICS": "false",
    }
    uv, venv = os.environ.get("UV", "uv"), str(folder / "venv")
    superset, password = f"{venv}/bin/superset", (folder / "password").read_text()
    person = ["--username", _USER, "--firstname", _USER, "--lastname", _USER, "--email", f"{_USER}@localhost"]
    steps = {
        "environment": [uv, "venv", "--no-project", "--python", "3.11", venv],
        "packages": [uv, "pip", "install", _PUBLISHED_BY, "--python", venv, *_PACKAGES],
        "tables": [superset, "db", "upgrade"],
        "roles": [superset, "init"],
        "user": [superset, "fab", "create-admin", *person],
    }
    for name, command in steps.items():
        if not (done := folder / f"{name}.done").exists():
            print(f"Setting up Superset's {name}", flush=True)
            # With no terminal, the password is read from the input, and stays off the command line.
            typed = f"{password}\n" * 2
            result = subprocess.run(
                command, input=typed, env=env, cwd=folder, capture_output=True, text=True, start_new_session=True
            )
            if result.returncode:
                raise RegimesError(f"that failed:\n{result.stderr[-3000:]}")
            done.touch()
    return env


@contextmanager
def running(folder: Path, env: dict[str, str], port: int) -> Iterator[str]:
    """Yields its address. Early requests wait in the socket's queue."""
    with socket.create_server(("127.0.0.1", port)) as listener, (folder / "server.log").open("w") as log:
        options = ["--bind", f"fd://{listener.fileno()}", "--threads", "4", "--timeout", "300"]
        command = [str(folder / "venv/bin/gunicorn"), *options, "superset.app:create_app()"]
        server = subprocess.Popen(command, env=env, cwd=folder, stdout=log, stderr=log, pass_fds=[listener.fileno()])
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    with server:
        try:
            yield address
        finally:
            server.terminate()


def check(address: str, password: str, bundle: Path) -> dict[str, int]:
    """Imports the bundle, and returns how many rows each chart got."""
    with httpx.Client(base_url=f"{address}/api/v1", timeout=300, trust_env=False) as client:

        def call(method: str, path: str, **options: Any) -> Any:
            reply = client.request(method, path, **options)
            if not reply.is_success:
                raise RegimesError(f"{path} answered {reply.status_code}: {reply.text[:300]}\nserver.log has more")
            return reply.json()

        login = call("POST", "/security/login", json={"username": _USER, "password": password, "provider": "db"})
        client.headers["Authorization"] = f"Bearer {login['access_token']}"
        client.headers["X-CSRFToken"] = call("GET", "/security/csrf_token/")["result"]
        call(
            "POST",
            "/dashboard/import/",
            files={"formData": (bundle.name, bundle.read_bytes())},
            data={"overwrite": "true"},
        )
        return {
            chart["slice_name"]: call("GET", f"/chart/{chart['id']}/data/", params={"force": "true"})["result"][0][
                "rowcount"
            ]
            for chart in call("GET", f"/dashboard/{SLUG}/charts")["result"]
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where Superset and its own records go")
    parser.add_argument("--home")
    parser.add_argument("--port", type=int, default=8088)
    parser.add_argument("--stay", action="store_true", help="keep serving until Ctrl-C")
    given = parser.parse_args()
    folder = given.folder.resolve()
    with read_published(given.home) as published:
        # Superset keeps the connection that it was first given, so another home would be checked in name only.
        if (first := folder / "home").exists() and first.read_text() != str(published.home.root):
            raise RegimesError(f"{folder} is connected to {first.read_text()}: name another folder")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        first.write_text(str(published.home.root))
        write_bundle(published, folder / "regimes-superset.zip")
    with running(folder, install(folder), given.port) as address, suppress(KeyboardInterrupt):
        rows = check(address, (folder / "password").read_text(), folder / "regimes-superset.zip")
        for chart in CHARTS:
            print(f"{rows.get(chart.title, 0):>6,} rows  {chart.title}", flush=True)
        if not all(rows.get(chart.title) for chart in CHARTS):
            raise RegimesError("a chart got no data")
        if given.stay:
            print(
                f"Open {address}/superset/dashboard/{SLUG}/ as {_USER}. The password is in {folder / 'password'}",
                flush=True,
            )
            signal.pause()


if __name__ == "__main__":
    try:
        main()
    except (RegimesError, OSError, httpx.HTTPError) as error:
        sys.exit(f"Error: {error}")
