"""How the risk of random books in several currencies compares with what then happened.

    python -m benchmarks.mixed_books HOME [--from DATE] [--days N]

The home needs rates, and stocks of the US, Europe and Asia. Every tenth trading day it draws five stocks from each
region of a book, with equal values, and holds them. `--days 1` joins the markets by daily returns, to compare.
"""

import argparse
import datetime as dt
from functools import cache

import numpy as np
import polars as pl

from regimes.core.portfolio.across import SPANS, joined, markets_of, rate_closes, rate_forecast, rate_name
from regimes.core.portfolio.money import Money
from regimes.core.portfolio.risk import book_risk
from regimes.core.risk.terms import HORIZON, YEAR
from regimes.tasks.queries.published import read_published
from regimes.tasks.warehouse.rates import stored_rates, stored_units

CURRENCY, IS_COIN = pl.col("currency"), pl.col("ticker") == "BTC-USD"
REGIONS = {
    "US": (CURRENCY == "USD") & ~IS_COIN,
    "Europe": CURRENCY.is_in(["EUR", "GBP"]),
    "Asia": CURRENCY.is_in(["JPY", "HKD", "INR"]),
    "Bitcoin": IS_COIN,
}
# The book's currency, and the side of each region's stocks or of cash in a currency.
BOOKS = {
    "US stocks, in USD": ("USD", {"US": 1}),
    "US stocks, in EUR": ("EUR", {"US": 1}),
    "US and Europe, in USD": ("USD", {"US": 1, "Europe": 1}),
    "US and Asia, in EUR": ("EUR", {"US": 1, "Asia": 1}),
    "All three, in JPY": ("JPY", {"US": 1, "Europe": 1, "Asia": 1}),
    "Europe and Bitcoin, in EUR": ("EUR", {"Europe": 1, "Bitcoin": 1}),
    "Long Europe, short US, in USD": ("USD", {"US": -1, "Europe": 1}),
    "Cash in USD, GBP and JPY, in EUR": ("EUR", {"USD": 1, "GBP": 1, "JPY": 1}),
    "Cash in HKD, a peg, in USD": ("USD", {"HKD": 1}),
}
STOCKS = 5
ROWS = """
    SELECT ticker, date, adj_close, volatility_forecast, earnings_effect, var_1d, is_liquid AND doubt IS NULL AS is_fit
    FROM member_snapshots JOIN prices USING (ticker, date) WHERE date >= $first ORDER BY date
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home")
    parser.add_argument("--from", dest="start", type=dt.date.fromisoformat, default=dt.date(2010, 1, 1))
    parser.add_argument("--days", type=int, nargs="+", default=[SPANS[HORIZON]])
    given = parser.parse_args()

    with read_published(given.home) as published:
        db, method = published.db, published.settings
        rates, held_in = (
            stored_rates(db, method),
            {one: unit.currency for one, unit in stored_units(db, method).items()},
        )
        rows = db.frame(ROWS, first=given.start - dt.timedelta(days=400))
        days = db.frame("SELECT date FROM macro_snapshots WHERE date >= $first ORDER BY date", first=given.start)[
            "date"
        ]
    rows = rows.with_columns(currency=pl.col("ticker").replace_strict(held_in))
    by_day, by_ticker = rows.partition_by("date", as_dict=True), rows.partition_by("ticker", as_dict=True)
    wide = rows.pivot("ticker", index="date", values="adj_close").fill_null(strategy="forward", limit=10)
    wide, random = days.to_frame().join(wide, "date", "left", maintain_order="left"), np.random.RandomState(0)

    @cache
    def rate(currency: str, into: str, day: dt.date) -> tuple[pl.DataFrame, dict[str, object]]:
        closes = rate_closes(Money(into, day, rates), [currency])
        return closes, {"ticker": rate_name(currency), "volatility_forecast": rate_forecast(closes, method)}

    @cache
    def worth(currency: str, into: str) -> pl.Series:
        return rates.on(days, currency, into)["rate"]

    print("Book | Days | Cases | Median realised over forecast | Same, of 21-day moves | var_1d exceeded | var_21d")
    for name, (into, sides) in BOOKS.items():
        cases: dict[int, list[tuple[float, ...]]] = {span: [] for span in given.days}
        for at in range(0, len(days) - HORIZON, 10):
            day, ahead = days[at], wide[at : at + HORIZON + 1]
            able = [column.name for column in ahead if not column.null_count()]
            today = by_day[day,].filter("is_fit", pl.col("ticker").is_in(able)).drop_nulls("var_1d").sort("ticker")
            pools = {part: today.filter(REGIONS[part]) for part in sides if part in REGIONS}
            if any(len(pool) < (1 if part == "Bitcoin" else STOCKS) for part, pool in pools.items()):
                continue
            drawn = [
                pools[part][random.permutation(len(pools[part]))[:STOCKS]] if part in pools
                else pl.DataFrame({"ticker": ["cash"], "currency": [part]})
                for part in sides
            ]  # fmt: skip
            weights = np.concatenate(
                [[side / len(sides) / len(part)] * len(part) for part, side in zip(drawn, sides.values(), strict=True)]
            )
            held = pl.concat([today.clear(), *drawn], how="diagonal")
            stocks, foreign = held.drop_nulls("var_1d"), [rate(one, into, day) for one in {*held["currency"]} - {into}]
            closes = pl.concat([rows.clear(), *(by_ticker[one,] for one in stocks["ticker"])])
            closes = closes.filter(pl.col("date").is_between(day - dt.timedelta(days=398), day))[
                "ticker", "date", "adj_close"
            ]
            of_rates = pl.concat([closes.clear(), *(each for each, _ in foreign)])
            markets, closes = markets_of(stocks, closes, of_rates, YEAR), pl.concat([closes, of_rates])
            next_day = joined(markets, closes, YEAR, 1)
            known = {row["ticker"]: row for row in (*stocks.to_dicts(), *(row for _, row in foreign))}
            if len(next_day.tickers) < len(known):
                continue
            factors = pl.DataFrame([known[one] for one in next_day.tickers], stocks.schema)
            pairs = held["ticker", "currency"].rows()
            loadings = np.array(
                [[one in (ticker, rate_name(own)) for one in next_day.tickers] for ticker, own in pairs], float
            )
            prices = np.column_stack(
                [
                    (worth(own, into)[at : at + HORIZON + 1] * (1 if ticker == "cash" else ahead[ticker]))
                    for ticker, own in pairs
                ]
            )
            gains = (prices / prices[0] - 1) @ weights
            for span, found in cases.items():
                matrices = {1: next_day.shrunk, HORIZON: joined(markets, closes, YEAR, span).shrunk}
                risk = book_risk(weights, loadings, factors, matrices)
                moves = np.diff(gains)
                ratios = (np.mean(moves**2), gains[-1] ** 2 / HORIZON) * np.array(YEAR / risk.volatility**2)
                # A day's value at risk is tried on the next five, since one day a case leaves too much to chance.
                found.append((*ratios, np.mean(-moves[:5] > risk.var_1d), -gains[-1] > risk.var_21d))
        for span, found in cases.items():
            daily, monthly, *breaches = np.array(found, float).T
            shown = (f"{each**0.5:.2f}" for each in (np.median(daily), monthly.mean()))
            print(name, span, len(found), *shown, *(f"{each.mean():.1%}" for each in breaches), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
