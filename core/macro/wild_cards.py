"""Flags, each with its evidence, for what the macro votes cannot see. They never change a label."""

import datetime as dt
from collections.abc import Iterator

import polars as pl

from regimes.core.calendars import FOREX, INSTANT, NEW_YORK
from regimes.core.clock import US_CLOCK, Clock
from regimes.core.columns import Column, Table, label
from regimes.core.macro.inputs import final_sessions
from regimes.core.macro.known import WHEN, MacroFacts
from regimes.core.macro.labels import DAY, percent
from regimes.core.macro.settings import HomeSettings
from regimes.core.news.sentiment import in_utc, stories_at
from regimes.core.symbols import DOLLAR, SPY, VIX, YEN, exchange_of
from regimes.core.vocabulary import Label, rounded


class WildCardKind(Label):
    FED = "fed"
    SOCIAL_MEDIA = "social_media"
    GEOPOLITICAL = "geopolitical"
    LIQUIDITY = "liquidity"
    CURRENCY = "currency"
    EVENT = "event"


WILD_CARDS = Table(
    "wild_cards",
    "One row per trading date and flag. Flags never change a label.",
    (
        DAY,
        label("kind", WildCardKind, "What the flag is about", is_required=True),
        Column("evidence", pl.String, "What raised the flag", is_required=True),
    ),
)

FLAGGED_THEMES = {
    "fed_speech": WildCardKind.FED,
    "social_media": WildCardKind.SOCIAL_MEDIA,
    "war": WildCardKind.GEOPOLITICAL,
    "tariffs": WildCardKind.GEOPOLITICAL,
    "sanctions": WildCardKind.GEOPOLITICAL,
    "currency": WildCardKind.CURRENCY,
}

# Reaches back past any exchange's longest holiday, to the last session before the first instant.
_LOOK_BACK = dt.timedelta(days=60)
_FED_DECIDES = dt.time(14)


def wild_cards(facts: MacroFacts, timeline: pl.DataFrame, settings: HomeSettings) -> pl.DataFrame:
    """The `WILD_CARDS` that are up at each `instant` of a timeline."""
    cards = [pl.DataFrame(schema={"instant": INSTANT, "kind": WildCardKind.dtype(), "evidence": pl.String})]
    if not timeline.is_empty():
        cards += _market_cards(timeline, facts.bars, settings)
        readers = [
            (facts.headlines, _headline_cards),
            (facts.meetings, _meeting_cards),
            (facts.events, _event_cards),
        ]
        cards += [read(timeline, rows, settings) for rows, read in readers if not rows.is_empty()]
    raised = pl.concat(cards).unique().join(timeline, on="instant").sort("instant", "kind", "evidence")
    return raised.select("date", "kind", "evidence")


def meeting_list_warning(meetings: pl.DataFrame, instant: dt.datetime) -> str | None:
    """A sentence for when `meetings` does not reach `instant`, so that a missing Fed flag proves nothing."""
    day = in_utc(instant).astimezone(NEW_YORK).date()
    listed: list[dt.date] = [] if meetings.is_empty() else meetings.filter("is_scheduled")["date"].to_list()
    if not listed:
        return "No Fed meetings are listed, so none is flagged."
    if day > max(listed):
        return f"The list of Fed meetings ran out on {max(listed)}, so later meetings are not flagged."
    if day.year < min(listed).year:
        return f"The list of Fed meetings starts in {min(listed).year}, so earlier meetings are not flagged."
    return None


def _cards(rows: pl.DataFrame, kind: WildCardKind, evidence: pl.Expr) -> pl.DataFrame:
    return rows.select("instant", kind=kind.lit(), evidence=evidence)


def _near(timeline: pl.DataFrame, dated: pl.DataFrame, days: int) -> pl.DataFrame:
    """The rows of `dated` that were announced by each instant and whose `date` is within `days` of its day."""
    return (
        timeline.join(pl.DataFrame({"offset": range(-days, days + 1)}), how="cross")
        .with_columns(pl.col("date") + pl.duration(days=pl.col("offset")))
        .join(dated, on="date")
        .filter((pl.col("announced_at").cast(INSTANT) <= WHEN).fill_null(True))
    )


def _meeting_cards(timeline: pl.DataFrame, meetings: pl.DataFrame, settings: HomeSettings) -> pl.DataFrame:
    how = pl.when("is_scheduled").then(pl.lit("Scheduled")).otherwise(pl.lit("Unscheduled"))
    evidence = pl.format("{} Fed decision on {}", how, "decided_on")
    # Europe and Asia have closed by then, and answer on their next day.
    felt_on = Clock.at_close(settings.clock.exchange).first_days_knowing(
        US_CLOCK.instants(pl.col("date"), _FED_DECIDES)
    )
    meetings = meetings.with_columns(decided_on="date", date=felt_on)
    return _cards(_near(timeline, meetings, settings.wild_cards.meeting_days), WildCardKind.FED, evidence)


def _event_cards(timeline: pl.DataFrame, events: pl.DataFrame, settings: HomeSettings) -> pl.DataFrame:
    what = pl.format("{} on {}", pl.col("kind").fill_null("Event"), "date")
    evidence = pl.concat_str(what, "description", separator=": ", ignore_nulls=True)
    return _cards(_near(timeline, events, settings.wild_cards.event_days), WildCardKind.EVENT, evidence)


def _headline_cards(timeline: pl.DataFrame, scored: pl.DataFrame, settings: HomeSettings) -> pl.DataFrame:
    count = pl.col("count")
    stories = pl.when(count == 1).then(pl.lit("1 story")).otherwise(pl.format("{} stories", count))
    zone, place = settings.clock.zone.key, settings.clock.place
    when = pl.col("published_at").dt.convert_time_zone(zone).dt.strftime("%Y-%m-%d %H:%M")
    hours = settings.wild_cards.headline_hours
    return (
        stories_at(scored, timeline, dt.timedelta(hours=hours))
        .explode("themes")
        .with_columns(kind=pl.col("themes").replace_strict(FLAGGED_THEMES, default=None, return_dtype=pl.String))
        .drop_nulls("kind")
        .group_by("instant", "kind")
        .agg(pl.col("headline", "published_at").last(), count=pl.col("story").n_unique())
        .filter(count >= settings.wild_cards.min_stories)
        .select(
            "instant",
            pl.col("kind").cast(WildCardKind.dtype()),
            evidence=pl.format(f'{{}} in {hours} hours, latest "{{}}" ({{}} {place})', stories, "headline", when),
        )
    )


def _market_cards(timeline: pl.DataFrame, bars: pl.DataFrame, settings: HomeSettings) -> Iterator[pl.DataFrame]:
    def moves(symbol: str, window: int, instants: pl.Series = timeline["instant"]) -> pl.DataFrame:
        return _latest_moves(instants, bars, symbol, window, settings)

    limits, stored, change = settings.wild_cards, set(bars["ticker"].unique()), pl.col("change")
    move = pl.format("{} from {} to {}", percent(change), "start", "end")
    if {YEN, SPY} <= stored and len(yen := moves(YEN, limits.yen_bars).filter(change >= limits.yen_rise)):
        # A move that comes to light a day late is set beside SPY's as it stood when that move ended.
        yen = yen.with_columns(beside=pl.when(pl.col("end") < pl.col("date")).then("ended_at").otherwise(WHEN))
        spy = moves(SPY, limits.yen_bars, yen["beside"].unique().sort())
        yen = yen.join(spy.filter(change < 0).select(beside=WHEN, spy=percent(change)), on="beside")
        yield _cards(yen, WildCardKind.LIQUIDITY, pl.format("Yen {}, with SPY {}", move, "spy"))
    if VIX in stored:
        vix = moves(VIX, 1).filter(change >= limits.vix_jump)
        yield _cards(vix, WildCardKind.LIQUIDITY, pl.format("VIX {}", move))
    if DOLLAR in stored:
        dollar = moves(DOLLAR, limits.dollar_bars).filter(change.abs() >= limits.dollar_move)
        yield _cards(dollar, WildCardKind.CURRENCY, pl.format("Dollar index {}", move))


def _latest_moves(
    instants: pl.Series, bars: pl.DataFrame, symbol: str, window: int, settings: HomeSettings
) -> pl.DataFrame:
    """The `change` over `window` bars that the last closed session's bar brought to light, at each instant."""
    price, session, day = pl.col("price"), pl.col("session"), pl.col("date")
    most_missing = min(settings.wild_cards.max_missing_bars, window - 1)
    first = instants[0].date() - _LOOK_BACK - dt.timedelta(days=2 * (window + most_missing))
    sessions = final_sessions(symbol, first, instants[-1].date(), settings).lazy()
    is_late = _close_is_the_open() if exchange_of(symbol) == FOREX else pl.lit(False)
    own = bars.lazy().filter(ticker=symbol).sort(day).with_columns(is_late=is_late)
    # JPY=X is yen per dollar, so it falls when the yen rises.
    ratio = price.shift(window) / price if symbol == YEN else price / price.shift(window)
    changes = (
        sessions.with_row_index("session")
        .join(own, on="date", how="left", maintain_order="left")
        .select(
            session,
            # Such a bar hides its day's close, which the next bar's open then gives.
            price=pl.when("is_late").then(pl.col("open").shift(-1)).otherwise(pl.coalesce("adj_close", "close")),
            date=pl.when("is_late").then(day.shift(-1)).otherwise(day),
            end=day,
            ended_at="closes_at",
        )
        .filter(price.is_finite(), price > 0)
        .with_columns(start=pl.col("end").shift(window), change=rounded(ratio - 1))
        .filter(session - session.shift(window) - window <= most_missing)
    )
    last_closed = instants.to_frame("instant").lazy().join_asof(sessions, left_on="instant", right_on="closes_at")
    return last_closed.join(changes, on="date").collect(engine="in-memory")


def _close_is_the_open() -> pl.Expr:
    """Since 2010, Yahoo's settled close of a currency is that day's open, give or take a few ticks.

    A true close is that near the open about one day in ten, and never on most days of a month.
    """
    body, span = (pl.col("close") - pl.col("open")).abs(), pl.col("high") - pl.col("low")
    is_habit = (body < span / 10).fill_null(False).cast(pl.Float64).rolling_mean(20, min_samples=10) > 0.5
    # Yahoo's newest bar has a true close until it settles.
    return is_habit & (body < span / 4)
