"""Moves a company's stored history to its new symbol."""

import polars as pl

from regimes.core.adjust import adjust
from regimes.core.reconcile import InconsistentHistoryError, reconcile
from regimes.core.schemas import SOURCE_BARS
from regimes.tasks.context import Context
from regimes.tasks.warehouse.pending import BEGINNING, Cause, queue
from regimes.tasks.warehouse.prices import rewrite, set_aside, whole_histories
from regimes.tasks.warehouse.tickers import DETAILS, describe, recount


def apply_renames(context: Context) -> None:
    db = context.db
    for old, new in context.settings.universe.renames.items():
        details = db.frame("FROM tickers WHERE ticker = $old", old=old)
        if details.is_empty():
            continue
        with db.transaction():
            details = details.with_columns(
                ticker=pl.lit(new), exchange=pl.when("is_exchange_declared").then("exchange")
            )
            describe(db, details.select(DETAILS.names()), overrides=False)
            _move_bars(context, old, new)
            spells = db.frame("FROM universe_membership WHERE ticker IN ($old, $new)", old=old, new=new)
            db.execute("DELETE FROM universe_membership WHERE ticker IN ($old, $new)", old=old, new=new)
            db.insert("universe_membership", spells.with_columns(ticker=pl.lit(new)).unique(maintain_order=True))
            db.execute("UPDATE headlines SET ticker = $new WHERE ticker = $old", old=old, new=new)
            db.execute("DELETE FROM tickers WHERE ticker = $old", old=old)
            db.execute("DELETE FROM feeds WHERE provider = 'yahoo' AND name = $old", old=old)
            recount(db, [new])
            queue(db, [(ticker, BEGINNING, Cause.SETTINGS) for ticker in (old, new)])
        context.run.notes.append(f"{old} is now stored as {new}")


def _move_bars(context: Context, old: str, new: str) -> None:
    settings = context.settings
    earlier, later = whole_histories(context.db, [old]), whole_histories(context.db, [new])
    if earlier.is_empty():
        return
    bars = earlier.with_columns(ticker=pl.lit(new)).select(SOURCE_BARS.names())
    if not later.is_empty():
        try:
            bars = reconcile(bars, later.select(SOURCE_BARS.names()), settings.bars, settings.restatements).bars
        except InconsistentHistoryError as error:
            set_aside(context, [old], "inconsistent_history")
            context.run.failures[old] = f"its bars are in quarantine, because they do not fit {new}'s: {error}"
            return
    context.db.execute("DELETE FROM prices WHERE ticker = $old", old=old)
    rewrite(context, later, adjust(bars, settings.bars), Cause.SETTINGS)
