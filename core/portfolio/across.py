"""A book across currencies: each is one more position, and markets with different hours are joined by weeks."""

import datetime as dt
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from regimes.core.calendars import FOREX, IS_WEEKEND
from regimes.core.errors import TooFewBarsError
from regimes.core.method import Method
from regimes.core.portfolio.money import Money
from regimes.core.portfolio.risk import FEWEST_SHARED_RETURNS, Correlation, correlation, standardised
from regimes.core.risk.forecast import newest_drivers
from regimes.core.risk.terms import FEWEST_RETURNS, HORIZON, WEEK
from regimes.core.schemas import MARKED_BARS, Floats

SPANS = {1: 1, HORIZON: WEEK}
"""For a horizon, the days in a return. Tokyo follows New York a day later, which a month holds and a day does not."""

CLOSES = pl.Schema({"ticker": pl.String(), "date": pl.Date(), "adj_close": pl.Float64()})
_RATE_HISTORY = dt.timedelta(days=2000)
# A table of weeks' or months' ends gives values, but read as days it would give several times the risk.
_LONGEST_GAP, _LONGEST_MEAN_GAP = dt.timedelta(days=14), dt.timedelta(days=2)


def rate_name(currency: str) -> str:
    return f"(rate of {currency})"


def rate_closes(money: Money, currencies: Iterable[str]) -> pl.DataFrame:
    """`CLOSES` of the currencies that have enough daily rates, by the rates' own dates."""
    days, day = pl.date_range(money.day - _RATE_HISTORY, money.day, eager=True), pl.col("date")
    found = [CLOSES.to_frame()]
    for currency in sorted(set(currencies) - {money.currency}):
        known = money.rates.on(days, currency, money.currency).drop_nulls()
        rows = known.select(ticker=pl.lit(rate_name(currency)), date="rate_date", adj_close="rate")
        run = (day.diff() > _LONGEST_GAP).fill_null(False).cum_sum()
        rows = rows.unique("date", keep="first", maintain_order=True).filter(run == run.max())
        dates = rows["date"].tail(FEWEST_RETURNS + 1)
        if len(dates) > FEWEST_RETURNS and dates[-1] - dates[0] <= FEWEST_RETURNS * _LONGEST_MEAN_GAP:
            found.append(rows)
    return pl.concat(found)


def rate_forecast(closes: pl.DataFrame, method: Method) -> float:
    """The forecast that a ticker with these closes would have. A devaluation is no split, so nothing is adjusted."""
    bars = pl.concat([MARKED_BARS.to_frame(), closes], how="diagonal")
    bars = bars.with_columns(**dict.fromkeys(("open", "high", "low", "close"), pl.col("adj_close")))
    if (drivers := newest_drivers(bars, method, {}, {closes["ticker"][0]: FOREX})) is None:
        raise TooFewBarsError(f"{closes['ticker'][0]} has too few days for a forecast")
    return drivers.volatility_forecast


def markets_of(holdings: pl.DataFrame, closes: pl.DataFrame, rates: pl.DataFrame, bars: int) -> list[Correlation]:
    """The correlations within each currency's holdings, as if they were the whole book, and last among the `rates`."""
    by_currency = holdings.group_by("currency").agg("ticker").sort("currency")["ticker"].to_list()
    markets = [correlation(closes, tickers, bars) for tickers in by_currency]
    # Rates have no common level to shrink towards: two are the same by a peg, and a third is unrelated.
    among_rates = correlation(rates, rates["ticker"].unique().to_list(), bars)
    unshrunk = among_rates.observed.copy()
    np.fill_diagonal(unshrunk, 1)
    return [market for market in (*markets, replace(among_rates, shrunk=unshrunk)) if market.tickers]


def joined(markets: Sequence[Correlation], closes: pl.DataFrame, bars: int, span: int) -> Correlation:
    """Each market keeps its own correlations, so a first foreign share changes a book's risk only by its own.

    Those between markets are of overlapping returns over `span` weekdays.
    """
    if len(markets) < 2:
        return markets[0] if markets else correlation(closes, [], bars)
    tickers = [ticker for market in markets for ticker in market.tickers]
    returns = standardised(_returns(closes, tickers, bars, span))
    observed, recolour = returns.T @ returns / len(returns), np.zeros((len(tickers), len(tickers)))
    ends = np.cumsum([len(market.tickers) for market in markets])
    blocks = [(market, (slice(end - len(market.tickers), end),) * 2) for market, end in zip(markets, ends, strict=True)]
    # Blocks that were simply pasted in could give a hedged book a negative variance.
    for market, block in blocks:
        recolour[block] = _power(market.shrunk, 0.5) @ _power(observed[block], -0.5)
    shrunk = recolour @ observed @ recolour.T
    for market, block in blocks:
        observed[block], shrunk[block] = market.observed, market.shrunk
    return Correlation(tickers, observed, shrunk, min(market.bars for market in markets))


def weekly_beta(closes: pl.DataFrame, ticker: str, benchmark: str, bars: int) -> float | None:
    """A day's returns hide much of the beta of what closes at another hour than the benchmark."""
    if benchmark not in closes["ticker"]:
        return None
    returns = _returns(closes, [ticker, benchmark], bars, WEEK)
    if len(returns) < FEWEST_SHARED_RETURNS or not returns[:, 1].std():
        return None
    covariance = np.cov(returns.T)
    return float(covariance[0, 1] / covariance[1, 1])


def _returns(closes: pl.DataFrame, tickers: list[str], bars: int, span: int) -> Floats:
    """In logs. On a market's own holiday its last close stands."""
    wide = closes.filter(pl.col("ticker").is_in(tickers)).pivot("ticker", index="date", values="adj_close").sort("date")
    wide = wide.fill_null(strategy="forward").remove(IS_WEEKEND).drop_nulls().tail(bars + 1)
    logs = np.log(np.column_stack([wide[ticker].to_numpy() for ticker in tickers]))
    returns: Floats = logs[span:] - logs[:-span]
    return returns


def _power(matrix: Floats, power: float) -> Floats:
    """Directions without variance, as of a fixed peg, stay without."""
    values, vectors = np.linalg.eigh(matrix)
    is_kept = values > 1e-9
    result: Floats = (vectors[:, is_kept] * values[is_kept] ** power) @ vectors[:, is_kept].T
    return result
