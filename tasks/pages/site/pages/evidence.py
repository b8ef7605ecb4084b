"""Evidence: what followed each label, with the positive finding first."""

from dataclasses import replace
from typing import Any

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.evidence.conclusions import Evidence
from regimes.tasks.pages.results import IS_FOUND, audit_tables, outcome_rows, score_tables
from regimes.tasks.pages.site.context import PageContext
from regimes.tasks.pages.site.widgets import values
from regimes.tasks.pages.words import title, words
from regimes.tasks.queries.scorecard import sampled_scorecard

_CHARTED = tuple(map(title, ("regime", "technical_signal", "market_regime", "vix_signal")))


def contents(context: PageContext) -> dict[str, Any]:
    try:
        card, drawn_from = context.ask(sampled_scorecard, context.published.current_settings.report.evidence_bars)
    except BadInputError as error:
        return {"card": None, "problem": str(error)}
    labels = pl.Series(map(title, card.scores["label"]), dtype=pl.String)
    card = replace(card, scores=card.scores.with_columns(label=labels))
    tables = score_tables(card)
    outcomes = {
        name: {
            "found": tables[name].rows.filter(IS_FOUND).to_dicts(),
            "intervals": _intervals(outcome_rows(card, name)),
        }
        for name in ("volatility", "return")
    }
    audits = audit_tables(card.risk)
    return {"card": card, "drawn_from": drawn_from, "outcomes": outcomes, "scores": tables.values(), "audits": audits}


def _intervals(rows: pl.DataFrame) -> dict[str, list[Any]]:
    charted = rows.filter(pl.col("label").is_in(_CHARTED), pl.col("evidence") != Evidence.TOO_FEW.value)
    names = [f"{label}: {words(state)}" for label, state in charted["label", "state"].rows()]
    return values(charted.select("excess", "high", "walk", "evidence", is_found=IS_FOUND)) | {"name": names}
