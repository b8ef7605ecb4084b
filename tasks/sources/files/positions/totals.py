"""Holds a file of positions to its own totals."""

import math
from bisect import bisect
from itertools import accumulate

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.portfolio.currencies import is_same_money
from regimes.core.portfolio.tables import AssetKind

_TOLERANCE = 0.01
_IS_CASH = pl.col("kind") == AssetKind.CASH.value


def check_totals(held: pl.DataFrame, totals: pl.DataFrame) -> None:
    """`held` are `POSITIONS` with `line` and `is_future`. `totals` are rows of the file, with `is_subtotal`.

    A total is of the whole file or of its own section. It may leave out cash, and what a future controls.
    """
    held = held.sort("line")
    _refuse_unnamed_total(held)
    # A short row's amount falls under the shares, where it may also be their sum.
    if is_short_row := bool(totals["value"].null_count()) and not held["value"].null_count():
        totals = totals.with_columns(value=pl.coalesce("value", "shares"))
    totals = totals.drop_nulls("value")
    # A total of several currencies, or in another, rests on rates that are not known here.
    codes = {*held.select(pl.coalesce("value_currency", "currency")).to_series().drop_nulls()}
    money = [one for one in codes if all(is_same_money(one, code) for code in codes)]
    totals = totals.remove(~pl.col("currency").str.to_uppercase().is_in(money) & bool(codes))
    if (codes and not money) or totals.is_empty() or held["value"].null_count() == len(held):
        return
    value, is_future = pl.col("value").fill_null(0), pl.col("is_future")
    ways = held.select(all=value, a=value * ~is_future, b=value * ~_IS_CASH, c=value * ~_IS_CASH * ~is_future)
    if is_short_row:
        ways = ways.hstack(held.select(pl.col("shares").fill_null(0), d=pl.coalesce("shares", "value")))
    running = [list(accumulate(way, initial=0.0)) for way in ways]
    # Sorting a sheet parts the sections from their totals.
    wholes = (max(totals["value"], key=abs), float(totals["value"].sum()))
    if any(_agree(sums[-1], total) for sums in running[:2] for total in wholes):
        return
    lines = held["line"].to_list()
    ends = [0, *(bisect(lines, line) for line in totals["line"]), len(lines)]
    for at, (line, total, is_subtotal) in enumerate(totals["line", "value", "is_subtotal"].rows()):
        start, end, following = ends[at : at + 3]
        spans = [(start, end), (0, end), (0, len(lines)), (end, following)]
        # A section before a subtotal's own may have none.
        spans += [(first, end) for first in range(start, end) if is_subtotal]
        if not any(_agree(sums[last] - sums[first], total) for sums in running for first, last in spans):
            added = running[0][end] - running[0][start] if start < end and len(totals) > 1 else running[0][-1]
            raise BadInputError(
                f"the total on line {line} is {total:,.2f}, but its positions add up to {added:,.2f}: "
                "export the whole account again, or correct or remove that line"
            )


def _refuse_unnamed_total(held: pl.DataFrame) -> None:
    """`Equities` or `Balance`, with no shares and the very sum of the holdings next to it, would count them twice."""
    rows = held.with_columns(is_bare=pl.col("shares").is_null() & ~_IS_CASH, cash=pl.col("value") * _IS_CASH)
    rows = rows.with_columns(run=pl.col("is_bare").cum_sum())
    runs = rows.remove("is_bare").group_by("run").agg(pl.sum("value", "cash"), count=pl.count("shares"))
    sums = {run: (value, value - cash) for run, value, cash, _ in runs.filter(pl.col("count") > 0).rows()}
    for line, ticker, value, run in rows.filter("is_bare")["line", "ticker", "value", "run"].rows():
        if value and any(abs(value - added) < 0.015 for added in (*sums.get(run - 1, ()), *sums.get(run, ()))):
            raise BadInputError(
                f"line {line} ({ticker}) has the sum of the rows next to it: name it Total, or give its shares"
            )


def _agree(added: float, total: float) -> bool:
    return math.isclose(added, total, rel_tol=0, abs_tol=max(abs(total) * _TOLERANCE, 0.01))
