"""Files just past the real limits, read by a process whose memory the system caps."""

import gzip
import os
import subprocess
import sys
import zipfile

import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from regimes.core.errors import BadInputError
from regimes.tasks.files import ReadOptions, limits, read_prices

HEADER, BAR = b"Date,Close\n", b"2024-01-02,1\n"
CAP_BYTES = 2**28
UNDER_THE_CAP = f"""
import pathlib, resource, sys
from regimes.core.errors import BadInputError
from regimes.tasks.files import ReadOptions, read_prices

with open("/proc/self/status") as status:
    held = next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmData"))
resource.setrlimit(resource.RLIMIT_DATA, (held + {CAP_BYTES},) * 2)
for path in sys.argv[1:]:
    try:
        read_prices(pathlib.Path(path), ReadOptions())
        print("read")
    except (BadInputError, MemoryError) as error:
        print(repr(error))
"""


def packed(line, total_bytes, start=HEADER, end=b""):
    """A little over `total_bytes` of one line. Packed parts may follow one another, so one is packed once."""
    part = line * (2**20 // len(line) + 1)
    data = gzip.compress(start) + gzip.compress(part) * (total_bytes // len(part) + 1) + gzip.compress(end)
    return lambda path: path.write_bytes(data)


def sparse(size):
    def make(path):
        path.write_bytes(HEADER)
        os.truncate(path, size)

    return make


def workbook(xml, times, declared_bytes=None):
    def make(path):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
            with book.open("xl/worksheets/sheet1.xml", "w") as sheet:
                for _ in range(times):
                    sheet.write(xml)
            book.infolist()[0].file_size = declared_bytes or len(xml) * times

    return make


def long_parquet(path):
    part = pa.table({"close": pa.nulls(limits.MAX_PARQUET_ROWS // 100)})
    with pq.ParquetWriter(path, part.schema) as writer:
        for _ in range(101):
            writer.write_table(part)


def wide_parquet(path):
    pl.DataFrame(schema=dict.fromkeys(map(str, range(limits.MAX_COLUMNS + 1)), pl.Int8)).write_parquet(path)


LONG_BAR = b"2024-01-02," + b"1" * 200 + b"\n"
PAST_A_LIMIT = {
    "size": ("bytes", sparse(limits.MAX_FILE_BYTES + 1)),
    "line": ("bytes in a line", sparse(limits.MAX_FILE_BYTES)),
    "unpacked": ("bytes unpacked", packed(LONG_BAR, limits.MAX_UNPACKED_BYTES)),
    "lines": ("lines", packed(BAR, limits.MAX_LINES * len(BAR))),
    "wide last line": ("columns", packed(LONG_BAR, CAP_BYTES, end=b"," * limits.MAX_COLUMNS)),
    "wide by spaces": ("columns", packed(LONG_BAR, CAP_BYTES, start=b"1 " * (limits.MAX_COLUMNS + 1) + b"\n")),
    "cells": ("cells", packed(b";" * 999 + b"\n", limits.MAX_CELLS, start=HEADER + BAR * 9000)),
    "short rows": ("cells", packed(LONG_BAR, CAP_BYTES, start=b"Date,Close" + b",x" * 999 + b"\n")),
    "workbook": ("bytes unpacked", workbook(b" ", 1, limits.MAX_UNPACKED_BYTES + 1)),
    "sheet rows": ("rows in a sheet", workbook(b"<row></row>" * 2**10, limits.MAX_SHEET_ROWS // 2**10 + 1)),
    "sheet cells": ("cells in a sheet", workbook(b"<c />" * 10**5, limits.MAX_SHEET_CELLS // 10**5 + 1)),
    "parquet rows": ("rows", long_parquet),
    "parquet columns": ("columns", wide_parquet),
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("the cap needs Linux")
    folder = tmp_path_factory.mktemp("limits")
    makers = {name: make for name, (_, make) in PAST_A_LIMIT.items()} | {"large": packed(LONG_BAR, CAP_BYTES)}
    for name, make in makers.items():
        make(folder / name)
    done = subprocess.run(
        [sys.executable, "-c", UNDER_THE_CAP, *(folder / name for name in makers)],
        env=os.environ | {"POLARS_MAX_THREADS": "2"},  # each thread's stack counts towards the cap
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return dict(zip(makers, done.stdout.splitlines(), strict=True))


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused_under_the_cap(outcomes, name):
    assert f"{name}: it is over the limit of " in outcomes[name]
    assert outcomes[name].endswith(f" {PAST_A_LIMIT[name][0]}')")


def test_the_cap_is_too_low_to_hold_such_a_file(outcomes):
    assert outcomes["large"].startswith("MemoryError")


def test_blanks_count_as_cells_in_a_sheet(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SHEET_CELLS", 10_000)
    book = openpyxl.Workbook()
    book.active["XFD1"] = 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(BadInputError, match="over the limit of 10,000 cells in a sheet"):
        read_prices(tmp_path / "a.xlsx", ReadOptions())


def test_a_file_at_the_limit_of_columns_is_read(read):
    padding = b"," * (limits.MAX_COLUMNS - 2) + b"\n"
    assert read(b"Date,Open,High,Low,Close" + padding[3:] + b"2024-01-02,1,1,1,1" + padding[3:]).height == 1


def test_a_packed_file_within_the_limits_is_read(read):
    assert read(gzip.compress(HEADER + BAR * 200), name="AAPL.csv.gz")["ticker"].to_list() == ["AAPL"] * 200
