"""An account's record, whether it trades a screen, follows the exposure rule or holds an index. Cash earns nothing."""

import polars as pl

from regimes.core.risk.terms import YEAR

RULE, ALWAYS = "market_exposure", "buy and hold"
_AVERAGE_BARS = 200
# A table of accounts has these, beside the name of each.
STATISTICS = {
    **dict.fromkeys(("first_date", "last_date"), pl.Date),
    **dict.fromkeys(("yearly_return", "volatility", "sharpe", "worst_drawdown"), pl.Float64),
}
_RECORD = {"rule": pl.String, **STATISTICS, "mean_held": pl.Float64, "trades_a_year": pl.Float64}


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


def exposure_record(index: pl.DataFrame, cost: float, year: int = YEAR) -> pl.DataFrame:
    """The exposure rule beside holding an index always, and above its 200-day average; no row with under a year.

    `index` has `date`, `adj_close` and `market_exposure`. Each trades at the close after its signal, and pays `cost`.
    A `year` has so many bars.
    """
    price = pl.col("adj_close")
    wanted = {
        RULE: pl.col(RULE).forward_fill(),
        ALWAYS: pl.lit(1.0),
        f"{_AVERAGE_BARS}-day average": (price > price.rolling_mean(_AVERAGE_BARS)).cast(pl.Float64),
    }
    days = index.select("date", gain=price.pct_change(), **wanted).drop_nulls()
    rows = []
    for name in wanted if len(days) >= year else ():
        held = days[name].shift(2, fill_value=0)
        traded = held.diff().abs().fill_null(0)
        worths = pl.Series([1.0]).append(1 + held * days["gain"] - cost * traded).cum_prod()
        habits = {"mean_held": held.mean(), "trades_a_year": (traded > 0).sum() * year / len(days)}
        rows.append({"rule": name} | statistics(days["date"], worths, len(days) / year) | habits)
    record = pl.DataFrame(rows, _RECORD).with_columns(pl.col(pl.Float64).round(6))
    return record.drop("volatility").rename({"yearly_return": "return_a_year"})
