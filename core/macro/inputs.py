"""Each input as it stood at each instant of a timeline: its newest value, and how old that was.

A timeline has one row per instant, oldest first: `as_of`, and `date`, which is its date in New York.
"""

import datetime as dt

import polars as pl

from regimes.core.calendars import INSTANT, NYSE, Calendars, at_new_york
from regimes.core.macro.history import OBSERVED, RELEASED
from regimes.core.macro.labels import Freshness, first_match
from regimes.core.macro.releases import add_federal_days, new_york_date, release_on
from regimes.core.macro.settings import MacroSettings, Staleness
from regimes.core.symbols import exchange_of

INPUTS = pl.Schema(
    {
        "date": pl.Date(),
        "input": pl.String(),
        "value": pl.Float64(),
        "observation_date": pl.Date(),
        "released_at": INSTANT,
        "age_days": pl.Int32(),
        "freshness": Freshness.dtype(),
        "weight": pl.Float64(),
        "is_stale": pl.Boolean(),
        "is_overdue": pl.Boolean(),
        "is_estimated": pl.Boolean(),
    }
)

AS_OF = pl.col("as_of")
IS_USABLE = pl.col("freshness").ne(Freshness.MISSING.value).fill_null(False)

# A bar on a day that its calendar calls a holiday is final by then, wherever it traded.
_UNSCHEDULED_CLOSE = dt.time(17)


class Series:
    """One stored series, which can say what any observation's value was at any instant."""

    def __init__(self, series_id: str, observations: pl.DataFrame, settings: MacroSettings) -> None:
        self._id, self._rule, self._staleness = series_id, settings.releases[series_id], settings.staleness
        self._rows = (
            observations.filter(pl.col("series_id") == series_id, RELEASED.is_not_null())
            .sort(OBSERVED, RELEASED, "vintage_date")
            .select(
                OBSERVED,
                "value",
                "dated_by",
                is_revision_estimated="is_estimated",
                valid_from=RELEASED,
                valid_until=pl.when(OBSERVED.shift(-1) == OBSERVED).then(RELEASED.shift(-1)),
            )
        )

    def look_up(self, questions: pl.DataFrame) -> pl.DataFrame:
        """Add `value` to each pair of `as_of` and `observation_date`; drop those that were not yet known."""
        is_current = AS_OF.ge(pl.col("valid_from")) & AS_OF.lt(pl.col("valid_until")).fill_null(True)
        return questions.join(self._rows, on="observation_date").filter(is_current)

    def last_change(self, timeline: pl.DataFrame) -> pl.Series:
        """For each instant, when the series last gained or revised a value."""
        changes = self._rows.select(pl.col("valid_from").unique().sort())
        return timeline.join_asof(changes, left_on="as_of", right_on="valid_from")["valid_from"]

    def view(self, timeline: pl.DataFrame) -> pl.DataFrame:
        """The timeline with the `INPUTS` columns, which are null until the first release."""
        newest = (
            self._rows.filter(OBSERVED.is_first_distinct())
            .select(OBSERVED, released_at="valid_from", is_estimated="is_revision_estimated")
            .sort(RELEASED, OBSERVED)
            .filter(OBSERVED.cum_max() == OBSERVED)
        )
        view = timeline.join_asof(newest, left_on="as_of", right_on="released_at")
        values = self.look_up(view.select(AS_OF, OBSERVED)).select(AS_OF, "value", "is_revision_estimated")
        view = view.join(values, on="as_of", how="left", maintain_order="left").with_columns(
            pl.col("is_estimated") | pl.col("is_revision_estimated")
        )
        rule, limits, released_on = self._rule, self._staleness, new_york_date(RELEASED)
        if rule.is_monthly:
            is_overdue = pl.col("age_days") > (rule.overdue_after or limits.monthly_overdue_after)
            missing_after = rule.missing_after or limits.monthly_missing_after
        else:
            allowed = rule.overdue_after or limits.daily_overdue_after
            is_overdue = AS_OF.ge(release_on(add_federal_days(released_on, allowed + 1), rule))
            missing_after = rule.missing_after or limits.daily_missing_after
        return _aged(view, self._id, released_on, is_overdue, missing_after, limits)


def market_view(
    symbol: str, bars: pl.DataFrame, timeline: pl.DataFrame, settings: MacroSettings, calendars: Calendars
) -> pl.DataFrame:
    """The timeline with one symbol's newest closed bar: the `INPUTS` columns, and any others of `bars`.

    `is_current` says that no later session has closed, and that the market is not on holiday.
    """
    limits, day = settings.staleness, pl.col("date")
    first, last = timeline["date"][0], timeline["date"][-1]
    # Only the newest of the earlier bars can still be in view.
    bars = bars.filter(day >= day.filter(day < first).max().fill_null(first), day <= last + dt.timedelta(days=1))
    sessions = calendars.sessions(
        exchange_of(symbol) or NYSE, min([first, *bars["date"].head(1)]), last + dt.timedelta(days=1)
    ).select(session=day, closes_at=pl.col("closes_at") + settings.markets.settling(symbol))
    sessions = sessions.with_columns(
        next_close="closes_at", overdue_at=pl.col("closes_at").shift(-limits.daily_overdue_after)
    )
    closed = (
        bars.join(sessions.select("session", "closes_at"), left_on="date", right_on="session", how="left")
        .sort(day)
        .join_asof(
            sessions.drop("closes_at"),
            left_on="date",
            right_on="session",
            strategy="forward",
            allow_exact_matches=False,
        )
        .with_columns(released_at=pl.coalesce("closes_at", at_new_york(day, _UNSCHEDULED_CLOSE)))
        .rename({"date": "observation_date", "close": "value"})
        .sort(RELEASED)
    )
    is_holiday = (day.dt.weekday() <= 5) & ~day.is_in(sessions["session"].implode()) & OBSERVED.lt(day)
    view = timeline.join_asof(closed, left_on="as_of", right_on="released_at").with_columns(
        is_estimated=False, is_current=AS_OF.lt(pl.col("next_close")).fill_null(True) & ~is_holiday
    )
    is_overdue = AS_OF.ge(pl.col("overdue_at")).fill_null(False)
    return _aged(view, symbol, OBSERVED, is_overdue, limits.daily_missing_after, limits)


def _aged(
    view: pl.DataFrame,
    name: str,
    known_on: pl.Expr,
    is_overdue: pl.Expr,
    missing_after: int,
    limits: Staleness,
) -> pl.DataFrame:
    age = pl.col("age_days")
    freshness = first_match(
        (age > missing_after, Freshness.MISSING),
        (age >= limits.stale_from, Freshness.STALE),
        (age >= limits.recent_from, Freshness.RECENT),
        otherwise=Freshness.FRESH,
    )
    weights = {
        Freshness.FRESH.value: limits.fresh_weight,
        Freshness.RECENT.value: limits.recent_weight,
        Freshness.STALE.value: limits.stale_weight,
        Freshness.MISSING.value: 0.0,
    }
    return (
        view.with_columns(age_days=(pl.col("date") - known_on).dt.total_days().clip(0).cast(pl.Int32))
        .with_columns(input=pl.lit(name), freshness=pl.when(age.is_not_null()).then(freshness))
        .with_columns(
            weight=pl.col("freshness").replace_strict(weights, return_dtype=pl.Float64),
            is_stale=(age >= limits.stale_from) | ~IS_USABLE,
            is_overdue=is_overdue | ~IS_USABLE,
        )
    )


def usable(view: pl.DataFrame, prefix: str, *figures: str, where: pl.Expr = IS_USABLE) -> pl.DataFrame:
    """A view's `value`, `date`, `age`, `weight` and `figures` as `<prefix>_...`, null where it is missing."""
    columns = {"value": "value", "date": "observation_date", "age": "age_days", "weight": "weight"}
    columns |= {name: name for name in figures}
    return view.select(pl.when(where).then(source).alias(f"{prefix}_{name}") for name, source in columns.items())
