"""A symbol's newest headlines."""

from typing import TYPE_CHECKING, Any

import polars as pl

from regimes.core.calendars import INSTANT
from regimes.core.schemas import HEADLINES
from regimes.tasks.sources.errors import OutageError
from regimes.tasks.sources.interface import Reply

if TYPE_CHECKING:
    from regimes.tasks.sources.yahoo.session import YahooSession


def read_headlines(session: "YahooSession", count: int, ticker: Any) -> Reply:
    """Empty only if Yahoo says there are none. What an article lacks is null, so that the checks can name it."""
    articles = ticker.get_news(count=count)
    # yfinance returns an empty list for an error, and for items that Yahoo listed but could not serve.
    reply = session.last_json()
    if not articles and (reply.get("errors") or reply["data"]["lightyearList"]["main"]["edges"] != []):
        raise OutageError("the news service reports an error")
    rows = [
        {
            "published_at": content["pubDate"],
            "ticker": ticker.ticker,
            "headline": content["title"],
            "publisher": (content["provider"] or {}).get("displayName"),
            "url": (content["canonicalUrl"] or {}).get("url"),
        }
        for content in (article["content"] for article in articles)
    ]
    texts = pl.DataFrame(rows, schema=dict.fromkeys(HEADLINES, pl.String))
    return Reply(texts.with_columns(pl.col("published_at").str.strptime(INSTANT, "%+", strict=False)))
