"""The trades and the equity curve as small tables. Returns are fractions."""

import polars as pl

_CURVES = {"screen": "equity", "SPY": "spy"}
_PERFORMANCE = {
    "account": pl.String,
    "first_date": pl.Date,
    "last_date": pl.Date,
    **dict.fromkeys(("yearly_return", "volatility", "sharpe", "worst_drawdown"), pl.Float64),
}


def beside_spy(curve: pl.DataFrame, spy: pl.DataFrame) -> pl.DataFrame:
    """Adds `spy` from its `adj_close`, scaled to meet the equity on the first day that it has, and the drawdowns."""
    price, equity = pl.col("adj_close"), pl.col("equity")
    rows = curve.join_asof(spy.sort("date"), on="date", tolerance="7d")
    rows = rows.with_columns(spy=price * (equity / price).drop_nulls().first()).drop("adj_close")
    return rows.with_columns(drawdown=_drawdown(equity), spy_drawdown=_drawdown(pl.col("spy"))).fill_nan(None)


def performance(curve: pl.DataFrame) -> pl.DataFrame:
    """The screen and SPY on the days that both have, after the screen on all its days if those are more."""
    shared = curve.drop_nulls("spy")
    parts = [("screen", curve)] * (len(shared) < len(curve)) + [(name, shared) for name in _CURVES]
    rows = [(name, *_figures(days, pl.col(_CURVES[name]))) for name, days in parts if len(days) > 1]
    return pl.DataFrame(rows, _PERFORMANCE, orient="row").fill_nan(None)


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
    """The trades by the year of their signal, beside that year's change in the account and in SPY."""
    year = pl.col("date").dt.year().alias("year")
    growth = {f"{name}_return": (pl.col(name) / pl.col(name).shift()) for name in _CURVES.values()}
    years = curve.select(year, **growth).fill_nan(None).group_by("year")
    changes = years.agg(pl.when(pl.col(name).count() > 0).then(pl.col(name).product() - 1) for name in growth)
    states = by_state(trades.with_columns(year=pl.col("signal_date").dt.year()), "year")
    return (
        states.join(changes, on="year", how="full", coalesce=True)
        .with_columns(pl.col("trades").fill_null(0))
        .sort("year")
    )


def _drawdown(value: pl.Expr) -> pl.Expr:
    return value / value.cum_max() - 1


def _figures(days: pl.DataFrame, value: pl.Expr) -> tuple[object, ...]:
    date, returns = pl.col("date"), value.pct_change().fill_nan(None)
    years = (date.last() - date.first()).dt.total_days() / 365.25
    a_year = (pl.len() - 1) / years
    return days.select(
        first=date.first(),
        last=date.last(),
        growth=(value.last() / value.first()) ** (1 / years) - 1,
        volatility=returns.std() * a_year.sqrt(),
        sharpe=returns.mean() / returns.std() * a_year.sqrt(),
        drawdown=_drawdown(value).min(),
    ).row(0)
