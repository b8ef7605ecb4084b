"""Which provider a run asks for what."""

from dataclasses import dataclass, field
from pathlib import Path

from regimes.core.errors import BadInputError
from regimes.tasks.intake.timing import RunTime
from regimes.tasks.settings import Settings
from regimes.tasks.settings.request import NamedUniverse, RunRequest
from regimes.tasks.sources import providers
from regimes.tasks.sources.interface import BulkProvider, Dataset, Provider, Source


@dataclass(frozen=True)
class Choice:
    sources: dict[Dataset, Source] = field(default_factory=dict)
    """For the datasets that no file is given for."""
    bulk: BulkProvider | None = None
    """For the prices that it covers, ahead of those."""


def choose_providers(
    request: RunRequest, settings: Settings, remembered: str | None, cache: Path, time: RunTime
) -> Choice:
    """For prices, `--source` comes first, then `fetch.prefer`, and then the home's last `--source`."""
    known = {name: kind for name, kind in providers().items() if Dataset.PRICES in kind.datasets}
    if request.source and request.source not in known:
        raise BadInputError(f"--source {request.source}: the choices are {', '.join(known)}")
    has_no_provider = request.offline or bool(request.prices)
    if request.source and has_no_provider:
        raise BadInputError("--source names the provider of prices, so it goes with neither --offline nor --prices")
    name = next((name for name in (request.source, *settings.fetch.prefer, remembered) if name in known), None)
    bulk = None
    if name and not has_no_provider and issubclass(kind := known[name], BulkProvider):
        bulk = kind(getattr(settings, name), cache, time.now)
        bulk.check()
    if request.named_universe is NamedUniverse.US and not bulk:
        flags = " or ".join(f"--source {name}" for name, kind in known.items() if issubclass(kind, BulkProvider))
        raise BadInputError(
            f"--universe us is a provider's list of the whole market, so it needs {flags}. "
            "With --prices alone, the universe is every ticker in the files"
        )
    sources = {} if request.offline else connect(settings, cache, time, first=name)
    return Choice({dataset: source for dataset, source in sources.items() if not getattr(request, dataset)}, bulk)


def connect(settings: Settings, cache: Path, time: RunTime, first: str | None = None) -> dict[Dataset, Provider]:
    """The provider of each dataset: the first of the preferred ones that offers it, else the first registered."""
    known = providers()
    if unknown := [name for name in settings.fetch.prefer if name not in known]:
        raise BadInputError(f"there is no provider {unknown[0]!r}; the choices are: {', '.join(known)}")
    chosen: dict[Dataset, Provider] = {}
    for name in dict.fromkeys(filter(None, [first, *settings.fetch.prefer, *known])):
        if issubclass(kind := known[name], Provider):
            provider = kind(getattr(settings, name), cache, time.now)
            chosen = dict.fromkeys(provider.datasets, provider) | chosen
    return chosen
