"""Flags, each with its evidence, for what the macro votes cannot see. They never change a label."""

import datetime as dt

import polars as pl

from regimes.core.calendars import INSTANT, NEW_YORK, NYSE, Calendars
from regimes.core.labels import DECIMALS, Label
from regimes.core.macro.settings import Markets
from regimes.core.news.settings import WildCardSettings
from regimes.core.news.stories import in_utc, numbered, stories_at
from regimes.core.symbols import DOLLAR, SPY, VIX, YEN, exchange_of

# `date` is the day of the decision's statement. `announced_at` is null for a scheduled meeting.
MEETINGS = pl.Schema({"date": pl.Date(), "is_scheduled": pl.Boolean(), "announced_at": INSTANT})


class WildCardKind(Label):
    FED = "fed"
    SOCIAL_MEDIA = "social_media"
    GEOPOLITICAL = "geopolitical"
    LIQUIDITY = "liquidity"
    CURRENCY = "currency"
    EVENT = "event"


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


def wild_cards(
    instants: pl.DataFrame,
    bars: pl.DataFrame,
    scored: pl.DataFrame,
    meetings: pl.DataFrame,
    events: pl.DataFrame,
    settings: WildCardSettings,
    calendars: Calendars,
    markets: Markets,
) -> pl.DataFrame:
    """`date`, `kind` and `evidence`, for each flag that is up at one of `instants` (`date`, `as_of`)."""
    instants = numbered(instants)
    cards = [pl.DataFrame(schema={"instant": pl.UInt32, "kind": WildCardKind.dtype(), "evidence": pl.String})]
    if not instants.is_empty():
        if not bars.is_empty():
            cards += _market_cards(instants, bars, settings, calendars, markets)
        if not scored.is_empty():
            cards.append(_headline_cards(instants, scored, settings))
        if not meetings.is_empty():
            cards.append(_meeting_cards(instants, meetings, settings))
        if not events.is_empty():
            cards.append(_event_cards(instants, events, settings))
    return (
        pl.concat(cards)
        .unique()
        .join(instants, on="instant")
        .sort("instant", "kind", "evidence")
        .select("date", "kind", "evidence")
    )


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


def _near(instants: pl.DataFrame, dated: pl.DataFrame, days: int) -> pl.DataFrame:
    """The rows of `dated` that were announced by each instant and lie within `days` of its New York date."""
    today = pl.col("as_of").dt.convert_time_zone(NEW_YORK.key).dt.date()
    return (
        instants.join(pl.DataFrame({"offset": range(-days, days + 1)}), how="cross")
        .with_columns(date=today + pl.duration(days=pl.col("offset")))
        .join(dated, on="date")
        .filter((pl.col("announced_at").cast(INSTANT) <= pl.col("as_of")).fill_null(True))
    )


def _meeting_cards(instants: pl.DataFrame, meetings: pl.DataFrame, settings: WildCardSettings) -> pl.DataFrame:
    how = pl.when("is_scheduled").then(pl.lit("Scheduled")).otherwise(pl.lit("Unscheduled"))
    evidence = pl.format("{} Fed decision on {}", how, "date")
    return _cards(_near(instants, meetings, settings.meeting_days), WildCardKind.FED, evidence)


def _event_cards(instants: pl.DataFrame, events: pl.DataFrame, settings: WildCardSettings) -> pl.DataFrame:
    what = pl.format("{} on {}", pl.col("kind").fill_null("Event"), "date")
    evidence = pl.concat_str(what, "description", separator=": ", ignore_nulls=True)
    return _cards(_near(instants, events, settings.event_days), WildCardKind.EVENT, evidence)


def _headline_cards(instants: pl.DataFrame, scored: pl.DataFrame, settings: WildCardSettings) -> pl.DataFrame:
    count = pl.col("count")
    stories = pl.when(count == 1).then(pl.lit("1 story")).otherwise(pl.format("{} stories", count))
    when = pl.col("published_at").dt.convert_time_zone(NEW_YORK.key).dt.strftime("%Y-%m-%d %H:%M")
    hours = settings.headline_hours
    return (
        stories_at(scored, instants, dt.timedelta(hours=hours))
        .explode("themes")
        .with_columns(kind=pl.col("themes").replace_strict(FLAGGED_THEMES, default=None, return_dtype=pl.String))
        .drop_nulls("kind")
        .group_by("instant", "kind")
        .agg(pl.col("headline", "published_at").last(), count=pl.col("story").n_unique())
        .filter(count >= settings.min_stories)
        .select(
            "instant",
            pl.col("kind").cast(WildCardKind.dtype()),
            evidence=pl.format(f'{{}} in {hours} hours, latest "{{}}" ({{}} New York)', stories, "headline", when),
        )
    )


def _market_cards(
    instants: pl.DataFrame, bars: pl.DataFrame, settings: WildCardSettings, calendars: Calendars, markets: Markets
) -> list[pl.DataFrame]:
    def moves(symbol: str, window: int) -> pl.DataFrame:
        return _latest_moves(instants, bars, symbol, window, settings, calendars, markets.settling(symbol))

    change = pl.col("change")
    spy_falls = moves(SPY, settings.yen_bars).filter(change < 0).select("instant", spy=_percent(change))
    yen = moves(YEN, settings.yen_bars).filter(change >= settings.yen_rise).join(spy_falls, on="instant")
    vix = moves(VIX, 1).filter(change >= settings.vix_jump)
    dollar = moves(DOLLAR, settings.dollar_bars).filter(change.abs() >= settings.dollar_move)
    move = pl.format("{} from {} to {}", _percent(change), "start", "date")
    return [
        _cards(yen, WildCardKind.LIQUIDITY, pl.format("Yen {}, with SPY {}", move, "spy")),
        _cards(vix, WildCardKind.LIQUIDITY, pl.format("VIX {}", move)),
        _cards(dollar, WildCardKind.CURRENCY, pl.format("Dollar index {}", move)),
    ]


def _latest_moves(
    instants: pl.DataFrame,
    bars: pl.DataFrame,
    symbol: str,
    window: int,
    settings: WildCardSettings,
    calendars: Calendars,
    settling: dt.timedelta,
) -> pl.DataFrame:
    """The `change` over `window` bars, at each instant whose last closed session has its bar."""
    price, session, day = pl.col("price"), pl.col("session"), pl.col("date")
    prices = (
        bars.filter(pl.col("ticker") == symbol)
        .select(day, price=pl.coalesce("adj_close", "close").cast(pl.Float64))
        .filter(price.is_finite(), price > 0)
    )
    days = pl.concat([prices["date"], instants["as_of"].dt.date()]).sort()
    sessions = calendars.sessions(exchange_of(symbol) or NYSE, days[0] - _LOOK_BACK, days[-1])
    # JPY=X is yen per dollar, so it falls when the yen rises.
    ratio = price.shift(window) / price if symbol == YEN else price / price.shift(window)
    missing = session - session.shift(window) - window
    changes = (
        sessions.with_row_index("session")
        .join(prices, on="date", maintain_order="left")
        .with_columns(start=day.shift(window), change=(ratio - 1).round(DECIMALS))
        .filter(missing <= min(settings.max_missing_bars, window - 1))
        .select(day, "start", "change")
    )
    return (
        instants.select("instant", "as_of")
        .sort("as_of")
        .join_asof(sessions.with_columns(pl.col("closes_at") + settling), left_on="as_of", right_on="closes_at")
        .join(changes, on="date")
    )


def _percent(change: pl.Expr) -> pl.Expr:
    sign = pl.when(change < 0).then(pl.lit("-")).otherwise(pl.lit("+"))
    return pl.format("{}{}%", sign, (100 * change.abs()).round(2).cast(pl.Decimal(scale=2)))
