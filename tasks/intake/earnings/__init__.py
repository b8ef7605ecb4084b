"""Validates dates of earnings, and merges them into the stored ones.

A provider says which of its rows are announcements, and only adds. The user's files are a list, which `lists` reads.
"""

from collections.abc import Collection

import polars as pl

from regimes.core.bars.validity import Between, Present
from regimes.core.prose import listed, many
from regimes.core.schemas import EARNINGS
from regimes.tasks.home.outcome import Outcome, counted, noted
from regimes.tasks.intake.earnings import lists
from regimes.tasks.intake.earnings.times import ANNOUNCED, DATE, IS_REPORT, KNOWN_FROM, on_own_exchanges
from regimes.tasks.intake.expectations import IS_READABLE, CheckSettings, Judged, judge, rejecting
from regimes.tasks.intake.timing import RunTime
from regimes.tasks.settings import Settings
from regimes.tasks.sources import providers
from regimes.tasks.sources.interface import Dataset
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.draft import Draft
from regimes.tasks.warehouse.earnings import add_earnings, set_earnings_aside, stored_earnings
from regimes.tasks.warehouse.pending import Cause, queue

_FURTHEST_DAYS = 2 * 366


def check_earnings(rows: pl.DataFrame, settings: CheckSettings, time: RunTime) -> list[Judged]:
    checks = [
        IS_READABLE,
        rejecting("missing_ticker", Present("ticker_length")),
        rejecting("missing_date", Present("days_ahead")),
        rejecting("future_date", Between("days_ahead", high=_FURTHEST_DAYS)),
        rejecting("announced_after_report", Between("days_of_notice", low=0)),
    ]
    measures = {
        "ticker_length": pl.col("ticker").str.len_bytes(),  # a number is far quicker to judge than a text
        "days_ahead": (DATE - time.now.date()).dt.total_days(),
        "days_of_notice": (DATE - ANNOUNCED).dt.total_days(),
    }
    return [judge(Dataset.EARNINGS, rows, checks, measures)]


def store_earnings(
    db: Draft, valid: pl.DataFrame, settings: Settings, time: RunTime, replace: Collection[str], *, is_live: bool
) -> Outcome:
    """`valid` is `EARNINGS` with a `source`. A ticker in `replace` starts afresh, if reports of it come."""
    if valid.is_empty():
        return Outcome()
    rows = on_own_exchanges(db, valid, settings.calendars, time)
    stored = stored_earnings(db, rows["ticker"].unique())
    is_own = pl.col("source") == rows["source"][0] if is_live else ~pl.col("source").is_in(list(providers()))
    if is_live:
        facts, seen = rows.filter(IS_REPORT, time.day >= KNOWN_FROM), rows.filter(~IS_REPORT)
    else:
        facts, seen = lists.facts(rows, time.day), lists.nearest_coming(rows)

    own = stored.filter(is_own)
    unlisted = _without(own, facts)
    replaced = facts.filter(pl.col("ticker").is_in(list(replace)))
    gone = _without((own if is_live else stored).join(replaced, on="ticker", how="semi"), facts)
    if not is_live:
        gone = pl.concat([gone, lists.contradicted(unlisted, rows, time.day)])
    news = _changed(seen, _without(own.filter(~IS_REPORT), gone))
    # Of two that one day's snapshot would know, the later has the say.
    gone = pl.concat([gone, unlisted.join(news, on=["ticker", "announced_on"], how="semi")]).unique()
    new = pl.concat([_without(facts, own), news]).unique(EARNINGS.names(), keep="first", maintain_order=True)

    set_earnings_aside(db, gone, "replaced")
    add_earnings(db, new)
    _queue(db, new, Cause.LATE_DATA, settings, time)
    _queue(db, gone, Cause.RESTATEMENT, settings, time)
    return _account(rows, pl.concat([facts["row"], seen["row"]]), new["row"], time) + _note_replaced(gone)


def _without(rows: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    if rows.is_empty():
        return rows
    return rows.join(others, on=EARNINGS.names(), how="anti", nulls_equal=True, maintain_order="left")


def _changed(seen: pl.DataFrame, announced: pl.DataFrame) -> pl.DataFrame:
    """Those that say something else than their ticker's newest stored announcement."""
    newest, side = announced.filter(ANNOUNCED.max().over("ticker") == ANNOUNCED), pl.col("is_after_close")
    same = seen.join(newest, on=["ticker", "date"]).filter(side.is_null() | (side == pl.col("is_after_close_right")))
    return seen.join(same, on="row", how="anti")


def _queue(db: Database, rows: pl.DataFrame, cause: Cause, settings: Settings, time: RunTime) -> None:
    """A ticker with no bars is computed in full when they come. A renamed one may have them under its other symbol."""
    if rows.is_empty():
        return
    renames = settings.universe.stored_as
    held = [*db.column("SELECT ticker FROM tickers WHERE bars > 0"), *renames, *renames.values()]
    work = rows.filter(pl.col("ticker").is_in(held), time.day >= KNOWN_FROM).group_by("ticker").agg(KNOWN_FROM.min())
    queue(db, [(ticker, since, cause) for ticker, since in work.rows()])


def _account(rows: pl.DataFrame, used: pl.Series, new: pl.Series, time: RunTime) -> Outcome:
    """The `awaited` rows are yet to become reports, so the inbox reads their files again."""
    awaited = rows.filter((time.day < DATE) | pl.col("is_coming"))["row"]
    stored, deferred = new.n_unique(), len(awaited.filter(~awaited.is_in(used.implode())))
    repeated = len(rows) - stored - deferred
    return counted(Dataset.EARNINGS, stored=stored, repeated=repeated, deferred=deferred, awaited=len(awaited))


def _note_replaced(gone: pl.DataFrame) -> Outcome:
    if gone.is_empty():
        return Outcome()
    names = listed(gone["ticker"].unique().sort())
    return noted(f"{names}: the new earnings dates replace {many(len(gone), 'stored one')}, now in quarantine")
