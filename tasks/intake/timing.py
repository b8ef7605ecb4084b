"""The day that a run is for, and the instants that bound what it may know."""

import datetime as dt
from dataclasses import dataclass, replace

import polars as pl

from regimes.core.bars.coverage import Coverage, measure_coverage
from regimes.core.bars.validity import with_validity
from regimes.core.calendars import Calendars
from regimes.core.clock import Clock
from regimes.tasks.intake.placing import place_plain
from regimes.tasks.settings import Settings
from regimes.tasks.settings.request import RunRequest
from regimes.tasks.sources.interface import Source
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.published import earliest_day
from regimes.tasks.warehouse.renamed import joined_symbols
from regimes.tasks.warehouse.universe import ever_in_universe, universe_with_last_bars

# How far before the newest bar an offline run looks for a day that passes.
_SEARCH = dt.timedelta(days=45)


@dataclass(frozen=True)
class RunTime:
    now: dt.datetime
    day: dt.date
    settled_by: dt.datetime
    """Bars of sessions that closed by this instant are finished."""
    clock: Clock
    bars_until: dt.datetime
    """A member's bar counts if its session closed by this instant."""

    @classmethod
    def at(cls, now: dt.datetime, settings: Settings) -> "RunTime":
        """For the day of `now`."""
        settled_by = now - dt.timedelta(minutes=settings.fetch.settle_minutes)
        return cls(now, now.date(), settled_by, settings.clock, settled_by)

    @property
    def today(self) -> dt.date:
        """By the home's clock."""
        return self.clock.day_of(self.now)

    @property
    def cutoff(self) -> dt.datetime:
        """The last instant whose releases and closes count for the day."""
        return min(self.now, self.clock.cutoff(self.day))

    def on(self, day: dt.date) -> "RunTime":
        """A US home takes all that has finished: only a coin's day ends after its cutoff, by an hour or two."""
        until = self.settled_by if self.clock.is_us else min(self.settled_by, self.clock.cutoff(day))
        return replace(self, day=day, bars_until=until)

    def last_finished(self, exchange: str | None, calendars: Calendars, until: dt.datetime) -> dt.date:
        """The run's day, or the one before that exchange's first session to close after `until`."""
        if exchange is None:
            return self.day
        recent = calendars.sessions(exchange, self.day - dt.timedelta(days=3), self.day)
        unfinished = recent.filter(pl.col("closes_at") > until)["date"]
        return unfinished[0] - dt.timedelta(days=1) if len(unfinished) else self.day

    def has_ended(self, calendars: Calendars) -> bool:
        """Whether the day has begun, and the home's market has closed if it opened."""
        closes = calendars.sessions(self.clock.exchange, self.day, self.day)["closes_at"]
        return self.day <= self.clock.day_of(self.settled_by) and (closes <= self.settled_by).all()


def choose_day(db: Database, files: Source, request: RunRequest, settings: Settings, now: dt.datetime) -> RunTime:
    time = RunTime.at(now, settings)
    if request.as_of:
        return time.on(request.as_of)
    newest = _newest_passing_day(db, files, settings, time) if request.offline else None
    day = newest or settings.calendars.last_closed(time.clock.exchange, time.settled_by)
    return time.on(max(day, earliest_day(db) or dt.date.min))


def coverage_on(
    db: Database, bars: pl.DataFrame, settings: Settings, time: RunTime, undelivered: frozenset[str] = frozenset()
) -> Coverage:
    """`bars` has the `ticker` and `date` of at least each ticker's last bar up to the day."""
    tickers = universe_with_last_bars(db, bars, time.day)
    return measure_coverage(
        tickers, undelivered, time.day, time.cutoff, settings.calendars, settings.gate, time.clock.exchange
    )


def _newest_passing_day(db: Database, files: Source, settings: Settings, time: RunTime) -> dt.date | None:
    """The newest day with a bar, if none passes: the gate then says why."""
    day = pl.col("date")
    stored = db.frame("SELECT ticker, last_date AS date FROM tickers WHERE bars > 0").lazy()
    delivered = files.delivered_bars().filter(day <= time.now.date())
    # Which bar is due depends on the exchange.
    place_plain(db, settings, db.column("SELECT ticker FROM tickers WHERE bars = 0"), delivered)
    delivered = with_validity(delivered, settings.quality).filter("is_valid")
    delivered = delivered.select(pl.col("ticker").replace(joined_symbols(db)), "date")
    bars = pl.concat([stored, delivered]).filter(pl.col("ticker").is_in(ever_in_universe(db)))
    newest = bars.select(day.max()).collect().item()
    if newest is None:
        return None
    last_bars = bars.filter(day >= newest - 2 * _SEARCH).collect()
    candidates = map(time.on, last_bars.filter(day >= newest - _SEARCH)["date"].unique().sort(descending=True))
    ended = [one for one in candidates if one.has_ended(settings.calendars)]
    passing = (one.day for one in ended if coverage_on(db, last_bars, settings, one).passes(settings.gate))
    return next(passing, ended[0].day if ended else None)
