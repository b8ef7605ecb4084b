"""A file past a limit is refused before it is held in memory."""

import gzip
import os
import re
import tracemalloc
import zipfile

import openpyxl
import polars as pl
import pytest

from regimes.core.errors import BadInputError
from regimes.tasks.sources.files import limits
from regimes.tasks.sources.files.options import ReadOptions
from regimes.tasks.sources.files.prices import read_prices

HEADER, BAR = b"Date,Close\n", b"2024-01-02,1\n"
# The real bounds on a file's total take seconds to reach. These are still well above what may be held.
LOWERED = {
    "MAX_UNPACKED_BYTES": 2**25,
    "MAX_LINES": 2_000_000,
    "MAX_CELLS": 30_000_000,
    "MAX_SHEET_CELLS": 5_000_000,
    "MAX_PARQUET_ROWS": 100_000,
}
MOST_HELD = 2**24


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
    pl.select(close=pl.repeat(1.0, LOWERED["MAX_PARQUET_ROWS"] + 1)).write_parquet(path)


def wide_parquet(path):
    pl.DataFrame(schema=dict.fromkeys(map(str, range(limits.MAX_COLUMNS + 1)), pl.Int8)).write_parquet(path)


LONG_BAR = b"2024-01-02," + b"1" * 200 + b"\n"
PAST_A_LIMIT = {
    "size": ("bytes", sparse(limits.MAX_FILE_BYTES + 1)),
    "line": ("bytes in a line", sparse(limits.MAX_FILE_BYTES)),
    "unpacked": ("bytes unpacked", packed(LONG_BAR, LOWERED["MAX_UNPACKED_BYTES"])),
    "lines": ("lines", packed(BAR, LOWERED["MAX_LINES"] * len(BAR))),
    "wide last line": ("columns", packed(LONG_BAR, MOST_HELD, end=b"," * limits.MAX_COLUMNS)),
    "wide by spaces": ("columns", packed(LONG_BAR, MOST_HELD, start=b"1 " * (limits.MAX_COLUMNS + 1) + b"\n")),
    "cells": ("cells", packed(b";" * 999 + b"\n", LOWERED["MAX_CELLS"], start=HEADER + BAR * 9000)),
    "short rows": ("cells", packed(LONG_BAR, MOST_HELD, start=b"Bars\nDate,Close" + b",x" * 999 + b"\n")),
    "workbook": ("bytes unpacked", workbook(b" ", 1, limits.MAX_UNPACKED_BYTES + 1)),
    "sheet rows": ("rows in a sheet", workbook(b"<row></row>" * 2**10, limits.MAX_SHEET_ROWS // 2**10 + 1)),
    "sheet cells": ("cells in a sheet", workbook(b"<c />" * 10**5, LOWERED["MAX_SHEET_CELLS"] // 10**5 + 1)),
    "parquet rows": ("rows", long_parquet),
    "parquet columns": ("columns", wide_parquet),
}


def refusal_and_bytes_held(path):
    tracemalloc.start()
    try:
        with pytest.raises(BadInputError) as refusal:
            read_prices(path, ReadOptions())
        return str(refusal.value), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("unit", "make"), PAST_A_LIMIT.values(), ids=PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused_before_it_is_held(tmp_path, monkeypatch, unit, make):
    for name, limit in LOWERED.items():
        monkeypatch.setattr(limits, name, limit)
    make(tmp_path / "bars")
    refusal, held = refusal_and_bytes_held(tmp_path / "bars")
    assert re.fullmatch(f".*bars: it is over the limit of [0-9,]+ {unit}", refusal)
    assert held < MOST_HELD


def test_a_file_that_is_read_shows_as_held(tmp_path):
    packed(LONG_BAR, MOST_HELD, end=b"\0")(tmp_path / "bars")
    assert refusal_and_bytes_held(tmp_path / "bars")[1] > MOST_HELD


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
