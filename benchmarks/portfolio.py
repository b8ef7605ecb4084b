"""How the risk that `regimes portfolio` gives random books compares with what then happened.

    python -m benchmarks.portfolio HOME [--from DATE]

Every tenth trading day it draws a book of each size from the home's liquid tickers, with equal values, and holds it.
"""

import argparse
import datetime as dt

import numpy as np
import polars as pl

from regimes.core.portfolio.risk import correlation, value_at_risk, volatility_and_shares, with_reports
from regimes.core.risk.terms import HORIZON, YEAR
from regimes.tasks.queries import open_home

BOOKS = {
    "5 long": (5, 0), "20 long": (20, 0), "1 short": (0, 1), "20 short": (0, 20), "13 long, 3 short": (13, 3),
    "10 long, 10 short": (10, 10),
}  # fmt: skip
DRAWS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home")
    parser.add_argument("--from", dest="start", type=dt.date.fromisoformat, default=dt.date(2010, 1, 1))
    given = parser.parse_args()

    rows = open_home(given.home).sql(
        "SELECT ticker, date, adj_close, CASE WHEN is_liquid THEN volatility_forecast END AS forecast, "
        "volatility_forecast, earnings_effect, var_1d "
        "FROM member_snapshots JOIN prices USING (ticker, date) SEMI JOIN macro_snapshots USING (date) ORDER BY date"
    )
    closes, forecasts = (rows.pivot("ticker", index="date", values=name) for name in ("adj_close", "forecast"))
    days, by_day, random = closes["date"], rows.partition_by("date", as_dict=True), np.random.RandomState(0)
    print("Book | Cases | Median of realised over forecast volatility | var_1d exceeded | var_21d exceeded")
    for name, (longs, shorts) in BOOKS.items():
        cases, weights = [], np.repeat([1, -1], [longs, shorts]) / (longs + shorts)
        for at in np.repeat(range(days.search_sorted(given.start), len(days) - HORIZON, 10), DRAWS).tolist():
            ahead, today = closes[at : at + HORIZON + 1], forecasts.drop("date").row(at, named=True)
            able = [ticker for ticker in sorted(today) if today[ticker] and not ahead[ticker].null_count()]
            weight = dict(zip(random.choice(able, len(weights), replace=False).tolist(), weights, strict=True))
            past = closes[max(at - YEAR, 0) : at + 1].unpivot(list(weight), index="date", variable_name="ticker")
            related = correlation(past.rename({"value": "adj_close"}), list(weight), YEAR)
            if not related.tickers:
                continue
            held = np.array([weight[ticker] for ticker in related.tickers])
            own = by_day[days[at],].filter(pl.col("ticker").is_in(related.tickers))
            own = own.sort(pl.col("ticker").cast(pl.Enum(related.tickers)))
            risks = {bars: with_reports(held, own, related.shrunk, bars) for bars in (1, HORIZON)}
            volatility = volatility_and_shares(held * risks[HORIZON][0], risks[HORIZON][1])[0]
            prices = ahead.select(related.tickers).to_numpy()
            gains = (prices / prices[0] - 1) @ held
            ratio = np.mean(np.diff(gains) ** 2) * YEAR / volatility**2
            limits = {bars: value_at_risk(held, *risk, bars) for bars, risk in risks.items()}
            cases.append((ratio, *(float(-gains[bars] > limit) for bars, limit in limits.items())))
        ratios, *breaches = np.array(cases).T
        ratio, (daily, monthly) = np.median(ratios), np.mean(breaches, axis=1)
        print(f"{name} | {len(cases):,} | {ratio**0.5:.2f} | {daily:.1%} | {monthly:.1%}")


if __name__ == "__main__":
    main()
