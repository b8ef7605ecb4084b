"""The trades and the equity curve as small tables. Returns are fractions."""

import datetime as dt

import polars as pl

from regimes.core.calendars import CALENDAR_YEAR
from regimes.core.evidence.accounts import STATISTICS, drawdown, statistics

_CURVES = ("equity", "benchmark")
_YEAR = dt.timedelta(days=CALENDAR_YEAR)


def beside_benchmark(curve: pl.DataFrame, closes: pl.DataFrame) -> pl.DataFrame:
    """Adds `benchmark` from its `adj_close`, scaled to meet the equity on its first day, and the drawdowns."""
    price, equity = pl.col("adj_close"), pl.col("equity")
    rows = curve.join_asof(closes.sort("date"), on="date", tolerance="7d")
    rows = rows.with_columns(benchmark=price * (equity / price).drop_nulls().first()).drop("adj_close")
    return rows.with_columns(drawdown=drawdown(equity), benchmark_drawdown=drawdown(pl.col("benchmark"))).fill_nan(None)


def performance(curve: pl.DataFrame, benchmark: str) -> pl.DataFrame:
    """The screen and the benchmark on the days that both have, after the screen on all its days if those are more."""
    shared = curve.drop_nulls("benchmark")
    parts = [("screen", shared, "equity"), (benchmark, shared, "benchmark")]
    rows = [
        {"account": name} | statistics(days["date"], days[worth], (days["date"][-1] - days["date"][0]) / _YEAR)
        for name, days, worth in ([("screen", curve, "equity"), *parts] if len(shared) < len(curve) else parts)
        if len(days) > 1
    ]
    return pl.DataFrame(rows, {"account": pl.String, **STATISTICS})


def by_state(trades: pl.DataFrame, state: str) -> pl.DataFrame:
    """Closed trades, by the value of one of their columns."""
    gain, baseline = pl.col("net_return"), pl.col("baseline_return")
    return (
        trades.group_by(state)
        .agg(
            trades=pl.len(),
            win_share=(gain > 0).mean(),
            median_return=gain.median(),
            mean_return=gain.mean(),
            baseline_return=baseline.mean(),
            excess=(gain - baseline).mean(),
        )
        .sort(state, nulls_last=True)
    )


def by_year(trades: pl.DataFrame, curve: pl.DataFrame) -> pl.DataFrame:
    """The trades by the year of their signal, beside that year's change in the account and in the benchmark."""
    year = pl.col("date").dt.year().alias("year")
    growth = {f"{name}_return": (pl.col(name) / pl.col(name).shift()) for name in _CURVES}
    years = curve.select(year, **growth).fill_nan(None).group_by("year")
    changes = years.agg(pl.when(pl.col(name).count() > 0).then(pl.col(name).product() - 1) for name in growth)
    states = by_state(trades.with_columns(year=pl.col("signal_date").dt.year()), "year")
    return (
        states.join(changes, on="year", how="full", coalesce=True)
        .with_columns(pl.col("trades").fill_null(0))
        .sort("year")
    )
