"""A sheet of text before anything is known about it: a frame of `line` and `cells`, without blank rows."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import polars as pl

HEAD_ROWS = 100  # how far from either end headers, titles and footers are looked for
CELL_BREAK = "\x1f"

_BATCH_ROWS = 100_000
_RECORDS = pl.Schema({"line": pl.Int64(), "record": pl.String()})


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


def grid_of(rows: Iterable[tuple[int, list[str]]]) -> pl.DataFrame:
    records = ((line, CELL_BREAK.join(cells)) for line, cells in rows)
    batches = [_RECORDS.to_frame()]
    while batch := list(islice(records, _BATCH_ROWS)):
        batches.append(pl.DataFrame(list(zip(*batch, strict=True)), _RECORDS, orient="col"))
    return split_records(pl.concat(batches), CELL_BREAK)


def split_records(records: pl.DataFrame, separator: str) -> pl.DataFrame:
    """A line of nothing but punctuation, such as a rule under the header, counts as blank."""
    record = pl.col("record")
    return (
        records.lazy()
        .filter(record.str.contains(rf"[^\s[:punct:]{CELL_BREAK}]"))
        .select(pl.col("line").cast(pl.Int64), cells=record.str.split(separator))
        .collect(engine="in-memory")
    )


def rows_of(grid: pl.DataFrame) -> list[Row]:
    lines, cells = grid["line"].to_list(), grid["cells"].to_list()
    return [Row(line, [cell.strip() for cell in row]) for line, row in zip(lines, cells, strict=True)]
