import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

for name in [name for name in os.environ if name.startswith(("REGIMES_", "PREFECT_"))]:
    del os.environ[name]


def pytest_addoption(parser):
    parser.addoption("--real-data", type=Path, help="folder of real market data; its tests skip without it")


@pytest.fixture(scope="session")
def real_data(request):
    folder = request.config.getoption("--real-data")
    if folder is None:
        pytest.skip("needs real market data: pass --real-data=FOLDER")
    assert (folder / "market").is_dir(), f"{folder} holds no market data"
    return folder.resolve()
