"""Opens the files and providers that a run is to use, and turns away a request that cannot be met."""

import datetime as dt
import shlex
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from regimes.core.bars.adjust import Basis
from regimes.core.errors import BadInputError
from regimes.tasks.home import Home
from regimes.tasks.intake.expectations import CheckSettings, try_check
from regimes.tasks.intake.timing import RunTime
from regimes.tasks.settings import Settings, load_settings
from regimes.tasks.settings.request import NamedUniverse, RunRequest
from regimes.tasks.sources import providers
from regimes.tasks.sources.files.source import Files
from regimes.tasks.sources.interface import BulkProvider, Dataset, Provider
from regimes.tasks.warehouse.draft import Lineage


def read_files(request: RunRequest, folder: Path) -> Files:
    if request.universe and request.tickers:
        raise BadInputError("--universe and --tickers each name the whole universe: give one of them")
    paths = {dataset: getattr(request, dataset) for dataset in Dataset}
    if request.reading.ticker and not any(paths.values()):
        raise BadInputError(
            "--ticker names the rows of a file, and no file was given. "
            f"To choose the universe, use --tickers {shlex.quote(request.reading.ticker)}"
        )
    basis = Basis.UNADJUSTED if request.unadjusted else Basis.AS_GIVEN
    return Files(paths, request.universe, request.reading, basis=basis, folder=folder)


def understand_files(home: Home, request: RunRequest) -> list[tuple[Path, dict[str, str]]]:
    """How each file would be understood."""
    load_settings(home)  # a dry run refuses what the real one would
    with TemporaryDirectory(prefix="regimes-") as folder:
        return read_files(request, Path(folder)).understood


def check_request(request: RunRequest, files: Files, settings: Settings, time: RunTime) -> None:
    settings.clock.require_after_close()
    if request.as_of and not time.on(request.as_of).has_ended(settings.calendars):
        raise BadInputError(f"--as-of {request.as_of}: that day's bars are not finished yet")
    if request.start and request.start >= (request.as_of or time.day):
        raise BadInputError(f"--start {request.start} must be before the run's date")
    for dataset in Dataset:
        for check in CheckSettings.of(settings).own(dataset):
            try_check(check, pl.DataFrame([dict.fromkeys(dataset.schema, 1)]).cast(dataset.schema))


def check_home(home: Home, request: RunRequest, stored: Lineage) -> None:
    if stored.market not in (None, request.market):
        held = "real data" if request.is_simulated else "the demo's simulated market"
        raise BadInputError(f"{home.root} holds {held}, and the two never share a home: name another with --home")
    if request.as_of and stored.earliest_day and request.as_of < stored.earliest_day:
        raise BadInputError(
            f"--as-of {request.as_of} is before the published {stored.earliest_day}. "
            f"To look at the past, give --date {request.as_of} to scan, macro or explain. "
            "If the published date is a mistake, `regimes undo` takes its run back"
        )


def choose_providers(
    request: RunRequest, settings: Settings, remembered: str | None, cache: Path, now: dt.datetime
) -> tuple[dict[Dataset, Provider], BulkProvider | None]:
    """One for each dataset that no file is given for, and a whole market's, which is asked ahead of those.

    For prices, `--source` comes first, then `fetch.prefer`, and then the home's last `--source`.
    """
    known = {name: kind for name, kind in providers().items() if Dataset.PRICES in kind.datasets}
    if request.source and request.source not in known:
        raise BadInputError(f"--source {request.source}: the choices are {', '.join(known)}")
    has_no_provider = request.offline or bool(request.prices)
    if request.source and has_no_provider:
        raise BadInputError("--source names the provider of prices, so it goes with neither --offline nor --prices")
    name = next((name for name in (request.source, *settings.fetch.prefer, remembered) if name in known), None)
    bulk = None
    if name and not has_no_provider and issubclass(kind := known[name], BulkProvider):
        bulk = kind(getattr(settings, name), cache, now)
        bulk.check()
    if request.named_universe is NamedUniverse.US and not bulk:
        flags = " or ".join(f"--source {name}" for name, kind in known.items() if issubclass(kind, BulkProvider))
        raise BadInputError(
            f"--universe us is a provider's list of the whole market, so it needs {flags}. "
            "With --prices alone, the universe is every ticker in the files"
        )
    sources = {} if request.offline else connect(settings, cache, now, first=name)
    # A user's own rates add to the provider's, which lack some currencies.
    unfilled = {dataset for dataset in sources if dataset is Dataset.RATES or not getattr(request, dataset)}
    return {dataset: source for dataset, source in sources.items() if dataset in unfilled}, bulk


def connect(settings: Settings, cache: Path, now: dt.datetime, first: str | None = None) -> dict[Dataset, Provider]:
    """The provider of each dataset: the first of the preferred ones that offers it, else the first registered."""
    known = providers()
    if unknown := [name for name in settings.fetch.prefer if name not in known]:
        raise BadInputError(f"there is no provider {unknown[0]!r}; the choices are: {', '.join(known)}")
    chosen: dict[Dataset, Provider] = {}
    for name in dict.fromkeys(filter(None, [first, *settings.fetch.prefer, *known])):
        if issubclass(kind := known[name], Provider):
            provider = kind(getattr(settings, name), cache, now)
            chosen = dict.fromkeys(provider.datasets, provider) | chosen
    return chosen
