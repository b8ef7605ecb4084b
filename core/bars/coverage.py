"""Which members are up to date on a day, and the gate that keeps a half-empty night from being published."""

import datetime as dt
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Annotated

from pydantic import BaseModel, Field

from regimes.core.calendars import Calendars
from regimes.core.errors import RegimesError
from regimes.core.section import Count, Section, Share

_FEWEST_TO_SUGGEST_A_CLOSURE = 3


class GateError(RegimesError):
    """Too little of the universe is current. What came is kept, and nothing is published."""


class GateSettings(Section):
    """When a run may publish."""

    min_current: Share = 0.8
    """Share of the active tickers that must have their exchange's last closed bar."""
    active_sessions: Annotated[int, Field(ge=1, le=250)] = 10
    """A member is active if it has a bar in this many trading days up to the run's date."""
    unknown_exchange_days: Count = 4
    """A ticker with no known exchange is current if its last bar is at most this many calendar days old."""


class Coverage(BaseModel):
    """The members on the run's date. Those that are behind are listed with the date of their last bar."""

    current: int = 0
    stale: dict[str, dt.date | None] = {}
    """Active, but not current."""
    dropped_out: dict[str, dt.date | None] = {}
    """No longer active."""
    possible_closures: dict[str, dt.date] = {}
    """Exchanges on which no active member has the bar that the calendar expects."""

    @property
    def active(self) -> int:
        return self.current + len(self.stale)

    def passes(self, settings: GateSettings) -> bool:
        return self.active > 0 and self.current / self.active >= settings.min_current

    def __str__(self) -> str:
        return f"{self.current} of {self.active} active tickers are current"


def measure_coverage(
    members: Iterable[tuple[str, str | None, dt.date | None]],
    undelivered: Collection[str],
    day: dt.date,
    cutoff: dt.datetime,
    calendars: Calendars,
    settings: GateSettings,
    home_exchange: str,
) -> Coverage:
    """`members` gives each ticker's exchange and last bar up to `day`. `undelivered` ones stay active."""
    coverage = Coverage()
    bounds: dict[str | None, tuple[dt.date, dt.date]] = {}
    current_on, absent_on = Counter[str | None](), Counter[str | None]()
    for ticker, exchange, last in members:
        if exchange not in bounds:
            due, active_from = _bounds(exchange or home_exchange, day, cutoff, calendars, settings)
            bounds[exchange] = due if exchange else day - dt.timedelta(days=settings.unknown_exchange_days), active_from
        due, active_from = bounds[exchange]
        if last is not None and last >= due:
            coverage.current += 1
            current_on[exchange] += 1
        elif ticker in undelivered or (last is not None and last >= active_from):
            coverage.stale[ticker] = last
            absent_on[exchange] += ticker not in undelivered
        else:
            coverage.dropped_out[ticker] = last
    coverage.possible_closures = {
        exchange: bounds[exchange][0]
        for exchange, absent in absent_on.items()
        if exchange and not current_on[exchange] and absent >= min(_FEWEST_TO_SUGGEST_A_CLOSURE, coverage.active)
    }
    return coverage


def _bounds(
    exchange: str, day: dt.date, cutoff: dt.datetime, calendars: Calendars, settings: GateSettings
) -> tuple[dt.date, dt.date]:
    """The bar that is due, and the oldest last bar that still counts as active."""
    closed = min(day, calendars.last_closed(exchange, cutoff))
    span = dt.timedelta(days=2 * settings.active_sessions + 30)
    recent = calendars.sessions(exchange, closed - span, closed)["date"].tail(settings.active_sessions)
    return recent[-1], recent[0]
