"""Computes every macro row afresh, which is quick, and queues the tickers' rows that a difference affects."""

import datetime as dt

import polars as pl

from regimes.core.calendars import NYSE
from regimes.core.labels.market import MACRO_COLUMNS
from regimes.core.macro.settings import macro_symbols, whose_hours
from regimes.core.macro.similar import benchmark_days, similar_days
from regimes.core.macro.snapshots import compute_macro
from regimes.core.macro.wild_cards import meeting_list_warning
from regimes.tasks.compute.macro_facts import first_macro_day, note_failed_series, stored_facts
from regimes.tasks.home.journal import Run
from regimes.tasks.home.outcome import Outcome, noted
from regimes.tasks.intake.timing import RunTime
from regimes.tasks.settings import LabelSettings
from regimes.tasks.warehouse.benchmark import benchmark_bars
from regimes.tasks.warehouse.draft import Draft
from regimes.tasks.warehouse.pending import EVERY_MEMBER, Cause, queue, strongest_cause
from regimes.tasks.warehouse.published import published_date
from regimes.tasks.warehouse.revisions import published_labels, record_revisions


def update_macro(db: Draft, run: Run, settings: LabelSettings, time: RunTime) -> Outcome:
    """Also tells `run` which inputs are stale or overdue."""
    as_of = time.day
    start = first_macro_day(db, as_of)
    note_failed_series(db, settings.macro, run.failures.keys())
    facts = stored_facts(db, settings, as_of)
    macro = compute_macro(facts, start, as_of, settings)
    snapshots = macro.snapshots
    benchmark = settings.market.benchmark
    days = benchmark_days(benchmark_bars(db, benchmark), macro.inputs.filter(input=benchmark), settings)
    similar = similar_days(days, snapshots)
    with db.transaction():
        outcome = _follow_changes(db, macro_symbols(settings), snapshots)
        db.replace("macro_snapshots", snapshots)
        db.replace("macro_inputs", macro.inputs)
        db.replace("wild_cards", macro.wild_cards)
        db.replace("macro_votes", macro.votes)
        db.replace("similar_days", similar)
        db.replace("trading_days", _trading_days(settings, facts.bars, start, as_of))
        db.set_state("macro_cause", Cause.LATE_DATA)
    if warning := meeting_list_warning(facts.meetings, time.cutoff):
        outcome += noted(warning)
    last = snapshots.row(-1, named=True) if len(snapshots) else {}
    run.stale_inputs, run.overdue_inputs = last.get("stale_inputs", []), last.get("overdue_inputs", [])
    return outcome


def _trading_days(settings: LabelSettings, bars: pl.DataFrame, start: dt.date, end: dt.date) -> pl.DataFrame:
    """Stored for the readers, which then need not build these markets' calendars."""
    year = dt.timedelta(days=365)
    exchanges = {NYSE, settings.market.exchange, *(whose_hours(name, settings) for name in bars["ticker"].unique())}
    return pl.concat(
        settings.calendars.sessions(exchange, start - year, end + year).with_columns(exchange=pl.lit(exchange))
        for exchange in sorted(exchanges)
    )


def _follow_changes(db: Draft, symbols: list[str], new: pl.DataFrame) -> Outcome:
    cause = max(strongest_cause(db, symbols), Cause(db.state("macro_cause") or Cause.LATE_DATA))
    old = db.frame("FROM macro_snapshots")
    columns = MACRO_COLUMNS.names()
    changed = new.select(columns).cast(MACRO_COLUMNS).join(old, on=columns, how="anti", nulls_equal=True)
    if not changed.is_empty():
        queue(db, [(EVERY_MEMBER, changed["date"][0], cause)])
    market = pl.lit(None, pl.String)
    published = old.filter(pl.col("date") <= pl.lit(published_date(db), pl.Date))
    labels = published_labels(db, "macro_snapshots")
    return record_revisions(
        db,
        "macro_snapshots",
        published.with_columns(ticker=market, cause=pl.lit(cause.value)),
        new.with_columns(ticker=market),
        labels,
    )
