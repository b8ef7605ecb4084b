"""The statistics of an account, whether a screen's, the exposure rule's or SPY's. Cash earns nothing."""

import polars as pl

# A table of accounts has these, beside the name of each.
STATISTICS = {
    **dict.fromkeys(("first_date", "last_date"), pl.Date),
    **dict.fromkeys(("yearly_return", "volatility", "sharpe", "worst_drawdown"), pl.Float64),
}


def drawdown(worth: pl.Expr) -> pl.Expr:
    return worth / worth.cum_max() - 1


def statistics(days: pl.Series, worths: pl.Series, years: float) -> dict[str, object]:
    """From what it was worth at the start, and then at each close. The `days` count as so many `years`."""
    worth, returns = pl.lit(worths), pl.lit(worths.pct_change().fill_nan(None))
    to_a_year = ((len(worths) - 1) / years) ** 0.5
    figures = pl.select(
        yearly_return=(worth.last() / worth.first()) ** (1 / years) - 1,
        volatility=returns.std() * to_a_year,
        sharpe=returns.mean() / returns.std() * to_a_year,
        worst_drawdown=drawdown(worth).min(),
    )
    return {"first_date": days[0], "last_date": days[-1]} | figures.fill_nan(None).row(0, named=True)
