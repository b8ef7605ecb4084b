"""The three steps by which any dataset comes in from any source: plan, fetch, take in."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from regimes.core.batches import in_batches
from regimes.core.errors import BadInputError
from regimes.tasks.home.outcome import Outcome
from regimes.tasks.intake.bars import take_in_bars
from regimes.tasks.intake.fetching import Fetched, Fetcher
from regimes.tasks.intake.news import take_in_events, take_in_headlines
from regimes.tasks.intake.renames import under_own_symbols
from regimes.tasks.intake.series import take_in_observations
from regimes.tasks.intake.timing import RunTime
from regimes.tasks.settings import Settings
from regimes.tasks.settings.request import RunRequest
from regimes.tasks.sources import providers
from regimes.tasks.sources.interface import Dataset, Provider, Source, Wanted
from regimes.tasks.warehouse.feeds import save_feeds
from regimes.tasks.warehouse.working import Working


def connect(settings: Settings, cache: Path, time: RunTime, first: str | None = None) -> dict[Dataset, Source]:
    """The provider of each dataset: the first of the preferred ones that offers it, else the first registered."""
    known = providers()
    if unknown := [name for name in settings.fetch.prefer if name not in known]:
        raise BadInputError(f"there is no provider {unknown[0]!r}; the choices are: {', '.join(known)}")
    chosen: dict[Dataset, Source] = {}
    for name in dict.fromkeys(filter(None, [first, *settings.fetch.prefer, *known])):
        if issubclass(known[name], Provider):
            provider = known[name](getattr(settings, name), cache, time.now)
            chosen = dict.fromkeys(provider.datasets, provider) | chosen
    return chosen


@dataclass(frozen=True)
class Plan:
    batches: list[list[str | None]]
    outcome: Outcome = field(default_factory=Outcome)


def plan(
    db: Working,
    source: Source,
    dataset: Dataset,
    request: RunRequest,
    settings: Settings,
    time: RunTime,
    covered: Set[str] = frozenset(),
) -> Plan:
    """A provider is not asked for the prices that another has `covered`."""
    if isinstance(source, Provider):
        names, outcome = Fetcher(db, source, request, settings, time).names(dataset)
        if dataset is Dataset.PRICES:
            names = [name for name in names if name not in covered]
            outcome = replace(
                outcome, unknown_symbols=tuple(one for one in outcome.unknown_symbols if one not in covered)
            )
        size = settings.fetch.batch_symbols if dataset is Dataset.PRICES else len(names)
        return Plan(in_batches(dict[str | None, int].fromkeys(names, 1), size), outcome)
    sizes = dict(sorted(source.contents(dataset).items(), key=lambda item: item[0] or ""))
    return Plan(in_batches(sizes, settings.compute.batch_bars))


def fetch(
    db: Working,
    source: Source,
    dataset: Dataset,
    names: Sequence[str | None],
    request: RunRequest,
    settings: Settings,
    time: RunTime,
) -> Fetched:
    if isinstance(source, Provider):
        return Fetcher(db, source, request, settings, time).fetch(dataset, [name for name in names if name])
    return Fetched(source.deliver(dataset, [Wanted(name) for name in names]))


def take_in(
    db: Working,
    source: Source,
    dataset: Dataset,
    fetched: Fetched,
    request: RunRequest,
    settings: Settings,
    time: RunTime,
) -> Outcome:
    delivery, outcome = fetched.delivery, Outcome()
    match dataset if fetched.is_answered else None:
        case Dataset.PRICES:
            olds = [old for old, new in settings.universe.stored_as.items() if new in request.replace]
            bars = partial(take_in_bars, db, delivery, settings, time, [*request.replace, *olds])
            outcome = under_own_symbols(db, settings, delivery.rows["ticker"].unique().to_list(), bars)
            outcome += Outcome(undelivered=frozenset(outcome.failures if source.is_live else ()))
        case Dataset.MACRO:
            outcome = take_in_observations(db, delivery, settings, time, fetched.previous_fetches, request.replace)
        case Dataset.NEWS:
            news = partial(take_in_headlines, db, delivery, time, is_live=source.is_live, is_replay=bool(request.as_of))
            outcome = under_own_symbols(db, settings, delivery.rows["ticker"].unique().to_list(), news)
        case Dataset.EVENTS:
            outcome = take_in_events(db, delivery)
    save_feeds(db, fetched.feeds)
    return fetched.outcome + outcome
