"""Takes a delivery of one series into its stored history, without rewriting what was known earlier."""

import datetime as dt
from dataclasses import dataclass

import polars as pl

from regimes.core.calendars import INSTANT, NEW_YORK
from regimes.core.macro.dating import (
    DATED_BY,
    IS_CHANGE,
    IS_REAL,
    OBSERVED,
    RELEASED,
    SEEN,
    STORED,
    VALUE,
    VINTAGE,
    DatedBy,
    VintageSpan,
    arrange,
)
from regimes.core.macro.releases import ReleaseRule, release_on, scheduled_release
from regimes.core.macro.settings import MacroSettings

_OBSERVATION = "observation_date"
_REAL_ROW = [_OBSERVATION, "vintage_date", "value"]
_OTHER_ROW = [_OBSERVATION, "first_seen_at", "value"]


@dataclass(frozen=True)
class Merged:
    """A series' whole history after a delivery, and what became of each delivered row."""

    observations: pl.DataFrame
    stored: int
    repeats: int
    deferred: int
    blanks: int


def merge_observations(
    stored: pl.DataFrame,
    incoming: pl.DataFrame,
    *,
    cutoff: dt.datetime,
    seen_at: dt.datetime,
    is_live: bool,
    settings: MacroSettings,
    previous_fetch: dt.datetime | None = None,
) -> Merged:
    """Merge one series' `incoming` rows (`schemas.OBSERVATIONS`) into its `stored` ones (`STORED`).

    Rows released after `cutoff` are deferred. A changed latest value counts from `seen_at`. `is_live` means
    that `incoming` is what the source showed at `seen_at`, and `previous_fetch` is when it last answered.
    """
    blanks = incoming["value"].null_count()
    values = incoming.drop_nulls("value").unique().rename({"realtime_start": "vintage_date"})
    if values.is_empty():
        return Merged(stored, stored=0, repeats=0, deferred=0, blanks=blanks)
    rule = settings.releases.get(values["series_id"][0])
    stored = _in_order(stored)
    real, latest = values.filter(VINTAGE.is_not_null()), values.filter(VINTAGE.is_null())
    seen = pl.lit(seen_at.astimezone(dt.UTC), INSTANT)
    is_due = RELEASED.le(cutoff.astimezone(dt.UTC))

    is_sighted = pl.lit(False)
    if rule is not None and rule.is_monthly:
        if is_live:
            is_sighted = _disproves_estimate(stored, rule, seen_at, previous_fetch)
        if _is_rebased(stored.filter(is_due), latest):
            # On the new base, an observation must not appear before the history that it is compared with.
            is_sighted |= scheduled_release(OBSERVED, rule) <= seen
    others = stored.filter(~IS_REAL, DATED_BY.ne(DatedBy.NEXT_RELEASE.value))
    rows = arrange(pl.concat([_real_rows(stored, real), others]), rule)
    rows = pl.concat([rows, _first_values(rows, latest, is_sighted, seen)])
    # What this same delivery stored, or pushed past the cutoff, must not make a second merge of it differ.
    is_earlier = is_due.fill_null(True) & SEEN.ne_missing(seen)
    rows = arrange(_with_revisions_past_vintages(rows, stored, latest, rule, is_earlier), rule)
    changes = _changed_values(rows, latest, is_due, seen, outranks_vintages=is_live and real.is_empty())
    if not changes.is_empty():
        replaced = rows.join(changes, on=[_OBSERVATION, "first_seen_at"], how="anti")
        rows = arrange(pl.concat([replaced, changes]), rule)

    added = _not_in(rows, stored)
    deferred = added.filter(~is_due)
    kept = _in_order(rows.join(deferred, on=[_OBSERVATION, "vintage_date"], how="anti"))
    waiting = _among(values, deferred)
    taken = _among(values, added.filter(is_due)).join(waiting, on=_REAL_ROW, how="anti", nulls_equal=True)
    repeats = len(incoming) - blanks - len(taken) - len(waiting)
    return Merged(_publishable(kept, rule), len(taken), repeats, len(waiting), blanks)


def restamp(stored: pl.DataFrame, settings: MacroSettings) -> pl.DataFrame:
    """The stored rows of any number of series, dated by today's release rules. First-seen times stand."""
    series = []
    for rows in stored.sort("series_id").partition_by("series_id"):
        rule = settings.releases.get(rows["series_id"][0])
        series.append(_publishable(_in_order(arrange(rows, rule)), rule))
    return pl.concat(series) if series else stored


def _in_order(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(STORED.names()).cast(STORED).sort(OBSERVED, VINTAGE)


def _publishable(rows: pl.DataFrame, rule: ReleaseRule | None) -> pl.DataFrame:
    return rows if rule else rows.with_columns(released_at=pl.lit(None, INSTANT))


def _as_rows(values: pl.DataFrame, dated_by: DatedBy, seen: pl.Expr | None = None) -> pl.DataFrame:
    rows = values.with_columns(
        released_at=None, is_estimated=False, dated_by=pl.lit(dated_by.value), first_seen_at=seen
    )
    return _in_order(rows)


def _newest(rows: pl.DataFrame) -> pl.DataFrame:
    return _in_order(rows).filter(OBSERVED.is_last_distinct())


def _real_rows(stored: pl.DataFrame, real: pl.DataFrame) -> pl.DataFrame:
    """FRED repeats the whole history on the first day of each window, so only a change is a release."""
    rows = pl.concat([stored.filter(IS_REAL), _as_rows(real, DatedBy.VINTAGE)])
    return _in_order(rows.unique([_OBSERVATION, "vintage_date"], keep="last")).filter(IS_CHANGE)


def _disproves_estimate(
    stored: pl.DataFrame, rule: ReleaseRule, seen_at: dt.datetime, previous_fetch: dt.datetime | None
) -> pl.Expr:
    """Whether a live fetch shows that an observation, new to the store, missed its estimated release."""
    estimate = scheduled_release(OBSERVED, rule)
    has_ended = OBSERVED.dt.month_end() < seen_at.astimezone(NEW_YORK).date()
    is_early = has_ended & (estimate > seen_at.astimezone(dt.UTC))
    if previous_fetch is None or stored.is_empty():
        return is_early
    was_asked_for = OBSERVED.gt(stored[_OBSERVATION][0])
    return is_early | (was_asked_for & (estimate <= previous_fetch.astimezone(dt.UTC)))


def _is_rebased(stored: pl.DataFrame, latest: pl.DataFrame) -> bool:
    """Whether most values differ from those that a source without vintages gave before."""
    current = _newest(stored)
    if current.is_empty() or current.select(IS_REAL.last()).item():
        return False
    shared = latest.join(current, on=_OBSERVATION, suffix="_stored")
    return bool((shared["value"] != shared["value_stored"]).sum() > len(shared) / 2)


def _first_values(rows: pl.DataFrame, latest: pl.DataFrame, is_sighted: pl.Expr, seen: pl.Expr) -> pl.DataFrame:
    fresh = latest.join(rows.filter(~IS_REAL), on=_OBSERVATION, how="anti")
    is_sighted &= ~OBSERVED.is_in(rows[_OBSERVATION].implode())
    return pl.concat(
        [
            _as_rows(fresh.filter(is_sighted), DatedBy.FIRST_SEEN, seen),
            _as_rows(fresh.filter(~is_sighted), DatedBy.SCHEDULE),
        ]
    )


def _with_revisions_past_vintages(
    rows: pl.DataFrame, stored: pl.DataFrame, latest: pl.DataFrame, rule: ReleaseRule | None, is_earlier: pl.Expr
) -> pl.DataFrame:
    """Offer each older observation's latest value as a revision at the first release after the vintages."""
    if (span := VintageSpan.of(rows)) is None:
        return rows
    ends = release_on(pl.lit(span.last_vintage), rule)
    offers = _newest(stored.filter(SEEN.le(ends).fill_null(True))).filter(~IS_REAL)
    before = VintageSpan.of(stored)
    is_past = OBSERVED.gt(span.last_observation) & (VINTAGE.gt(span.last_vintage) | SEEN.gt(ends))
    # Once the store has run past these vintages, a further difference is a change, dated when it is seen.
    if before is None or before.last_vintage != span.last_vintage or stored.filter(is_past, is_earlier).is_empty():
        dated = pl.concat([offers, stored.filter(SEEN.gt(ends))])
        unoffered = latest.join(dated, on=_OBSERVATION, how="anti")
        offers = pl.concat([offers, _as_rows(unoffered, DatedBy.NEXT_RELEASE)])
    revisions = offers.join(rows.filter(IS_REAL), on=_OBSERVATION, how="semi")
    return pl.concat([rows, _as_rows(revisions, DatedBy.NEXT_RELEASE)])


def _changed_values(
    rows: pl.DataFrame, latest: pl.DataFrame, is_due: pl.Expr, seen: pl.Expr, *, outranks_vintages: bool
) -> pl.DataFrame:
    """Latest values that differ from the current ones. A file that ends within the vintages may be older."""
    current = _newest(rows).filter(is_due)
    span = VintageSpan.of(rows)
    if span and not outranks_vintages and latest.filter(OBSERVED.gt(span.last_observation)).is_empty():
        current = current.filter(~IS_REAL)
    changed = latest.join(current.select(OBSERVED, RELEASED, was=VALUE), on=_OBSERVATION)
    return _as_rows(changed.filter(VALUE.ne(pl.col("was"))), DatedBy.FIRST_SEEN, pl.max_horizontal(seen, RELEASED))


def _not_in(rows: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    real = rows.filter(IS_REAL).join(stored.filter(IS_REAL), on=_REAL_ROW, how="anti")
    others = rows.filter(~IS_REAL).join(
        stored.filter(~IS_REAL), on=[*_OTHER_ROW, "dated_by"], how="anti", nulls_equal=True
    )
    return pl.concat([real, others])


def _among(values: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """The delivered values from which any of `rows` came."""
    sources = rows.with_columns(vintage_date=pl.when(IS_REAL).then(VINTAGE))
    return values.join(sources, on=_REAL_ROW, how="semi", nulls_equal=True)
