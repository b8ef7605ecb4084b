"""Works through the queue of tickers: reads each batch's bars, and stores the rows computed from them."""

import datetime as dt

import polars as pl

from regimes.core.batches import in_batches
from regimes.core.ensemble import strategy_columns
from regimes.core.market import MACRO_COLUMNS
from regimes.core.nightly import Batch
from regimes.core.schemas import ADJUSTED_BARS
from regimes.core.snapshots import Market, label_bars
from regimes.core.symbols import SPY
from regimes.tasks.context import Context
from regimes.tasks.own_strategies import column_comment, stored_own_columns
from regimes.tasks.warehouse.database import identifier
from regimes.tasks.warehouse.pending import BEGINNING, EVERY_MEMBER, Cause, queue
from regimes.tasks.warehouse.prices import bars_since, by_year
from regimes.tasks.warehouse.published import published_date
from regimes.tasks.warehouse.revisions import label_columns, record_revisions
from regimes.tasks.warehouse.schema import comment_on_column

_BAR_COLUMNS = ", ".join(ADJUSTED_BARS)


def plan_batches(context: Context) -> list[pl.DataFrame]:
    """Queues the days that are new, and returns the queue in batches: `ticker`, `since`, `cause` and its details."""
    db, as_of = context.db, context.as_of
    with db.transaction():
        _fit_own_columns(context)
        if (reached := db.state("computed_to")) != (now := f"{as_of} {context.cutoff}"):
            # From the last day again, since a market that was still open then may now need a carried row.
            last_day = dt.date.fromisoformat(reached.split()[0]) if reached else BEGINNING
            queue(db, [(EVERY_MEMBER, min(last_day, as_of), Cause.LATE_DATA)])
            db.set_state("computed_to", now)
        plan = db.frame(
            """
            WITH members AS (FROM tickers SEMI JOIN universe_membership USING (ticker) WHERE bars > 0),
            work AS (
                FROM pending_recompute
                WHERE ticker IN (SELECT ticker FROM members)
                    OR ticker NOT IN (SELECT ticker FROM tickers WHERE bars > 0)
                UNION ALL
                SELECT members.ticker, since, cause FROM pending_recompute AS everyone, members
                WHERE everyone.ticker IS NULL AND since <= last_date + $carry_days
            )
            SELECT ticker, min(since) AS since, max(cause) AS cause, exchange, first_date, coalesce(bars, 0) AS bars
            FROM work LEFT JOIN tickers USING (ticker) WHERE ticker IS NOT NULL GROUP BY ALL ORDER BY ticker
            """,
            carry_days=2 * context.settings.bars.carry_sessions + 30,
        )
        db.replace("pending_recompute", plan.select("ticker", "since", "cause"))
    read = pl.min_horizontal("bars", (as_of - pl.col("since")).dt.total_days() + _warmup(context))
    batches = in_batches(dict(plan.select("ticker", read).rows()), context.settings.compute.batch_bars)
    return [plan.filter(pl.col("ticker").is_in(tickers)) for tickers in batches]


def read_market(context: Context) -> Market:
    spy = context.db.frame("SELECT date, adj_close FROM prices WHERE ticker = $spy ORDER BY date", spy=SPY)
    return Market(spy, context.db.frame(f"SELECT {', '.join(MACRO_COLUMNS)} FROM macro_snapshots"))


def read_batch(context: Context, plan: pl.DataFrame, market: Market) -> Batch:
    db, calendars = context.db, context.settings.calendars
    bars = _warm_bars(context, plan).filter(pl.col("date") <= context.as_of)
    earlier = bars.join(plan, on="ticker").filter(pl.col("date") < pl.col("since"))
    anchors = earlier.group_by("ticker").agg(pl.max("date"))
    confirmed = db.frame(
        "SELECT ticker, confirmed_regime FROM regime_snapshots JOIN anchors USING (ticker, date) "
        "WHERE date >= $earliest",
        anchors=anchors,
        earliest=anchors["date"].min() or context.as_of,
    )
    start = bars.select(pl.col("date").min().clip(lower_bound=dt.date(1900, 1, 1))).item() or context.as_of
    sessions = {
        exchange: calendars.sessions(exchange, start, context.as_of).filter(pl.col("closes_at") <= context.cutoff)[
            "date"
        ]
        for exchange in plan["exchange"].drop_nulls().unique()
    }
    tickers = plan.join(confirmed, on="ticker", how="left")
    return Batch(bars, tickers, sessions, market, context.settings.method(), context.own_strategies.strategies)


def store_batch(context: Context, plan: pl.DataFrame, rows: pl.DataFrame) -> None:
    db, labels = context.db, label_columns(rows)
    affected = "plan.ticker = old.ticker AND old.date >= plan.since AND old.date >= $earliest"
    given = {"plan": plan.select("ticker", "since", "cause"), "earliest": plan["since"].min()}
    with db.transaction():
        if published := published_date(db):
            old = db.frame(
                f"SELECT old.ticker, date, cause, {', '.join(map(identifier, labels))} "
                f"FROM regime_snapshots AS old, plan WHERE {affected} AND date <= $published",
                published=published,
                **given,
            )
            record_revisions(context, "regime_snapshots", old, rows, labels)
        db.execute(f"DELETE FROM regime_snapshots AS old USING plan WHERE {affected}", **given)
        db.insert("regime_snapshots", by_year(rows))
        db.execute("DELETE FROM pending_recompute WHERE ticker IN (SELECT ticker FROM plan)", plan=plan)
    context.run.counts["snapshots"] += len(rows)


def _warmup(context: Context) -> int:
    return context.settings.warmup_bars + context.own_strategies.warmup


def _warm_bars(context: Context, plan: pl.DataFrame) -> pl.DataFrame:
    """A date bound makes the read cheap. The few tickers that it leaves short of bars are read whole."""
    warmup, since = _warmup(context), pl.col("since")
    bounds = plan.with_columns((since - dt.timedelta(days=warmup * 3 // 2 + 30)).alias("from"))
    bars = bars_since(context.db, bounds.select("ticker", "from"), _BAR_COLUMNS)
    cut = bounds.filter(pl.col("first_date") < pl.col("from"))
    read = bars.join(cut, on="ticker").group_by("ticker").agg(earlier=(pl.col("date") < since).sum())
    short = cut.join(read.filter(pl.col("earlier") > warmup), on="ticker", how="anti")
    if short.is_empty():
        return bars
    whole = bars_since(context.db, short.select("ticker", pl.col("first_date").alias("from")), _BAR_COLUMNS)
    return pl.concat([bars.join(short, on="ticker", how="anti"), whole]).sort("ticker", "date")


def _fit_own_columns(context: Context) -> None:
    """Gives `regime_snapshots` the columns of the user's strategies, and takes away those of former ones."""
    db, strategies = context.db, context.own_strategies.strategies
    owners = {column: strategy.name for strategy in strategies for column in strategy_columns(strategy)}
    shape = label_bars(ADJUSTED_BARS.to_frame(), context.settings, Market(), strategies).select(list(owners))
    shape = shape.cast({name: pl.String for name, dtype in shape.schema.items() if dtype in (pl.Enum, pl.Categorical)})
    wanted = {name: kind for name, kind, *_ in db.rows("FROM (DESCRIBE shape)", shape=shape)} if owners else {}
    stored = {name: kind for name, _, kind in stored_own_columns(db)}
    for name, kind in stored.items():
        if wanted.get(name) != kind:
            db.execute(f"ALTER TABLE regime_snapshots DROP COLUMN {identifier(name)}")
    for name, kind in wanted.items():
        if stored.get(name) != kind:
            db.execute(f"ALTER TABLE regime_snapshots ADD COLUMN {identifier(name)} {kind}")
        comment_on_column(db, "regime_snapshots", name, column_comment(owners[name]))
