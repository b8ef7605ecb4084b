"""Each input's newest value at each instant of a timeline, and how old it was. All inputs share one long frame."""

import datetime as dt
from collections.abc import Iterable
from typing import TypeVar

import polars as pl

from regimes.core.calendars import INSTANT
from regimes.core.clock import US_CLOCK
from regimes.core.columns import Column, Table, Unit, label, number, schema_of
from regimes.core.macro.dating import OBSERVED, RELEASED
from regimes.core.macro.known import WHEN, Known, MacroFacts, MarketInput, SeriesInput, VoterInput
from regimes.core.macro.labels import DAY, Freshness
from regimes.core.macro.releases import ReleaseRule, add_federal_days, new_york_date, release_on
from regimes.core.macro.settings import HomeSettings, MacroSettings, macro_symbols, whose_hours
from regimes.core.macro.thresholds import StalenessSettings
from regimes.core.symbols import BENCHMARK
from regimes.core.vocabulary import first_match

MACRO_INPUTS = Table(
    "macro_inputs",
    "One row per trading date and input: what the macro snapshot saw.",
    (
        DAY,
        Column("input", pl.String, "FRED series id, or symbol", is_required=True),
        number("value", Unit.OWN, "Newest value or close"),
        Column("observation_date", pl.Date, "The day or month that the value measures"),
        Column("released_at", INSTANT, "When that observation first came out"),
        Column("age_days", pl.Int32, "Time since then", Unit.CALENDAR_DAYS),
        label("freshness", Freshness, "Its age in a word", note="A missing input is too old to use."),
        number("weight", Unit.ZERO_TO_ONE, "What its vote is multiplied by"),
        Column("is_stale", pl.Boolean, "Whether it is {macro.staleness.stale_from} days old or more"),
        Column("is_overdue", pl.Boolean, "Whether its next value should have come"),
        Column("is_estimated", pl.Boolean, "Whether released_at is an estimate"),
    ),
)
INPUTS = schema_of(MACRO_INPUTS.columns)
IS_USABLE = pl.col("freshness").ne(Freshness.MISSING.value).fill_null(False)

_VIEW = pl.Schema({**INPUTS, "is_current": pl.Boolean(), "bar": pl.UInt32(), "changed_at": INSTANT})
_DATE = pl.col("date")
_Input = TypeVar("_Input", bound=VoterInput)
# A bar on a day that its calendar calls a holiday is final by then, wherever it traded.
_UNSCHEDULED_CLOSE = dt.time(17)
_WEEK = dt.timedelta(days=7)


def read_inputs(facts: MacroFacts, timeline: pl.DataFrame, settings: HomeSettings) -> tuple[Known, pl.DataFrame]:
    """What the voters may read, and the `INPUTS` of every instant and input seen by then."""
    macro, symbols, benchmark = settings.macro, macro_symbols(settings), settings.market.benchmark
    is_revised = pl.col("input").eq(pl.col("input").shift(-1)) & OBSERVED.eq(OBSERVED.shift(-1))
    bars = (
        facts.bars.filter(pl.col("ticker").is_in(symbols), _DATE <= _day_after(timeline))
        .rename({"ticker": "input"})
        .sort("input", "date")
    )
    values = (
        facts.observations.filter(pl.col("series_id").is_in(list(macro.releases)), RELEASED.is_not_null())
        .rename({"series_id": "input"})
        .sort("input", OBSERVED, RELEASED, "vintage_date")
        .with_columns(revised_at=pl.when(is_revised).then(RELEASED.shift(-1)))
    )
    markets = _VIEW.to_frame() if bars.is_empty() else _market_views(bars, timeline, settings)
    series = _VIEW.to_frame() if values.is_empty() else _series_views(values, timeline, macro)
    by_symbol = _each(MarketInput, symbols, markets, bars, timeline)
    known = Known(
        timeline,
        by_symbol | {BENCHMARK: by_symbol[benchmark]},
        _each(SeriesInput, macro.releases, series, values, timeline),
        facts,
        macro,
        settings.news,
        {voter.name: voter.weight for voter in macro.voters},
        benchmark,
        settings.clock,
    )
    return known, pl.concat([markets[INPUTS.names()], series[INPUTS.names()]]).drop_nulls("observation_date")


def final_sessions(symbol: str, first: dt.date, last: dt.date, settings: HomeSettings) -> pl.DataFrame:
    """The `date` of each of a symbol's sessions, and as `closes_at` the instant at which its bar is final."""
    sessions = settings.calendars.sessions(whose_hours(symbol, settings), first, last)
    return sessions.select("date", pl.col("closes_at") + settings.macro.markets.settling(symbol))


def _each(
    kind: type[_Input], names: Iterable[str], views: pl.DataFrame, histories: pl.DataFrame, timeline: pl.DataFrame
) -> dict[str, _Input]:
    blank = kind(views.clear(len(timeline)).with_columns(timeline), None)
    usable = views.with_columns(pl.when(IS_USABLE).then(pl.exclude("input", *timeline.columns)))
    view, history = (rows.partition_by("input", as_dict=True) for rows in (usable, histories))
    return {name: kind(view[name,], history[name,]) if (name,) in view else blank for name in names}


def _day_after(timeline: pl.DataFrame) -> dt.date:
    """Asia's next session can close before the home's day ends."""
    last: dt.date = timeline["date"][-1]
    return last + dt.timedelta(days=1)


def _newest_at(timeline: pl.DataFrame, arrivals: pl.DataFrame, time: str) -> pl.LazyFrame:
    """Each input's last row of `arrivals` by each instant. They are in order of `time` within an input."""
    grid = arrivals.select(pl.col("input").unique()).join(timeline, how="cross", maintain_order="left_right")
    return grid.lazy().join_asof(arrivals.lazy(), left_on="instant", right_on=time, by="input", check_sortedness=False)


def _series_views(values: pl.DataFrame, timeline: pl.DataFrame, settings: MacroSettings) -> pl.DataFrame:
    limits, is_estimated = settings.staleness, pl.col("is_estimated")
    is_first = OBSERVED.ne_missing(OBSERVED.shift()) | pl.col("input").ne_missing(pl.col("input").shift())
    # A revision does not make a series younger, and one to an earlier observation changes only `changed_at`.
    arrivals = (
        values.lazy()
        .select(
            "input",
            OBSERVED,
            "value",
            changed_at=RELEASED,
            released_at=pl.when(is_first).then(RELEASED).forward_fill(),
            is_estimated=is_estimated | pl.when(is_first).then(is_estimated).forward_fill(),
        )
        .sort("input", "changed_at", maintain_order=True)
        .with_columns(pl.when(OBSERVED == OBSERVED.cum_max().over("input")).then(pl.exclude("input", "changed_at")))
        .fill_null(strategy="forward")
        .collect(engine="in-memory")
    )
    arrivals = pl.concat(
        rows.with_columns(**_deadlines(settings.releases[name], limits))
        for (name,), rows in arrivals.partition_by("input", as_dict=True).items()
    )
    return _aged(_newest_at(timeline, arrivals, "changed_at"), new_york_date(RELEASED), limits)


def _deadlines(rule: ReleaseRule, limits: StalenessSettings) -> dict[str, pl.Expr]:
    released_on = new_york_date(RELEASED)
    if rule.is_monthly:
        allowed = rule.overdue_after or limits.monthly_overdue_after
        overdue_at = US_CLOCK.instants(released_on + dt.timedelta(days=allowed + 1), dt.time(0))
        missing_after = rule.missing_after or limits.monthly_missing_after
    else:
        allowed = rule.overdue_after or limits.daily_overdue_after
        overdue_at = release_on(add_federal_days(released_on, allowed + 1), rule)
        missing_after = rule.missing_after or limits.daily_missing_after
    return {"overdue_at": overdue_at, "missing_after": pl.lit(missing_after)}


def _market_views(bars: pl.DataFrame, timeline: pl.DataFrame, settings: HomeSettings) -> pl.DataFrame:
    limits, first, closes = settings.macro.staleness, timeline["date"][0], pl.col("closes_at")
    # Of much earlier bars, only the newest can still be in view.
    bars = bars.select("input", observation_date=_DATE, value="close", bar=pl.row_index().over("input")).filter(
        OBSERVED.shift(-1).over("input").ge(first - _WEEK).fill_null(True)
    )
    sessions = pl.concat(
        final_sessions(symbol, min(first - _WEEK, oldest), _day_after(timeline), settings).select(
            closes, input=pl.lit(symbol), session=_DATE
        )
        for symbol, oldest in bars.group_by("input").agg(OBSERVED.min()).rows()
    ).lazy()
    later = sessions.select(
        "input", "session", next_close=closes, overdue_at=closes.shift(-limits.daily_overdue_after).over("input")
    )
    arrivals = (
        bars.lazy()
        .join_asof(
            later,
            left_on="observation_date",
            right_on="session",
            by="input",
            strategy="forward",
            allow_exact_matches=False,
            check_sortedness=False,
        )
        .join(sessions, left_on=["input", "observation_date"], right_on=["input", "session"], how="left")
        .with_columns(released_at=pl.coalesce(closes, US_CLOCK.instants(OBSERVED, _UNSCHEDULED_CLOSE)))
        .drop(closes.meta.output_name())
        .sort("input", RELEASED, OBSERVED)
        .collect(engine="in-memory")
    )
    is_holiday = (pl.col("due").dt.weekday() <= 5) & closes.is_null() & OBSERVED.lt(pl.col("due"))
    views = (
        _newest_at(timeline, arrivals, "released_at")
        .join(_due_days(timeline, bars["input"].unique(), settings), on=["input", "date"], maintain_order="left")
        .join(sessions, left_on=["input", "due"], right_on=["input", "session"], how="left", maintain_order="left")
        .with_columns(
            is_estimated=False,
            is_current=WHEN.lt(pl.col("next_close")).fill_null(True) & ~is_holiday,
            missing_after=limits.daily_missing_after,
        )
    )
    return _aged(views, OBSERVED, limits)


def _due_days(timeline: pl.DataFrame, symbols: Iterable[str], settings: HomeSettings) -> pl.LazyFrame:
    """The day whose bar is `due` on each `date`: the weekday before, for a market that closes after the cutoff."""
    before = _DATE.dt.add_business_days(-1, roll="forward")
    is_late = {symbol: settings.clock.closes_later(whose_hours(symbol, settings), _DATE) for symbol in symbols}
    return pl.concat(
        timeline.lazy().select(_DATE, input=pl.lit(symbol), due=pl.when(late).then(before).otherwise(_DATE))
        for symbol, late in is_late.items()
    )


def _aged(views: pl.LazyFrame, known_on: pl.Expr, limits: StalenessSettings) -> pl.DataFrame:
    """Adds the age and what follows from it, given each row's `overdue_at` and `missing_after`."""
    age = pl.col("age_days")
    freshness = first_match(
        (age > pl.col("missing_after"), Freshness.MISSING),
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
        views.with_columns(age_days=(_DATE - known_on).dt.total_days().clip(0).cast(pl.Int32))
        .with_columns(freshness=pl.when(age.is_not_null()).then(freshness))
        .with_columns(
            weight=pl.col("freshness").replace_strict(weights, return_dtype=pl.Float64),
            is_stale=(age >= limits.stale_from) | ~IS_USABLE,
            is_overdue=WHEN.ge(pl.col("overdue_at")).fill_null(False) | ~IS_USABLE,
        )
        .collect(engine="in-memory")
    )
