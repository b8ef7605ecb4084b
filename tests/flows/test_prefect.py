"""`regimes run` with no server of the user's, and `regimes serve`.

A first run and a first server are slow to make, so the tests go on from copies of one home.
"""

import datetime as dt
import json
import os
import shutil
import signal
import socket
import sys
import time
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import httpx
import pytest

from regimes.core.calendars import NYSE, Calendars
from support.accounts import CAN_CHANGE_ACCOUNT, NOBODY, status
from support.bars import market
from support.forked import forked, regimes_forked
from support.homes import configure, query, regimes, regimes_process
from support.operations import (
    TOKEN,
    closed_port,
    files_holding,
    in_history,
    is_ours,
    live_market,
    processes_with,
    relay,
    started,
    wait_for,
    webhook,
)
from support.providers import CHARTS, FRED, KEY, SERVER_ERROR, STALL, Reply

NOW = dt.datetime.now(dt.UTC)
WEEKS_AGO = Calendars().last_closed(NYSE, NOW - dt.timedelta(days=14))
FLAGS = ("--tickers", "AAA", "--as-of", WEEKS_AGO)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="looks for processes in /proc")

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


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """A home's first run, watched, for a user whose own Prefect profile names another server."""
    folder = tmp_path_factory.mktemp("first")
    (folder / "prefect").mkdir()
    (folder / "sitecustomize.py").write_text(WATCHER)
    with live_market(NOW.date()) as providers, webhook() as receiver, closed_port() as elsewhere:
        address = f"http://127.0.0.1:{elsewhere}"
        profile = f'active = "cloud"\n[profiles.cloud]\nPREFECT_API_URL = "{address}/api"\n'
        (folder / "prefect/profiles.toml").write_text(profile)
        (folder / ".env").write_text(f"PREFECT_API_URL={address}/api\n")
        env = providers.env | {
            "PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")])),
            "STARTED_BY": str(folder),
            "PREFECT_HOME": str(folder / "prefect"),
            "PREFECT_PROFILE": "cloud",
            "FRED_API_KEY": KEY,
            "REGIMES_ALERTS__WEBHOOK": receiver.url,
        }
        providers.fail(FRED, Reply(400, f'<error code="400" message="Cannot parse api_key={KEY}" />'))
        result = regimes_process("run", "--home", folder / "home", *FLAGS, env=env, cwd=folder)
        assert result.code == 3, result.err
        yield SimpleNamespace(folder=folder, env=env, providers=providers, alerts=receiver.bodies, result=result)


@pytest.fixture
def home(first, tmp_path):
    return shutil.copytree(first.folder / "home", tmp_path / "home")


def test_a_run_is_quiet_private_and_recorded(first, home):
    result = first.result
    assert [line for line in (result.out + result.err).splitlines() if not is_ours(line)] == []
    assert in_history(home, "SELECT name, state_name FROM flow_run") == [("run-1", "Partial")]
    said = [line.partition("s] ")[2] for line in result.err.splitlines() if line.startswith("[")]
    steps = [line for line in said[said.index("Start Prefect") + 1 :] if "Ask " not in line]
    tasks = in_history(home, "SELECT name, state_name FROM task_run ORDER BY start_time")
    assert tasks == [(step, "Completed") for step in steps]
    assert "Publish" in steps
    [(summary,)] = in_history(home, "SELECT data FROM artifact WHERE type = 'markdown'")
    assert json.loads(summary).startswith(f"# Run 1 for {WEEKS_AGO}: partial")
    assert [body["status"] for body in first.alerts] == ["partial"]
    for secret in (KEY, TOKEN):
        assert files_holding(secret, home) == []
        assert secret not in result.out + result.err + json.dumps(first.alerts)


@on_linux
def test_the_next_run_prunes_the_history_and_stops_cleanly_and_neither_leaves_the_machine(first, home):
    in_history(home, "UPDATE flow_run SET end_time = '2020-01-01 00:00:00.000000'")
    first.providers.fail(CHARTS, STALL)
    first.providers.log.clear()
    with started("run", "--home", home, *FLAGS, env=first.env | {"REGIMES_YAHOO__TIMEOUT_SECONDS": "2"}) as process:
        wait_for(lambda: first.providers.asked(CHARTS), process)
        wait_for(lambda: not in_history(home, "SELECT 1 FROM flow_run WHERE name = 'run-1'"), process)
        process.send_signal(signal.SIGTERM)
        output = process.communicate()[0]

    assert process.returncode == 1
    assert [line for line in output.splitlines() if not is_ours(line)] == []
    assert "the last run (2) ended as interrupted: stopped at: Fetch prices" in regimes("status", "--home", home).out
    assert in_history(home, "SELECT name, state_name FROM flow_run") == [("run-2", "Crashed")]
    states = in_history(home, "SELECT state_name FROM task_run ORDER BY start_time")
    assert states == [("Completed",)] * (len(states) - 1) + [("Crashed",)]
    assert len(first.alerts) == 1
    assert [path.name for path in (first.folder / "prefect").iterdir()] == ["profiles.toml"]
    seen = [line.split() for line in (first.folder / "seen.txt").read_text().splitlines()]
    assert len({pid for pid, _ in seen}) >= 4, "both runs and both servers were watched"
    assert {host for _, host in seen} == {"127.0.0.1"}
    assert processes_with(f"STARTED_BY={first.folder}") == []


def offline(folder):
    market("AAA", bars=5).write_parquet(folder / "bars.parquet")
    return "--offline", "--prices", folder / "bars.parquet"


def test_a_damaged_prefect_database_is_named_with_its_cure(tmp_path):
    folder = tmp_path / "work/prefect"
    folder.mkdir(parents=True)
    (folder / "prefect.db").write_bytes(b"not a database" * 500)
    result = regimes("run", "--home", tmp_path, *offline(tmp_path))
    assert result.code == 1
    assert f"has a damaged database (file is not a database). Its log is in {folder}," in result.err
    assert "safe to delete" in result.err


def test_an_unreachable_server_is_named_without_its_login(tmp_path):
    with closed_port() as port:
        env = {"PREFECT_API_URL": f"http://me:hunter2@127.0.0.1:{port}/api"}
        result = regimes_process("run", "--home", tmp_path, *offline(tmp_path), env=env)
    assert result.code == 1
    assert f"PREFECT_API_URL names http://127.0.0.1:{port}/api, where no Prefect server answers" in result.err
    assert "hunter2" not in result.err
    assert "Traceback" not in result.err


class Api:
    """What a person does and sees in Prefect's UI."""

    def __init__(self, port, process):
        self.client = httpx.Client(base_url=f"http://127.0.0.1:{port}/api", timeout=200, trust_env=False)
        self.process = process

    def post(self, path, body):
        """Prefect answers 503 while its SQLite file is busy, and expects to be asked again."""

        def answer():
            reply = self.client.post(path, json=body)
            return reply.status_code != httpx.codes.SERVICE_UNAVAILABLE and reply

        return wait_for(answer, self.process).raise_for_status().json()

    def find(self, kind, **where):
        with suppress(httpx.ConnectError):
            return self.post(f"/{kind}/filter", where)
        return []

    def deployments(self):
        return {found["name"].partition("-")[0]: found for found in self.find("deployments")}

    def trigger(self, job):
        path = f"/deployments/{self.deployments()[job]['id']}/create_flow_run"
        return self.post(path, {})["name"]

    def ended(self, name, *, as_one_of=("COMPLETED", "FAILED", "CRASHED", "CANCELLED")):
        where = {"name": {"any_": [name]}, "state": {"type": {"any_": as_one_of}}}
        return wait_for(lambda: self.find("flow_runs", flow_runs=where), self.process)[0]


def assert_a_run_outlives_its_server(home, port, providers):
    providers.fail(CHARTS, STALL)
    providers.log.clear()
    with ExitStack() as stack:
        with relay(port) as its_port:
            env = providers.env | {"PREFECT_API_URL": f"http://127.0.0.1:{its_port}/api"}
            run, output = stack.enter_context(forked("run", "--home", home, "--tickers", "AAA", env=env))
            while not providers.asked(CHARTS):
                assert run.is_alive(), output.read()
                time.sleep(0.1)
        providers.heal()
        lines = output.read().splitlines()
    # Prefect's retries would sleep for over a minute here, however fast the machine.
    assert time.time() - (home / "regimes.duckdb").stat().st_mtime < 20
    assert run.exitcode == 3, lines
    assert any(line.startswith("Note: Prefect's server stopped answering") for line in lines)
    assert [line for line in lines if not is_ours(line)] == []


@on_linux
def test_serve_catches_up_runs_what_is_triggered_and_leaves_nothing_behind(home, tmp_path):
    in_history(home, "DELETE FROM flow_run")
    with closed_port() as port:
        pass
    with live_market(NOW.date()) as providers, webhook() as receiver:
        configure(home, f'[alerts]\nwebhook = "{receiver.url}"\n')
        env = providers.env | {"FRED_API_KEY": KEY, "STARTED_BY": str(tmp_path), "REGIMES_YAHOO__TIMEOUT_SECONDS": "3"}
        env["PREFECT_RUNNER_POLL_FREQUENCY"] = "1"
        with started("serve", "--home", home, "--port", port, "--dashboard-port", 0, env=env) as process:
            api = Api(port, process)
            # Two weeks of missed nights take one flow run, with the steps as its tasks.
            catch_up = api.ended("catch-up")
            assert catch_up["state_name"] == "Partial"
            assert query(home, "SELECT run_id FROM runs ORDER BY 1")["run_id"].to_list() == [1, 2]
            tasks = api.find("task_runs", flow_runs={"id": {"any_": [catch_up["id"]]}})
            assert {task["name"]: task["state_name"] for task in tasks}["Publish"] == "Completed"
            assert query(home, "SELECT max(date) FROM regime_snapshots").item() > NOW.date() - dt.timedelta(days=6)
            schedules = {job: found["schedules"][0]["schedule"] for job, found in api.deployments().items()}
            assert {job: (schedule["cron"], schedule["timezone"]) for job, schedule in schedules.items()} == {
                "nightly": ("30 18 * * mon-fri", "America/New_York"),
                "refetch": ("0 10 * * sat", "America/New_York"),
                "brief": ("0 8 * * mon-fri", "America/New_York"),
            }
            assert "<html" in api.client.get(f"http://127.0.0.1:{port}/", follow_redirects=True).text
            assert "another `regimes serve`" in regimes("serve", "--home", home).err
            assert api.client.get("/health", headers={"Host": "example.test"}).status_code == 400
            if CAN_CHANGE_ACCOUNT:
                assert [status(str(api.client.base_url), "/api/health", each) for each in (0, NOBODY)] == [200, 403]

            # After a long suspend every slot is late, and none of them starts a run.
            wait_for(lambda: len(in_history(home, "SELECT 1 FROM flow_run WHERE auto_scheduled")) >= 9, process)
            late = "expected_start_time = '2024-03-08 23:30:00.000000'"
            in_history(home, f"UPDATE flow_run SET {late}, next_scheduled_start_time = created WHERE auto_scheduled")
            wait_for(lambda: not in_history(home, f"SELECT 1 FROM flow_run WHERE {late}"), process)
            assert len(in_history(home, "SELECT 1 FROM flow_run WHERE start_time IS NOT NULL")) == 1

            brief = api.ended(api.trigger("brief"))
            assert brief["state_name"] == "Completed", brief["state"]["message"]
            [artifact] = api.find("artifacts", flow_runs={"id": {"any_": [brief["id"]]}})
            assert artifact["data"].split() == (home / "brief.txt").read_text().split() != []

            # A manual run shares the server, and a blocked gate is one message.
            providers.fail(CHARTS, SERVER_ERROR)
            manual = regimes_forked("run", "--home", home, "--tickers", "NEW1,NEW2", env=env)
            assert manual.code == 1
            [message] = [line for line in manual.err.splitlines() if not line.startswith("[")]
            assert "the gate needs 80%" in message
            assert api.ended("run-3")["state_name"] == "Failed"
            providers.heal()

            assert_a_run_outlives_its_server(tmp_path / "other", port, providers)

            configure(home, "[alerts\n")
            assert "regimes.toml" in api.ended(api.trigger("nightly"))["state"]["message"]
            configure(home, f'[alerts]\nwebhook = "{receiver.url}"\n')

            # A run whose process is killed is reported, and the schedule goes on.
            providers.fail(CHARTS, STALL)
            others = set(processes_with(f"STARTED_BY={tmp_path}"))
            providers.log.clear()
            name = api.trigger("refetch")
            wait_for(lambda: providers.asked(CHARTS), process)
            [victim] = set(processes_with(f"STARTED_BY={tmp_path}")) - others
            os.kill(victim, signal.SIGKILL)
            assert api.ended(name)["state_name"] == "Crashed"
            running = {"state": {"type": {"any_": ["RUNNING"]}}}
            assert api.find("task_runs", task_runs=running, flow_runs={"name": {"any_": [name]}}) == []

            # A copy of the home, of the same name, gets deployments of its own on this server.
            ours = api.deployments()
            twin = shutil.copytree(home, tmp_path / "twin/home", ignore=shutil.ignore_patterns("prefect"))
            with started("serve", "--home", twin, env=env | {"PREFECT_API_URL": str(api.client.base_url)}) as second:
                wait_for(lambda: len(api.find("deployments")) == 6, second)
                second.send_signal(signal.SIGINT)
                assert second.wait() == 0
            assert not (twin / "work/prefect/prefect.db").exists()

            # By hand it runs although no night is owed.
            providers.log.clear()
            api.post(f"/deployments/{ours['nightly']['id']}/create_flow_run", {})
            wait_for(lambda: providers.asked(CHARTS), process)
            process.send_signal(signal.SIGTERM)
            output = process.communicate()[0]

    assert process.returncode == 0, output
    assert processes_with(f"STARTED_BY={tmp_path}") == []
    assert "the last run (5) ended as interrupted: stopped at: Fetch prices" in regimes("status", "--home", home).out
    assert [line for line in output.splitlines() if not line[:4].isdigit()] == []
    assert [body["status"] for body in receiver.bodies] == ["partial", "blocked", "failed", "failed"]
    assert "regimes.toml" in receiver.bodies[-2]["text"]
    assert "the refetch run died" in receiver.bodies[-1]["text"]
    for secret in (KEY, TOKEN):
        assert files_holding(secret, home) == []
        assert secret not in output


def test_a_taken_port_is_refused_at_once(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = regimes("serve", "--home", tmp_path, "--port", port)
    assert result.code == 2
    assert f"cannot listen on port {port}: Address already in use. Name another with --port" in result.err


def test_the_demo_is_not_served(demo_home):
    result = regimes("serve", "--home", demo_home)
    assert result.code == 2
    assert "simulated market" in result.err
