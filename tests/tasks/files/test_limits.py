import gzip
import os
import tracemalloc
import zipfile

import openpyxl
import polars as pl
import pytest

from regimes.core.errors import BadInputError
from regimes.tasks.files import ReadOptions, limits, read_prices

BARS = "Date,Close\n" + "2024-01-02,1\n" * 200
MEMORY_CAP = 20 * 2**20


def refused(path, cause):
    tracemalloc.start()
    try:
        with pytest.raises(BadInputError, match=f"{path.name}: it is over the limit of [0-9,]+ {cause}$"):
            read_prices(path, ReadOptions())
        assert tracemalloc.get_traced_memory()[1] < MEMORY_CAP
    finally:
        tracemalloc.stop()


def test_size(write):
    os.truncate(path := write(BARS), limits.MAX_FILE_BYTES + 1)
    refused(path, "bytes")


def test_line_length(write):
    os.truncate(path := write(BARS), limits.MAX_FILE_BYTES)
    refused(path, "bytes in a line")


def test_lines(write):
    refused(write(gzip.compress(b"\n" * (limits.MAX_LINES + 1), 1)), "lines")


@pytest.mark.parametrize("before", ["", BARS])
def test_columns(write, before):
    refused(write(before + "1," * limits.MAX_COLUMNS), "columns")


def test_unpacked_size(write, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 2 * MEMORY_CAP)
    content = BARS.encode() * (limits.MAX_UNPACKED_BYTES // len(BARS) + 1)
    refused(write(gzip.compress(content, 1)), "bytes unpacked")
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/sharedStrings.xml", content)
    refused(tmp_path / "a.xlsx", "bytes unpacked")


def test_cells(write, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 300)
    refused(write(BARS), "cells")


def test_cells_in_a_sheet(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SHEET_CELLS", 10_000)
    book = openpyxl.Workbook()
    book.active["XFD1"] = 1
    book.save(tmp_path / "a.xlsx")
    refused(tmp_path / "a.xlsx", "cells in a sheet")


def test_parquet_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PARQUET_ROWS", 2)
    pl.DataFrame({"close": [1, 2, 3]}).write_parquet(tmp_path / "a.parquet")
    refused(tmp_path / "a.parquet", "rows")


def test_a_packed_file_within_the_limits_is_read(read):
    assert read(gzip.compress(BARS.encode()), name="AAPL.csv.gz")["ticker"].to_list() == ["AAPL"] * 200
