"""Remakes a published file as today's code would have published it: the same run, day, inputs and settings."""

import sys

from pydantic import ValidationError

from regimes.core.errors import BadInputError, RegimesError
from regimes.core.prose import printable
from regimes.tasks.compute.labelling import label_history
from regimes.tasks.compute.macro import update_macro
from regimes.tasks.compute.own_strategies import OwnStrategies, load_own_strategies
from regimes.tasks.compute.rebuild import adopt_method, blueprint_of, bring_up_to_date
from regimes.tasks.home import Home
from regimes.tasks.home.journal import Run, amend
from regimes.tasks.home.outcome import Outcome
from regimes.tasks.intake.companies import describe_companies
from regimes.tasks.intake.rejudging import follow_rules
from regimes.tasks.intake.timing import RunTime
from regimes.tasks.publish.finishing import close_compactly, ready_for_readers
from regimes.tasks.publish.gate import count_current
from regimes.tasks.settings import LabelSettings, Settings, load_settings
from regimes.tasks.warehouse.database import Database, delete_database, literal
from regimes.tasks.warehouse.draft import Draft, clear_useless_draft, copy_published
from regimes.tasks.warehouse.kept import keep_private, replace_published
from regimes.tasks.warehouse.published import published_run
from regimes.tasks.warehouse.schema import migrate
from regimes.tasks.warehouse.tables import Blueprint

# Without that column, a book's risk is over its whole value. It scales, and a past book cannot be assessed again.
_RISK_OF_THE_MEASURED_PART = """
    UPDATE portfolio_totals SET measured_value = part,
        measured_share = round(1 - unmeasured_weight / greatest(gross, unmeasured_weight, 1), 6),
        volatility = round(volatility * value / part, 6), beta = round(beta * value / part, 6),
        var_1d = round(var_1d * value / part, 6), var_21d = round(var_21d * value / part, 6)
    FROM (
        SELECT date AS day, sum(abs(weight)) FILTER (NOT (status = 'cash' AND held.value < 0)) AS gross,
            sum(held.value) FILTER (status IN ('measured', 'stale', 'cash')) AS measured,
            count(held.value) FILTER (status NOT IN ('measured', 'stale', 'cash')) AS left_out,
            round(CASE WHEN left_out > 0 AND measured > 0 THEN measured ELSE any_value(total.value) END, 2) AS part
        FROM portfolio_snapshots AS held JOIN portfolio_totals AS total USING (date) GROUP BY date
    )
    WHERE date = day
"""
# Only to fill a new column: a past book keeps the doubt of its own night, whatever has been mended since.
_DOUBT_OF_HOLDINGS = """
    UPDATE portfolio_snapshots AS held SET doubt = labels.doubt, doubt_date = labels.doubt_date
    FROM {labels} AS labels
    WHERE (labels.ticker, labels.date) = (held.ticker, held.price_date) AND held.status IN ('measured', 'stale')
"""
_FOUND_ANEW = ("coverage", "findings", "possible_splits", "stale_inputs", "overdue_inputs")
_PENDING = "SELECT count(*) FROM pending_recompute"
_STORED_BARS = "SELECT count(*) FROM prices"


def upgrade(home: Home) -> None:
    """In a copy of its own, so that the old file survives a kill, and a draft's inputs stay unpublished."""
    today, path = load_settings(home), home.work / "upgrade.duckdb"
    keep_private(home)
    if problem := clear_useless_draft(home):
        _say(problem)
    try:
        copy_published(home, path)
        with Draft(path, memory_limit=today.compute.memory_limit) as db:
            run = published_run(db)
            settings, own = _as_published(home, today, run)
            blueprint = blueprint_of(settings, own.columns)
            lacked_doubt = ("portfolio_snapshots", "doubt") in _fit(db, blueprint)
            if not run.is_simulated:
                describe_companies(db)
            outcome = adopt_method(db, settings, own, rebuild=False)
            # A new table is empty, and no ticker's row depends on the market's newer ones.
            if not db.value(_PENDING) and not db.value("SELECT count(*) FROM macro_votes"):
                update_macro(db, run, settings, _time_of(run, settings))
            if db.value(_PENDING):
                _compute_again(db, run, settings, own, outcome)
            if lacked_doubt:
                db.execute(_DOUBT_OF_HOLDINGS.format(labels="regime_snapshots"))
            run.settings = settings.behind_labels()
            ready_for_readers(db, run)
            close_compactly(db, today.compute.memory_limit)
        if home.draft.exists():
            # The run that goes on with it does the rest, but for the past books, which no run assesses again.
            with Database(home.draft) as draft:
                _fit(draft, blueprint)
                if lacked_doubt:
                    draft.execute(f"ATTACH {literal(str(path))} AS upgraded (READ_ONLY)")
                    draft.execute(_DOUBT_OF_HOLDINGS.format(labels="upgraded.regime_snapshots"))
        replace_published(home, path)
        amend(home, [run.run_id], **{name: getattr(run, name) for name in _FOUND_ANEW})
    finally:
        delete_database(path)


def upgrade_lone_draft(home: Home) -> None:
    """For a home with no published file."""
    settings = load_settings(home)
    with Database(home.draft) as draft:
        _fit(draft, blueprint_of(settings, load_own_strategies(home, settings).columns))


def _fit(db: Database, blueprint: Blueprint) -> set[tuple[str, str]]:
    """Returns each table and column that it added."""
    migrate(db)
    with db.transaction():
        added = bring_up_to_date(db, blueprint)
        if ("portfolio_totals", "measured_value") in added:
            db.execute(_RISK_OF_THE_MEASURED_PART)
        if ("portfolio_totals", "benchmark") in added:
            db.execute("UPDATE portfolio_totals SET benchmark = 'SPY'")
    return added


def _as_published(home: Home, today: Settings, run: Run) -> tuple[Settings, OwnStrategies]:
    """Only a run may change the method: a reader may lack the variables that the runs are given."""
    try:
        settings = today.model_copy(update=dict(LabelSettings.model_validate(run.settings)))
        return settings, load_own_strategies(home, settings)
    except (ValidationError, BadInputError):
        _say("The settings or strategies that it was published with no longer work, so today's take their place.")
        return today, load_own_strategies(home, today)


def _time_of(run: Run, settings: Settings) -> RunTime:
    assert run.as_of, "a published run has a date"
    return RunTime.at(run.started_at, settings).on(run.as_of)


def _compute_again(db: Draft, run: Run, settings: Settings, own: OwnStrategies, outcome: Outcome) -> None:
    time = _time_of(run, settings)
    _say(f"Computing its whole history up to {run.as_of} again, which takes as long as a backfill.")
    # New columns alone leave the bars as they were judged, whatever today's checks are.
    if outcome.findings:
        bars = db.value(_STORED_BARS)
        judged = follow_rules(db, settings)
        for finding in (outcome + judged).findings:
            _say(finding.sentence())
        if db.value(_STORED_BARS) < bars:
            run.findings += judged.findings
            _count_again(db, run, settings, time)
    label_history(lambda _, work, /, *args, **kwargs: work(*args, **kwargs), db, run, settings, own, time)
    # The new labels go out under this run, so the next one's changes to them are revisions.
    db.execute("UPDATE column_declarations SET added_after_run = $run - 1 WHERE added_after_run = $run", run=run.run_id)


def _count_again(db: Draft, run: Run, settings: Settings, time: RunTime) -> None:
    """Today's checks have quarantined bars that were published, so the gate has its say as it would in a run."""
    before, now = run.coverage, count_current(db, settings, time, Outcome(undelivered=frozenset(run.failures)))
    if before and now.current < before.current and not now.passes(settings.gate):
        raise RegimesError(f"nothing was upgraded: by today's checks only {now}. Review them in regimes.toml")
    run.coverage = now
    db.execute(
        "UPDATE runs SET active_tickers = $active, current_tickers = $current, notes = $notes WHERE run_id = $run",
        active=now.active,
        current=now.current,
        notes=run.notes,
        run=run.run_id,
    )


def _say(line: str) -> None:
    print(printable(line), file=sys.stderr)
