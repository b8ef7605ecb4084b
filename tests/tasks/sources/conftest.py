import datetime as dt
import time
from functools import partial
from types import SimpleNamespace

import pytest

from regimes.tasks import sources
from regimes.tasks.sources import transport
from support.providers import KEY, Providers

NOW = dt.datetime(2024, 3, 12, 22, 30, tzinfo=dt.UTC)


@pytest.fixture
def providers():
    with Providers() as server:
        yield server


@pytest.fixture
def connect(providers, tmp_path, monkeypatch):
    """Makes a registered provider that talks to the loopback server."""

    def connected(name, key=KEY, now=NOW, **settings):
        monkeypatch.setenv("FRED_API_KEY", key or "")
        if key is None:
            monkeypatch.delenv("FRED_API_KEY")
        provider = sources.providers()[name]
        return provider(provider.settings_model(**providers.settings | settings), tmp_path, now)

    return connected


@pytest.fixture
def yahoo(connect):
    return partial(connect, "yahoo")


@pytest.fixture
def fred(connect):
    return partial(connect, "fred")


@pytest.fixture
def waits(monkeypatch):
    """Stops the clock, and lists the waits that the clients ask for."""
    asked = []
    monkeypatch.setattr(time, "sleep", lambda seconds: seconds and asked.append(seconds))
    monkeypatch.setattr(transport, "time", SimpleNamespace(sleep=time.sleep, monotonic=lambda: sum(asked)))
    return asked
