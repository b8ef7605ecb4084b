"""One method per warehouse: when the settings behind the labels change, the whole history is queued."""

import json
from typing import Any

import polars as pl

from regimes.core.adjust import adjust
from regimes.core.batches import in_batches
from regimes.core.method import FORMULA_REVISION
from regimes.core.news.scoring import scorer_version
from regimes.tasks.context import Context
from regimes.tasks.macro_intake import restamp_observations
from regimes.tasks.news_intake import rescore_headlines
from regimes.tasks.reference import load_lexicon
from regimes.tasks.warehouse.pending import BEGINNING, EVERY_MEMBER, Cause, queue
from regimes.tasks.warehouse.prices import rewrite, whole_histories


def adopt_method(context: Context) -> None:
    db = context.db
    method = _flat(context.settings.behind_labels()) | {
        "formulas": FORMULA_REVISION,
        "phrase list": scorer_version(load_lexicon()),
        "own strategies' code": context.own_strategies.digest,
    }
    stored = json.loads(db.state("method") or "null") or method
    changed = sorted(name for name in {*method, *stored} if method.get(name) != stored.get(name))
    with db.transaction():
        if changed or context.request.rebuild:
            reason = f"these changed: {', '.join(changed)}" if changed else "asked for with --rebuild"
            context.run.notes.append(f"rebuilt the whole history; {reason}")
            if context.request.rebuild or any(name.startswith(("bars.", "formulas")) for name in changed):
                _readjust_prices(context)
            restamp_observations(context)
            rescore_headlines(db)
            queue(db, [(EVERY_MEMBER, BEGINNING, Cause.SETTINGS)])
        db.set_state("method", json.dumps(method))


def _flat(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def _readjust_prices(context: Context) -> None:
    sizes = dict(context.db.rows("SELECT ticker, bars FROM tickers WHERE bars > 0 ORDER BY ticker"))
    for tickers in in_batches(sizes, context.settings.compute.batch_bars):
        stored = whole_histories(context.db, tickers)
        adjusted = adjust(stored, context.settings.bars).select(stored.columns)
        is_changed = (adjusted["adj_close"] != stored["adj_close"]) | adjusted["adj_volume"].ne_missing(
            stored["adj_volume"]
        )
        for ticker in adjusted.filter(is_changed)["ticker"].unique():
            is_own = pl.col("ticker") == ticker
            rewrite(context, stored.filter(is_own), adjusted.filter(is_own), Cause.SETTINGS)
