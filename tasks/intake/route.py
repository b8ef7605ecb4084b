"""The one route by which any dataset comes in from any source: plan, fetch, check, store."""

import datetime as dt
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from regimes.core.batches import in_batches
from regimes.tasks.home.outcome import Outcome, noted
from regimes.tasks.intake.bar_checks import check_bars
from regimes.tasks.intake.bars import read_past, store_bars
from regimes.tasks.intake.earnings import check_earnings, store_earnings
from regimes.tasks.intake.expectations import CheckSettings, Judged, record_judgement
from regimes.tasks.intake.news import check_events, check_headlines, store_events, store_headlines
from regimes.tasks.intake.rates import check_rates, earlier_rates, store_rates
from regimes.tasks.intake.renames import under_own_symbols
from regimes.tasks.intake.series import check_observations, store_observations
from regimes.tasks.intake.timing import RunTime
from regimes.tasks.settings import Settings
from regimes.tasks.settings.request import RunRequest
from regimes.tasks.sources.interface import Dataset, Delivery, Source, Wanted
from regimes.tasks.warehouse.draft import Draft
from regimes.tasks.warehouse.feeds import Feed, save_feeds

_CHECKS = {
    Dataset.MACRO: check_observations,
    Dataset.NEWS: check_headlines,
    Dataset.EVENTS: check_events,
    Dataset.EARNINGS: check_earnings,
}


@dataclass(frozen=True)
class Fetched:
    """What came of asking a source for one batch. It may go to a cluster's worker, so it holds no secret."""

    delivery: Delivery
    outcome: Outcome = field(default_factory=Outcome)
    has_failed: bool = False
    """Whether every request failed, which unlike an empty answer says nothing."""
    feeds: Sequence[Feed] = ()
    """To be saved once the rows are."""
    previous_fetches: Mapping[str, dt.datetime | None] | None = None
    """From a provider of series: when each was last seen."""
    check: Callable[[], list[Judged]] = list
    """It touches no file, so another thread or process can call it."""

    @property
    def symbols(self) -> list[str | None]:
        return self.delivery.rows["ticker"].unique().to_list() if "ticker" in self.delivery.rows else []


@dataclass(frozen=True)
class Route:
    """From a source that holds its rows, as files do. Other kinds differ only in how they `plan` and `ask`."""

    db: Draft
    source: Source
    dataset: Dataset
    request: RunRequest
    settings: Settings
    time: RunTime

    def plan(self) -> tuple[list[list[Wanted]], Outcome]:
        """The batches, and what there is to say of anything left out."""
        sizes = sorted(self.source.contents(self.dataset).items(), key=lambda item: item[0] or "")
        return in_batches({Wanted(name): size for name, size in sizes}, self.settings.compute.batch_bars), Outcome()

    def ask(self, wanted: list[Wanted]) -> Fetched:
        return Fetched(self.source.deliver(self.dataset, wanted))

    def fetch(self, wanted: list[Wanted]) -> Fetched:
        fetched, settings = self.ask(wanted), CheckSettings.of(self.settings)
        if fetched.has_failed:
            return fetched
        if self.dataset is Dataset.RATES:
            rows = fetched.delivery.rows
            return replace(fetched, check=partial(check_rates, rows, earlier_rates(self.db, rows), self.time))
        if self.dataset is not Dataset.PRICES:
            return replace(fetched, check=partial(_CHECKS[self.dataset], fetched.delivery.rows, settings, self.time))
        with under_own_symbols(self.db, self.settings, fetched.symbols) as renames:
            past = read_past(self.db, fetched.delivery, self.settings, self.time)
        check = partial(check_bars, fetched.delivery, past, settings, self.time)
        return replace(fetched, check=check, outcome=fetched.outcome + noted(*renames))

    def store(self, fetched: Fetched, checked: list[Judged]) -> Outcome:
        with under_own_symbols(self.db, self.settings, fetched.symbols) as renames:
            outcome = sum((judged.outcome + self._store(fetched, judged) for judged in checked), Outcome())
            save_feeds(self.db, fetched.feeds)
        undelivered = Outcome(undelivered=frozenset(outcome.failures if self.source.is_live else ()))
        return fetched.outcome + outcome + undelivered + noted(*renames)

    def _store(self, fetched: Fetched, judged: Judged) -> Outcome:
        db, settings, time, replaced = self.db, self.settings, self.time, self.request.replace
        record_judgement(db, judged)
        olds = [old for old, new in settings.universe.stored_as.items() if new in replaced]
        match self.dataset:
            case Dataset.PRICES:
                return store_bars(db, judged, settings, [*replaced, *olds])
            case Dataset.MACRO:
                return store_observations(db, judged.passed, settings, time, fetched.previous_fetches, replaced)
            case Dataset.NEWS:
                is_live, is_replay = self.source.is_live, bool(self.request.as_of)
                return store_headlines(db, judged.passed, time, is_live=is_live, is_replay=is_replay)
            case Dataset.EVENTS:
                return store_events(db, judged.passed)
            case Dataset.EARNINGS:
                is_live = self.source.is_live
                return store_earnings(db, judged.passed, settings, time, [*replaced, *olds], is_live=is_live)
            case Dataset.RATES:
                return store_rates(db, judged.passed, time, is_live=self.source.is_live)
