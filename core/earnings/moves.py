"""How far a ticker's price has moved on its reports."""

import datetime as dt

import polars as pl

from regimes.core.bars.histories import KEY
from regimes.core.columns import Unit, number
from regimes.core.vocabulary import DECIMALS, SHORT_DECIMALS

_REPORTS = 8
# Older reports are forgotten, so that a night needs only its usual bars.
_SPAN, _FRESH = dt.timedelta(700), dt.timedelta(250)
OLDEST_DAYS = (_SPAN + _FRESH).days
# A bar that is later than this is no longer the reaction to a report.
_LATEST_REACTION = dt.timedelta(7)

COLUMN = number(
    "earnings_move",
    Unit.FRACTION,
    f"Mean size of the move, up or down, over a report's day and the next, for the last {_REPORTS} reports",
    warmup=lambda method: OLDEST_DAYS,
)


def moves_on(rows: pl.DataFrame, reports: pl.DataFrame, bars: pl.DataFrame) -> pl.DataFrame:
    """For each of `rows`, some of the numbered `bars`: what the last reports did, once both of a report's bars are in.

    `late_share` is the second bar's part of the squared moves: high for a company that reports after the close.
    """
    counted = reports.remove(pl.col("is_repeat") | pl.col("is_early")).select(KEY)
    starts = bars.select(*KEY, "history").filter(bars["position"] == 0)
    counted = counted.join_asof(starts, on="date", by="ticker", check_sortedness=False).drop_nulls()
    # A search among numbers is much quicker than a join to every bar.
    place = pl.col("history").cast(pl.Int64) * 2**32 + pl.col("date").to_physical()
    first = bars.select(place).to_series().search_sorted(counted.select(place).to_series())
    is_inside = (first > 0) & (first + 1 < len(bars))
    counted, first = counted.filter(is_inside), first.filter(is_inside)
    before, on, after = (bars.select("history", "date", "adj_close")[at] for at in (first - 1, first, first + 1))
    moves = after.select(
        "history",
        "date",
        early=on["adj_close"] / before["adj_close"],
        late=after["adj_close"] / on["adj_close"],
    ).filter(before["history"] == after["history"], on["date"] - counted["date"] <= _LATEST_REACTION)
    history, day, early, late = pl.col("history"), pl.col("date"), pl.col("early"), pl.col("late")

    def mean(figure: pl.Expr) -> pl.Expr:
        return pl.mean_horizontal(
            pl.when(history == history.shift(back), day - day.shift(back) < _SPAN).then(figure.shift(back))
            for back in range(_REPORTS)
        )

    means = moves.select(
        history,
        day,
        earnings_move=mean((early * late).log().abs()).round(DECIMALS).round(SHORT_DECIMALS),
        late_share=(mean(late.log() ** 2) / mean(early.log() ** 2 + late.log() ** 2)).fill_nan(None),
    )
    known = rows.select(history, day).join_asof(
        means, on="date", by="history", tolerance=_FRESH, check_sortedness=False
    )
    return known.drop("history", "date")
