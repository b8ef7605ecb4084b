"""The costs and stops in a file of positions. A book can do without them, so what is wrong with one refuses nothing."""

import re
from copy import copy
from typing import Any

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.prose import listed
from regimes.tasks.sources.files.cells import FileColumn
from regimes.tasks.sources.files.numbers import read_numbers
from regimes.tasks.sources.files.table import FileTable
from regimes.tasks.sources.files.vocabulary import POSITIONS_FILE, squash

# The first that a row fills is read. With each, whether it is a total, and whether its name leaves that open.
_COSTS = {
    "average_cost": (False, False), "total_cost": (True, False), "cost_basis": (True, True), "cost": (False, True),
}  # fmt: skip


def read_costs(table: FileTable, amounts: tuple[str, ...], lines: list[int]) -> tuple[dict[int, Any], list[str]]:
    """For each of these lines its part of `POSITIONS`, with any text in place of a currency's code, and cautions."""
    cautions = [*_passed_over(table, "cost|book ?val", tuple(_COSTS)), *_passed_over(table, r"\bstop", ("stop",))]
    if not (fields := [field for field in POSITIONS_FILE.optional if field in table.labels]):
        return {}, cautions
    # The other amounts help to settle the decimal mark, but their own reading stays as it is.
    table = copy(table)
    table.faults, table.notes = {}, {}
    try:
        numbers = read_numbers(table, [*amounts, *fields], percent=True)
    except BadInputError as error:
        return {}, [f"the costs and stops are not read: {error}"]
    cells = {field: pl.struct(number=numbers[field].abs(), text=table.text(field)) for field in fields}
    rows = table.collect(table.frame.filter(pl.col("line").is_in(lines)).select("line", **cells))
    monies, found, unread = _cost_currencies(table), dict[int, Any](), dict[str, list[str]]()
    in_percent = {one.field for one in table.header.columns for row in table.header.rows if "%" in row.cell(one.at)}
    for row in rows.to_dicts():
        found[row["line"]] = given = dict[str, Any]()
        for field in fields:
            number, text, label = row[field]["number"], row[field]["text"] or "", table.labels[field]
            is_percent, is_number = "%" in text or field in in_percent, number is not None and number < 1e15
            if field == "stop" and is_number and (number < 100 if is_percent else not re.match("[-(]", text)):
                given |= {"stop_percent" if is_percent else "stop": number or None, "stop_currency": f"{text} {label}"}
            elif field == "stop" and text:
                words = "a stop that is no price or percentage is not watched"
                unread.setdefault(words, []).append(f"{text[:30]!r} on line {row['line']}")
            elif is_number and number and not is_percent and "cost" not in given:
                is_total, is_open = _COSTS[field]
                given |= {"cost": number, "is_cost_total": is_total, "cost_heading": label[:30] if is_open else None}
                given["cost_currency"] = f"{text} {label} {monies.get(row['line']) or ''}"
            elif (is_percent or not is_number) and re.search(r"\d", text):
                words = "a cost that cannot be read is left out"
                unread.setdefault(words, []).append(f"{text[:30]!r} on line {row['line']}")
    return found, cautions + [f"{words}: {listed(cells)}" for words, cells in unread.items()]


def _passed_over(table: FileTable, pattern: str, fields: tuple[str, ...]) -> list[str]:
    labels = [repr(one.label[:30]) for one in _named(table, pattern) if not one.field and one.holds != "nothing"]
    # Brokers give several forms of one cost, but a second stop may be the one in force.
    if not labels or table.labels.keys() & fields & _COSTS.keys():
        return []
    advice = f"name it {' or '.join(fields[:2])}, in the file or in --columns"
    advice += ", and write a percentage as 8%" if "%" in "".join(labels) else ""
    return [f"{listed(labels)} is not read: to use it, {advice}"]


def _cost_currencies(table: FileTable) -> dict[int, str | None]:
    columns = _named(table, "(cost|book).*(currency|ccy)")
    if len(columns) > 1:
        columns = [one for one in columns if ("market" in squash(one.label)) == _is_in_market_money(table)]
    cells = (table.sheet.scan().select("line", code=table.sheet.cell(one).cast(pl.String)) for one in columns[:1])
    return {line: code for query in cells for line, code in table.collect(query).rows()}


def _is_in_market_money(table: FileTable) -> bool:
    """Wealthsimple gives a book value both in Canadian dollars and in the market's currency."""
    return "market" in squash(table.labels.get("total_cost", ""))


def _named(table: FileTable, pattern: str) -> list[FileColumn]:
    return [column for column in table.header.columns if re.search(pattern, column.label, re.IGNORECASE)]
