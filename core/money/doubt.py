"""Rates that may be a slip. Only the user can tell one from a devaluation, so it is used, and named wherever it is."""

import datetime as dt
import math
from collections.abc import Iterable, Mapping

import polars as pl

from regimes.core.currencies import COINS
from regimes.core.findings import Finding, Kind
from regimes.core.money.rates import OLDEST_DAYS, Rates

FAR = 0.05
_FAR_FOR_A_COIN = 0.25
_WEEK = 7
LOOKS_BACK = dt.timedelta(days=2 * OLDEST_DAYS + _WEEK)


def doubtful_rates(rates: Rates, day: dt.date, into: str, used_by: Mapping[str, Iterable[str]]) -> list[Finding]:
    """`used_by` has, for each currency, the tickers that take its rate."""
    findings = []
    for currency in sorted(used_by.keys() - {into}):
        rate, dated, _ = rates.on(pl.Series([day]), currency, into).row(0)
        if rate and (other := _at_odds(rates, rate, dated, currency, into)):
            values = {"currency": currency, "home": into, "rate": rate, "other": other}
            names = tuple(used_by[currency])
            findings.append(Finding(Kind.RATE_IN_DOUBT, names, dated, values=values, case=None if names else "book"))
    return findings


def _at_odds(rates: Rates, rate: float, dated: dt.date, currency: str, into: str) -> float | None:
    """What other pairs give for the same day, or else the middle of the week before, if `rate` is far from it."""
    far = math.log1p(_FAR_FOR_A_COIN if {currency, into} & COINS else FAR)
    others = [(other, far) for other in rates.by_every_way(dated, currency, into)]
    week = pl.Series([dated - dt.timedelta(days=back) for back in range(1, _WEEK + 1)])
    if len(before := Rates(rates.rows).on(week, currency, into).drop_nulls().sort("rate")):
        usual, then, _ = before.row(len(before) // 2)
        # A table of month ends moves further from one rate to the next.
        others.append((usual, far * math.sqrt(max(1, (dated - then).days / _WEEK))))
    return next((other for other, most in others if abs(math.log(rate / other)) > most), None)
