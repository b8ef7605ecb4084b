"""Valued holdings as one book: their weights, their shares of its risk, and its totals."""

import datetime as dt
from dataclasses import dataclass

import numpy as np
import polars as pl
import polars.selectors as cs

from regimes.core.errors import BadInputError
from regimes.core.portfolio.risk import (
    Correlation,
    correlation,
    mean_of_pairs,
    value_at_risk,
    volatility_and_shares,
    with_reports,
)
from regimes.core.portfolio.tables import IS_LEFT_OUT, IS_MEASURED, PORTFOLIO_SNAPSHOTS, HoldingStatus
from regimes.core.risk.terms import HORIZON

BOOK_DECIMALS = 6
# A book whose shorts nearly cancel its longs would otherwise have weights without bound.
_LEAST_NET_SHARE = 0.1
# Added to the longs and shorts, a margin loan would dilute their risk.
_IS_DEBT = (pl.col("status") == HoldingStatus.CASH.value) & (pl.col("value") < 0)


@dataclass(frozen=True)
class Totals:
    """A row of `portfolio_totals`."""

    date: dt.date
    currency: str
    value: float
    volatility: float | None
    var_1d: float | None
    var_21d: float | None
    beta: float | None
    unmeasured: int
    unmeasured_weight: float
    measured_value: float
    """What the volatility, the values at risk and the beta are fractions of."""
    measured_share: float

    def part(self) -> str:
        """What the figures describe, in words."""
        share = f"{self.measured_share:.0%} of {'the book' if self.measured_share < 1 else 'what has a known value'}"
        return f"the measured {self.measured_value:,.0f} {self.currency}, {share}"

    def risk(self) -> str:
        if self.volatility is None or self.var_1d is None or self.var_21d is None:
            return "Not known: no holding can be measured."
        day, month = (f"{loss:.1%} ({loss * self.measured_value:,.0f})" for loss in (self.var_1d, self.var_21d))
        part = f", for {self.part()}" if self.unmeasured else ""
        return f"Volatility {self.volatility:.1%}, 95% value at risk {day} in a day and {month} in 21 days{part}."


@dataclass(frozen=True)
class Book:
    holdings: pl.DataFrame
    """Rows of `portfolio_snapshots`, the largest share of risk first."""
    totals: Totals
    correlation: Correlation
    is_gross: bool
    """Whether the weights are of the longs and shorts added, since the net value is too small to divide by."""


@dataclass(frozen=True)
class CorrelatedGroup:
    tickers: tuple[str, ...]
    correlation: float
    weight: float
    risk_share: float

    def sentence(self) -> str:
        shares = f"{self.weight:.0%} of the book and {self.risk_share:.0%} of its risk"
        return f"{', '.join(self.tickers)} move as one (correlation {self.correlation:.2f}): {shares}."


def weigh(
    holdings: pl.DataFrame, closes: pl.DataFrame, day: dt.date, currency: str, bars: int, account: float | None = None
) -> Book:
    """`holdings` come from `with_gains`. Their weights are shares of `account`, by default their own net value."""
    net = account or float(holdings["value"].sum())
    if not (value := account or _base(holdings, net)):
        causes = ", ".join(f"{ticker} is {status}" for ticker, status in holdings["ticker", "status"].head(8).rows())
        raise BadInputError(f"no holding has a value in {currency} on {day}: {causes}")
    related = correlation(closes, holdings.filter(IS_MEASURED)["ticker"].to_list(), bars)
    is_unrelated = IS_MEASURED & ~pl.col("ticker").is_in(related.tickers)
    holdings = holdings.with_columns(
        date=pl.lit(day),
        weight=pl.col("value") / value,
        status=pl.when(is_unrelated).then(pl.lit(HoldingStatus.TOO_YOUNG.value)).otherwise("status"),
    )
    # The figures are those of the book without what cannot be measured, which would otherwise count as not moving.
    part, left_out = holdings.remove(IS_LEFT_OUT), holdings.filter(IS_LEFT_OUT)
    apart = float(left_out["value"].sum())
    part_value = _base(part, net - apart) if apart else value
    measured = part.filter(IS_MEASURED).sort(pl.col("ticker").cast(pl.Enum(related.tickers)))
    weights = measured["value"].to_numpy() / (part_value or 1)
    risks = {bars: with_reports(weights, measured, related.shrunk, bars) for bars in (1, HORIZON)}
    forecasts, matrix = risks[HORIZON]
    volatility, shares = volatility_and_shares(weights * forecasts, matrix)
    shared = measured.select("ticker", "status", risk_share=pl.Series(shares, dtype=pl.Float64).fill_nan(None))
    holdings = (
        holdings.join(shared, ["ticker", "status"], "left")
        .select(pl.col(column.name).cast(column.dtype) for column in PORTFOLIO_SNAPSHOTS.columns)
        .with_columns(cs.float().round(BOOK_DECIMALS))
        .pipe(by_risk)
    )
    beta = None if measured["beta"].null_count() else float(weights @ measured["beta"].to_numpy())
    figures = (volatility, *(value_at_risk(weights, *risk, bars) for bars, risk in risks.items()), beta)
    # With nothing measured, a risk of 0 is true only of a book that is all cash.
    is_known = len(measured) or left_out.is_empty()
    yearly, var_1d, var_21d, beta = (round(x, BOOK_DECIMALS) if is_known and x is not None else None for x in figures)
    unmeasured = round(float(left_out["weight"].abs().sum()), BOOK_DECIMALS)
    share = round(
        1 - unmeasured / max(float(holdings.remove(_IS_DEBT)["weight"].abs().sum()), unmeasured, 1), BOOK_DECIMALS
    )
    totals = Totals(
        day, currency, round(value, 2), yearly, var_1d, var_21d, beta, len(left_out), unmeasured,
        round(part_value, 2), share,
    )  # fmt: skip
    return Book(holdings, totals, related, is_gross=value != net)


def by_risk(holdings: pl.DataFrame) -> pl.DataFrame:
    return holdings.sort(-pl.col("risk_share"), -pl.col("weight").abs(), "ticker", nulls_last=True)


def filled_costs(holdings: pl.DataFrame) -> pl.DataFrame:
    """Without the columns of costs and stops that the file gives no ground for."""
    groups = (("cost", "gain", "gain_value"), ("stop", "to_stop"), ("further_stops",), ("unsure_split",))
    return holdings.drop(name for group in groups if holdings[group[0]].is_null().all() for name in group)


def _base(holdings: pl.DataFrame, net: float) -> float:
    gross = float(holdings["value"].abs().sum())
    return (float(holdings.remove(_IS_DEBT)["value"].abs().sum()) or gross) if net < _LEAST_NET_SHARE * gross else net


def weight_by(holdings: pl.DataFrame, column: str) -> pl.DataFrame:
    """The `weight` and `risk_share` of each regime or sector, with cash and what is not measured apart."""
    name = (
        pl.when(IS_MEASURED)
        .then(pl.col(column).cast(pl.String).fill_null("unknown"))
        .when(IS_LEFT_OUT)
        .then(pl.lit("not measured"))
        .otherwise(pl.lit("cash"))
    )
    sums = (
        pl.when(pl.col(part).count() > 0).then(pl.sum(part).round(BOOK_DECIMALS)) for part in ("weight", "risk_share")
    )
    return holdings.group_by(name.alias(column)).agg(sums).sort(-pl.col("weight").abs(), column, nulls_last=True)


def moving_as_one(book: Book, lowest: float) -> tuple[CorrelatedGroup, ...]:
    """Each group whose members' mean correlation is `lowest` or more, the largest share of risk first."""
    from scipy.cluster.hierarchy import fcluster, linkage

    tickers, observed, groups = np.array(book.correlation.tickers), book.correlation.observed, []
    if len(tickers) < 2:
        return ()
    distances = np.maximum(1 - observed[np.triu_indices(len(tickers), 1)], 0)
    numbers = fcluster(linkage(distances, "average"), 1 - lowest, "distance")
    for number in np.flatnonzero(np.bincount(numbers) > 1):
        is_in = numbers == number
        members = book.holdings.drop_nulls("risk_share").filter(pl.col("ticker").is_in(tickers[is_in].tolist()))
        mean = round(mean_of_pairs(observed[np.ix_(is_in, is_in)]), BOOK_DECIMALS)
        shares = members.select(pl.sum("weight", "risk_share").round(BOOK_DECIMALS)).row(0)
        groups.append(CorrelatedGroup(tuple(members["ticker"]), mean, *shares))
    return tuple(sorted(groups, key=lambda group: -group.risk_share))
