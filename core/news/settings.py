"""Settings for the news verdict."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from regimes.core.section import Count, Section, Share

Weight = Annotated[float, Field(gt=0, le=1)]


class NewsSettings(Section):
    """How headlines fade with age, and what they must add up to for a verdict."""

    breaking_minutes: Count = 15
    """A story younger than this many minutes is breaking."""
    recent_minutes: Count = 60
    """A story younger than this many minutes is recent."""
    today_hours: Count = 24
    """A story up to this many hours old is today's news."""
    horizon_days: Annotated[int, Field(ge=1, le=90)] = 7
    """A headline older than this many days is ignored."""
    breaking_weight: Weight = 1.0
    """Weight of a breaking story."""
    recent_weight: Weight = 0.75
    """Weight of a recent story."""
    today_weight: Weight = 0.4
    """Weight of the rest of today's news."""
    old_weight: Weight = 0.1
    """Weight of an older story within the horizon."""
    mixed_share: Annotated[float, Field(gt=0, le=0.5)] = 0.3
    """The news is mixed when good and bad stories each hold at least this share of the weight."""
    sentiment_threshold: Share = 0.15
    """A weighted mean score beyond this is bullish or bearish; a theme below minus this is a concern."""
    max_themes: Count = 5
    """Most entries in `key_themes`, and in `major_concerns`."""
    max_headlines: Count = 10
    """Most headlines shown with a verdict."""

    never_falling = (("old_weight", "today_weight", "recent_weight", "breaking_weight"),)

    @model_validator(mode="after")
    def _fade_with_age(self) -> Self:
        today, horizon = self.today_hours * 60, self.horizon_days * 24 * 60
        if not self.breaking_minutes <= self.recent_minutes <= today <= horizon:
            raise ValueError("breaking_minutes, recent_minutes, today_hours and horizon_days must not shorten")
        return self
