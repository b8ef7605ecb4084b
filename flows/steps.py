"""A run's steps, in order. Each is a plain function, which `CarryOut` calls directly or as a Prefect task."""

import datetime as dt
import time
from collections.abc import Callable, Iterator
from typing import ParamSpec, Protocol, TypeVar

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_fixed

from regimes.core.batches import one_ahead
from regimes.core.errors import message_of
from regimes.core.labels.batch import compute_batch
from regimes.flows.alerting import find_alerts, send_alerts
from regimes.flows.opening import OpenRun
from regimes.tasks.compute import snapshots
from regimes.tasks.compute.macro import update_macro
from regimes.tasks.compute.portfolio import store_portfolio
from regimes.tasks.compute.possible_splits import find_possible_splits
from regimes.tasks.compute.rebuild import adopt_method
from regimes.tasks.home import Home
from regimes.tasks.home.journal import record
from regimes.tasks.home.outcome import Outcome, noted
from regimes.tasks.home.progress import Progress as Progress
from regimes.tasks.home.progress import Step as Step
from regimes.tasks.intake import bulk, deliveries, first_loads
from regimes.tasks.intake.inbox import note_files_read
from regimes.tasks.intake.listings import follow_listings
from regimes.tasks.intake.named_universes import choose_universe, fill_in_details
from regimes.tasks.intake.rejudging import follow_rules
from regimes.tasks.intake.removal import remove_names
from regimes.tasks.intake.request import named_universe
from regimes.tasks.intake.review import review_inputs
from regimes.tasks.intake.timing import RunTime, choose_day
from regimes.tasks.publish import copy, gate
from regimes.tasks.publish.alerts.digest import digest_problem
from regimes.tasks.publish.export import send
from regimes.tasks.settings import Settings
from regimes.tasks.sources.interface import BulkProvider, Dataset, Provider, Source
from regimes.tasks.warehouse.compaction import compact_if_bloated

P = ParamSpec("P")
T = TypeVar("T")

# Windows refuses to replace a file that a reader holds open, and a database server may be restarting.
# Fetches retry by themselves, request by request.
RETRIED = (PermissionError, ConnectionError)
RETRY_SECONDS = 2
_RETRIES = 3
_WORDS = {Dataset.PRICES: "prices", Dataset.MACRO: "series", Dataset.NEWS: "news", Dataset.EVENTS: "events"}


class CarryOut(Protocol):
    def __call__(self, step: Step, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T: ...


def call_directly(step: Step, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    stop, wait = stop_after_attempt(1 + step.retries), wait_fixed(RETRY_SECONDS)
    return Retrying(stop=stop, wait=wait, retry=retry_if_exception_type(RETRIED), reraise=True)(work, *args, **kwargs)


def run_steps(run: OpenRun, carry_out: CarryOut, progress: Progress) -> None:
    do = _recorded(run, carry_out, progress)
    # Damage that went unread would be copied over the one good file. Intake leaves a core free for this.
    with run.db.reading_every_block() as reading:
        when, taken_in = _take_in(run, do)
        do(Step("Check the stored blocks"), reading.result)
    _label(run, do, when, taken_in)
    _publish(run, do, when)
    _share(run, do)


def _take_in(run: OpenRun, do: CarryOut) -> tuple[RunTime, list[Outcome]]:
    db, settings, request = run.db, run.settings, run.request
    do(Step("Check the method"), adopt_method, db, settings, run.own_strategies, rebuild=request.rebuild)
    if request.remove:
        do(Step("Remove"), remove_names, db, request.remove, settings)
    listed = named_universe(request, run.files)
    do(Step("Update the universe"), choose_universe, db, request, listed, run.sources.get(Dataset.PRICES), settings)
    do(Step("Judge the stored bars"), follow_rules, db, settings)
    when = do(Step("Choose the date"), choose_day, db, run.files, request, settings, run.record.started_at)
    run.record.as_of = when.day

    when, covered, taken_in = _bulk_intake(run, do, run.bulk, when) if run.bulk else (when, frozenset[str](), [])
    for dataset in filter(run.sources.__contains__, Dataset):
        taken_in += _intake(run, do, dataset, when, covered)
    if run.inbox:
        do(Step("Note the files read"), note_files_read, db, run.inbox, run.files, run.record)
    if not request.is_simulated:
        do(Step("Fill in names and sectors"), fill_in_details, db)
    # A delivery can show a ticker's calendar or currency.
    do(Step("Judge the stored bars again"), follow_rules, db, settings)
    do(Step("Review the inputs"), review_inputs, db, run.files, settings, when)
    return when, taken_in


def _label(run: OpenRun, do: CarryOut, when: RunTime, taken_in: list[Outcome]) -> None:
    db, settings, request = run.db, run.settings, run.request
    coverage = run.record.coverage = do(
        Step("Count current tickers"), gate.count_current, db, settings, when, *taken_in
    )
    do(Step("Check the gate"), gate.pass_gate, db, coverage, settings.gate, when, allow_partial=request.allow_partial)

    macro = do(Step("Compute the macro snapshots"), update_macro, db, settings, when, list(run.record.failures))
    run.record.stale_inputs, run.record.overdue_inputs = macro.stale_inputs, macro.overdue_inputs
    run.record.add(macro.outcome)
    _compute(run, do, when)
    run.record.possible_splits = do(Step("List the possible splits"), find_possible_splits, db, settings.bars, when.day)
    if held := settings.portfolio.path(run.home.root):
        do(Step("Assess the portfolio"), store_portfolio, db, held, settings.portfolio, when.day)


def _publish(run: OpenRun, do: CarryOut, when: RunTime) -> None:
    db, settings, request = run.db, run.settings, run.request
    do(Step("Finish the working file"), copy.finish_working_file, db, run.home, run.record)
    is_alerting = settings.alerts.has_rules
    problems = do(Step("Find the alerts"), find_alerts, db, run.home, settings, run.record) if is_alerting else []
    do(Step("Close the working file"), copy.close_working_file, db)
    do(Step("Compact the working file"), compact_if_bloated, run.home.working, settings.compute.memory_limit)
    do(Step("Publish", retries=_RETRIES), copy.publish, run.home, run.record.run_id, settings.compute.undo_runs)
    run.record.status = run.record.status_once_published
    if not request.is_simulated and (is_alerting or digest_problem(run.home)):
        do(Step("Send the alerts"), send_alerts, run.home, settings, when.day, problems)


def _bulk_intake(
    run: OpenRun, do: CarryOut, provider: BulkProvider, when: RunTime
) -> tuple[RunTime, frozenset[str], list[Outcome]]:
    """The day that the provider has reached, the symbols that it covers, and what came of them."""
    db, request, settings, outcomes = run.db, run.request, run.settings, []
    came = do(Step(f"Download the market from {provider.title}"), bulk.download, db, provider, request, settings, when)
    run.record.add(came.outcome)
    when = bulk.day_delivered(db, came, request, when)
    run.record.as_of = when.day
    do(Step("Follow the listings"), follow_listings, db, provider, came.listings, settings)
    batches = bulk.plan(db, provider, came, request, settings)
    for number, wanted in enumerate(batches, 1):
        part = number, len(batches)
        fetched = do(Step("Read the market's prices", *part), bulk.fetch, db, provider, wanted, request, settings)
        storing = Step("Validate and store the market's prices", *part)
        outcomes.append(do(storing, deliveries.take_in, db, provider, Dataset.PRICES, fetched, request, settings, when))
    do(Step("Note the days taken in"), bulk.note_landmarks, db, came)
    return when, bulk.covered(db, came, run.settings, when), outcomes


def _intake(run: OpenRun, do: CarryOut, dataset: Dataset, when: RunTime, covered: frozenset[str]) -> list[Outcome]:
    db, source, what = run.db, run.sources[dataset], _WORDS[dataset]
    request, settings, outcomes = run.request, run.settings, []
    plan = deliveries.plan(db, source, dataset, request, settings, when, covered)
    run.record.add(plan.outcome)
    fetching = f"Fetch {what} from {source.title}" if isinstance(source, Provider) else f"Read {what}"
    spread, checked = _spread_first_loads(run, source, plan, when) if dataset is Dataset.PRICES else ([], iter(()))
    for number, names in enumerate(plan.batches, 1):
        part = number, len(plan.batches)
        storing = Step(f"Validate and store {what}", *part)
        if names in spread:
            outcomes.append(do(storing, first_loads.store, db, checked.__next__, settings))
            continue
        fetched = do(Step(fetching, *part), deliveries.fetch, db, source, dataset, names, request, settings, when)
        outcomes.append(do(storing, deliveries.take_in, db, source, dataset, fetched, request, settings, when))
    return outcomes


def _spread_first_loads(
    run: OpenRun, source: Source, plan: deliveries.Plan, when: RunTime
) -> tuple[list[list[str | None]], Iterator[first_loads.Checked]]:
    """The batches that a cluster checks, and their results in turn."""
    if not run.cluster or source.is_live:
        return [], iter(())
    kept_here = first_loads.with_a_past(run.db, run.settings) | set(run.request.replace)
    batches = [names for names in plan.batches if kept_here.isdisjoint(names)]
    loads = (first_loads.read(run.db, source, names, run.settings, when) for names in batches)
    return batches, run.cluster.map(first_loads.check, loads)


def _compute(run: OpenRun, do: CarryOut, when: RunTime) -> None:
    db, settings, own = run.db, run.settings, run.own_strategies
    plans = do(Step("Plan the batches"), snapshots.plan_batches, db, settings, own, when)
    market = snapshots.read_market(db)
    batches = (snapshots.read_batch(db, plan, market, settings, own, when) for plan in plans)
    results = (run.cluster.map if run.cluster else one_ahead)(compute_batch, batches)
    for number, plan in enumerate(plans, 1):
        part = number, len(plans)
        rows = do(Step("Compute regimes", *part), snapshots.next_rows, results.__next__, settings)
        do(Step("Store regimes", *part), snapshots.store_batch, db, plan, rows)


def _share(run: OpenRun, do: CarryOut) -> None:
    """The labels are out by now, so a failure here makes the run partial and no worse."""
    settings = run.settings
    for name, is_wanted, share in (
        ("report", settings.report.nightly, _write_report),
        ("export", settings.export.nightly, _export),
    ):
        try:
            if is_wanted:
                do(Step(f"Write the {name}", retries=_RETRIES), share, run.home, settings)
        except Exception as error:
            run.record.failures[name] = message_of(error)
            run.record.status = run.record.status_once_published


def _write_report(home: Home, settings: Settings) -> None:
    # Imported here because few runs write a report.
    from regimes.tasks.pages.report import write_report

    write_report(home, settings, dt.datetime.now(dt.UTC))


def _export(home: Home, settings: Settings) -> Outcome:
    return noted(*send(home, settings.export, settings.compute.database_memory_mb).cautions)


def _recorded(run: OpenRun, carry_out: CarryOut, progress: Progress) -> CarryOut:
    """Each step's start, time and outcome go into the run's record."""

    def do(step: Step, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        timings, run.record.stage = run.record.timings, step.name
        record(run.home, run.record)
        progress(step)
        began = time.perf_counter()
        result = carry_out(step, work, *args, **kwargs)
        timings[step.stage] = round(timings.get(step.stage, 0) + time.perf_counter() - began, 3)
        if isinstance(result, Outcome):
            run.record.add(result)
        return result

    return do
