"""Valued holdings as one book: their weights, their shares of its risk, and its totals."""

import datetime as dt
from dataclasses import dataclass

import polars as pl
import polars.selectors as cs

from regimes.core.errors import BadInputError
from regimes.core.portfolio.risk import Correlation, correlation, value_at_risk, volatility_and_shares
from regimes.core.portfolio.tables import IS_LEFT_OUT, IS_MEASURED, PORTFOLIO_SNAPSHOTS, Status
from regimes.core.risk.terms import HORIZON

DECIMALS = 6
# A book whose shorts nearly cancel its longs would otherwise have weights without bound.
_LEAST_NET_SHARE = 0.1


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


@dataclass(frozen=True)
class Book:
    holdings: pl.DataFrame
    """Rows of `portfolio_snapshots`, the largest share of risk first."""
    totals: Totals
    correlation: Correlation
    is_gross: bool
    """Whether the weights are of the longs and shorts added, since the net value is too small to divide by."""


def weigh(
    holdings: pl.DataFrame, closes: pl.DataFrame, day: dt.date, currency: str, bars: int, account: float | None = None
) -> Book:
    """`holdings` come from `valued`. Their weights are shares of `account`, by default their own net value."""
    net, gross = holdings.select(pl.sum("value"), gross=pl.col("value").abs().sum()).row(0)
    is_gross = not account and net < _LEAST_NET_SHARE * gross
    if not (value := account or (gross if is_gross else net)):
        causes = ", ".join(f"{ticker} is {status}" for ticker, status in holdings["ticker", "status"].head(8).rows())
        raise BadInputError(f"no holding has a value in {currency} on {day}: {causes}")
    related = correlation(closes, holdings.filter(IS_MEASURED)["ticker"].to_list(), bars)
    is_unrelated = IS_MEASURED & ~pl.col("ticker").is_in(related.tickers)
    holdings = holdings.with_columns(
        date=pl.lit(day),
        weight=pl.col("value") / value,
        status=pl.when(is_unrelated).then(pl.lit(Status.TOO_YOUNG.value)).otherwise("status"),
    )
    measured = holdings.filter(IS_MEASURED).sort(pl.col("ticker").cast(pl.Enum(related.tickers)))
    risks = (measured["weight"] * measured["volatility_forecast"]).to_numpy()
    volatility, shares = volatility_and_shares(risks, related.shrunk)
    shared = measured.select("ticker", "status", risk_share=pl.Series(shares, dtype=pl.Float64).fill_nan(None))
    holdings = (
        holdings.join(shared, ["ticker", "status"], "left")
        .select(pl.col(column.name).cast(column.dtype) for column in PORTFOLIO_SNAPSHOTS.columns)
        .with_columns(cs.float().round(DECIMALS))
        .sort(-pl.col("risk_share"), -pl.col("weight").abs(), "ticker", nulls_last=True)
    )
    left_out = holdings.filter(IS_LEFT_OUT)
    beta = None if measured["beta"].null_count() else float((measured["weight"] * measured["beta"]).sum())
    figures = (volatility, value_at_risk(volatility, 1), value_at_risk(volatility, HORIZON), beta)
    # With nothing measured, a risk of 0 is true only of a book that is all cash.
    is_known = len(measured) or left_out.is_empty()
    yearly, var_1d, var_21d, beta = (round(x, DECIMALS) if is_known and x is not None else None for x in figures)
    unmeasured = len(left_out), round(float(left_out["weight"].abs().sum()), DECIMALS)
    totals = Totals(day, currency, round(value, 2), yearly, var_1d, var_21d, beta, *unmeasured)
    return Book(holdings, totals, related, is_gross)


def weight_by(holdings: pl.DataFrame, column: str) -> pl.DataFrame:
    """The `weight` and `risk_share` of each regime or sector, with cash and what is not measured apart."""
    name = (
        pl.when(IS_MEASURED)
        .then(pl.col(column).cast(pl.String).fill_null("unknown"))
        .when(IS_LEFT_OUT)
        .then(pl.lit("not measured"))
        .otherwise(pl.lit("cash"))
    )
    sums = (pl.when(pl.col(part).count() > 0).then(pl.sum(part).round(DECIMALS)) for part in ("weight", "risk_share"))
    return holdings.group_by(name.alias(column)).agg(sums).sort(-pl.col("weight").abs(), column, nulls_last=True)
