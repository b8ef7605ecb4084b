"""Evidence: what followed each label, with the positive finding first."""

from typing import Any

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.evidence.conclusions import Evidence
from regimes.tasks.pages.site.pages.audit import audit_tables
from regimes.tasks.pages.site.tables import Form, Heading, values
from regimes.tasks.pages.site.visit import Visit
from regimes.tasks.pages.site.words import title, words
from regimes.tasks.queries.sampled_scorecard import sampled_scorecard

_CHARTED = ("regime", "technical_signal", "market_regime", "vix_signal")
_STATE = {
    "label": Heading("Label", "The column that holds the state."),
    "state": Heading("State", "One of its values.", Form.LABEL),
}
_OUTCOME = {
    "evidence": Heading("Evidence", "Whether the difference is beyond both chance and random walks.", Form.LABEL),
    "following": Heading("Followed", "The mean of what followed, from the next bar's close.", Form.PERCENT),
    "usual": Heading("Usual", "The same tickers on all their days; SPY, for a macro state.", Form.PERCENT),
    "excess": Heading("Difference", "What followed, less the usual.", Form.CHANGE),
    "low": Heading("From", "The low end of the difference's interval.", Form.PERCENT),
    "high": Heading("To", "The high end of the difference's interval.", Form.PERCENT),
    "walk": Heading("Random walks", "The same difference on random walks, which hold no pattern.", Form.PERCENT),
}
_HABITS = {
    "share": Heading("Days", "Share of days in this state.", Form.PERCENT),
    "walk_share": Heading("Walks' days", "The same on random walks.", Form.PERCENT),
    "spell_bars": Heading("Lasts", "Mean length of a stay, in bars.", Form.TENTHS),
    "walk_spell_bars": Heading("Walks' last", "The same on random walks.", Form.TENTHS),
    "changes_a_year": Heading("Entries", "Times that a ticker enters it in a year.", Form.TENTHS),
    "walk_changes_a_year": Heading("Walks' entries", "The same on random walks.", Form.TENTHS),
}


def contents(visit: Visit) -> dict[str, Any]:
    try:
        sampled = visit.ask(sampled_scorecard, visit.published.current_settings.report.evidence_bars)
    except BadInputError as error:
        return {"card": None, "problem": str(error)}
    card = sampled.card
    scores = card.scores.with_columns(
        is_charted=pl.col("label").is_in(_CHARTED), label=pl.Series(map(title, card.scores["label"]), dtype=pl.String)
    )
    return {
        "card": card,
        "drawn_from": sampled.drawn_from,
        "audits": audit_tables(visit, card.risk),
        "outcomes": {name: _outcome(visit, scores, name) for name in ("volatility", "return")},
        "habits": visit.table(scores.select(*_STATE, *_HABITS), **_STATE, **_HABITS),
    }


def _outcome(visit: Visit, scores: pl.DataFrame, outcome: str) -> dict[str, Any]:
    figures = {name: f"walk_{outcome}_excess" if name == "walk" else f"{outcome}_{name}" for name in _OUTCOME}
    is_found = pl.col("evidence").is_in([Evidence.HIGHER.value, Evidence.LOWER.value])
    rows = scores.select(*_STATE, "is_charted", **figures).with_columns(is_found=is_found)
    charted = rows.filter("is_charted", pl.col("evidence") != Evidence.TOO_FEW.value)
    names = [f"{label}: {words(state)}" for label, state in charted.select(*_STATE).rows()]
    strongest_first = rows.sort(is_found, pl.col("excess").abs(), descending=True, nulls_last=True, maintain_order=True)
    return {
        "found": rows["is_found"].sum(),
        "strongest": strongest_first.filter("is_found").head(3).to_dicts(),
        "intervals": values(charted.select("excess", "low", "high", "walk", "evidence", "is_found")) | {"name": names},
        "table": visit.table(strongest_first.select(*_STATE, *_OUTCOME), **_STATE, **_OUTCOME),
    }
