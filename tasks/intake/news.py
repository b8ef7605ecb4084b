"""Validates, scores and stores headlines, and stores the user's events."""

import datetime as dt

import polars as pl

from regimes.core.bars.validity import Present
from regimes.core.calendars import INSTANT, NEW_YORK
from regimes.core.clock import US_CLOCK
from regimes.core.news.scoring import SCORED_HEADLINES, score_headlines, scorer_version
from regimes.core.schemas import EVENTS
from regimes.tasks.home.outcome import Outcome, counted
from regimes.tasks.intake.expectations import (
    IS_READABLE,
    CheckSettings,
    Judged,
    expect,
    judge,
    rejecting,
)
from regimes.tasks.intake.timing import RunTime
from regimes.tasks.sources.interface import Dataset
from regimes.tasks.sources.shipped import load_lexicon
from regimes.tasks.warehouse.database import Database

_KEY = ["published_at", "ticker", "headline"]


def check_headlines(rows: pl.DataFrame, settings: CheckSettings, time: RunTime) -> list[Judged]:
    has_words = expect("ExpectColumnValuesToMatchRegex", column="headline", regex=r"\S")
    is_out = expect("ExpectColumnValuesToBeBetween", column="published_at", max_value=_tonight(time))
    checks = [
        IS_READABLE,
        rejecting("missing_time", Present("published_at")),
        rejecting("missing_headline", Present("headline"), has_words),
        rejecting("future_date", is_out),
    ]
    return [judge(Dataset.NEWS, rows.with_columns(date=pl.col("published_at").dt.date()), checks)]


def store_headlines(db: Database, valid: pl.DataFrame, time: RunTime, *, is_live: bool, is_replay: bool) -> Outcome:
    """`is_replay` says that the user named the run's day."""
    # A provider lists only its newest headlines, so one left for a later night might never come again.
    due = valid.filter(
        pl.col("published_at") <= (_tonight(time) if is_live and not is_replay else _end_of(time.day, time))
    )
    known = db.frame("SELECT published_at, ticker, headline FROM headlines").cast({"published_at": INSTANT})
    new = due.unique(_KEY, keep="first", maintain_order=True).join(known, on=_KEY, how="anti", nulls_equal=True)
    _store_scored(db, new)
    began = time.now if is_live else due["published_at"].min()
    if isinstance(began, dt.datetime):
        db.set_state("news_since", min(began, collected_since(db) or began).isoformat())
    return counted(Dataset.NEWS, stored=len(new), repeated=len(due) - len(new), deferred=len(valid) - len(due))


def collected_since(db: Database) -> dt.datetime | None:
    began = db.state("news_since")
    return dt.datetime.fromisoformat(began) if began else None


def rescore_headlines(db: Database) -> None:
    outdated, version = "FROM headlines WHERE scorer_version <> $version", scorer_version(load_lexicon())
    stored = db.frame(outdated, version=version)
    db.execute(f"DELETE {outdated}", version=version)
    _store_scored(db, stored)


def check_events(rows: pl.DataFrame, settings: CheckSettings, time: RunTime) -> list[Judged]:
    """Future events are the point."""
    checks = [IS_READABLE, rejecting("missing_date", Present("date"))]
    return [judge(Dataset.EVENTS, rows.with_columns(ticker=pl.lit(None, pl.String)), checks)]


def store_events(db: Database, valid: pl.DataFrame) -> Outcome:
    """The files are the whole list, so an event is cancelled by leaving it out."""
    events = valid.select(EVENTS.names()).unique(maintain_order=True)
    new = events.join(db.frame("FROM events").cast(EVENTS), on=EVENTS.names(), how="anti", nulls_equal=True)
    if not events.is_empty():
        db.replace("events", events)
    return counted(Dataset.EVENTS, stored=len(new), repeated=len(valid) - len(new))


def _tonight(time: RunTime) -> dt.datetime:
    """A date alone means the end of that day in New York, which for today is still to come."""
    return _end_of(max(time.today, time.now.astimezone(NEW_YORK).date()), time)


def _end_of(day: dt.date, time: RunTime) -> dt.datetime:
    return max(US_CLOCK.instant(day + dt.timedelta(days=1), dt.time()), time.clock.cutoff(day))


def _store_scored(db: Database, headlines: pl.DataFrame) -> None:
    if not headlines.is_empty():
        db.insert("headlines", score_headlines(headlines, load_lexicon()).with_columns(headlines["source"]))


def stored_headlines(db: Database, since: dt.datetime | None = None) -> pl.DataFrame:
    query = "SELECT * EXCLUDE (source) FROM headlines WHERE coalesce(published_at >= $since::TIMESTAMPTZ, true)"
    return db.frame(query, since=since).cast(SCORED_HEADLINES)
