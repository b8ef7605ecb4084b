"""The macro snapshot for a run of trading days, or for one instant."""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from regimes.core.calendars import INSTANT, NEW_YORK, NYSE, Calendars, at_new_york
from regimes.core.macro.economy import economy_labels
from regimes.core.macro.history import STORED
from regimes.core.macro.inputs import INPUTS, IS_USABLE, Series, market_view
from regimes.core.macro.markets import bar_figures, market_labels
from regimes.core.macro.sentences import with_sentences
from regimes.core.macro.session import with_session
from regimes.core.macro.settings import BUILT_IN_SERIES, MacroSettings
from regimes.core.macro.vote import with_verdict
from regimes.core.symbols import CONTEXT

SNAPSHOT_COLUMNS = (
    "date", "as_of", "market_regime", "macro_bias", "confidence", "risk_score", "risk_score_mean",
    "spy_direction", "qqq_direction", "dxy_direction", "vix_signal", "vix",
    "inflation_trend", "cpi_yoy", "pce_yoy", "core_cpi_yoy", "core_pce_yoy",
    "fed_stance_implied", "yield_curve_signal", "yield_2y", "yield_10y", "yield_spread",
    "asia_sentiment", "europe_sentiment", "gap_bias", "relevance", "session_context", "risk_note",
    "stale_inputs", "overdue_inputs", "is_estimated", "macro_headwinds", "macro_tailwinds", "reasoning",
)  # fmt: skip

_BARS = pl.Schema({"ticker": pl.String(), "date": pl.Date(), "close": pl.Float64(), "adj_close": pl.Float64()})

# From instants (`date`, `as_of`) to the news' vote at each: +1, -1, or null for no say.
NewsVotes = Callable[[pl.DataFrame], pl.Series]


@dataclass(frozen=True)
class Macro:
    snapshots: pl.DataFrame
    """One row per day, with `SNAPSHOT_COLUMNS`."""
    inputs: pl.DataFrame
    """One row per day and input seen by then, with the `INPUTS` columns."""


def compute_macro(
    bars: pl.DataFrame,
    observations: pl.DataFrame,
    start: dt.date,
    end: dt.date,
    settings: MacroSettings,
    calendars: Calendars,
    news: NewsVotes | None = None,
) -> Macro:
    """A row for each NYSE trading day from `start` to `end`, from what was public at `known_by` that day.

    `bars` has `ticker`, `date`, `close` and `adj_close`; `observations` is `STORED`. Either may be empty.
    """
    timeline = _trading_days(min(start, end), end, settings, calendars)
    return _evaluate(bars, observations, _with_news(timeline, news), start, settings, calendars)


def macro_at(
    bars: pl.DataFrame,
    observations: pl.DataFrame,
    instant: dt.datetime,
    settings: MacroSettings,
    calendars: Calendars,
    news: NewsVotes | None = None,
) -> Macro:
    """One row for any instant; without a zone it is New York's."""
    local = instant.astimezone(NEW_YORK) if instant.tzinfo else instant.replace(tzinfo=NEW_YORK)
    day = local.date()
    earlier = _trading_days(day, day - dt.timedelta(days=1), settings, calendars)
    now = pl.DataFrame([(day, local.astimezone(dt.UTC))], earlier.schema, orient="row")
    return _evaluate(bars, observations, _with_news(pl.concat([earlier, now]), news), day, settings, calendars)


def _trading_days(start: dt.date, end: dt.date, settings: MacroSettings, calendars: Calendars) -> pl.DataFrame:
    """The stored rows' timeline, beginning early enough for the first row's windows to be full."""
    warm_up = settings.economy.rate_change_days + settings.verdict.mean_days + settings.verdict.swing_days
    sessions = calendars.sessions(NYSE, start - dt.timedelta(days=2 * warm_up + 30), end)
    as_of = at_new_york(pl.col("date"), settings.known_by).cast(INSTANT)
    return sessions.select("date", as_of=as_of)


def _with_news(timeline: pl.DataFrame, news: NewsVotes | None) -> pl.DataFrame:
    return timeline.with_columns(news=pl.lit(news(timeline) if news else None, pl.Float64))


def _conformed(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    return schema.to_frame() if frame.is_empty() else frame.select(schema.names()).cast(schema)


def _evaluate(
    bars: pl.DataFrame,
    observations: pl.DataFrame,
    timeline: pl.DataFrame,
    start: dt.date,
    settings: MacroSettings,
    calendars: Calendars,
) -> Macro:
    bars, observations = _conformed(bars, _BARS), _conformed(observations, STORED)
    series = {name: Series(name, observations, settings) for name in settings.releases}
    markets = {
        symbol: market_view(symbol, bar_figures(bars, symbol, settings), timeline, settings, calendars)
        for symbol in CONTEXT
    }
    economy = {name: one.view(timeline) for name, one in series.items()}
    is_wanted = pl.col("date") >= start
    inputs = (
        pl.concat(view.select(INPUTS.names()) for view in [*markets.values(), *economy.values()])
        .filter(is_wanted, pl.col("observation_date").is_not_null())
        .sort("date", "input")
    )
    labels = [market_labels(markets, settings), economy_labels(series, economy, settings.economy)]
    days = with_session(pl.concat([timeline, *labels], how="horizontal"), settings.sessions, calendars)
    days = _with_input_health(with_verdict(days, settings).filter(is_wanted), inputs)
    return Macro(with_sentences(days, settings).select(SNAPSHOT_COLUMNS), inputs)


def _with_input_health(days: pl.DataFrame, inputs: pl.DataFrame) -> pl.DataFrame:
    name = pl.col("input")
    health = inputs.group_by("date").agg(
        stale_inputs=name.filter("is_stale"),
        overdue_inputs=name.filter("is_overdue"),
        is_estimated=(pl.col("is_estimated") & IS_USABLE & name.is_in(BUILT_IN_SERIES)).any(),
    )
    return days.join(health, on="date", how="left", maintain_order="left").with_columns(
        pl.col("stale_inputs", "overdue_inputs").fill_null([]), pl.col("is_estimated").fill_null(False)
    )
