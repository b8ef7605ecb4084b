"""Valued holdings as one book: their weights, their shares of its risk, and its totals."""

import datetime as dt
from dataclasses import dataclass

import numpy as np
import polars as pl
import polars.selectors as cs

from regimes.core.errors import BadInputError
from regimes.core.method import Method
from regimes.core.money.units import quoted_unit
from regimes.core.portfolio.across import SPANS, joined, markets_of, rate_closes, rate_forecast, rate_name, weekly_beta
from regimes.core.portfolio.money import Money
from regimes.core.portfolio.risk import Correlation, book_risk, mean_of_pairs, shared_year
from regimes.core.portfolio.tables import IS_CASH, IS_LEFT_OUT, IS_MEASURED, PORTFOLIO_SNAPSHOTS, HoldingStatus
from regimes.core.risk.terms import HORIZON

BOOK_DECIMALS = 6
# A book whose shorts nearly cancel its longs would otherwise have weights without bound.
_LEAST_NET_SHARE = 0.1
# Added to the longs and shorts, a margin loan would dilute their risk.
_IS_DEBT = IS_CASH & (pl.col("value") < 0)
_KEY = ["ticker", "status", "currency"]
_CURRENCY_COLUMNS = ("currency", "quoted_in", "rate", "rate_date", "is_rate_stale", "currency_risk_share")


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
    benchmark: str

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
    """Over the longer horizon, of the measured holdings and the rates."""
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
    holdings: pl.DataFrame, closes: pl.DataFrame, money: Money, method: Method, bars: int, account: float | None = None
) -> Book:
    """`holdings` come from `with_gains`. Their weights are shares of `account`, by default their own net value.

    `closes` are theirs and the benchmark's.
    """
    day, currency, net = money.day, money.currency, account or float(holdings["value"].sum())
    if not (value := account or _base(holdings, net)):
        own = pl.format("in {}, which has no rate", "currency")
        causes = holdings.select("ticker", pl.when(pl.col("rate").is_null()).then(own).otherwise("status")).head(8)
        said = ", ".join(f"{ticker} is {cause}" for ticker, cause in causes.rows())
        raise BadInputError(f"no holding has a value in {currency} on {day}: {said}")
    holdings, closes, related = relate(holdings, closes, money, bars)
    holdings = holdings.with_columns(date=pl.lit(day), weight=pl.col("value") / value)
    # The figures are those of the book without what cannot be measured, which would otherwise count as not moving.
    part, left_out = holdings.remove(IS_LEFT_OUT), holdings.filter(IS_LEFT_OUT)
    apart = float(left_out["value"].sum())
    part_value = _base(part, net - apart) if apart else value
    has_rate = pl.col("currency") != currency
    measured = part.filter(IS_MEASURED | has_rate)
    weights = measured["value"].to_numpy() / (part_value or 1)
    factors = _factors(measured, closes, related[HORIZON].tickers, method, bars)
    names = factors["ticker"].to_numpy()
    of_rates = np.array([rate_name(own) for own in measured["currency"]], dtype=object)[:, None] == names
    loadings = (of_rates | (measured["ticker"].to_numpy()[:, None] == names)).astype(float)
    year = shared_year(closes.join(measured, "ticker", "semi"), method.regime)
    risk = book_risk(weights, loadings, factors, {horizon: each.shrunk for horizon, each in related.items()}, year)
    shared = measured.select(
        *_KEY,
        risk_share=pl.Series(risk.shares, nan_to_null=True),
        currency_risk_share=pl.when(has_rate).then(pl.Series((risk.parts * of_rates).sum(axis=1), nan_to_null=True)),
    ).join(factors.select("ticker", own_beta="beta"), "ticker", "left")
    holdings = (
        holdings.join(shared, _KEY, "left")
        .with_columns(beta=pl.coalesce("own_beta", "beta"))
        .select(pl.col(column.name).cast(column.dtype) for column in PORTFOLIO_SNAPSHOTS.columns)
        .with_columns(cs.float().exclude("rate").round(BOOK_DECIMALS), pl.col("rate").round_sig_figs(10))
        .pipe(by_risk)
    )
    beta = None if factors["beta"].null_count() else float(weights @ loadings @ factors["beta"].to_numpy())
    figures = (risk.volatility, risk.var_1d, risk.var_21d, beta)
    # With nothing measured, a risk of 0 is true only of a book that is all cash.
    is_known = len(measured) or left_out.is_empty()
    yearly, var_1d, var_21d, beta = (round(x, BOOK_DECIMALS) if is_known and x is not None else None for x in figures)
    unmeasured = round(float(left_out["weight"].abs().sum()), BOOK_DECIMALS)
    share = round(
        1 - unmeasured / max(float(holdings.remove(_IS_DEBT)["weight"].abs().sum()), unmeasured, 1), BOOK_DECIMALS
    )
    totals = Totals(
        day, currency, round(value, 2), yearly, var_1d, var_21d, beta, len(left_out), unmeasured,
        round(part_value, 2), share, method.market.benchmark,
    )  # fmt: skip
    return Book(holdings, totals, related[HORIZON], is_gross=value != net)


def relate(
    holdings: pl.DataFrame, closes: pl.DataFrame, money: Money, bars: int
) -> tuple[pl.DataFrame, pl.DataFrame, dict[int, Correlation]]:
    """The holdings with the `status` that their history allows, the closes and rates, and correlations by horizon."""
    rates = rate_closes(money, holdings.remove(IS_LEFT_OUT)["currency"])
    usable = [
        own for own in holdings["currency"].unique() if own == money.currency or rate_name(own) in rates["ticker"]
    ]
    lacks_rates = ~IS_LEFT_OUT & ~pl.col("currency").is_in(usable)
    markets = markets_of(holdings.filter(IS_MEASURED, ~lacks_rates), closes, rates, bars)
    closes = pl.concat([closes, rates])
    related = {horizon: joined(markets, closes, bars, span) for horizon, span in SPANS.items()}
    status = (
        pl.when(lacks_rates)
        .then(pl.lit(HoldingStatus.OTHER_CURRENCY.value))
        .when(IS_MEASURED, ~pl.col("ticker").is_in(related[HORIZON].tickers))
        .then(pl.lit(HoldingStatus.TOO_YOUNG.value))
        .otherwise("status")
    )
    return holdings.with_columns(status=status), closes, related


def _factors(measured: pl.DataFrame, closes: pl.DataFrame, names: list[str], method: Method, bars: int) -> pl.DataFrame:
    """For each of `names`, a ticker or a rate, its `beta` and what `with_reports` reads."""
    market, own = method.market, measured.rows_by_key("ticker", named=True, unique=True)
    with_benchmark = quoted_unit(market.benchmark, market.exchange, None, market.currency).currency
    rows = []
    for name in names:
        row = own.get(name) or {"volatility_forecast": rate_forecast(closes.filter(ticker=name), method)}
        if name not in own or (row["currency"] != with_benchmark and row["beta"] is not None):
            row = row | {"beta": weekly_beta(closes, name, market.benchmark, bars)}
        rows.append(row | {"ticker": name})
    figures = ("volatility_forecast", "earnings_effect", "var_1d", "beta")
    return pl.DataFrame(rows, {"ticker": pl.String, **dict.fromkeys(figures, pl.Float64)})


def by_risk(holdings: pl.DataFrame) -> pl.DataFrame:
    return holdings.sort(-pl.col("risk_share"), -pl.col("weight").abs(), "ticker", nulls_last=True)


def is_foreign(holdings: pl.DataFrame, currency: str) -> bool:
    """Whether any of them is in another currency."""
    return (holdings["currency"] != currency).any()


def filled_columns(holdings: pl.DataFrame, currency: str) -> pl.DataFrame:
    """Without the columns of costs, stops and currencies that the book gives no ground for."""
    groups = (("cost", "gain", "gain_value"), ("stop", "to_stop"), ("further_stops",), ("unsure_split",))
    empty = [name for group in groups if holdings[group[0]].is_null().all() for name in group]
    is_own = not is_foreign(holdings, currency) and not (holdings["quoted_in"] != currency).any()
    return holdings.drop(*empty, *_CURRENCY_COLUMNS * is_own)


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
    by_name = holdings.group_by(name.alias(column)).agg(_sums("weight", "risk_share"))
    return by_name.sort(-pl.col("weight").abs(), column, nulls_last=True)


def weight_by_currency(holdings: pl.DataFrame) -> pl.DataFrame:
    """What is held in each currency, with cash, its part of the risk, and how much of that is the rate's."""
    sums, rate = _sums("weight", "risk_share", "currency_risk_share"), pl.first("rate", "rate_date")
    by_currency = holdings.drop_nulls("currency").group_by("currency").agg(*sums, rate)
    return by_currency.sort(-pl.col("weight").abs(), "currency", nulls_last=True)


def _sums(*columns: str) -> list[pl.Expr]:
    return [pl.when(pl.col(name).count() > 0).then(pl.sum(name).round(BOOK_DECIMALS)) for name in columns]


def moving_as_one(book: Book, lowest: float) -> tuple[CorrelatedGroup, ...]:
    """Each group whose members' mean correlation is `lowest` or more, the largest share of risk first."""
    from scipy.cluster.hierarchy import fcluster, linkage

    names, groups = np.array(book.correlation.tickers), []
    is_held = np.isin(names, book.holdings["ticker"].to_list())
    tickers, observed = names[is_held], book.correlation.observed[np.ix_(is_held, is_held)]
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
