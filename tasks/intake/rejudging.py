"""The stored bars follow from the inputs and today's settings: when a ticker's rules change, it is judged anew."""

import json

import polars as pl

from regimes.core.bars.filler import implied_exchanges, with_idleness
from regimes.core.bars.histories import KEY
from regimes.core.bars.left_out import without_events_of
from regimes.core.bars.placing import is_abroad
from regimes.core.bars.units import has_subunit
from regimes.core.bars.validity import with_validity
from regimes.core.batches import in_batches
from regimes.core.prose import listed, many
from regimes.core.schemas import SOURCE_BARS
from regimes.core.symbols import exchange_of
from regimes.tasks.home.outcome import Outcome, noted
from regimes.tasks.intake.bar_checks import StoredPast, judge_bars
from regimes.tasks.intake.bars import passed_events, record_checks
from regimes.tasks.intake.expectations import CheckSettings, record_judgement
from regimes.tasks.intake.merging import empty_histories, rewrite
from regimes.tasks.intake.placing import unplace_empty
from regimes.tasks.intake.renames import under_own_symbols
from regimes.tasks.settings import Settings
from regimes.tasks.warehouse.draft import Draft
from regimes.tasks.warehouse.pending import Cause
from regimes.tasks.warehouse.prices import whole_histories
from regimes.tasks.warehouse.quarantine import held_bars, hold, release
from regimes.tasks.warehouse.renamed import joined_symbols
from regimes.tasks.warehouse.tickers import LISTINGS, set_exchanges, ticker_frame

_STATE = "bars_judged_by"


def rejudge_every_bar(db: Draft) -> None:
    """At the next `follow_rules`."""
    db.set_state(_STATE, "{}")


def follow_rules(db: Draft, settings: Settings) -> Outcome:
    before, now = json.loads(db.state(_STATE) or "{}"), _rules(db, settings)
    if before == now:
        return Outcome()
    names = None
    if before.get("") == now[""]:
        names = [name for name in {*before, *now} if before.get(name) != now.get(name)]
        names += [old for old, new in joined_symbols(db).items() if new in names]
    with db.transaction():
        if names is None:
            unplace_empty(db)
        with under_own_symbols(db, settings, names) as renames:
            sizes = db.rows(
                "SELECT ticker, bars + 1 FROM tickers WHERE bars > 0 OR ticker IN (SELECT ticker FROM held_bars) "
                "ORDER BY ticker"
            )
            chosen = {ticker: size for ticker, size in sizes if names is None or ticker in names}
            batches = in_batches(chosen, settings.compute.batch_bars)
            outcome = sum((_rejudge(db, tickers, settings) for tickers in batches), Outcome())
        db.set_state(_STATE, json.dumps(_rules(db, settings)))
    return outcome + noted(*renames)


def _rules(db: Draft, settings: Settings) -> dict[str, str]:
    """Under "" those for every ticker, and under a ticker those that its symbol does not imply."""
    shared = {"bars", "calendars", "quality", "expectations"}
    rules = {"": settings.model_dump_json(include=shared, exclude={"bars": {"splits"}})}
    if is_abroad(settings.market.exchange):
        rules[""] += settings.market.exchange
    for ticker, exchange, currency in db.rows(LISTINGS):
        if (own := (exchange, has_subunit(ticker, exchange, currency))) != (exchange_of(ticker), has_subunit(ticker)):
            rules[ticker] = f"{own}, not {exchange_of(ticker)}"
    return rules | {ticker: f"{rules.get(ticker)} {days}" for ticker, days in settings.bars.splits.items()}


def _rejudge(db: Draft, tickers: list[str], settings: Settings) -> Outcome:
    """Their stored and held bars go through intake's checks together, as if they were one first delivery."""
    stored = whole_histories(db, tickers)
    held = held_bars(db, tickers).join(stored, on=KEY, how="anti", maintain_order="left")
    own = without_events_of(stored.select(SOURCE_BARS.names()), passed_events(held))
    bars = pl.concat([own, held.drop("reason")], how="diagonal").sort(KEY).rename({"source_adj_close": "adj_close"})
    rows = with_validity(bars.lazy(), settings.quality).with_columns(
        unreadable=pl.lit(None, pl.String), is_superseded=False
    )
    exchanges = _place(db, checkable := rows.collect(), settings)
    release(db, tickers)
    last = bars.select(pl.max("date")).item()
    judged = judge_bars(checkable, StoredPast(exchanges, stored.clear()), CheckSettings.of(settings), last, last)
    record_judgement(db, judged)
    valid, rejected, outcome = record_checks(db, judged, stored.clear(), are_whole=True)
    hold(db, rejected)
    kept, rewritten = rewrite(db, stored, valid, settings.bars, Cause.SETTINGS)
    if emptied := sorted({*tickers} - {*kept["ticker"].unique()}):
        empty_histories(db, emptied, Cause.SETTINGS)
    db.execute(
        "DELETE FROM quarantine WHERE dataset = 'prices' "
        "AND (ticker, date, reason) IN (FROM was EXCEPT SELECT ticker, date, reason FROM held_bars)",
        was=held.select(*KEY, "reason"),
    )
    moves = {
        "back from quarantine": kept.join(stored, on=KEY, how="anti"),
        "quarantined": stored.join(rejected, on=KEY, how="semi"),
    }
    notes = [f"{where} under today's settings: {_counts(rows)}" for where, rows in moves.items() if len(rows)]
    return outcome + rewritten + noted(*notes)


def _place(db: Draft, bars: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """An exchange that nobody has named follows from the valid bars. Returns the tickers' exchanges."""
    query = "SELECT ticker, exchange, is_exchange_declared FROM tickers SEMI JOIN named USING (ticker)"
    named = bars.select(pl.col("ticker").unique())
    assumed = db.frame(query, named=named).remove(pl.col("is_exchange_declared"))
    days = with_idleness(bars.filter("is_valid")).join(assumed, on="ticker", how="semi")
    exchanges = implied_exchanges(days, settings.calendars, settings.quality, settings.market.exchange)
    found = ticker_frame(list(exchanges)).with_columns(exchange=pl.Series(exchanges.values(), dtype=pl.String))
    set_exchanges(db, found, is_declared=False)
    return db.frame(query, named=named)


def _counts(bars: pl.DataFrame) -> str:
    counts = bars.group_by("ticker").len().sort("ticker").rows()
    return listed(f"{many(count, 'bar')} of {ticker}" for ticker, count in counts)
