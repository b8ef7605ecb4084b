"""A row beside those before it. Stored, so that a question about one day reads no other."""

import polars as pl

from regimes.core.columns import Column, Unit, label, number
from regimes.core.method import Method
from regimes.core.risk.terms import WEEK, YEAR
from regimes.core.vocabulary import SHORT_DECIMALS, MarketRegime

REACH = WEEK
# A forecast that is older than this, across a halt, says nothing about a change.
_OLDEST_DAYS = 60
_FIRST = "NULL on a history's first label."

COLUMNS = (
    Column("previous_date", pl.Date, "Date of the bar before", note=_FIRST),
    label("previous_regime", MarketRegime, "The regime on the bar before", note=_FIRST, is_tracked=False),
    label("previous_confirmed_regime", MarketRegime, "The confirmed regime on the bar before", is_tracked=False),
    number(
        "forecast_change",
        Unit.FRACTION,
        f"Change in volatility_forecast over {REACH} bars",
        note="0.25 is a rise by a quarter. NULL on a stale row.",
        warmup=lambda method: max(YEAR, method.regime.window) + REACH,
    ),
)
_REPEATED = ("date", "regime", "confirmed_regime")
ON_A_STALE_ROW = (
    *(pl.col(name).alias(f"previous_{name}") for name in _REPEATED),
    pl.lit(None, pl.Float64).alias("forecast_change"),
)
"""The same columns for a row that repeats this one."""


def with_previous(labelled: pl.LazyFrame, method: Method) -> pl.LazyFrame:
    """Needs the `REACH` rows before each that is kept."""

    def earlier(name: str, bars: int) -> pl.Expr:
        return pl.when(pl.col("position") - bars >= method.first_label_bar - 1).then(pl.col(name).shift(bars))

    age = (pl.col("date") - earlier("date", REACH)).dt.total_days()
    change = pl.col("volatility_forecast") / earlier("volatility_forecast", REACH) - 1
    return labelled.with_columns(
        **{f"previous_{name}": earlier(name, 1) for name in _REPEATED},
        forecast_change=pl.when(age <= min(_OLDEST_DAYS, method.bars.history_gap_days)).then(
            change.round(SHORT_DECIMALS, "half_away_from_zero")
        ),
    )
