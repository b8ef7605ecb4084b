"""The exposure rule beside holding an index always, and holding it above its 200-day average."""

import polars as pl

from regimes.core.evidence.accounts import STATISTICS, statistics
from regimes.core.risk.terms import YEAR

RULE, ALWAYS = "market_exposure", "buy and hold"
_AVERAGE_BARS = 200
_RECORD = {"rule": pl.String, **STATISTICS, "mean_held": pl.Float64, "trades_a_year": pl.Float64}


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
        held = days[name].shift(2, fill_value=0)
        traded = held.diff().abs().fill_null(0)
        worths = pl.Series([1.0]).append(1 + held * days["gain"] - cost * traded).cum_prod()
        habits = {"mean_held": held.mean(), "trades_a_year": (traded > 0).sum() * YEAR / len(days)}
        rows.append({"rule": name} | statistics(days["date"], worths, len(days) / YEAR) | habits)
    record = pl.DataFrame(rows, _RECORD).with_columns(pl.col(pl.Float64).round(6))
    return record.drop("volatility").rename({"yearly_return": "return_a_year"})
