"""The exposure rule beside holding an index always, and holding it above its 200-day average."""

import polars as pl

from regimes.core.risk.terms import YEAR

RULE, ALWAYS = "market_exposure", "buy and hold"
_AVERAGE_BARS = 200
_RECORD = pl.Schema(
    {
        "rule": pl.String(),
        **dict.fromkeys(("first_date", "last_date"), pl.Date()),
        **dict.fromkeys(("return_a_year", "sharpe", "worst_drawdown", "mean_held", "trades_a_year"), pl.Float64()),
    }
)


def exposure_record(index: pl.DataFrame, cost: float) -> pl.DataFrame:
    """A row for each rule; none with under a year to judge. `index` has `date`, `adj_close` and `market_exposure`.

    Each trades at the close after its signal, and pays `cost` on what it trades. Cash earns nothing.
    """
    price = pl.col("adj_close")
    wanted = {
        RULE: pl.col(RULE).forward_fill(),
        ALWAYS: pl.lit(1.0),
        f"{_AVERAGE_BARS}-day average": (price > price.rolling_mean(_AVERAGE_BARS)).cast(pl.Float64),
    }
    days = index.select("date", gain=price.pct_change(), **wanted).drop_nulls()
    rows = []
    for name in wanted if len(days) >= YEAR else ():
        held = pl.col(name).shift(2, fill_value=0)
        traded = held.diff().abs().fill_null(0)
        earned = held * pl.col("gain") - cost * traded
        wealth = (1 + earned).cum_prod()
        figures = days.select(
            return_a_year=wealth.last() ** (YEAR / len(days)) - 1,
            sharpe=earned.mean() / earned.std() * YEAR**0.5,
            worst_drawdown=(wealth / wealth.cum_max()).min() - 1,
            mean_held=held.mean(),
            trades_a_year=(traded > 0).mean() * YEAR,
        )
        rows.append((name, days["date"][0], days["date"][-1], *figures.select(pl.all().fill_nan(None).round(6)).row(0)))
    return pl.DataFrame(rows, _RECORD, orient="row")
