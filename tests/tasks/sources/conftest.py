import time
from types import SimpleNamespace

import pytest

from regimes.tasks.sources import transport
from regimes.tasks.sources.fred import Fred
from regimes.tasks.sources.settings import FredSettings, YahooSettings
from regimes.tasks.sources.yahoo import Yahoo
from support.providers import KEY, Providers


@pytest.fixture
def providers():
    with Providers() as server:
        yield server


@pytest.fixture
def yahoo(providers, tmp_path):
    return lambda **settings: Yahoo(YahooSettings(**providers.settings | settings), tmp_path / "cache")


@pytest.fixture
def fred(providers):
    return lambda key=KEY, **settings: Fred(FredSettings(**providers.settings | settings), key)


@pytest.fixture
def waits(monkeypatch):
    """Stops the clock, and lists the waits that the clients ask for."""
    asked = []
    monkeypatch.setattr(time, "sleep", lambda seconds: seconds and asked.append(seconds))
    monkeypatch.setattr(transport, "time", SimpleNamespace(sleep=time.sleep, monotonic=lambda: sum(asked)))
    return asked
