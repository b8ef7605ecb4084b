import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.scripts import scripts
from support.bars import market
from support.homes import day, run


@pytest.fixture(scope="session")
def bars():
    return market("SPY", "AAA", "BBB", bars=400)


@pytest.fixture(scope="session")
def _built(tmp_path_factory, bars):
    home = tmp_path_factory.mktemp("exported") / "home"
    run(home, bars, as_of=day("2024-03-07"))
    return home


@pytest.fixture
def home(_built, tmp_path):
    """One night short of `bars`."""
    return shutil.copytree(_built, tmp_path / "home")


@pytest.fixture
def change(home):
    """Edits the published file, which is quicker than a run."""

    def apply(sql):
        with Database(home / "regimes.duckdb") as db:
            db.execute(sql)
            db.execute("\n".join(scripts("views")))

    return apply


@pytest.fixture(scope="session")
def postgres_server():
    """Debian's PostgreSQL on loopback, and its address up to the database's name."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if programs is None:
        missing = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        missing("needs a PostgreSQL server: apt-get install postgresql")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    # The server refuses to run as root, and another user cannot reach pytest's own folders.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="regimes-postgres-") as folder:
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments):
            subprocess.run([programs.with_name(program), "-D", "data", *arguments], user=user, cwd=folder, check=True)

        Path(folder, "password").write_text("test-secret")
        call("initdb", "-U", "tester", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "-N")
        options = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
        call("pg_ctl", "start", "-w", "-l", "log", "-o", options)
        try:
            yield f"postgresql://tester:test-secret@127.0.0.1:{port}"
        finally:
            call("pg_ctl", "stop", "-m", "immediate")
