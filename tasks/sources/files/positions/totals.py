"""Holds a file of positions to its own totals."""

from bisect import bisect
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.portfolio.money import ANY_DOLLAR, Money, is_same_money
from regimes.core.portfolio.tables import AssetKind

_TOLERANCE = 0.01
# A broker's rates are of another hour, and the file may be older than its date.
_CONVERTED_TOLERANCE = 0.05
_IS_CASH = pl.col("kind") == AssetKind.CASH.value


_CODE = pl.coalesce("value_currency", "currency")


@dataclass(frozen=True)
class _Sums:
    """One way to add the rows up, running."""

    values: list[float]
    converted: list[float]
    """Of the sizes of those that took a rate."""

    def agree(self, total: float, first: int = 0, last: int = -1) -> bool:
        slack = abs(total) * _TOLERANCE + (self.converted[last] - self.converted[first]) * _CONVERTED_TOLERANCE
        return abs(self.values[last] - self.values[first] - total) <= max(slack, 0.01)


def check_totals(held: pl.DataFrame, totals: pl.DataFrame, money: Money | None) -> list[str]:
    """`held` are `POSITIONS` with `line` and `is_future`. `totals` are rows of the file, with `is_subtotal`.

    A total is of the whole file or of its own section. It may leave out cash, and what a future controls. One that
    takes a rate which `money` lacks goes unchecked. Returns any cautions.
    """
    held = held.sort("line").with_columns(code=_CODE)
    _refuse_unnamed_total(held)
    # A short row's amount falls under the shares, where it may also be their sum.
    if is_short_row := bool(totals["value"].null_count()) and not held["value"].null_count():
        totals = totals.with_columns(value=pl.coalesce("value", "shares"))
    totals = totals.drop_nulls("value").with_columns(code=_CODE.str.to_uppercase())
    if totals.is_empty() or held["value"].null_count() == len(held):
        return []
    codes = set(held["code"].drop_nulls())
    is_mixed = bool(codes) and not any(all(is_same_money(one, code) for code in codes) for one in codes)
    as_written = _ways(held, dict.fromkeys(codes, 1.0), is_short_row)
    # Sorting a sheet parts the sections from their totals.
    wholes = (max(totals["value"], key=abs), float(totals["value"].sum()))
    if any(sums.agree(total) for sums in as_written[:2] for total in wholes):
        words = "the total adds several currencies as they are: if the values are all in one, name it in their heading"
        return [words] if is_mixed and not totals["code"].count() else []

    readings = {}
    for stated in set(totals["code"]):
        # A total that names no currency may be in any of the rows', or in the book's.
        targets = [stated] if stated else [money.currency if money else "", *sorted(codes)] if is_mixed else []
        rates = [{code: _worth(code, into, money) for code in codes} for into in targets]
        if all(all(each.values()) for each in rates):
            readings[stated] = [sums for each in rates for sums in _ways(held, each)] + as_written
    totals = totals.filter(pl.col("code").is_in(list(readings), nulls_equal=True)) if readings else totals.clear()
    lines = held["line"].to_list()
    ends = [0, *(bisect(lines, line) for line in totals["line"]), len(lines)]
    for at, (line, total, is_subtotal, code) in enumerate(totals["line", "value", "is_subtotal", "code"].rows()):
        start, end, following = ends[at : at + 3]
        spans = [(start, end), (0, end), (0, len(lines)), (end, following)]
        # A section before a subtotal's own may have none, and a converted one may sum several sections again.
        spans += [(first, end) for first in range(start if start < end else 0, end) if is_subtotal]
        if not any(sums.agree(total, *span) for sums in readings[code] for span in spans):
            sums = readings[code][0]
            added = sums.values[end] - sums.values[start] if start < end and len(totals) > 1 else sums.values[-1]
            at_rates = f" {code or money.currency} at the rates of {money.day}" if money and sums.converted[-1] else ""
            raise BadInputError(
                f"the total on line {line} is {total:,.2f}, but its positions add up to {added:,.2f}{at_rates}: "
                "export the whole account again, or correct or remove that line"
            )
    return []


def _worth(code: str, into: str, money: Money | None) -> float | None:
    if ANY_DOLLAR in (code, into) and (is_same_money(code, into) or is_same_money(into, code)):
        return 1
    code, into = (("USD" if one == ANY_DOLLAR else one) for one in (code, into))
    return money.worth(code, into) if money else 1 if code == into else None


def _ways(held: pl.DataFrame, rates: Mapping[str, float | None], with_shares: bool = False) -> list[_Sums]:
    rate = pl.col("code").replace_strict(dict(rates), default=1.0, return_dtype=pl.Float64)
    value, is_future = pl.col("value").fill_null(0) * rate, pl.col("is_future")
    ways = held.select(all=value, a=value * ~is_future, b=value * ~_IS_CASH, c=value * ~_IS_CASH * ~is_future)
    if with_shares:
        ways = ways.hstack(held.select(pl.col("shares").fill_null(0), d=pl.coalesce("shares", "value")))
    is_converted = held.with_columns(is_converted=rate != 1)["is_converted"]
    return [_Sums(*([*accumulate(each, initial=0.0)] for each in (way, way.abs() * is_converted))) for way in ways]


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
