"""`regimes run` with no server of the user's."""

import datetime as dt
import json
import os
import signal
import sys

import pytest

from support.bars import market
from support.homes import regimes, regimes_process
from support.operations import (
    TOKEN,
    closed_port,
    files_holding,
    in_history,
    is_ours,
    live_market,
    processes_with,
    started,
    wait_for,
    webhook,
)
from support.providers import CHARTS, FRED, KEY, STALL, Reply

DAY = dt.date(2024, 3, 8)
FLAGS = ("--tickers", "AAA", "--as-of", DAY)

# Every Python process of the run notes each host that it looks up or connects to, and its own id.
WATCHER = """
import os, sys

def note(text):
    with open(os.path.join(os.path.dirname(__file__), "seen.txt"), "a") as file:
        print(os.getpid(), text, file=file)

def watch(event, arguments):
    if event == "socket.getaddrinfo":
        note(arguments[0].decode() if isinstance(arguments[0], bytes) else arguments[0])
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        note(arguments[1][0])

sys.addaudithook(watch)
note("127.0.0.1")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="looks for processes in /proc")
def test_a_run_is_quiet_private_and_recorded_and_the_next_stops_cleanly(tmp_path):
    home, users_prefect = tmp_path / "home", tmp_path / "prefect"
    users_prefect.mkdir()
    (tmp_path / "sitecustomize.py").write_text(WATCHER)
    with live_market(DAY) as providers, webhook() as receiver, closed_port() as elsewhere:
        address = f"http://127.0.0.1:{elsewhere}"
        profile = f'active = "cloud"\n[profiles.cloud]\nPREFECT_API_URL = "{address}/api"\n'
        (users_prefect / "profiles.toml").write_text(profile)
        (tmp_path / ".env").write_text(f"PREFECT_API_URL={address}/api\n")
        env = providers.env | {
            "PYTHONPATH": os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")])),
            "STARTED_BY": str(tmp_path),
            "PREFECT_HOME": str(users_prefect),
            "PREFECT_PROFILE": "cloud",
            "FRED_API_KEY": KEY,
            "REGIMES_ALERTS__WEBHOOK": receiver.url,
        }
        providers.fail(FRED, Reply(400, f'<error code="400" message="Cannot parse api_key={KEY}" />'))

        result = regimes_process("run", "--home", home, *FLAGS, env=env, cwd=tmp_path)

        assert result.code == 3, result.err
        assert [line for line in (result.out + result.err).splitlines() if not is_ours(line)] == []
        assert in_history(home, "SELECT name, state_name FROM flow_run") == [("run-1", "Partial")]
        said = [line.partition("s] ")[2] for line in result.err.splitlines() if line.startswith("[")]
        steps = [line for line in said[said.index("Start Prefect") + 1 :] if "Ask " not in line]
        tasks = in_history(home, "SELECT name, state_name FROM task_run ORDER BY start_time")
        assert tasks == [(step, "Completed") for step in steps]
        assert "Publish" in steps
        [(summary,)] = in_history(home, "SELECT data FROM artifact WHERE type = 'markdown'")
        assert json.loads(summary).startswith("# Run 1 for 2024-03-08: partial")
        assert [body["status"] for body in receiver.bodies] == ["partial"]
        for secret in (KEY, TOKEN):
            assert files_holding(secret, home) == []
            assert secret not in result.out + result.err + json.dumps(receiver.bodies)

        # That run is now years old, and the next one hangs on Yahoo.
        in_history(home, "UPDATE flow_run SET end_time = '2020-01-01 00:00:00.000000'")
        providers.fail(CHARTS, STALL)
        providers.log.clear()
        env |= {"REGIMES_YAHOO__TIMEOUT_SECONDS": "2"}
        with started("run", "--home", home, *FLAGS, env=env) as process:
            wait_for(lambda: providers.asked(CHARTS), process)
            wait_for(lambda: not in_history(home, "SELECT 1 FROM flow_run WHERE name = 'run-1'"), process)
            process.send_signal(signal.SIGTERM)
            output = process.communicate()[0]

    assert process.returncode == 1
    assert [line for line in output.splitlines() if not is_ours(line)] == []
    assert "the last run (2) ended as interrupted: stopped at: Fetch prices" in regimes("status", "--home", home).out
    assert in_history(home, "SELECT name, state_name FROM flow_run") == [("run-2", "Crashed")]
    states = in_history(home, "SELECT state_name FROM task_run ORDER BY start_time")
    assert states == [("Completed",)] * (len(states) - 1) + [("Crashed",)]
    assert len(receiver.bodies) == 1
    assert [path.name for path in users_prefect.iterdir()] == ["profiles.toml"]
    seen = [line.split() for line in (tmp_path / "seen.txt").read_text().splitlines()]
    assert len({pid for pid, _ in seen}) >= 4, "both runs and both servers were watched"
    assert {host for _, host in seen} == {"127.0.0.1"}
    assert processes_with(f"STARTED_BY={tmp_path}") == []


def offline(folder):
    market("AAA", bars=5).write_parquet(folder / "bars.parquet")
    return "--offline", "--prices", folder / "bars.parquet"


def test_a_damaged_prefect_database_is_named_with_its_cure(tmp_path):
    folder = tmp_path / "work/prefect"
    folder.mkdir(parents=True)
    (folder / "prefect.db").write_bytes(b"not a database" * 500)
    result = regimes("run", "--home", tmp_path, *offline(tmp_path))
    assert result.code == 1
    assert f"is damaged (file is not a database). Delete {folder}," in result.err


def test_an_unreachable_server_is_named_without_its_login(tmp_path):
    with closed_port() as port:
        env = {"PREFECT_API_URL": f"http://me:hunter2@127.0.0.1:{port}/api"}
        result = regimes_process("run", "--home", tmp_path, *offline(tmp_path), env=env)
    assert result.code == 1
    assert f"PREFECT_API_URL names http://127.0.0.1:{port}/api, where no Prefect server answers" in result.err
    assert "hunter2" not in result.err
    assert "Traceback" not in result.err
