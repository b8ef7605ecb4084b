"""The one route by which any dataset comes in from any source: plan, fetch, check, store."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from regimes.core.batches import in_batches
from regimes.tasks.home.outcome import Outcome
from regimes.tasks.intake.bar_checks import Past, check_bars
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
class Plan:
    batches: list[list[Wanted]]
    outcome: Outcome = field(default_factory=Outcome)


@dataclass(frozen=True)
class Answer:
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
    answer: Answer
    settings: CheckSettings
    time: RunTime
    past: Past | None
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

    def plan(self) -> Plan:
        sizes = sorted(self.source.contents(self.dataset).items(), key=lambda item: item[0] or "")
        return Plan(in_batches({Wanted(name): size for name, size in sizes}, self.settings.compute.batch_bars))

    def ask(self, wanted: list[Wanted]) -> Answer:
        return Answer(self.source.deliver(self.dataset, wanted))

    def fetch(self, wanted: list[Wanted]) -> Fetched:
        answer, past = self.ask(wanted), None
        if self.dataset is Dataset.PRICES and not answer.has_failed:
            with under_own_symbols(self.db, self.settings, _symbols(answer)) as renames:
                past = read_past(self.db, answer.delivery, self.settings.calendars, self.time)
            answer = replace(answer, outcome=answer.outcome + renames.outcome)
        return Fetched(self.dataset, answer, CheckSettings.of(self.settings), self.time, past)

    def store(self, answer: Answer, checked: list[Judged]) -> Outcome:
        with under_own_symbols(self.db, self.settings, _symbols(answer)) as renames:
            outcome = sum((judged.left_out + self._store(answer, judged) for judged in checked), Outcome())
            save_feeds(self.db, answer.feeds)
        undelivered = Outcome(undelivered=frozenset(outcome.failures if self.source.is_live else ()))
        return answer.outcome + outcome + undelivered + renames.outcome

    def _store(self, answer: Answer, judged: Judged) -> Outcome:
        db, settings, time, replaced = self.db, self.settings, self.time, self.request.replace
        match self.dataset:
            case Dataset.PRICES:
                olds = [old for old, new in settings.universe.stored_as.items() if new in replaced]
                return store_bars(db, judged, settings, [*replaced, *olds])
            case Dataset.MACRO:
                return store_observations(db, judged, settings, time, answer.previous_fetches, replaced)
            case Dataset.NEWS:
                is_live, is_replay = self.source.is_live, bool(self.request.as_of)
                return store_headlines(db, judged, time, is_live=is_live, is_replay=is_replay)
            case Dataset.EVENTS:
                return store_events(db, judged)


def check(fetched: Fetched) -> list[Judged]:
    """It touches no file, so another thread or a cluster's worker can do it."""
    delivery, settings, time = fetched.answer.delivery, fetched.settings, fetched.time
    match None if fetched.answer.has_failed else fetched.dataset:
        case Dataset.PRICES if fetched.past:
            return check_bars(delivery, fetched.past, settings, time)
        case Dataset.MACRO:
            return [check_observations(delivery.rows, settings, time.now.date())]
        case Dataset.NEWS:
            return [check_headlines(delivery.rows, time)]
        case Dataset.EVENTS:
            return [check_events(delivery.rows)]
    return []


def _symbols(answer: Answer) -> list[str | None]:
    rows = answer.delivery.rows
    return rows["ticker"].unique().to_list() if "ticker" in rows else []
