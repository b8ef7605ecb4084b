import pytest

from regimes.tasks.sources.files.options import ReadOptions
from regimes.tasks.sources.files.prices import read_prices


@pytest.fixture
def write(tmp_path):
    def write(content, name="ACME.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read(write):
    """The rows that a reader makes of some text."""

    def read(content, reader=read_prices, name="ACME.csv", **options):
        return reader(write(content, name), ReadOptions(**options)).rows.collect()

    return read
