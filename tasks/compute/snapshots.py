"""Works through the queue of tickers: reads each batch's bars, and stores the rows computed from them."""

import datetime as dt
from dataclasses import replace

import polars as pl

from regimes.core.batches import in_batches
from regimes.core.earnings.reports import REACH, with_known_on
from regimes.core.labels.batch import Batch
from regimes.core.labels.market import MACRO_COLUMNS
from regimes.core.labels.snapshots import Market
from regimes.core.labels.table import context_symbols, warmup_bars
from regimes.core.money.rates import Rates
from regimes.core.schemas import EARNINGS, MARKED_BARS
from regimes.tasks.compute.own_strategies import OwnStrategies
from regimes.tasks.compute.thresholds import stored_thresholds
from regimes.tasks.home.outcome import Outcome
from regimes.tasks.intake.timing import RunTime
from regimes.tasks.settings import Settings
from regimes.tasks.warehouse.database import Database, identifier
from regimes.tasks.warehouse.draft import Draft
from regimes.tasks.warehouse.pending import BEGINNING, EVERY_MEMBER, Cause, queue
from regimes.tasks.warehouse.prices import bars_since, in_storage_order
from regimes.tasks.warehouse.published import published_date
from regimes.tasks.warehouse.rates import stored_rates, stored_units
from regimes.tasks.warehouse.revisions import published_labels, record_revisions

_BAR_COLUMNS = ", ".join(MARKED_BARS)
# So many bars that only warm the figures up take the memory of one that gets a row.
_WARMUP_BARS_A_ROW = 3


def plan_batches(db: Database, settings: Settings, own: OwnStrategies, time: RunTime) -> list[pl.DataFrame]:
    """Queues the days that are new, and returns the queue in batches: `ticker`, `since`, `cause` and its details."""
    as_of = time.day
    with db.transaction():
        if (reached := db.state("computed_to")) != (now := f"{as_of} {time.cutoff}"):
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
            carry_days=2 * settings.bars.carry_sessions + 30,
        )
        db.replace("pending_recompute", plan.select("ticker", "since", "cause"))
    new = pl.min_horizontal("bars", (as_of - pl.col("since")).dt.total_days().clip(0))
    warming = pl.min_horizontal(pl.col("bars") - new, warmup_bars(settings) + own.warmup)
    sizes = plan.select("ticker", new + warming // _WARMUP_BARS_A_ROW)
    batches = in_batches(dict(sizes.rows()), settings.compute.batch_bars)
    return [plan.filter(pl.col("ticker").is_in(tickers)) for tickers in batches]


def read_market(db: Database, settings: Settings) -> Market:
    closes = "SELECT date, adj_close FROM prices WHERE ticker = $symbol ORDER BY date"
    macro = db.frame(f"SELECT {', '.join(MACRO_COLUMNS)} FROM macro_snapshots")
    context = {symbol: db.frame(closes, symbol=symbol) for symbol in context_symbols(settings.market.benchmark)}
    return Market(context, macro, thresholds=stored_thresholds(db))


def for_batch(db: Database, market: Market, plan: pl.DataFrame, settings: Settings) -> Market:
    """Adds the dates of earnings, unit and rates that each `ticker` of `plan` needs for its rows from `since`."""
    query = f"SELECT {', '.join(EARNINGS)} FROM earnings_dates JOIN plan USING (ticker) WHERE date >= since - $reach"
    earnings = db.frame(query, plan=plan.select("ticker", "since"), reach=REACH.days).cast(EARNINGS)
    units = stored_units(db, settings, plan["ticker"].to_list())
    currencies = {settings.market.currency, *(unit.currency for unit in units.values())}
    market = replace(
        market, units=units, rates=stored_rates(db, settings, currencies) if len(currencies) > 1 else Rates()
    )
    dated = with_known_on(earnings, settings.clock, dict(plan["ticker", "exchange"].rows()))
    return replace(market, earnings=dated, calendars=settings.calendars)


def read_batch(
    db: Database, plan: pl.DataFrame, market: Market, settings: Settings, own: OwnStrategies, time: RunTime
) -> Batch:
    calendars = settings.calendars
    bars, anchors = _warm_bars(db, plan, warmup_bars(settings) + own.warmup)
    bars = bars.filter(pl.col("date") <= time.day)
    # A bar from after the cutoff is stored if it came before its ticker was a member, or the home of this market.
    for (exchange,), listed in () if time.clock.is_us else plan.partition_by("exchange", as_dict=True).items():
        last = time.last_finished(exchange, calendars, time.clock.cutoff(time.day))
        bars = bars.remove(pl.col("date") > last, pl.col("ticker").is_in(listed["ticker"].implode()))
    confirmed = db.frame(
        "SELECT ticker, confirmed_regime FROM regime_snapshots JOIN anchors USING (ticker, date) "
        "WHERE date >= $earliest",
        anchors=anchors,
        earliest=anchors["date"].min() or time.day,
    )
    start = bars.select(pl.col("date").min().clip(lower_bound=dt.date(1900, 1, 1))).item() or time.day
    sessions = {
        exchange: calendars.sessions(exchange, start, time.day).filter(pl.col("closes_at") <= time.cutoff)["date"]
        for exchange in plan["exchange"].drop_nulls().unique()
    }
    tickers = plan.join(confirmed, on="ticker", how="left")
    return Batch(bars, tickers, sessions, for_batch(db, market, plan, settings), settings.method(), own.strategies)


def store_batch(db: Draft, plan: pl.DataFrame, rows: pl.DataFrame) -> Outcome:
    labels, outcome = published_labels(db, "regime_snapshots"), Outcome({"snapshots": len(rows)})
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
            outcome += record_revisions(db, "regime_snapshots", old, rows, labels)
        db.execute(f"DELETE FROM regime_snapshots AS old USING plan WHERE {affected}", **given)
        db.insert("regime_snapshots", in_storage_order(rows))
        db.execute("DELETE FROM pending_recompute WHERE ticker IN (SELECT ticker FROM plan)", plan=plan)
    return outcome


def _warm_bars(db: Database, plan: pl.DataFrame, warmup: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The bars, and the `date` of each ticker's last one before its `since`.

    A date bound makes the read cheap. The few tickers that it leaves short of bars are read whole.
    """
    bounds = plan.with_columns((pl.col("since") - dt.timedelta(days=warmup * 3 // 2 + 30)).alias("from"))
    bars = bars_since(db, bounds.select("ticker", "from"), _BAR_COLUMNS)
    anchors = _before_since(bars, plan)
    cut = bounds.filter(pl.col("first_date") < pl.col("from"))
    if len(short := cut.join(anchors.filter(pl.col("len") > warmup), on="ticker", how="anti")):
        earlier = bars_since(db, short.select("ticker", pl.col("first_date").alias("from")), _BAR_COLUMNS)
        bars = bars.join(short, on="ticker", how="anti", maintain_order="left").merge_sorted(earlier, "ticker")
        anchors = _before_since(bars, plan)
    return bars, anchors


def _before_since(bars: pl.DataFrame, plan: pl.DataFrame) -> pl.DataFrame:
    days = bars.lazy().join(plan.lazy(), on="ticker").filter(pl.col("date") < pl.col("since"))
    return days.group_by("ticker").agg(pl.max("date"), pl.len()).collect()
