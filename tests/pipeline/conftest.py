import pytest


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def fresh(tmp_path):
    """A second home, for the backfill that the first must equal."""
    return tmp_path / "fresh"
