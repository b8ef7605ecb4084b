"""Puts one series' values in the order in which they became known, and dates each."""

import datetime as dt
from dataclasses import dataclass
from enum import StrEnum

import polars as pl

from regimes.core.calendars import INSTANT
from regimes.core.macro.releases import ReleaseRule, new_york_date, release_on, scheduled_release


class DatedBy(StrEnum):
    """Where a stored value's release time comes from."""

    VINTAGE = "vintage"  # the source's own vintage date
    SCHEDULE = "schedule"  # the release rule, applied to the observation's date
    NEXT_RELEASE = "next_release"  # a revision found past the real vintages: the first release after them
    FIRST_SEEN = "first_seen"  # `first_seen_at`


STORED = pl.Schema(
    {
        "series_id": pl.String(),
        "observation_date": pl.Date(),
        "vintage_date": pl.Date(),
        "value": pl.Float64(),
        "released_at": INSTANT,
        "is_estimated": pl.Boolean(),
        "dated_by": pl.String(),
        "first_seen_at": INSTANT,
    }
)

OBSERVED, VINTAGE, VALUE = pl.col("observation_date"), pl.col("vintage_date"), pl.col("value")
RELEASED, SEEN, DATED_BY = pl.col("released_at"), pl.col("first_seen_at"), pl.col("dated_by")
IS_REAL = DATED_BY.eq(DatedBy.VINTAGE.value)
IS_CHANGE = VALUE.ne_missing(VALUE.shift().over(OBSERVED))


@dataclass(frozen=True)
class VintageSpan:
    """What a series' real vintages speak for."""

    first_vintage: dt.date
    last_vintage: dt.date
    first_dated: dt.date
    """Observations before this one came out before the first vintage, which therefore does not date them."""
    last_observation: dt.date

    @classmethod
    def of(cls, rows: pl.DataFrame) -> "VintageSpan | None":
        real = rows.filter(IS_REAL)
        if real.is_empty():
            return None
        opening = OBSERVED.filter(VINTAGE.min() == VINTAGE)
        # A first vintage that holds many observations is a copy of the history, not their release.
        first_dated = opening.max() + pl.duration(days=(opening.len() > 1).cast(pl.Int8))
        bounds = real.select(a=VINTAGE.min(), b=VINTAGE.max(), c=first_dated, d=OBSERVED.max())
        return cls(*bounds.row(0))


def arrange(rows: pl.DataFrame, rule: ReleaseRule | None) -> pl.DataFrame:
    """Date every row afresh, drop those that real vintages supersede, and sort each observation's values.

    `released_at` is filled even without a rule, so that callers can order and defer by it.
    """
    is_estimate = rule is not None and rule.is_monthly
    rows = rows.with_columns(
        released_at=pl.when(IS_REAL)
        .then(release_on(VINTAGE, rule))
        .otherwise(pl.coalesce(SEEN, scheduled_release(OBSERVED, rule))),
        is_estimated=~IS_REAL & SEEN.is_null() & is_estimate,
    )
    if span := VintageSpan.of(rows):
        rows = _fit_around_vintages(rows, span, rule)
    rows = _precede_sightings(rows).sort(OBSERVED, RELEASED, SEEN, ~IS_REAL).filter(IS_REAL | IS_CHANGE)
    if rule is not None and not rule.is_monthly:
        # FRED's archive has lagged the daily releases, so the schedule dates an observation's first value.
        is_first = IS_REAL & OBSERVED.is_first_distinct()
        first = pl.when(is_first).then(scheduled_release(OBSERVED, rule)).otherwise(RELEASED)
        rows = rows.with_columns(released_at=first).with_columns(RELEASED.cum_max().over(OBSERVED))
    return _name_vintages(rows)


def _fit_around_vintages(rows: pl.DataFrame, span: VintageSpan, rule: ReleaseRule | None) -> pl.DataFrame:
    begins = release_on(pl.lit(span.first_vintage), rule)
    ends = release_on(pl.lit(span.last_vintage), rule)
    day_after = release_on(pl.lit(span.last_vintage + dt.timedelta(days=1)), rule)
    is_newer = OBSERVED.gt(span.last_observation)
    # The last vintage lacked the newer observations, so no estimate may put them before it.
    is_too_early = is_newer & pl.col("is_estimated") & RELEASED.le(ends)
    rows = rows.with_columns(released_at=pl.when(is_too_early).then(day_after).otherwise(RELEASED))
    next_release = RELEASED.filter(is_newer).min()
    is_next_release = DATED_BY.eq(DatedBy.NEXT_RELEASE.value)
    return rows.with_columns(
        released_at=pl.when(is_next_release)
        .then(pl.when(next_release <= ends).then(day_after).otherwise(next_release))
        .otherwise(RELEASED)
    ).filter(
        RELEASED.is_not_null(),
        IS_REAL
        | is_next_release
        | ~IS_REAL.any().over(OBSERVED)
        | SEEN.gt(ends).fill_null(False)
        | (OBSERVED.lt(span.first_dated) & RELEASED.lt(begins)),
    )


def _precede_sightings(rows: pl.DataFrame) -> pl.DataFrame:
    """A value dated by a rule cannot have come out after its own revision was seen."""
    last_real = pl.when(IS_REAL).then(RELEASED).max().over(OBSERVED)
    rows = rows.with_columns(revised_at=pl.when(SEEN.gt(last_real).fill_null(True)).then(SEEN))
    capped = pl.min_horizontal(RELEASED, pl.col("revised_at").min().over(OBSERVED))
    return rows.with_columns(released_at=pl.when(IS_REAL | SEEN.is_not_null()).then(RELEASED).otherwise(capped))


def _name_vintages(rows: pl.DataFrame) -> pl.DataFrame:
    """A row without a real vintage takes its release date, or the next date that its observation has free."""
    day = pl.when(IS_REAL).then(VINTAGE).otherwise(new_york_date(RELEASED)).cast(pl.Int32)
    place = pl.int_range(pl.len(), dtype=pl.Int32)
    free = ((pl.col("day") - place).cum_max() + place).over(OBSERVED).cast(pl.Date)
    return (
        rows.with_columns(day=day)
        .with_columns(vintage_date=pl.when(IS_REAL).then(VINTAGE).otherwise(free))
        .unique(["observation_date", "vintage_date"], keep="last", maintain_order=True)
        .select(STORED.names())
    )
