import shutil

import pytest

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
    """A first run on `bars`, copied from an earlier test's if that had the same bars."""
    built = {}

    def into(place, bars):
        if (key := bars.write_csv()) not in built:
            run(first := tmp_path_factory.mktemp("backfill") / "home", bars)
            built[key] = first
        shutil.copytree(built[key], place)

    return into
