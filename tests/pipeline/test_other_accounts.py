"""A home's servers show another account of the machine no more than its files do."""

import os
import shutil
import socket
import subprocess
import tempfile
from base64 import b64encode
from pathlib import Path

import pytest

from regimes.tasks.home.serving import _owner_of_socket
from support.accounts import CAN_CHANGE_ACCOUNT, NOBODY, socket_of, status
from support.pages import serving

pytestmark = pytest.mark.skipif(not CAN_CHANGE_ACCOUNT, reason="acts as another Linux account")


@pytest.fixture
def shared(demo_home):
    """Outside pytest's own folder, which no other account can enter."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        (home := Path(folder) / "home").mkdir()
        shutil.copy(demo_home / "regimes.duckdb", home)
        yield home


def test_the_dashboard_answers_whoever_can_read_the_file(shared):
    published, answers = shared / "regimes.duckdb", []
    with serving(shared) as address:
        for above, folder, file, group in (
            (0o755, 0o700, 0o600, 0),
            (0o755, 0o700, 0o644, 0),
            (0o755, 0o755, 0o640, 0),
            (0o700, 0o755, 0o644, 0),
            (0o755, 0o755, 0o604, NOBODY),
            (0o755, 0o2710, 0o640, NOBODY),
            (0o755, 0o755, 0o644, 0),
        ):
            for path, mode in ((shared.parent, above), (shared, folder), (published, file)):
                os.chown(path, -1, group)
                path.chmod(mode)
            reading = subprocess.run(["head", "-c0", published], user=NOBODY, group=NOBODY, extra_groups=[])
            answers.append(status(address, "/run", NOBODY))
            assert answers[-1] == (403 if reading.returncode else 200)
            assert status(address, "/run", 0) == 200
    assert answers == [403] * 5 + [200] * 2


def test_a_header_does_not_change_whose_connection_it_is(shared):
    with serving(shared) as address, socket.create_connection(("127.0.0.1", address.split(":")[2])) as owners:
        forwarded = f"Host: localhost\r\nX-Forwarded-For: 127.0.0.1:{owners.getsockname()[1]}"
        assert status(address, "/run", NOBODY, forwarded) == 403


def test_a_password_takes_the_place_of_the_account(shared):
    given = f"Host: desk.lan\r\nAuthorization: Basic {b64encode(b'me:twelve letters').decode()}"
    with serving(shared, "desk.lan", password="twelve letters") as address:
        assert [status(address, "/run", NOBODY, given), status(address, "/run", 0)] == [200, 401]
    with serving(shared, "desk.lan") as address:
        assert status(address, "/run", NOBODY, given) == 403


def test_a_closed_connection_is_nobodys():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with socket_of(NOBODY) as client:
            client.connect(listener.getsockname())
            ends = client.getsockname(), listener.getsockname()
            assert _owner_of_socket(*ends) == NOBODY
        assert _owner_of_socket(*ends) is None
        assert _owner_of_socket(listener.getsockname(), ("127.0.0.1", 9)) is None
