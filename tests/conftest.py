import gc
import os
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

from regimes.tasks.sources.ecb import Ecb
from support.homes import regimes

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# Searching the libraries' millions of objects for cycles took a tenth of the tests' time.
gc.set_threshold(100_000, 20, 100)

for name in [name for name in os.environ if name.startswith(("REGIMES_", "PREFECT_"))]:
    del os.environ[name]


@pytest.fixture(autouse=True)
def _no_real_ecb(request, monkeypatch):
    """One foreign ticker is enough for a live run to ask it, in a test that may not have meant to."""
    fetch = Ecb.fetch

    def from_a_mirror(self, *given):
        assert self.settings.base_url or request.node.get_closest_marker("live"), "this would ask the real ECB"
        return fetch(self, *given)

    monkeypatch.setattr(Ecb, "fetch", from_a_mirror)


def pytest_addoption(parser):
    parser.addoption("--real-data", type=Path, help="folder of real market data; its tests skip without it")
    parser.addoption("--history-steps", type=int, default=8, help="how long the seeded history of a home is")
    parser.addoption("--history-seed", type=int, default=50, help="which history that is")
    parser.addoption("--kill-points", type=int, default=6, help="how many runs the fault tests kill")


@pytest.fixture(scope="session")
def real_data(request):
    folder = request.config.getoption("--real-data")
    if folder is None:
        pytest.skip("needs real market data: pass --real-data=FOLDER")
    assert (folder / "market").is_dir(), f"{folder} holds no market data"
    return folder.resolve()


def _built_once(tmp_path_factory, name, build):
    """One home for all of pytest-xdist's workers, whose temporary folders share a parent."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            result = build(folder)
            assert result.code == 0, result.err
    return folder


@pytest.fixture(scope="session")
def demo_home(tmp_path_factory):
    """Shared between tests: copy it before changing it."""
    return _built_once(tmp_path_factory, "demo", lambda home: regimes("demo", "--direct", "--home", home))


@pytest.fixture(scope="session")
def real_home(tmp_path_factory, real_data):
    """The real prices, FRED series and headlines up to 2024-03-08. Shared: copy it before changing it."""
    market = real_data / "market"
    inputs = ["--prices", market / "prices", "--macro", market / "fred", "--macro", market / "fred/vintages"]
    flags = ["--offline", "--direct", "--as-of", "2024-03-08", *inputs, "--news", market / "news"]
    return _built_once(tmp_path_factory, "real", lambda home: regimes("run", "--home", home, *flags))
