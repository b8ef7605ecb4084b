"""What is expected of a bar. A rejected row's reason is the first check that it fails."""

import datetime as dt

import polars as pl

from regimes.core.schemas import BAR_VALUES, IS_VALID_BAR
from regimes.tasks.settings import QualitySettings
from regimes.tasks.validation import Check, Severity, never, present, within

QUARANTINE, EVENT, WARNING = Severity.QUARANTINE, Severity.EVENT, Severity.WARNING

_OHLC = ("open", "high", "low", "close")
_high, _low, _close, _volume = pl.col("high"), pl.col("low"), pl.col("close"), pl.col("volume")
_prices = pl.col(*_OHLC, "adj_close")

SPAN = pl.max_horizontal(_OHLC) / pl.min_horizontal(_OHLC)
# A file of closes has no range and no volume on any day, so there only an unchanged close gives filler away.
IS_IDLE = (_high == _low) & (_volume == 0).fill_null((_close == pl.col("previous_close")).fill_null(True))


def bar_checks(settings: QualitySettings, today: dt.date) -> list[Check]:
    """The rows have `previous_close`, `previous_adjusted`, `missed_sessions` and `is_shut` beside `BARS`."""
    move = (pl.coalesce("adj_close", "close") / pl.col("previous_adjusted")).fill_nan(None)
    overshoot = pl.max_horizontal(pl.max_horizontal("open", "close") - _high, _low - pl.min_horizontal("open", "close"))
    # Of two rows for one day, an invalid one is rejected for that, and does not drag the other down.
    versions = pl.when(IS_VALID_BAR & pl.col("is_repeated")).then(
        (IS_VALID_BAR & pl.col("is_repeated")).sum().over("ticker", "date")
    )
    dividend, split = pl.col("dividend"), pl.col("split")
    return [
        never("unreadable_value", QUARANTINE, pl.col("unreadable").is_not_null()),
        present("missing_ticker", pl.col("ticker")),
        present("missing_date", pl.col("date")),
        within("future_date", QUARANTINE, (pl.col("date") - today).dt.total_days(), max_value=0),
        present("missing_price", pl.sum_horizontal(_OHLC, ignore_nulls=False)),
        never("non_finite_price", QUARANTINE, pl.any_horizontal(~_prices.is_finite())),
        within("non_positive_price", QUARANTINE, pl.min_horizontal(_prices), min_value=0, strict_min=True),
        within("high_below_low", QUARANTINE, _high - _low, min_value=0),
        within("negative_volume", QUARANTINE, _volume, min_value=0),
        never("non_finite_volume", QUARANTINE, _volume.is_infinite()),
        within("conflicting_repeat", QUARANTINE, versions, max_value=1),
        within("mixed_units", QUARANTINE, SPAN, max_value=settings.mixed_units),
        never("holiday_filler", QUARANTINE, pl.col("is_shut") & IS_IDLE),
        never("impossible_dividend", EVENT, (dividend < 0) | (dividend >= pl.coalesce("previous_close", "close"))),
        never("impossible_split", EVENT, (split < 0) | split.is_infinite()),
        within("outside_high_low", WARNING, overshoot / _close, max_value=1e-9),
        never("zero_volume", WARNING, _volume == 0),
        never("flat_bar", WARNING, (_high == _low) & _volume.is_not_null()),
        within("gap", WARNING, pl.col("missed_sessions"), max_value=0),
        within("huge_move", WARNING, move, min_value=1 / settings.huge_move, max_value=settings.huge_move),
    ]  # fmt: skip


def without_repeats(rows: pl.DataFrame) -> pl.DataFrame:
    """One row for rows that agree wherever both say something. `is_repeated` marks the days left in conflict.

    `rows` is sorted by ticker and date.
    """

    def marked(frame: pl.DataFrame) -> pl.DataFrame:
        follows = (
            (pl.col("ticker") == pl.col("ticker").shift()) & (pl.col("date") == pl.col("date").shift())
        ).fill_null(False)
        return frame.with_columns(is_repeated=follows | follows.shift(-1, fill_value=False))

    rows = marked(rows)
    if not rows["is_repeated"].any():
        return rows
    day = ["ticker", "date", IS_VALID_BAR.alias("is_valid"), "unreadable"]
    agree = pl.all_horizontal(pl.col(name).drop_nulls().n_unique().over(day) <= 1 for name in BAR_VALUES)
    repeated = rows.filter("is_repeated").with_columns(
        pl.when(agree).then(pl.col(name).drop_nulls().first().over(day)).otherwise(name) for name in BAR_VALUES
    )
    distinct = repeated.unique(["ticker", "date", "unreadable", *BAR_VALUES], keep="first", maintain_order=True)
    return marked(pl.concat([rows.filter(~pl.col("is_repeated")), distinct]).sort("ticker", "date"))
