"""Decides whether enough of the universe is current to publish."""

import datetime as dt
import shlex

from regimes.core.bars.coverage import Coverage, GateError, GateSettings
from regimes.core.prose import listed
from regimes.tasks.home.outcome import Outcome, noted
from regimes.tasks.intake.timing import RunTime, coverage_on
from regimes.tasks.settings import Settings
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.prices import last_bars


def count_current(db: Database, settings: Settings, time: RunTime, *taken_in: Outcome) -> Coverage:
    return coverage_on(db, last_bars(db, time.day), settings, time, sum(taken_in, Outcome()).undelivered)


def pass_gate(
    db: Database, coverage: Coverage, settings: GateSettings, time: RunTime, *, allow_partial: bool
) -> Outcome:
    if coverage.passes(settings):
        return Outcome()
    if not coverage.active:
        raise GateError(f"{_why_none_is_active(db, coverage, time.day)}. What came is kept")
    problem = f"only {coverage} on {time.day}, and the gate needs {settings.min_current:.0%}"
    if not allow_partial:
        raise GateError(
            f"{problem}. What came is kept; `regimes status` says more, and --allow-partial publishes anyway"
        )
    return noted(f"published with --allow-partial: {problem}")


def _why_none_is_active(db: Database, coverage: Coverage, day: dt.date) -> str:
    """Such a day is never published: it holds no label, and every earlier day would then be refused."""
    if newest := max(filter(None, coverage.dropped_out.values()), default=None):
        return (
            f"no ticker has a recent bar on {day}: the newest is of {newest}. "
            f"Bring later prices, or pass --as-of {newest}"
        )
    query = "SELECT ticker FROM tickers ANTI JOIN universe_membership USING (ticker) WHERE bars > 0 ORDER BY ticker"
    outside = db.column(query)
    if not outside or len(outside) < db.value("SELECT count(*) FROM tickers WHERE bars > 0"):
        return f"no ticker has a recent bar on {day}: the universe has none up to that day"
    return (
        f"there is no ticker to label: the only prices are those of {listed(outside)}, outside the universe. "
        f"To label {outside[0]} itself, add --tickers {shlex.quote(outside[0])}"
    )
