import signal
import socket

import httpx

from regimes.flows.processes import _dashboard, dashboard_beside, server_beside
from regimes.tasks.home import Home
from support.homes import configure


def test_a_server_ends_when_its_parent_is_gone(tmp_path):
    with server_beside(_dashboard, Home(tmp_path), 0) as (_, server):
        server.stdin.close()  # as the system does when the parent is killed
        assert server.wait(60) == -signal.SIGTERM


def test_serve_has_a_dashboard_beside_it_and_goes_on_without_one(tmp_path):
    said = []
    configure(tmp_path, '[dashboard]\npassword = "twelve letters"\n')
    with dashboard_beside(Home(tmp_path), 0, said.append):
        address = said[0].split()[-1]
        with httpx.Client(timeout=120, trust_env=False) as client:
            assert client.get(address).status_code == 401
            assert "No run yet" in client.get(address, auth=("me", "twelve letters")).text
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        dashboard_beside(Home(tmp_path), taken.getsockname()[1], said.append),
    ):
        assert "Address already in use. The nights go on" in said[1]
