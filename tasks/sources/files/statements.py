"""A broker's statement of many tables, as the one table of what is held."""

from collections.abc import Callable, Iterator

import polars as pl

from regimes.tasks.sources.files.grid import Row, rows_of
from regimes.tasks.sources.files.vocabulary import STATEMENT

_FIELDS = ("ticker", "name", "shares", "value", "currency", "asset_class", "detail")
_BASE = "Base Currency Summary"

Record = tuple[int, dict[str, str]]
"""A line, and its cells by the labels of the header above it."""


def holdings_of(grid: pl.DataFrame) -> pl.DataFrame:
    """Any other file's grid stays as it is."""
    first, second = (grid["cells"].list.get(at, null_on_oob=True) for at in (0, 1))
    if (first.str.contains("(?i)open positions$") & (second == "Header")).any():
        held = list(_interactive_brokers(rows_of(grid)))
    elif (first == "Plan Number").any():
        held = list(_vanguard(rows_of(grid)))
    else:
        return grid
    rows = [(grid["line"][0], list(_FIELDS)), *((line, _by_field(cells)) for line, cells in held)]
    return pl.DataFrame(rows, grid.schema, orient="row")


def _interactive_brokers(rows: list[Row]) -> Iterator[Record]:
    """Each row begins with its table's name, and with `Header`, `Data` or `Total`."""
    cash: list[tuple[int, str, str]] = []
    base = ""
    for row, cells in _under_headers(rows, lambda row: row.cell(1) == "Header"):
        if row.cell(1) == "Data" and row.cell(0).lower().endswith("open positions"):
            yield row.line, cells
        elif cells.get("Field Name") == "Base Currency":
            base = cells.get("Field Value", "")
        elif cells.get("Currency Summary") == "Ending Cash":
            cash.append((row.line, cells.get("Currency", ""), cells.get("Total", "")))
    # The base currency's line is the sum of the others, if there are any.
    for line, currency, amount in [one for one in cash if one[1] != _BASE] or cash:
        yield line, {"ticker": "Cash", "value": amount, "currency": currency.replace(_BASE, base)}


def _vanguard(rows: list[Row]) -> Iterator[Record]:
    """An employer's plan has a table of its own, between two of trades."""
    records = _under_headers(rows, lambda row: row.cell(0).endswith(" Number"))
    return ((row.line, cells) for row, cells in records if "Total Value" in cells)


def _under_headers(rows: list[Row], is_header: Callable[[Row], bool]) -> Iterator[tuple[Row, dict[str, str]]]:
    labels: list[str] = []
    for row in rows:
        if is_header(row):
            labels = row.cells
        else:
            yield row, {label: row.cell(at) for at, label in enumerate(labels)}


def _by_field(cells: dict[str, str]) -> list[str]:
    best = {STATEMENT.field(label): cells[label] for label in sorted(cells, key=STATEMENT.rank, reverse=True)}
    return [best.get(field, "") for field in _FIELDS]
