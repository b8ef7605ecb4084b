import shutil
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import pytest

from regimes.core.symbols import CONTEXT_ONLY
from regimes.flows import opening, steps
from regimes.tasks.intake import request
from regimes.tasks.intake.fetching import NameByName
from regimes.tasks.publish.finishing import publish_draft
from regimes.tasks.sources.interface import Dataset
from regimes.tasks.warehouse.draft import Draft, open_draft
from support import homes
from support.homes import run


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def fresh(tmp_path):
    """A second home, for the backfill that the first must equal."""
    return tmp_path / "fresh"


@pytest.fixture(scope="session")
def backfill(tmp_path_factory):
    """A first run on `bars`, copied from an earlier test's if that had the same bars. It is always on the disk."""
    built = {}

    def into(place, bars):
        if (key := bars.write_csv()) not in built:
            with (
                mock.patch.object(opening, "open_draft", open_draft),
                mock.patch.object(steps, "publish_draft", publish_draft),
            ):
                run(first := tmp_path_factory.mktemp("backfill") / "home", bars)
            built[key] = first
        shutil.copytree(built[key], place)

    return into


@pytest.fixture
def in_memory(monkeypatch, tmp_path):
    """Runs take their usual steps, but a home's warehouse stays open in memory, and is never copied or published.

    A home that is on the disk is read from there, once. The commands cannot see what happens to it afterwards.
    """
    warehouses = {}

    def warehouse(home, blueprint=None, memory_limit=None):
        if home.root not in warehouses:
            if not (start := home.published).exists():
                blueprint.write_empty_file(start := tmp_path / "empty.duckdb")
            db = warehouses[home.root] = Draft(Path(":memory:"), threads=1)
            db.execute(f"ATTACH '{start}' AS start (READ_ONLY); COPY FROM DATABASE start TO memory; DETACH start")
        return nullcontext(warehouses[home.root])

    monkeypatch.setattr(opening, "open_draft", warehouse)
    monkeypatch.setattr(homes, "open_published", warehouse)
    monkeypatch.setattr(steps, "publish_draft", lambda *given: None)
    yield
    for db in warehouses.values():
        db.close()


@pytest.fixture
def prices_alone(in_memory, monkeypatch):
    """In memory, with no provider asked for series, news or the markets that only the macro verdict reads."""
    connect = request.connect
    monkeypatch.setattr(
        request, "connect", lambda *given, first: {Dataset.PRICES: connect(*given, first)[Dataset.PRICES]}
    )
    monkeypatch.setattr(steps, "NameByName", lambda *given: NameByName(*given[:-1], given[-1] | {*CONTEXT_ONLY}))
