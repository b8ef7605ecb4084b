"""The one route by which any dataset comes in from any source: plan, fetch, check, store."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from regimes.core.batches import in_batches
from regimes.tasks.home.outcome import Outcome
from regimes.tasks.intake.bar_checks import StoredPast, check_bars
from regimes.tasks.intake.bars import read_past, store_bars
from regimes.tasks.intake.expectations import CheckSettings, Judged
from regimes.tasks.intake.news import check_events, check_headlines, store_events, store_headlines
from regimes.tasks.intake.renames import under_own_symbols
from regimes.tasks.intake.series import check_observations, store_observations
from regimes.tasks.intake.timing import RunTime
from regimes.tasks.settings import Settings
from regimes.tasks.settings.request import RunRequest
from regimes.tasks.sources.interface import Dataset, Delivery, Source, Wanted
from regimes.tasks.warehouse.feeds import Feed, save_feeds
from regimes.tasks.warehouse.working import Working


@dataclass(frozen=True)
class BatchPlan:
    batches: list[list[Wanted]]
    outcome: Outcome = field(default_factory=Outcome)


@dataclass(frozen=True)
class Received:
    """What came of asking a source for one batch."""

    delivery: Delivery
    outcome: Outcome = field(default_factory=Outcome)
    has_failed: bool = False
    """Whether every request failed, which unlike an empty answer says nothing."""
    feeds: Sequence[Feed] = ()
    """To be saved once the rows are."""
    previous_fetches: Mapping[str, dt.datetime | None] | None = None
    """From a provider of series: when each was last seen."""


@dataclass(frozen=True)
class Fetched:
    """A batch, with all that its check needs."""

    dataset: Dataset
    received: Received
    settings: CheckSettings
    time: RunTime
    past: StoredPast | None
    """For prices."""


@dataclass(frozen=True)
class Route:
    """From a source that holds its rows, as files do. Other kinds differ only in how they `plan` and `ask`."""

    db: Working
    source: Source
    dataset: Dataset
    request: RunRequest
    settings: Settings
    time: RunTime

    def plan(self) -> BatchPlan:
        sizes = sorted(self.source.contents(self.dataset).items(), key=lambda item: item[0] or "")
        return BatchPlan(in_batches({Wanted(name): size for name, size in sizes}, self.settings.compute.batch_bars))

    def ask(self, wanted: list[Wanted]) -> Received:
        return Received(self.source.deliver(self.dataset, wanted))

    def fetch(self, wanted: list[Wanted]) -> Fetched:
        received, past = self.ask(wanted), None
        if self.dataset is Dataset.PRICES and not received.has_failed:
            with under_own_symbols(self.db, self.settings, _symbols(received)) as renames:
                past = read_past(self.db, received.delivery, self.settings.calendars, self.time)
            received = replace(received, outcome=received.outcome + renames.outcome)
        return Fetched(self.dataset, received, CheckSettings.of(self.settings), self.time, past)

    def store(self, received: Received, checked: list[Judged]) -> Outcome:
        with under_own_symbols(self.db, self.settings, _symbols(received)) as renames:
            outcome = sum((judged.left_out + self._store(received, judged) for judged in checked), Outcome())
            save_feeds(self.db, received.feeds)
        undelivered = Outcome(undelivered=frozenset(outcome.failures if self.source.is_live else ()))
        return received.outcome + outcome + undelivered + renames.outcome

    def _store(self, received: Received, judged: Judged) -> Outcome:
        db, settings, time, replaced = self.db, self.settings, self.time, self.request.replace
        match self.dataset:
            case Dataset.PRICES:
                olds = [old for old, new in settings.universe.stored_as.items() if new in replaced]
                return store_bars(db, judged, settings, [*replaced, *olds])
            case Dataset.MACRO:
                return store_observations(db, judged, settings, time, received.previous_fetches, replaced)
            case Dataset.NEWS:
                is_live, is_replay = self.source.is_live, bool(self.request.as_of)
                return store_headlines(db, judged, time, is_live=is_live, is_replay=is_replay)
            case Dataset.EVENTS:
                return store_events(db, judged)


def check(fetched: Fetched) -> list[Judged]:
    """It touches no file, so another thread or a cluster's worker can do it."""
    delivery, settings, time = fetched.received.delivery, fetched.settings, fetched.time
    match None if fetched.received.has_failed else fetched.dataset:
        case Dataset.PRICES if fetched.past:
            return check_bars(delivery, fetched.past, settings, time)
        case Dataset.MACRO:
            return [check_observations(delivery.rows, settings, time.now.date())]
        case Dataset.NEWS:
            return [check_headlines(delivery.rows, time)]
        case Dataset.EVENTS:
            return [check_events(delivery.rows)]
    return []


def _symbols(received: Received) -> list[str | None]:
    rows = received.delivery.rows
    return rows["ticker"].unique().to_list() if "ticker" in rows else []
