"""Exchange rates as each day knew them, between any two currencies that the stored pairs connect."""

import datetime as dt
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from regimes.core.schemas import RATES, Ints

# Every rate counts as known from the hour at which the ECB's come out.
_RELEASE, _RELEASE_ZONE = dt.time(16), "Europe/Berlin"
# One release may be missed: other countries keep other holidays, and a run may come just before the ECB.
MOST_MISSED = 1
# A table of month ends still serves.
OLDEST_DAYS = 35
_MOST_LEGS = 3
_NEVER = (dt.date.min - dt.date(1970, 1, 1)).days

KNOWN_RATE = pl.Schema({"rate": pl.Float64(), "rate_date": pl.Date(), "is_stale": pl.Boolean()})

Cutoff = Callable[[pl.Expr], pl.Expr]
"""From days to the last instant that counts for each. It may go to a cluster's worker, so it is no lambda."""


def released_at(day: pl.Expr) -> pl.Expr:
    return day.dt.combine(_RELEASE, "us").dt.replace_time_zone(_RELEASE_ZONE).dt.convert_time_zone("UTC")


@dataclass(frozen=True)
class Rates:
    rows: pl.DataFrame = field(default_factory=RATES.to_frame)
    """`RATES`, with one row for each pair and date."""
    cutoff: Cutoff = released_at

    def on(self, days: pl.Series, currency: str, into: str) -> pl.DataFrame:
        """`KNOWN_RATE` for each of `days`, in any order: what one of `currency` was in `into`, or else nulls.

        A cross rate has the date of its oldest leg. Of several ways the newest wins, and then the shortest.
        """
        if currency == into:
            return days.to_frame("rate_date").select(
                rate=pl.repeat(1.0, pl.len()), rate_date="rate_date", is_stale=pl.repeat(False, pl.len())
            )
        distinct = days.unique().sort().to_frame("day")
        day = pl.col("day")
        due = distinct.select(
            pl.when(self.cutoff(day) >= released_at(day)).then(day).otherwise(day.dt.offset_by("-1d"))
        )
        rate, dated = self._newest(due.to_series().to_physical().to_numpy(), currency, into)
        known = distinct.with_columns(
            due=due.to_series(),
            rate=pl.Series(rate, nan_to_null=True),
            rate_date=pl.Series(dated, dtype=pl.Int32).cast(pl.Date),
        ).filter(pl.col("rate").is_not_null(), (day - pl.col("rate_date")).dt.total_days() <= OLDEST_DAYS)
        after = pl.col("rate_date").dt.offset_by("1d"), pl.col("due").dt.offset_by("1d")
        known = known.with_columns(is_stale=pl.business_day_count(*after, holidays=_euro_holidays()) > MOST_MISSED)
        return days.to_frame("day").join(known, on="day", how="left", maintain_order="left").select(KNOWN_RATE.names())

    @property
    def currencies(self) -> list[str]:
        return sorted(self._pairs)

    def by_every_way(self, day: dt.date, currency: str, into: str) -> list[float]:
        """The rates of that very day, direct or through one currency. Longer ways would cast one slip on all."""
        due = pl.Series([day]).to_physical().to_numpy()
        ways = self._by_way(due, currency, into, most_legs=2)
        return [float(rate[0]) for rate, oldest in ways if oldest[0] == due[0]]

    def _newest(self, due: Ints, currency: str, into: str) -> tuple[np.ndarray, Ints]:
        best, best_day = np.full(len(due), np.nan), np.full(len(due), _NEVER)
        for rate, oldest in self._by_way(due, currency, into, _MOST_LEGS):
            is_newer = oldest > best_day
            best, best_day = np.where(is_newer, rate, best), np.where(is_newer, oldest, best_day)
        return best, best_day

    def _by_way(self, due: Ints, currency: str, into: str, most_legs: int) -> Iterator[tuple[np.ndarray, Ints]]:
        for way in sorted(self._ways((currency,), into, most_legs), key=lambda way: (len(way), way)):
            rate, oldest = np.ones(len(due)), due
            for leg in pairwise(way):
                dates, values = self._pairs[leg[0]][leg[1]]
                place = np.searchsorted(dates, due, side="right") - 1
                rate, oldest = rate * values[place], np.minimum(oldest, np.where(place < 0, _NEVER, dates[place]))
            yield rate, oldest

    def _ways(self, way: tuple[str, ...], into: str, most_legs: int) -> Iterator[tuple[str, ...]]:
        for currency in self._pairs.get(way[-1], ()):
            if currency == into:
                yield (*way, into)
            elif len(way) < most_legs and currency not in way:
                yield from self._ways((*way, currency), into, most_legs)

    @cached_property
    def _pairs(self) -> dict[str, dict[str, tuple[Ints, np.ndarray]]]:
        """From each currency to each other, both ways round: the sorted days, and the rates."""
        rows = self.rows.select(RATES.names())
        turned = rows.with_columns(base="currency", currency="base", rate=1 / pl.col("rate"))
        pairs: defaultdict[str, dict[str, tuple[Ints, np.ndarray]]] = defaultdict(dict)
        by_pair = (
            pl.concat([turned, rows]).sort("date", maintain_order=True).partition_by("base", "currency", as_dict=True)
        )
        for (base, currency), pair in by_pair.items():
            pairs[base][currency] = pair["date"].to_physical().to_numpy(), pair["rate"].to_numpy()
        return dict(pairs)


@cache
def _euro_holidays() -> tuple[dt.date, ...]:
    """The weekdays on which TARGET is shut, and the ECB gives no rates."""
    from dateutil.easter import easter

    years = range(1999, 2100)
    fixed = [dt.date(year, *day) for year in years for day in ((1, 1), (5, 1), (12, 25), (12, 26))]
    return (*fixed, *(easter(year) + dt.timedelta(days=days) for year in years for days in (-2, 1)))
