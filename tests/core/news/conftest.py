import polars as pl
import pytest

from regimes.core.news.scoring import score_headlines
from regimes.core.schemas import HEADLINES
from regimes.tasks.reference import load_lexicon


@pytest.fixture(scope="session")
def scored():
    """Score rows of (published_at, headline, and optionally publisher) with the shipped lists."""

    def score(*rows):
        records = [dict(zip(("published_at", "headline", "publisher"), row, strict=False)) for row in rows]
        return score_headlines(pl.DataFrame(records, schema=HEADLINES), load_lexicon())

    return score
