"""The headlines vote by their tone."""

import polars as pl

from regimes.core.macro.known import Known
from regimes.core.macro.voter import Reading, Reason, Voter, either, points
from regimes.core.news.sentiment import NEWS_COLUMNS, TONE, NewsTone, news_at

VOTE = points(TONE, {NewsTone.BULLISH: 1, NewsTone.BEARISH: -1})


def read(known: Known) -> Reading:
    news = news_at(known.facts.headlines, known.timeline, known.facts.news_since, known.news_settings)
    reason = either(VOTE, "Headlines lean bullish", "Headlines lean bearish")
    if not known.weights[VOTER.name]:
        reason = Reason(reason.sentence + ", but news has no vote", lean=pl.lit(0))
    return Reading({column: pl.lit(news[column.name]) for column in NEWS_COLUMNS}, pl.lit(1.0), [reason])


VOTER = Voter(
    "news",
    "The tone of the headlines. It is 0 because news has no history to weigh it by.",
    weight=0.0,
    title=None,
    columns=NEWS_COLUMNS,
    read=read,
    vote=lambda _: VOTE,
)
