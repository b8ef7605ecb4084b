"""A run's steps, in order. Each is a plain function, which `CarryOut` calls directly or as a Prefect task."""

import datetime as dt
import time
from collections.abc import Callable
from operator import methodcaller
from typing import ParamSpec, TypeVar

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_fixed

from regimes.core.batches import spread
from regimes.core.errors import message_of
from regimes.flows.alerting import find_alerts, send_alerts
from regimes.flows.opening import OpenRun
from regimes.tasks.compute.labelling import label_history
from regimes.tasks.compute.portfolio import store_portfolio, watches_stops
from regimes.tasks.compute.rebuild import adopt_method
from regimes.tasks.home import Home
from regimes.tasks.home.journal import record
from regimes.tasks.home.outcome import Outcome, noted
from regimes.tasks.home.progress import CarryOut, Progress, Step
from regimes.tasks.intake.bulk import WholeMarket, day_delivered, download
from regimes.tasks.intake.companies import describe_companies
from regimes.tasks.intake.earnings.confirmed import ConfirmedDates
from regimes.tasks.intake.fetching import NameByName
from regimes.tasks.intake.inbox import note_files_read
from regimes.tasks.intake.listings import follow_listings
from regimes.tasks.intake.reference_rates import ReferenceRates, note_book_currencies
from regimes.tasks.intake.rejudging import follow_rules
from regimes.tasks.intake.removal import remove_names
from regimes.tasks.intake.review import review_inputs
from regimes.tasks.intake.route import Route
from regimes.tasks.intake.sec import ByCompany, list_companies, without_the_sec
from regimes.tasks.intake.timing import RunTime, choose_day
from regimes.tasks.intake.universe import choose_universe
from regimes.tasks.publish import gate
from regimes.tasks.publish.alerts.digest import digest_problem
from regimes.tasks.publish.export import send
from regimes.tasks.publish.finishing import finish_draft, publish_draft
from regimes.tasks.settings import Settings
from regimes.tasks.sources.interface import Dataset, EarningsCalendar, Provider
from regimes.tasks.sources.sec import Sec
from regimes.tasks.warehouse.earnings import note_missing_reports

P = ParamSpec("P")
T = TypeVar("T")

# Windows refuses to replace a file that a reader holds open, and a database server may be restarting.
# Fetches retry by themselves, request by request.
RETRIED = (PermissionError, ConnectionError)
RETRY_SECONDS = 2
_RETRIES = 3
_WORDS = {dataset: dataset.value for dataset in Dataset} | {Dataset.MACRO: "series"}


def call_directly(step: Step, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    stop, wait = stop_after_attempt(1 + step.retries), wait_fixed(RETRY_SECONDS)
    return Retrying(stop=stop, wait=wait, retry=retry_if_exception_type(RETRIED), reraise=True)(work, *args, **kwargs)


def run_steps(run: OpenRun, carry_out: CarryOut, progress: Progress) -> None:
    do = _recorded(run, carry_out, progress)
    when, taken_in = _take_in(run, do)
    _label(run, do, when, taken_in)
    _publish(run, do, when)
    _share(run, do)


def _take_in(run: OpenRun, do: CarryOut) -> tuple[RunTime, list[Outcome]]:
    db, settings, request = run.db, run.settings, run.request
    do(Step("Rebuild if the method changed"), adopt_method, db, settings, run.own_strategies, rebuild=request.rebuild)
    if request.remove:
        do(Step("Remove"), remove_names, db, request.remove, settings)
    do(Step("Update the universe"), choose_universe, db, request, run.files, run.sources.get(Dataset.PRICES), settings)
    do(Step("Judge the stored bars if their rules changed"), follow_rules, db, settings)
    when = do(Step("Choose the date"), choose_day, db, run.files, request, settings, run.record.started_at)
    run.record.as_of = when.day

    taken_in, covered = [], frozenset[str]()
    if provider := run.bulk:
        came = do(Step(f"Download the market from {provider.title}"), download, db, provider, request, settings, when)
        run.record.add(came.outcome)
        when = day_delivered(db, came, request, when)
        run.record.as_of = when.day
        do(Step("Follow the listings"), follow_listings, db, provider, came.listings, settings)
        market = WholeMarket(db, provider, Dataset.PRICES, request, settings, when, came)
        taken_in += _follow(run, do, market)
        do(Step("Note the days taken in"), market.note_inventory)
        covered = market.covered()
    for dataset in filter(run.sources.__contains__, Dataset):
        if isinstance(source := run.sources[dataset], Provider):
            taken_in += _follow(run, do, NameByName(db, source, dataset, request, settings, when, covered))
        else:
            taken_in += _follow(run, do, Route(db, source, dataset, request, settings, when))

    do(Step("List the book's currencies"), note_book_currencies, db, settings, run.home.root)
    if run.rates:
        _follow(run, do, ReferenceRates(db, run.rates, Dataset.RATES, request, settings, when))

    if run.inbox:
        do(Step("Note the files read"), note_files_read, db, run.inbox, run.files, run.record)
    if not request.is_simulated:
        do(Step("Fill in names and sectors"), describe_companies, db)
        _ask_the_sec(run, do, when)
    if calendar := next((one for one in run.sources.values() if isinstance(one, EarningsCalendar)), None):
        _follow(run, do, ConfirmedDates(db, calendar, Dataset.EARNINGS, request, settings, when))
    do(Step("Judge the bars again if a calendar or currency changed"), follow_rules, db, settings)
    do(Step("Review the inputs"), review_inputs, db, run.files, settings, when)
    return when, taken_in


def _ask_the_sec(run: OpenRun, do: CarryOut, when: RunTime) -> None:
    """After the prices, which tell whose symbols they are. The gate counts nothing that fails here."""
    db, request = run.db, run.request
    sec = Sec(getattr(run.settings, Sec.name), run.home.work, when.now)
    if sec.settings.contact and not request.offline:
        do(Step("List the SEC's companies"), list_companies, db, sec)
        _follow(run, do, route := ByCompany(db, sec, Dataset.EARNINGS, request, run.settings, when))
        run.record.add(route.sum_up())
    else:
        # A summary shows only the first notes.
        run.record.findings[:0] = without_the_sec(db, when.day, is_offline=request.offline).findings


def _follow(run: OpenRun, do: CarryOut, route: Route) -> list[Outcome]:
    """Plan, fetch, check, store: the same for every dataset and source."""
    what, outcomes = f"{_WORDS[route.dataset]} from {route.source.title}", []
    batches, left_out = do(Step(f"Plan {what}"), route.plan)
    run.record.add(left_out)
    count = len(batches)
    fetches = (do(Step(f"Fetch {what}", n, count), route.fetch, batch) for n, batch in enumerate(batches, 1))
    # What a provider has sent is stored before it is asked for more, so that a stop loses little.
    checks = spread(methodcaller("check"), fetches, run.cluster, looks_ahead=not isinstance(route.source, Provider))
    for number, (fetched, wait) in enumerate(checks, 1):
        checked = do(Step(f"Wait for the check of {what}", number, count), wait)
        outcomes.append(do(Step(f"Store {what}", number, count), route.store, fetched, checked))
    return outcomes


def _label(run: OpenRun, do: CarryOut, when: RunTime, taken_in: list[Outcome]) -> None:
    db, settings, request = run.db, run.settings, run.request
    coverage = run.record.coverage = do(
        Step("Count current tickers"), gate.count_current, db, settings, when, *taken_in
    )
    do(Step("Check the gate"), gate.pass_gate, db, coverage, settings.gate, when, allow_partial=request.allow_partial)
    label_history(do, db, run.record, settings, run.own_strategies, when, run.cluster)
    do(Step("Look for missing reports"), note_missing_reports, db, when.day)
    if held := settings.portfolio.path(run.home.root):
        do(Step("Assess the portfolio"), store_portfolio, db, held, settings, when.day)


def _publish(run: OpenRun, do: CarryOut, when: RunTime) -> None:
    db, settings, request = run.db, run.settings, run.request
    do(Step("Finish the draft"), finish_draft, db, run.home, run.record)
    is_alerting = settings.alerts.has_rules or watches_stops(db, settings)
    problems = do(Step("Find the alerts"), find_alerts, db, run.home, settings, run.record) if is_alerting else []
    do(Step("Publish", retries=_RETRIES), publish_draft, db, run.home, settings.compute)
    run.record.status = run.record.status_once_published
    if not request.is_simulated and (is_alerting or digest_problem(run.home)):
        do(Step("Send the alerts"), send_alerts, run.home, settings, when.day, problems)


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
    return noted(*send(home, settings.export, settings.compute.memory_limit).findings)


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
