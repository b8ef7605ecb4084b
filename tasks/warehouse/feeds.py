"""What each provider has been asked for, and how that went."""

import datetime as dt
from dataclasses import asdict, dataclass

import polars as pl

from regimes.tasks.context import Context
from regimes.tasks.sources.errors import FetchError, UnknownSymbolError


@dataclass
class Feed:
    provider: str
    name: str
    asked_for: dt.date | None = None
    delivered_for: dt.date | None = None
    delivered_at: dt.datetime | None = None
    history_from: dt.date | None = None
    has_vintages: bool = False
    unknown_nights: int = 0
    error: str | None = None


def load_feeds(context: Context, provider: str, names: list[str]) -> list[Feed]:
    """The feeds to ask tonight. One that has long been unknown is reported, and asked only now and then."""
    stored = context.db.frame("FROM feeds WHERE provider = $provider", provider=provider)
    known = {row["name"]: Feed(**row) for row in stored.iter_rows(named=True)}
    feeds, settings = [], context.settings.fetch
    for feed in (known.get(name) or Feed(provider, name) for name in names):
        waited = (context.as_of - (feed.asked_for or dt.date.min)).days
        is_parked = feed.unknown_nights >= settings.unknown_nights and waited < settings.unknown_retry_days
        if is_parked and not context.request.refetch:
            context.run.unknown_symbols.append(feed.name)
        else:
            feeds.append(feed)
    return feeds


def note_delivery(context: Context, feed: Feed) -> None:
    feed.asked_for = feed.delivered_for = context.as_of
    feed.delivered_at, feed.unknown_nights, feed.error = context.now, 0, None


def note_failure(context: Context, feed: Feed, error: FetchError) -> None:
    is_unknown = isinstance(error, UnknownSymbolError)
    if is_unknown and not (feed.asked_for == context.as_of and feed.unknown_nights):
        feed.unknown_nights += 1
    feed.asked_for, feed.error = context.as_of, str(error)
    if feed.unknown_nights >= context.settings.fetch.unknown_nights:
        context.run.unknown_symbols.append(feed.name)
        return
    context.run.failures[feed.name] = feed.error
    if not is_unknown:
        context.undelivered.add(feed.name)


def save_feeds(context: Context, feeds: list[Feed]) -> None:
    if feeds:
        rows = pl.DataFrame([asdict(feed) for feed in feeds], infer_schema_length=None)
        context.db.execute(
            "MERGE INTO feeds USING rows AS fetched USING (provider, name) "
            "WHEN MATCHED THEN UPDATE BY NAME WHEN NOT MATCHED THEN INSERT BY NAME",
            rows=rows,
        )
