"""Reads what a run is given, and turns away a request that cannot be met, before the home changes."""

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
from regimes.tasks.settings.request import RunRequest
from regimes.tasks.sources.files.source import Files
from regimes.tasks.sources.interface import Dataset
from regimes.tasks.warehouse.working import Contents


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


def preview(home: Home, request: RunRequest) -> list[tuple[Path, dict[str, str]]]:
    """How each file would be understood."""
    load_settings(home)  # a dry run refuses what the real one would
    with TemporaryDirectory(prefix="regimes-") as folder:
        return read_files(request, Path(folder)).understood


def check_request(request: RunRequest, files: Files, settings: Settings, time: RunTime) -> None:
    if request.as_of and not time.on(request.as_of).has_ended(settings.calendars):
        raise BadInputError(f"--as-of {request.as_of}: that day's bars are not finished yet")
    if request.start and request.start >= (request.as_of or time.day):
        raise BadInputError(f"--start {request.start} must be before the run's date")
    for dataset in Dataset:
        for check in CheckSettings.of(settings).own(dataset):
            try_check(check, pl.DataFrame([dict.fromkeys(dataset.schema, 1)]).cast(dataset.schema))


def check_home(home: Home, request: RunRequest, stored: Contents) -> None:
    if stored.market not in (None, request.market):
        held = "real data" if request.is_simulated else "the demo's simulated market"
        raise BadInputError(f"{home.root} holds {held}, and the two never share a home: name another with --home")
    if request.as_of and stored.earliest_day and request.as_of < stored.earliest_day:
        raise BadInputError(
            f"--as-of {request.as_of} is before the published {stored.earliest_day}. "
            f"To look at the past, give --date {request.as_of} to scan, macro or explain. "
            "If the published date is a mistake, `regimes undo` takes its run back"
        )
