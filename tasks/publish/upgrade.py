"""Remakes a published file as today's code would have published it: the same run, day, inputs and settings."""

import sys

from pydantic import ValidationError

from regimes.core.errors import BadInputError
from regimes.core.prose import printable
from regimes.tasks.compute.labelling import label_history
from regimes.tasks.compute.own_strategies import OwnStrategies, load_own_strategies
from regimes.tasks.compute.rebuild import adopt_method, blueprint_of, bring_up_to_date
from regimes.tasks.home import Home
from regimes.tasks.home.journal import Run
from regimes.tasks.intake.rejudging import follow_rules
from regimes.tasks.intake.timing import RunTime
from regimes.tasks.publish.finishing import close_compactly, ready_for_readers
from regimes.tasks.settings import LabelSettings, Settings, load_settings
from regimes.tasks.warehouse.database import Database, delete_database
from regimes.tasks.warehouse.draft import Draft, clear_useless_draft, copy_published
from regimes.tasks.warehouse.kept import keep_private, replace_published
from regimes.tasks.warehouse.published import published_run
from regimes.tasks.warehouse.schema import migrate

# A book of the past cannot be assessed again, since its file of positions has moved on.
_DOUBT_OF_HOLDINGS = """
    UPDATE portfolio_snapshots AS held SET doubt = labels.doubt, doubt_date = labels.doubt_date
    FROM regime_snapshots AS labels
    WHERE (labels.ticker, labels.date) = (held.ticker, held.price_date) AND held.status IN ('measured', 'stale')
"""


def upgrade(home: Home) -> None:
    """In a copy of its own, so that the old file survives a kill, and a draft's inputs stay unpublished."""
    today, path = load_settings(home), home.work / "upgrade.duckdb"
    keep_private(home)
    if problem := clear_useless_draft(home):
        _say(problem)
    if home.draft.exists():
        # The run that goes on with it does the rest.
        with Database(home.draft) as draft:
            migrate(draft)
    try:
        copy_published(home, path)
        with Draft(path, memory_limit=today.compute.memory_limit) as db:
            run = published_run(db)
            settings, own = _as_published(home, today, run)
            bring_up_to_date(db, blueprint_of(settings, own.columns))
            outcome = adopt_method(db, settings, own, rebuild=False)
            if db.value("SELECT count(*) FROM pending_recompute"):
                _say(f"Computing its whole history up to {run.as_of} again, which takes as long as a backfill.")
                # New columns alone leave the bars as they were judged, whatever today's checks are.
                if outcome.findings:
                    outcome += follow_rules(db, settings)
                for finding in outcome.findings:
                    _say(finding.sentence())
                _compute_again(db, run, settings, own)
            run.settings = settings.behind_labels()
            ready_for_readers(db, run)
            close_compactly(db, today.compute.memory_limit)
        replace_published(home, path)
    finally:
        delete_database(path)


def _as_published(home: Home, today: Settings, run: Run) -> tuple[Settings, OwnStrategies]:
    """Only a run may change the method: a reader may lack the variables that the runs are given."""
    try:
        settings = today.model_copy(update=dict(LabelSettings.model_validate(run.settings)))
        return settings, load_own_strategies(home, settings)
    except (ValidationError, BadInputError):
        _say("The settings or strategies that it was published with no longer work, so today's take their place.")
        return today, load_own_strategies(home, today)


def _compute_again(db: Draft, run: Run, settings: Settings, own: OwnStrategies) -> None:
    assert run.as_of, "a published run has a date"
    time = RunTime.at(run.started_at, settings).on(run.as_of)
    label_history(lambda _, work, /, *args, **kwargs: work(*args, **kwargs), db, run, settings, own, time)
    db.execute(_DOUBT_OF_HOLDINGS)
    # The new labels go out under this run, so the next one's changes to them are revisions.
    db.execute("UPDATE column_declarations SET added_after_run = $run - 1 WHERE added_after_run = $run", run=run.run_id)


def _say(line: str) -> None:
    print(printable(line), file=sys.stderr)
