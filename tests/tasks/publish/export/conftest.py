import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest

from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.schema import scripts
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


@pytest.fixture(scope="session")
def other_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("other") / "home"
    run(home, market("SPY", "ZZZ", bars=70))
    return home


@pytest.fixture
def change(home):
    """Edits the published file, which is quicker than a run."""

    def apply(sql):
        with Database(home / "regimes.duckdb") as db:
            db.execute(sql)
            if "ALTER" in sql:
                db.execute("\n".join(scripts("views")))

    return apply


# The servers refuse to run as root, and another user cannot reach pytest's own folders.
USER = "nobody" if os.geteuid() == 0 else None


def missing(package):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs a server: apt-get install {package}")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def pgbouncer(postgres_server):
    """The same address, through a pool in transaction mode whose clients all share one connection."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin") or missing("pgbouncer")
    (login, _, behind), port = postgres_server.rpartition(":"), free_port()
    with tempfile.TemporaryDirectory(prefix="regimes-pgbouncer-") as folder:
        Path(folder).chmod(0o755)
        Path(folder, "users").write_text('"tester" "test-secret"')
        Path(folder, "ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={behind}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 1\n"
        )
        with subprocess.Popen([program, "-q", "ini"], user=USER, cwd=folder) as process:
            try:
                while process.poll() is None:
                    with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                        break
                    time.sleep(0.02)
                yield f"{login}:{port}"
            finally:
                process.kill()


@pytest.fixture(scope="session")
def postgres_server():
    """Debian's PostgreSQL on loopback, and its address up to the database's name."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or missing("postgresql")
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="regimes-postgres-") as folder:
        if USER:
            shutil.chown(folder, USER)

        def call(program, *arguments):
            subprocess.run([programs.with_name(program), "-D", "data", *arguments], user=USER, cwd=folder, check=True)

        Path(folder, "password").write_text("test-secret")
        call("initdb", "-U", "tester", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "-N")
        options = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
        call("pg_ctl", "start", "-w", "-l", "log", "-o", options)
        try:
            yield f"postgresql://tester:test-secret@127.0.0.1:{port}"
        finally:
            call("pg_ctl", "stop", "-m", "immediate")
