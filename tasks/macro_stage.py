"""Computes every macro row afresh, which is quick, and queues the tickers' rows that a difference affects."""

import datetime as dt

import polars as pl

from regimes.core.calendars import NYSE, Calendars
from regimes.core.macro.snapshots import compute_macro
from regimes.core.market import MACRO_COLUMNS
from regimes.core.news.scoring import SCORED_HEADLINES
from regimes.core.news.sentiment import daily_news, news_votes
from regimes.core.news.wild_cards import meeting_list_warning, wild_cards
from regimes.core.schemas import EVENTS
from regimes.core.symbols import CONTEXT, exchange_of
from regimes.tasks.context import Context
from regimes.tasks.macro_intake import stored_observations
from regimes.tasks.news_intake import collected_since
from regimes.tasks.reference import load_fed_meetings
from regimes.tasks.warehouse.pending import EVERY_MEMBER, Cause, queue, strongest_cause
from regimes.tasks.warehouse.published import published_date
from regimes.tasks.warehouse.revisions import label_columns, record_revisions


def update_macro(context: Context) -> None:
    db, settings, as_of = context.db, context.settings, context.as_of
    start = db.value("SELECT least(min(first_date), $as_of) FROM tickers", as_of=as_of)
    bars = db.frame(
        "SELECT ticker, date, close, adj_close FROM prices WHERE ticker IN $context AND date <= $as_of ORDER BY ALL",
        context=list(CONTEXT),
        as_of=as_of,
    )
    headlines = db.frame("SELECT * EXCLUDE (source) FROM headlines ORDER BY ALL").cast(SCORED_HEADLINES)
    since, meetings = collected_since(db), load_fed_meetings()

    def votes(instants: pl.DataFrame) -> pl.Series:
        return news_votes(daily_news(headlines, instants, since, settings.news))

    macro = compute_macro(bars, stored_observations(db), start, as_of, settings.macro, settings.calendars, votes)
    instants = macro.snapshots.select("date", "as_of")
    snapshots = macro.snapshots.join(
        daily_news(headlines, instants, since, settings.news), on="date", maintain_order="left"
    )
    events = db.frame("FROM events").cast(EVENTS)
    cards = wild_cards(
        instants, bars, headlines, meetings, events, settings.wild_cards, settings.calendars, settings.macro.markets
    )

    with db.transaction():
        _follow_changes(context, snapshots)
        db.replace("macro_snapshots", snapshots)
        db.replace("macro_inputs", macro.inputs)
        db.replace("wild_cards", cards)
        db.replace("trading_days", _trading_days(settings.calendars, start, as_of))
        db.set_state("macro_cause", Cause.LATE_DATA)
    if len(snapshots):
        context.run.stale_inputs = snapshots["stale_inputs"][-1].to_list()
        context.run.overdue_inputs = snapshots["overdue_inputs"][-1].to_list()
    if warning := meeting_list_warning(meetings, context.cutoff):
        context.run.notes.append(warning)


def _trading_days(calendars: Calendars, start: dt.date, end: dt.date) -> pl.DataFrame:
    year = dt.timedelta(days=365)
    return pl.concat(
        calendars.sessions(exchange, start - year, end + year).with_columns(exchange=pl.lit(exchange))
        for exchange in sorted({exchange_of(symbol) or NYSE for symbol in CONTEXT})
    )


def _follow_changes(context: Context, new: pl.DataFrame) -> None:
    db = context.db
    cause = max(strongest_cause(db, list(CONTEXT)), Cause(db.state("macro_cause") or Cause.LATE_DATA))
    old = db.frame("FROM macro_snapshots")
    columns = MACRO_COLUMNS.names()
    changed = new.select(columns).cast(MACRO_COLUMNS).join(old, on=columns, how="anti", nulls_equal=True)
    if not changed.is_empty():
        queue(db, [(EVERY_MEMBER, changed["date"][0], cause)])
    market = pl.lit(None, pl.String)
    published = old.filter(pl.col("date") <= pl.lit(published_date(db), pl.Date))
    labels = [name for name in label_columns(new) if name != "risk_note"]
    record_revisions(
        context,
        "macro_snapshots",
        published.with_columns(ticker=market, cause=pl.lit(cause.value)),
        new.with_columns(ticker=market),
        labels,
    )
