"""Where a plain symbol trades, in a home outside the US: on the home's exchange, unless its days say otherwise."""

import polars as pl

from regimes.core.calendars import ALWAYS_OPEN, EARLIEST_SESSION, NYSE, Calendars

# One day proves nothing: it may be a lost bar, or a special session such as India's Diwali hour.
_DAYS_TO_TELL = 2
# More trading on days off than special sessions explain, as in a coin's weekends.
_STRAY_DAYS, _STRAY_SHARE = 4, 0.1


def is_abroad(home: str) -> bool:
    """Whether the home's market is a stock exchange other than NYSE."""
    return home not in (NYSE, ALWAYS_OPEN)


def place_by_days(bars: pl.DataFrame, home: str, calendars: Calendars) -> dict[str, str | None]:
    """`home`, NYSE, or None for a ticker that keeps neither's days. `bars` has `ticker`, `date` and `is_idle`.

    An idle bar counts as none, so it makes no difference whether holiday filler has been taken out.
    """
    day = pl.col("date")
    placed: dict[str, str | None] = dict.fromkeys(bars["ticker"].unique(), home)
    traded = bars.filter(~pl.col("is_idle"), day >= EARLIEST_SESSION)
    if traded.is_empty():
        return placed
    span = traded.select(first=day.min(), last=day.max()).row(0)
    sessions = {one: calendars.sessions(one, *span)["date"] for one in (home, NYSE)}

    def misfit(exchange: str) -> tuple[pl.Expr, pl.Expr]:
        """The days traded while it was shut, and those together with its sessions that have no trade."""
        held = pl.lit(sessions[exchange]).search_sorted(pl.col("last"), side="right").cast(pl.Int64)
        held -= pl.lit(sessions[exchange]).search_sorted(pl.col("first")).cast(pl.Int64)
        stray = pl.col(exchange).cast(pl.Int64)
        return stray, stray + held - (pl.col("days") - stray)

    strays = {one: ~day.is_in(days.implode()) for one, days in sessions.items()}
    counts = (
        traded.with_columns(**strays)
        .group_by("ticker")
        .agg(pl.col(home, NYSE).sum(), first=day.min(), last=day.max(), days=pl.len().cast(pl.Int64))
    )
    (home_strays, home_misfit), (us_strays, us_misfit) = misfit(home), misfit(NYSE)
    # A stock that seldom trades misses many days of both, so what it did trade on has the last word.
    is_american = (home_misfit - us_misfit >= _DAYS_TO_TELL) & (us_strays <= home_strays)
    stray = pl.when(is_american).then(us_strays).otherwise(home_strays)
    fits = stray < pl.max_horizontal(_STRAY_DAYS, _STRAY_SHARE * pl.col("days"))
    exchange = pl.when(fits).then(pl.when(is_american).then(pl.lit(NYSE)).otherwise(pl.lit(home)))
    return placed | dict(counts.select("ticker", exchange=exchange).rows())
