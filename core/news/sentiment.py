"""Which stories were public at an instant, and what they add up to, weighted by their age."""

import datetime as dt

import polars as pl
from pydantic import AwareDatetime, Field

from regimes.core.calendars import INSTANT
from regimes.core.columns import Column, Unit, label, number, schema_of
from regimes.core.errors import BadInputError
from regimes.core.news.settings import NewsSettings
from regimes.core.section import Record
from regimes.core.vocabulary import DECIMALS, Label, first_match


class NewsTone(Label):
    BULLISH = "bullish"
    BEARISH = "bearish"
    NEUTRAL = "neutral"
    MIXED = "mixed"
    UNKNOWN = "unknown"


TONE = label(
    "news_sentiment",
    NewsTone,
    "The tone of the headlines",
    note="It is unknown with no story to go by, as when the feed has stopped.",
)
NEWS_COLUMNS = (
    TONE,
    number("news_score", Unit.MINUS_ONE_TO_ONE, "Age-weighted mean score of {news.horizon_days} days' stories"),
    Column(
        "headline_count",
        pl.Int32,
        "Stories in {news.horizon_days} days",
        Unit.COUNT,
        note="NULL before news was collected.",
    ),
    Column("key_themes", pl.List(pl.String), "The themes that hold the most weight in the news"),
    Column("major_concerns", pl.List(pl.String), "The themes whose stories are bearish on balance"),
)
_THEME_LISTS = pl.col("key_themes", "major_concerns").fill_null([])


class WeightedHeadline(Record):
    """A story, as first seen within the horizon."""

    headline: str
    age_label: str
    """`[BREAKING - JUST NOW]`, `[40 min ago]`, `[3h ago]` or `[OLD]`."""
    published_at: AwareDatetime
    ticker: str | None
    """Null for market-wide news."""
    publisher: str | None
    url: str | None
    score: float = Field(ge=-1, le=1)
    """From -1, bad news, to 1, good news."""
    weight: float = Field(gt=0, le=1)
    """The weight of its age band."""


class NewsSentiment(Record):
    """The tone of the headlines that were public at an instant."""

    overall: NewsTone
    """`unknown` with no story to go by, as when the feed has stopped."""
    score: float | None = Field(ge=-1, le=1)
    """The stories' mean score, weighted by age; null when there is no story."""
    headline_count: int | None = Field(ge=0)
    """Different stories within the horizon; null before the collection of news began."""
    key_themes: tuple[str, ...]
    """The themes that hold the most weight, heaviest first."""
    major_concerns: tuple[str, ...]
    """The themes whose stories are bearish on balance, worst first."""
    headlines: tuple[WeightedHeadline, ...]
    """The weightiest stories: by age band, then by the size of the score."""


def assess_news(
    scored: pl.DataFrame, instant: dt.datetime, collected_since: dt.datetime | None, settings: NewsSettings
) -> NewsSentiment:
    """The verdict at one instant. `collected_since` is None where news has never been collected."""
    verdicts, stories = _assess(scored, pl.DataFrame({"instant": [in_utc(instant)]}), collected_since, settings)
    verdict = verdicts.row(0, named=True)
    weightiest = (
        stories.sort("weight", pl.col("score").abs(), "published_at", descending=True, maintain_order=True)
        .head(settings.max_headlines)
        .with_columns(age_label=_age_label(settings))
        .select(*WeightedHeadline.model_fields)
    )
    return NewsSentiment(
        overall=verdict.pop("news_sentiment"),
        score=verdict.pop("news_score"),
        headlines=tuple(WeightedHeadline(**row) for row in weightiest.iter_rows(named=True)),
        **verdict,
    )


def news_at(
    scored: pl.DataFrame, instants: pl.DataFrame, collected_since: dt.datetime | None, settings: NewsSettings
) -> pl.DataFrame:
    """The `NEWS_COLUMNS` for each distinct `instant`, in the same order."""
    if collected_since is None:
        unknown = schema_of(NEWS_COLUMNS).to_frame().clear(len(instants))
        return unknown.with_columns(_THEME_LISTS, news_sentiment=NewsTone.UNKNOWN.lit())
    return _assess(scored, instants, collected_since, settings)[0]


def in_utc(instant: dt.datetime) -> dt.datetime:
    if instant.utcoffset() is None:
        raise BadInputError(f"the time {instant.isoformat()} names no time zone")
    return instant.astimezone(dt.UTC)


def stories_at(scored: pl.DataFrame, instants: pl.DataFrame, horizon: dt.timedelta) -> pl.DataFrame:
    """For each distinct `instant`, each story's first sighting within `horizon`, with its `age`."""
    published, instant = pl.col("published_at"), pl.col("instant")
    sightings = (
        scored.drop_nulls(["published_at", "headline"])
        .select(published.cast(INSTANT), "story", "headline", "publisher", "ticker", "url", "score", "themes")
        # The full order makes the choice among simultaneous repeats independent of the order of the rows.
        .sort("published_at", "story", "headline", "publisher", "ticker", "url", nulls_last=True)
        .with_columns(seen_before=published.shift().over("story"))
    )
    times = sightings["published_at"]
    first = times.search_sorted(instants["instant"] - horizon, side="left")
    end = times.search_sorted(instants["instant"], side="right")
    return (
        instants.with_columns(first=first, end=end)
        .select("instant", sighting=pl.int_ranges("first", "end", dtype=pl.UInt32))
        .explode("sighting")
        .join(sightings.with_row_index("sighting"), on="sighting", maintain_order="left")
        .filter((pl.col("seen_before") < instant - horizon).fill_null(True))
        .with_columns(age=instant - published)
        .drop("sighting", "seen_before")
        # Polars sums a sorted group in one piece, which fixes the last decimal of a mean score.
        .sort("instant", maintain_order=True)
    )


def _assess(
    scored: pl.DataFrame, instants: pl.DataFrame, collected_since: dt.datetime | None, settings: NewsSettings
) -> tuple[pl.DataFrame, pl.DataFrame]:
    is_collected = pl.col("instant") >= pl.lit(collected_since and in_utc(collected_since), dtype=INSTANT)
    stories = stories_at(scored, instants.filter(is_collected), dt.timedelta(days=settings.horizon_days))
    stories = stories.with_columns(weight=_age_weight(settings))
    verdicts = (
        instants.join(_balance(stories), on="instant", how="left", maintain_order="left")
        .join(_themes(stories, settings), on="instant", how="left", maintain_order="left")
        .select(
            _tone(settings).alias("news_sentiment"),
            "news_score",
            pl.when(is_collected).then(pl.col("headline_count").fill_null(0)),
            _THEME_LISTS,
        )
    )
    return verdicts, stories


def _by_age(settings: NewsSettings, breaking: pl.Expr, recent: pl.Expr, today: pl.Expr, old: pl.Expr) -> pl.Expr:
    age = pl.col("age")
    return (
        pl.when(age < dt.timedelta(minutes=settings.breaking_minutes))
        .then(breaking)
        .when(age < dt.timedelta(minutes=settings.recent_minutes))
        .then(recent)
        .when(age <= dt.timedelta(hours=settings.today_hours))
        .then(today)
        .otherwise(old)
    )


def _age_weight(settings: NewsSettings) -> pl.Expr:
    weights = settings.breaking_weight, settings.recent_weight, settings.today_weight, settings.old_weight
    return _by_age(settings, *(pl.lit(weight, dtype=pl.Float64) for weight in weights))


def _age_label(settings: NewsSettings) -> pl.Expr:
    return _by_age(
        settings,
        breaking=pl.lit("[BREAKING - JUST NOW]"),
        recent=pl.format("[{} min ago]", pl.col("age").dt.total_minutes()),
        today=pl.format("[{}h ago]", pl.col("age").dt.total_hours()),
        old=pl.lit("[OLD]"),
    )


def _weighted_mean(value: pl.Expr) -> pl.Expr:
    return ((pl.col("weight") * value).sum() / pl.col("weight").sum()).round(DECIMALS)


def _balance(stories: pl.DataFrame) -> pl.DataFrame:
    score = pl.col("score")
    return stories.group_by("instant").agg(
        news_score=_weighted_mean(score),
        good_share=_weighted_mean(score > 0),
        bad_share=_weighted_mean(score < 0),
        headline_count=pl.len().cast(pl.Int32),
    )


def _tone(settings: NewsSettings) -> pl.Expr:
    return first_match(
        (pl.col("news_score").is_null(), NewsTone.UNKNOWN),
        (pl.min_horizontal("good_share", "bad_share") >= settings.mixed_share, NewsTone.MIXED),
        (pl.col("news_score") > settings.sentiment_threshold, NewsTone.BULLISH),
        (pl.col("news_score") < -settings.sentiment_threshold, NewsTone.BEARISH),
        otherwise=NewsTone.NEUTRAL,
    )


def _themes(stories: pl.DataFrame, settings: NewsSettings) -> pl.DataFrame:
    theme, weight, score = pl.col("theme"), pl.col("weight"), pl.col("score")
    is_concern = score < -settings.sentiment_threshold
    harm = (weight * score).round(DECIMALS)
    return (
        stories.select("instant", weight, score, theme="themes")
        .explode("theme")
        .drop_nulls("theme")
        .group_by("instant", "theme")
        .agg(weight.sum().round(DECIMALS), score=_weighted_mean(score))
        .group_by("instant")
        .agg(
            key_themes=theme.sort_by(-weight, theme).head(settings.max_themes),
            major_concerns=theme.filter(is_concern)
            .sort_by(harm.filter(is_concern), theme.filter(is_concern))
            .head(settings.max_themes),
        )
    )
