import os
import signal

import pytest

from regimes.core.errors import RegimesError
from regimes.flows import cluster, runner
from regimes.tasks.home import Home
from regimes.tasks.request import RunRequest
from support.bars import market
from support.homes import configure, regimes_process, run, table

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
    market(*"ABCDEFGHIJK", "SPY").write_parquet(prices := folder / "prices.parquet")
    run(prepare(folder / "home"), prices=[prices])
    return prices, table(folder / "home", "regime_snapshots")


def test_a_local_cluster_gives_the_same_tables(local, home):
    prices, expected = local
    result = regimes_process(
        "run", "--home", prepare(home), "--offline", "--direct", "--prices", prices, "--dask", "local"
    )
    assert result.code == 0 and "Traceback" not in result.err, result.err
    assert table(home, "regime_snapshots").equals(expected) and expected["drift_signal"].n_unique() == 3


def test_a_worker_killed_midway_loses_nothing(local, home):
    prices, expected = local
    with distributed.LocalCluster(**cluster._loopback_cluster() | {"n_workers": 2}) as workers:
        killed = []

        def kill_a_busy_worker(step):
            if step.startswith("Compute regimes: 2 "):
                busy = max(
                    workers.scheduler.workers.values(), key=lambda worker: len(worker.processing) + len(worker.has_what)
                )
                killed.append(len(busy.processing) + len(busy.has_what))
                os.kill(busy.pid, signal.SIGKILL)

        request = RunRequest(prices=[prices], offline=True, dask=workers.scheduler_address)
        runner.run(Home(prepare(home)), request, direct=True, progress=kill_a_busy_worker)
    assert killed[0] > 0
    assert table(home, "regime_snapshots").equals(expected)


def test_a_worker_with_other_formulas_is_refused():
    with pytest.raises(RegimesError, match="install the same on both"):
        cluster._compute_alike(None, cluster._versions() | {"formulas": "0"})
