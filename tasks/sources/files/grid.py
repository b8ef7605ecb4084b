"""A sheet of text before anything is known about it: a frame of `line` and `cells`, without blank rows."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import polars as pl

HEAD_ROWS = 100  # how far from either end headers, titles and footers are looked for
CELL_BREAK = "\x1f"

_BATCH_ROWS = 100_000


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


def records_of(rows: Iterable[list[str]]) -> pl.Series:
    """Each row as one string, which Polars takes in much faster than a list."""
    records, batches = map(CELL_BREAK.join, rows), [pl.Series(dtype=pl.String)]
    while batch := list(islice(records, _BATCH_ROWS)):
        batches.append(pl.Series(batch, dtype=pl.String))
    return pl.concat(batches)


def grid_of(records: pl.Series, lines: pl.Series | None = None) -> pl.DataFrame:
    """A line of nothing but punctuation, such as a rule under the header, counts as blank."""
    lines = pl.int_range(1, len(records) + 1, eager=True) if lines is None else lines
    grid = pl.DataFrame({"line": lines, "cells": records.str.split(CELL_BREAK)})
    is_filled = records.str.contains(rf"[^\s[:punct:]{CELL_BREAK}]")
    return grid if is_filled.all() else grid.filter(is_filled)


def rows_of(grid: pl.DataFrame) -> list[Row]:
    return [Row(line, list(map(str.strip, cells))) for line, cells in grid.rows()]
