import datetime as dt
import os
import pickle
import signal
from pathlib import Path

import pytest

from regimes.core.bars.adjust import Basis
from regimes.core.errors import RegimesError
from regimes.flows import cluster, runner
from regimes.tasks.home import Home
from regimes.tasks.home.progress import Step
from regimes.tasks.intake.route import Route
from regimes.tasks.intake.timing import RunTime
from regimes.tasks.settings import Settings
from regimes.tasks.settings.request import RunRequest
from regimes.tasks.sources.files.options import ReadOptions
from regimes.tasks.sources.files.source import Files
from regimes.tasks.sources.interface import Dataset, Wanted
from regimes.tasks.warehouse.draft import Draft
from regimes.tasks.warehouse.schema import migrate
from support.bars import market, on, sessions, where
from support.homes import configure, regimes, run, table

distributed = pytest.importorskip("distributed", reason="needs the dask extra")

SETTINGS = """
[compute]
batch_bars = 300

[own_strategies.drift]
function = "drift.py:drift"
weight = 0.2
warmup = 11
"""
STRATEGY = """
import polars as pl
from regimes.core import Opinion, signal_where

def drift():
    move = (pl.col("close") / pl.col("close").shift(10)).map_batches(lambda ratio: ratio - 1, pl.Float64)
    return Opinion(signal_where(move > 0.02, move < -0.02), move.abs() * 10, {"drift_move": move})
"""


def prepare(home):
    configure(home, SETTINGS)
    (home / "drift.py").write_text(STRATEGY)
    return home


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    (prices := folder / "prices").mkdir()
    bars = where(market(*"ABCDE", "SPY"), on("B", sessions(9)[0]), close=-1.0)
    for (ticker,), rows in where(bars, on("C", sessions(9)[0]), volume=0).group_by("ticker"):
        rows.drop("ticker").write_csv(prices / f"{ticker}.csv")
    run(prepare(folder / "home"), prices=[prices])
    return prices, folder / "home"


def assert_identical_homes(home, expected):
    for name in ("prices", "tickers", "regime_snapshots", "quarantine", "quality_warnings", "quality_results"):
        assert len(table(expected, name)) and table(home, name).equals(table(expected, name)), name


def test_a_local_cluster_gives_the_same_tables_though_a_worker_is_killed(local, home, monkeypatch, capfd):
    prices, expected = local
    monkeypatch.setattr(os, "cpu_count", lambda: 3)  # the host's
    monkeypatch.setattr("dask.system.CPU_COUNT", 2)  # the container's
    killed = []

    def kill_a_busy_worker(step):
        if step == Step("Wait for the regimes", 2, 6):
            workers = distributed.default_client().cluster.scheduler.workers.values()
            assert [worker.address[:16] for worker in workers] == ["tls://127.0.0.1:"] * 2
            assert distributed.default_client().security.require_encryption
            held, pid = max((len(worker.processing) + len(worker.has_what), worker.pid) for worker in workers)
            killed.append(held)
            os.kill(pid, signal.SIGKILL)

    request = RunRequest(prices=[prices], offline=True, dask="local")
    runner.run(Home(prepare(home)), request, direct=True, progress=kill_a_busy_worker)
    assert killed[0] > 0 and "Traceback" not in capfd.readouterr().err
    assert_identical_homes(home, expected)
    assert table(home, "regime_snapshots")["drift_signal"].drop_nulls().n_unique() == 3


def test_a_cluster_is_reached_at_its_address(local, home):
    prices, expected = local
    threads = {"processes": False, "protocol": "tcp", "n_workers": 1, "dashboard_address": None}
    with distributed.LocalCluster(
        host="127.0.0.1", scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **threads
    ) as workers:
        flags = ("--offline", "--direct", "--prices", prices, "--dask", workers.scheduler_address)
        result = regimes("run", "--home", prepare(home), *flags)
        assert workers.scheduler.n_tasks == 12, "six batches to check, and six to compute"
    assert result.code == 0, result.err
    assert_identical_homes(home, expected)


def test_a_worker_with_other_formulas_is_refused():
    with pytest.raises(RegimesError, match="install the same on both"):
        cluster._on_a_like_worker(str, None, cluster._versions() | {"regimes": "0"})


def test_a_worker_gets_no_secret(local):
    prices, home = local
    settings = Settings(alerts={"webhook": "https://example.invalid/hunter2"})
    files = Files({Dataset.PRICES: [prices]}, None, ReadOptions(), basis=Basis.AS_GIVEN, folder=home)
    with Draft(Path(":memory:"), 1) as db:
        migrate(db)
        time = RunTime.at(dt.datetime.now(dt.UTC), settings)
        load = Route(db, files, Dataset.PRICES, RunRequest(), settings, time).fetch([Wanted("A")])
    assert b"hunter2" in pickle.dumps(settings) and b"hunter2" not in pickle.dumps(load)
