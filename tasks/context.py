"""What every step of a run works with."""

import datetime as dt
from dataclasses import dataclass, field

from regimes.core.calendars import new_york_instant
from regimes.tasks.config import Settings
from regimes.tasks.home import Home
from regimes.tasks.journal import Run
from regimes.tasks.own_strategies import OwnStrategies
from regimes.tasks.request import RunRequest
from regimes.tasks.staging import Staged
from regimes.tasks.warehouse.database import Database


@dataclass
class Context:
    home: Home
    settings: Settings
    request: RunRequest
    staged: Staged
    own_strategies: OwnStrategies
    run: Run
    db: Database
    undelivered: set[str] = field(default_factory=set)
    """Tickers that a provider failed to deliver, which the gate still counts as active."""

    @property
    def now(self) -> dt.datetime:
        return self.run.started_at

    @property
    def as_of(self) -> dt.date:
        assert self.run.as_of is not None, "the run's date is chosen before anything is taken in"
        return self.run.as_of

    @property
    def cutoff(self) -> dt.datetime:
        return self.cutoff_on(self.as_of)

    def cutoff_on(self, day: dt.date) -> dt.datetime:
        """The last instant whose releases and closes count for `day`."""
        return min(self.now, new_york_instant(day, self.settings.macro.known_by))

    @property
    def settled_by(self) -> dt.datetime:
        """Bars of sessions that closed by this instant are finished."""
        return self.now - dt.timedelta(minutes=self.settings.fetch.settle_minutes)
