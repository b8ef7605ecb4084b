"""Validates, scores and stores headlines, and stores the user's events."""

import datetime as dt

import polars as pl

from regimes.core.calendars import NEW_YORK, new_york_instant
from regimes.core.news.scoring import score_headlines, scorer_version
from regimes.core.schemas import EVENTS, HEADLINES
from regimes.tasks.context import Context
from regimes.tasks.reference import load_lexicon
from regimes.tasks.validation import Check, Severity, never, present, validate
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.quarantine import quarantine

_KEY = ["published_at", "ticker", "headline"]
_IS_READABLE = never("unreadable_value", Severity.QUARANTINE, pl.col("unreadable").is_not_null())


def take_in_headlines(context: Context, rows: pl.DataFrame, *, is_live: bool) -> None:
    """`rows` is `HEADLINES` with `source`, `line` and `unreadable`."""
    db, counts, published = context.db, context.run.counts, pl.col("published_at")
    # A date alone means the end of that day, which for today is still to come.
    tonight = new_york_instant(context.now.astimezone(NEW_YORK).date() + dt.timedelta(days=1), dt.time())
    checks = [
        _IS_READABLE,
        present("missing_time", published),
        never("missing_headline", Severity.QUARANTINE, pl.col("headline").fill_null("").str.strip_chars() == ""),
        never("future_date", Severity.QUARANTINE, published > tonight),
    ]
    # Yahoo lists only its newest headlines, so one left for a later night might never come again.
    limit = (
        tonight
        if context.request.as_of is None and is_live
        else new_york_instant(context.as_of + dt.timedelta(days=1), dt.time())
    )
    with db.transaction():
        valid = _valid(context, "news", rows.with_columns(date=published.dt.date()), checks, HEADLINES)
        due = valid.filter(published <= limit)
        known = db.frame("SELECT published_at, ticker, headline FROM headlines").cast(
            {"published_at": HEADLINES["published_at"]}
        )
        new = due.unique(_KEY, keep="first", maintain_order=True).join(known, on=_KEY, how="anti", nulls_equal=True)
        db.insert("headlines", score_headlines(new, load_lexicon()).with_columns(new["source"]))
        began = context.now if is_live else due["published_at"].min()
        if isinstance(began, dt.datetime):
            db.set_state("news_since", min(began, collected_since(db) or began).isoformat())
    counts["news_stored"] += len(new)
    counts["news_repeated"] += len(due) - len(new)
    counts["news_deferred"] += len(valid) - len(due)


def collected_since(db: Database) -> dt.datetime | None:
    began = db.state("news_since")
    return dt.datetime.fromisoformat(began) if began else None


def rescore_headlines(db: Database) -> None:
    stored = db.frame("FROM headlines WHERE scorer_version <> $version", version=scorer_version(load_lexicon()))
    if not stored.is_empty():
        db.execute("DELETE FROM headlines WHERE scorer_version <> $version", version=scorer_version(load_lexicon()))
        db.insert("headlines", score_headlines(stored, load_lexicon()).with_columns(stored["source"]))


def take_in_events(context: Context, rows: pl.DataFrame) -> None:
    """The files are the whole list, so an event is cancelled by leaving it out. Future events are the point."""
    db, counts = context.db, context.run.counts
    with db.transaction():
        checks = [_IS_READABLE, present("missing_date", pl.col("date"))]
        valid = _valid(context, "events", rows.with_columns(ticker=pl.lit(None, pl.String)), checks, EVENTS)
        events = valid.select(EVENTS.names()).unique(maintain_order=True)
        new = events.join(db.frame("FROM events").cast(EVENTS), on=EVENTS.names(), how="anti", nulls_equal=True)
        if not events.is_empty():
            db.replace("events", events)
    counts["events_stored"] += len(new)
    counts["events_repeated"] += len(valid) - len(new)


def _valid(context: Context, dataset: str, rows: pl.DataFrame, checks: list[Check], schema: pl.Schema) -> pl.DataFrame:
    checked = validate(context, dataset, rows, checks)
    rejected = checked.drop_nulls("reason")
    quarantine(context, dataset, rejected, schema.names())
    context.run.counts[f"{dataset}_quarantined"] += len(rejected)
    return checked.filter(pl.col("reason").is_null())
