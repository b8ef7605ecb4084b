"""One method per warehouse: when the declared columns or the settings behind them change, the history is queued."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace

from regimes.core.columns import Column
from regimes.core.labels.table import REGIME_SNAPSHOTS
from regimes.core.macro.inputs import MACRO_INPUTS
from regimes.core.macro.similar import SIMILAR_DAYS
from regimes.core.macro.snapshots import macro_table
from regimes.core.macro.vintages import restamp
from regimes.core.macro.vote import MACRO_VOTES
from regimes.core.macro.wild_cards import WILD_CARDS
from regimes.core.method import FORMULA_REVISION
from regimes.core.money.table import DAILY_RATES
from regimes.core.news.scoring import scorer_version
from regimes.core.portfolio.tables import PORTFOLIO_SNAPSHOTS, PORTFOLIO_TOTALS
from regimes.core.section import by_path
from regimes.tasks.compute.own_strategies import OwnStrategies
from regimes.tasks.home.outcome import Outcome, noted
from regimes.tasks.intake.news import rescore_headlines
from regimes.tasks.intake.rejudging import rejudge_every_bar
from regimes.tasks.intake.series import stored_observations
from regimes.tasks.settings import LabelSettings, Settings
from regimes.tasks.sources.shipped import load_lexicon, load_release_delays
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.draft import Draft
from regimes.tasks.warehouse.pending import BEGINNING, EVERY_MEMBER, Cause, queue
from regimes.tasks.warehouse.schema import migrate
from regimes.tasks.warehouse.tables import Blueprint


def blueprint_of(settings: Settings, own_columns: Sequence[Column] = ()) -> Blueprint:
    """The columns of the tables that a run computes are declared in `core`, and need no migration."""
    snapshots = replace(REGIME_SNAPSHOTS, columns=(*REGIME_SNAPSHOTS.columns, *own_columns))
    return Blueprint(
        [
            snapshots,
            macro_table(settings.macro),
            MACRO_INPUTS,
            WILD_CARDS,
            MACRO_VOTES,
            SIMILAR_DAYS,
            DAILY_RATES,
            PORTFOLIO_SNAPSHOTS,
            PORTFOLIO_TOTALS,
        ],
        settings,
    )


def bring_up_to_date(db: Database, blueprint: Blueprint) -> set[tuple[str, str]]:
    """Migrates the file, and queues the whole history if it lacked a declared column. Returns those columns."""
    migrate(db)
    with db.transaction():
        if added := blueprint.fit(db):
            # The weakest cause, so that a label which changes in the same run names its own.
            queue(db, [(EVERY_MEMBER, BEGINNING, Cause.LATE_DATA)])
    return added


def adopt_method(db: Draft, settings: Settings, own: OwnStrategies, *, rebuild: bool) -> Outcome:
    method = by_path(settings.behind_labels()) | {
        "formulas": FORMULA_REVISION,
        "phrase list": scorer_version(load_lexicon()),
        "release delays": hashlib.sha256(repr(delays := load_release_delays()).encode()).hexdigest(),
        "own strategies' code": own.digest,
    }
    stored = json.loads(db.state("method") or "null") or method
    # A setting that is newer than the home has not changed while it keeps its default.
    defaults = by_path(LabelSettings().model_dump(mode="json"))
    stored = {name: value for name, value in defaults.items() if name in method} | stored
    differing = (name for name in {*method, *stored} if method.get(name) != stored.get(name))
    # A declared split touches one ticker, which `follow_rules` queues, and `follow_groups` queues a group's.
    changed = sorted(name for name in differing if not name.startswith(("bars.splits", "regime.volatility_thresholds")))
    outcome = Outcome()
    with db.transaction():
        if changed or rebuild:
            reason = f"these changed: {', '.join(changed)}" if changed else "asked for with --rebuild"
            outcome = noted(f"rebuilt the whole history; {reason}")
            if rebuild or "formulas" in changed:
                rejudge_every_bar(db)
            db.replace("macro_observations", restamp(stored_observations(db), settings.macro.with_delays(delays)))
            rescore_headlines(db)
            queue(db, [(EVERY_MEMBER, BEGINNING, Cause.SETTINGS)])
        db.set_state("method", json.dumps(method))
    return outcome
