"""Opens a run: takes the home's lock, reads and checks all that it is given, and starts its record."""

import datetime as dt
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from regimes.core.errors import BadInputError
from regimes.flows.cluster import Cluster
from regimes.tasks.compute.own_strategies import OwnStrategies, load_own_strategies
from regimes.tasks.compute.rebuild import blueprint_of, bring_up_to_date
from regimes.tasks.home import Home
from regimes.tasks.home.journal import Run, exclusive, recent_runs, recorded
from regimes.tasks.intake.expectations import importing_great_expectations
from regimes.tasks.intake.inbox import FILES_READ, Inbox
from regimes.tasks.intake.market import remember_flags, settle_market
from regimes.tasks.intake.request import check_home, check_request, choose_providers, read_files
from regimes.tasks.intake.timing import RunTime
from regimes.tasks.publish.door import upgrade_if_outdated
from regimes.tasks.settings import Settings, load_settings
from regimes.tasks.settings.request import RunRequest
from regimes.tasks.sources.files.source import Files
from regimes.tasks.sources.interface import BulkProvider, Dataset, Provider, Source
from regimes.tasks.warehouse.damage import DamagedError
from regimes.tasks.warehouse.draft import Draft, clear_useless_draft, open_draft, read_lineage
from regimes.tasks.warehouse.kept import kept_files
from regimes.tasks.warehouse.schema import VERSION

_SOURCE = "source"


@dataclass(frozen=True)
class OpenRun:
    """For the flow alone, which hands each step the parts that it needs."""

    home: Home
    request: RunRequest
    settings: Settings
    own_strategies: OwnStrategies
    files: Files
    sources: dict[Dataset, Source]
    record: Run
    db: Draft
    bulk: BulkProvider | None = None
    inbox: Inbox | None = None
    cluster: Cluster | None = None
    rates: Provider | None = None
    """The provider of rates, which is asked after any files of them."""


@contextmanager
def open_run(home: Home, request: RunRequest, now: dt.datetime | None = None) -> Iterator[OpenRun]:
    now = now.astimezone(dt.UTC) if now else dt.datetime.now(dt.UTC)
    with ExitStack() as stack:
        # A second run is refused before it reads its files.
        stack.enter_context(_locked(home))
        settings = load_settings(home)
        own_strategies = load_own_strategies(home, settings)
        record = Run(
            run_id=max([0, *kept_files(home), *(run.run_id for run in recent_runs(home))]) + 1,
            started_at=now,
            version=VERSION,
            is_simulated=request.is_simulated,
            settings=settings.behind_labels(),
        )
        with _failure_recorded(home, record):
            if problem := clear_useless_draft(home):
                record.failures["draft"] = problem
            with suppress(DamagedError):  # a healthy draft can do without it
                upgrade_if_outdated(home)
            with importing_great_expectations(request):
                blueprint = blueprint_of(settings, own_strategies.columns)
                db = stack.enter_context(open_draft(home, blueprint, settings.compute.memory_limit))
                stored = read_lineage(db)
                record.run_id = max(record.run_id, stored.last_run_id + 1)
                check_home(home, request, stored)
                providers, bulk = choose_providers(request, settings, db.state(_SOURCE), home.work, now)
                files, inbox = _read_files(db, request, settings, Path(stack.enter_context(_scratch(home))))
            settings = settle_market(db, request, files, settings)
            record.settings = settings.behind_labels()
            check_request(request, files, settings, RunTime.at(now, settings))
            if request.offline and stored.market is None and not files.contents(Dataset.PRICES):
                raise BadInputError(f"{home.root} holds no prices yet, so an offline run needs --prices")
            cluster = Cluster(address, stack) if (address := request.dask or settings.compute.dask) else None
        rates = providers.pop(Dataset.RATES, None)
        sources = {**providers, **dict.fromkeys(files.datasets, files)}

        stack.enter_context(recorded(home, record))
        db.begin_run(record.run_id)
        bring_up_to_date(db, blueprint_of(settings, own_strategies.columns))
        remember_flags(db, request)
        if stored.market is None:
            db.set_state("market", request.market)
        if request.source:
            db.set_state(_SOURCE, request.source)
        yield OpenRun(home, request, settings, own_strategies, files, sources, record, db, bulk, inbox, cluster, rates)


@contextmanager
def _failure_recorded(home: Home, run: Run) -> Iterator[None]:
    """So that `status` shows a run that met damage or a full disk. Bad input alone leaves no trace."""
    try:
        yield
    except Exception as error:
        if isinstance(error, BadInputError) and not run.failures:
            raise
        with recorded(home, run):
            raise


@contextmanager
def _locked(home: Home) -> Iterator[None]:
    """Bad input leaves no new home behind."""
    new = [folder for folder in (home.work, *home.work.parents) if not folder.exists()]
    home.create()
    with exclusive(home):
        try:
            yield
        finally:
            with suppress(OSError):
                if new and all(path.suffix == ".lock" for path in home.work.iterdir()):
                    shutil.rmtree(home.work)
                    for folder in new[1:]:
                        folder.rmdir()


def _scratch(home: Home) -> TemporaryDirectory[str]:
    """For a copy of the run's files, in a home whose lock is held. A killed run leaves one, as large as its input."""
    for left in home.work.glob("reading-*"):
        shutil.rmtree(left)
    return TemporaryDirectory(prefix="reading-", dir=home.work)


def _read_files(db: Draft, request: RunRequest, settings: Settings, scratch: Path) -> tuple[Files, Inbox | None]:
    if not request.changed_only:
        return read_files(request, scratch), None
    inbox = Inbox.look(request, db.state(FILES_READ), settings.inbox.quiet_seconds)
    if request.prices and not inbox.narrowed.prices and not db.state("market"):
        raise BadInputError(f"{', '.join(map(str, request.prices))}: no file of prices is there and whole yet")
    copies = scratch / "whole-lines"
    while True:
        try:
            files = read_files(inbox.to_read(copies), scratch)
        except BadInputError as error:
            if not inbox.hold_back_rewritten():
                raise BadInputError(str(error).replace(str(copies), "")) from error
        else:
            if not inbox.hold_back_rewritten():
                return files, inbox
