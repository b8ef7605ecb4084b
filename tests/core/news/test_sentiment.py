import datetime as dt

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from regimes.core.calendars import INSTANT, NEW_YORK
from regimes.core.clock import US_CLOCK
from regimes.core.errors import BadInputError
from regimes.core.news.sentiment import NewsSentiment, assess_news, news_at
from regimes.core.news.settings import NewsSettings
from support.macro_frames import scored

NOW = dt.datetime(2024, 3, 12, 14, tzinfo=dt.UTC)
SINCE = dt.datetime(2000, 1, 1, tzinfo=dt.UTC)
SETTINGS = NewsSettings()
DAY = 24 * 60


def ago(minutes):
    return NOW - dt.timedelta(minutes=minutes)


def assess(headlines, instant=NOW):
    return assess_news(headlines, instant, SINCE, SETTINGS)


@pytest.mark.parametrize(
    ("minutes", "weight", "label"),
    [
        (0, 1.0, "[BREAKING - JUST NOW]"),
        (14.99, 1.0, "[BREAKING - JUST NOW]"),
        (15, 0.75, "[15 min ago]"),
        (59.99, 0.75, "[59 min ago]"),
        (60, 0.4, "[1h ago]"),
        (DAY, 0.4, "[24h ago]"),
        (DAY + 0.01, 0.1, "[OLD]"),
        (7 * DAY, 0.1, "[OLD]"),
    ],
)
def test_age_bands(minutes, weight, label):
    (headline,) = assess(scored((ago(minutes), "Stocks rally"))).headlines
    assert (headline.weight, headline.age_label) == (weight, label)


def test_future_expired_and_undated_headlines_leave_the_tone_unknown():
    news = assess(scored((ago(-0.01), "Stocks rally"), (ago(7 * DAY + 0.01), "Oil soars"), (None, "Dow gains")))
    assert (news.overall, news.score, news.headline_count, news.headlines) == ("unknown", None, 0, ())


@pytest.mark.parametrize("since", [None, ago(-1)])
def test_nothing_is_known_before_collection_began(since):
    news = assess_news(scored((ago(5), "Oil rallies")), NOW, since, SETTINGS)
    assert news == NewsSentiment(
        overall="unknown", score=None, headline_count=None, key_themes=(), major_concerns=(), headlines=()
    )


@pytest.mark.parametrize(
    ("scores", "overall"),
    [
        ([0.15], "neutral"),
        ([0.16], "bullish"),
        ([-0.15], "neutral"),
        ([-0.16], "bearish"),
        ([1] * 7 + [-1] * 3, "mixed"),
        ([1] * 7 + [-1] * 3 + [0], "bullish"),
    ],
)
def test_thresholds(scores, overall):
    headlines = scored(*((ago(120), f"Story {n}") for n in range(len(scores))))
    assert assess(headlines.with_columns(score=pl.Series(scores, dtype=pl.Float64))).overall == overall


def test_a_worked_example():
    headlines = scored(
        (ago(5), "On inflation"),
        (ago(30), "On earnings"),
        (ago(90), "More earnings"),
        (ago(2 * DAY), "On tariffs"),
    )
    news = assess(headlines.with_columns(score=pl.Series([-0.8, 0.0, 0.5, -0.9])))
    assert news.score == pytest.approx((-0.8 + 0.4 * 0.5 - 0.1 * 0.9) / 2.25)
    assert (news.overall, news.headline_count) == ("bearish", 4)
    assert news.key_themes == ("earnings", "inflation", "tariffs")
    assert news.major_concerns == ("inflation", "tariffs")
    assert [headline.weight for headline in news.headlines] == [1, 0.75, 0.4, 0.1]
    assert NewsSentiment.model_validate_json(news.model_dump_json()) == news


def test_a_story_is_as_old_as_its_first_sighting_within_the_horizon():
    repeats = scored(
        (ago(1), "OIL PRICES SOAR!"), (ago(180), "Oil prices soar - CNBC"), (ago(8 * DAY), "Oil prices soar")
    )
    assert [headline.age_label for headline in assess(repeats).headlines] == ["[3h ago]"]


def test_an_instant_needs_a_time_zone():
    headlines = scored((ago(5), "Stocks rally"))
    assert assess(headlines, NOW.astimezone(NEW_YORK)) == assess(headlines)
    with pytest.raises(BadInputError, match="no time zone"):
        assess(headlines, NOW.replace(tzinfo=None))


HOURS = st.integers(-48, 240)
TEXTS = st.sampled_from(["Oil soars", "OIL SOARS", "Inflation jumps", "Profit rises", "War looms", "A memo"])


@given(st.lists(st.tuples(HOURS, TEXTS), max_size=20), st.lists(HOURS, max_size=3, unique=True))
def test_many_days_at_once_equal_each_day_seeing_only_its_own_week(rows, hours):
    headlines = scored(*((ago(60 * age), text) for age, text in rows))
    times = [ago(60 * age) for age in hours]
    instants = pl.DataFrame({"instant": times}, schema={"instant": INSTANT})
    days = news_at(headlines, instants, SINCE, SETTINGS)
    for instant, day in zip(times, days.rows(), strict=True):
        week = headlines.filter(pl.col("published_at").is_between(instant - dt.timedelta(days=7), instant))
        news = assess(week.reverse(), instant)
        assert news == assess(headlines, instant)
        assert news.headline_count == len({text.lower() for text in week["headline"]})
        assert day == (
            news.overall, pytest.approx(news.score), news.headline_count,
            list(news.key_themes), list(news.major_concerns),
        )  # fmt: skip


@pytest.mark.parametrize(
    "nonsense", [{"breaking_minutes": 90}, {"today_hours": 200}, {"old_weight": 0.9}, {"old_weight": 0}]
)
def test_nonsense_settings_are_refused(nonsense):
    with pytest.raises(ValidationError):
        NewsSettings(**nonsense)


def test_real_headlines_count_only_in_their_week(real_data):
    file = pl.read_parquet(real_data / "market/news/headlines_yahoo_2017_2020.parquet")
    headlines = scored(*file.select("published_at", "headline").rows())
    dates = pl.date_range(dt.date(2016, 12, 1), dt.date(2021, 1, 31), eager=True).to_frame("date")
    instants = dates.with_columns(instant=US_CLOCK.instants(pl.col("date"), dt.time(18)))
    expected = [
        headlines.filter(pl.col("published_at").is_between(end - dt.timedelta(days=7), end))["story"].n_unique()
        for end in instants["instant"]
    ]
    assert max(expected) > 20
    assert news_at(headlines, instants, SINCE, SETTINGS)["headline_count"].to_list() == expected
