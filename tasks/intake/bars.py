"""Stores a batch of checked bars. Each delivered row ends up stored, a known repeat, deferred or quarantined."""

from collections.abc import Collection

import polars as pl

from regimes.core.bars.filler import is_shut
from regimes.core.bars.histories import KEY
from regimes.core.bars.left_out import rebased, with_events_of
from regimes.core.bars.validity import EVENT_COLUMNS
from regimes.core.calendars import NYSE
from regimes.core.macro.settings import macro_symbols, whose_hours
from regimes.core.prose import listed
from regimes.core.schemas import SOURCE_BARS
from regimes.tasks.home.outcome import Outcome, noted
from regimes.tasks.intake.bar_checks import IS_STAND_IN, StoredPast
from regimes.tasks.intake.expectations import Judged
from regimes.tasks.intake.merging import merge_bars, stored_tails
from regimes.tasks.intake.placing import place_plain
from regimes.tasks.intake.repairs import forget_warnings, tell_of
from regimes.tasks.intake.timing import RunTime
from regimes.tasks.settings import Settings
from regimes.tasks.settings.pipeline import Severity
from regimes.tasks.sources import providers
from regimes.tasks.sources.interface import QUOTE, Dataset, Delivery
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.draft import Draft
from regimes.tasks.warehouse.pending import BEGINNING
from regimes.tasks.warehouse.prices import bars_since, whole_histories
from regimes.tasks.warehouse.quarantine import hold, quarantine, warn
from regimes.tasks.warehouse.tickers import describe, register, set_exchanges
from regimes.tasks.warehouse.universe import ever_in_universe

# These no longer show in a stored bar.
_MENDED = ("filled_price", "impossible_adj_close")
_IS_BY_A_SETTING = pl.col("reason").is_in(["mixed_units", "holiday_filler"]) | pl.col("reason").str.starts_with("own_")


def read_past(db: Database, delivery: Delivery, settings: Settings, time: RunTime) -> StoredPast:
    """Registers the delivered tickers first, with what their source says of them."""
    days = delivery.rows.select(KEY).drop_nulls("ticker")
    register(db, names := days["ticker"].unique().to_list())
    describe(db, delivery.details, overrides=delivery.is_the_users)
    place_plain(db, settings, names, delivery.rows.lazy().filter(pl.col("date") <= time.day))
    is_odd = is_shut(days.filter(pl.col("date") <= time.day), NYSE, settings.calendars) & (pl.col("date") <= time.day)
    tickers = db.frame(
        """
        SELECT ticker, exchange, is_exchange_declared, bars,
            CASE WHEN has_odd_day AND exchange = $nyse AND NOT is_exchange_declared THEN $beginning
                ELSE least(first, last_date) END AS "from"
        FROM tickers JOIN delivered USING (ticker)
        """,
        delivered=days.with_columns(is_odd=is_odd)
        .group_by("ticker")
        .agg(first=pl.min("date"), has_odd_day=pl.any("is_odd")),
        nyse=NYSE,
        beginning=BEGINNING,
    )
    bounds = tickers.filter(pl.col("bars") > 0).select("ticker", "from")
    stored = bars_since(db, bounds, "ticker, date, close, source")
    backdrop = frozenset(macro_symbols(settings)).difference(ever_in_universe(db))
    benchmark = settings.market.benchmark
    hours = {} if time.clock.is_us else {benchmark: whose_hours(benchmark, settings)}
    return StoredPast(tickers.drop("bars", "from"), stored, backdrop, hours)


def store_bars(db: Draft, judged: Judged, settings: Settings, replace: Collection[str]) -> Outcome:
    """The stored bars of the tickers in `replace` make way for the delivered ones."""
    tails = stored_tails(db, judged.rows, settings.bars)
    incoming, held, outcome = record_checks(db, judged, tails)
    outcome += merge_bars(db, incoming, tails, settings, replace)
    if len(held := held.remove(pl.col("ticker").is_in(list(outcome.failures)))):
        hold(db, rebased(held, incoming, whole_histories(db, held["ticker"].unique().to_list())))
    return outcome + _mark_stand_ins(db, incoming)


def record_checks(
    db: Draft, judged: Judged, stored: pl.DataFrame, *, are_whole: bool = False
) -> tuple[pl.DataFrame, pl.DataFrame, Outcome]:
    """Quarantines the impossible events, and stores the warnings.

    Returns the bars to store, and the rejected ones that other settings would let in, as `SOURCE_BARS` with their
    `line`. If the rows `are_whole` histories, warnings that no longer hold go.
    """
    passed = judged.passed
    for event in EVENT_COLUMNS:
        reason = f"impossible_{event}"
        quarantine(db, Dataset.PRICES, passed.filter(reason).with_columns(reason=pl.lit(reason)), [event])
    outcome = _leave_nyse(db, judged.rows) + _warn(db, judged, are_whole=are_whole)

    def as_stored(rows: pl.DataFrame, *more: str) -> pl.DataFrame:
        rows = rows.with_columns(pl.when(~pl.col(f"impossible_{event}")).then(event) for event in EVENT_COLUMNS)
        return rows.rename({"adj_close": "source_adj_close"}).select(*SOURCE_BARS, "line", *more)

    rejected = as_stored(judged.rejected.filter(pl.col("unreadable").is_null()), "reason")
    orphans = passed_events(rejected).join(stored, on=KEY, how="anti", maintain_order="left")
    return with_events_of(as_stored(passed), orphans), rejected.filter(_IS_BY_A_SETTING), outcome


def passed_events(rejected: pl.DataFrame) -> pl.DataFrame:
    """A file's dividend stays with its bar: a later file with the mended row alone would have it paid twice."""
    is_providers = pl.col("line").is_null() & pl.col("source").str.strip_suffix(QUOTE).is_in(list(providers()))
    return rejected.with_columns(pl.when(is_providers).then("dividend"))


def _leave_nyse(db: Database, rows: pl.DataFrame) -> Outcome:
    left = rows.select(pl.col("ticker").filter("has_left_nyse").unique().sort())
    if len(left):
        set_exchanges(db, left.with_columns(exchange=pl.lit(None, pl.String)), is_declared=False)
    return noted(*(f"{one} trades when NYSE is shut, so its own dates are its calendar" for one in left["ticker"]))


def _warn(db: Draft, judged: Judged, *, are_whole: bool) -> Outcome:
    """What was mended is told of once."""
    passed = judged.passed.lazy()
    names = [check.name for check in judged.checks if check.severity is Severity.WARNING]
    found = pl.concat(passed.filter(name).select(*KEY, check_name=pl.lit(name)) for name in names).collect()
    if len(mended := found.filter(pl.col("check_name").is_in(_MENDED))):
        mended = db.frame("FROM mended ANTI JOIN quality_warnings USING (ticker, date, check_name)", mended=mended)
    if are_whole:
        db.execute(
            "DELETE FROM quality_warnings WHERE ticker IN (FROM named) "
            "AND (check_name IN $names OR starts_with(check_name, 'own_')) "
            "AND (ticker, date, check_name) NOT IN (FROM found)",
            named=judged.rows.select(pl.col("ticker").unique()),
            names=[name for name in names if name not in _MENDED],
            found=found,
        )
    warn(db, found)
    return tell_of(mended)


def _mark_stand_ins(db: Draft, merged: pl.DataFrame) -> Outcome:
    """Warns of the quotes that stand in for a bar, and no longer of those whose bar has come."""
    marked = db.frame("SELECT ticker, date, check_name FROM quality_warnings WHERE check_name = 'stand_in_close'")
    if len(came := marked.join(merged.select(*KEY, "close", "source", "line"), on=KEY).remove(IS_STAND_IN)):
        came = db.frame("FROM came SEMI JOIN prices USING (ticker, date, close)", came=came)
        # A bar that equals its stand-in has passed for a repeat.
        is_same_day = "prices.ticker = came.ticker AND prices.date = came.date"
        db.execute(f"UPDATE prices SET source = came.source FROM came WHERE {is_same_day}", came=came)
        forget_warnings(db, came)
    stand_ins = merged.filter(IS_STAND_IN)
    warn(db, stand_ins.select(*KEY, check_name=pl.lit("stand_in_close")))
    return noted(
        *(
            f"the closing quote stands in for the bar of {day}, until that comes: {listed(tickers)}"
            for day, tickers in stand_ins.group_by("date").agg("ticker").sort("date").rows()
        )
    )
