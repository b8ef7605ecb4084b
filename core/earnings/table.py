"""What a batch's rows know of earnings."""

import polars as pl

from regimes.core.earnings.dates import COLUMNS, dates_on
from regimes.core.earnings.moves import moves_on
from regimes.core.earnings.reports import reports_of

UNSTORED = ("last_is_after_close", "next_is_after_close", "late_share")


def known_on_bars(rows: pl.DataFrame, bars: pl.DataFrame, earnings: pl.DataFrame) -> pl.DataFrame:
    """The dates, the usual move and `UNSTORED` for each of `rows`, which are some of the numbered `bars`."""
    reports = reports_of(earnings)
    return dates_on(rows, reports, earnings).hstack(moves_on(rows, reports, bars))


def with_own_dates(stale: pl.DataFrame, earnings: pl.DataFrame) -> pl.DataFrame:
    """A stale row repeats its last bar's figures, but the calendar goes on."""
    earnings = earnings.join(stale, "ticker", "semi")
    if earnings.is_empty():
        return stale
    return stale.with_columns(dates_on(stale, reports_of(earnings), earnings).select(one.name for one in COLUMNS))
