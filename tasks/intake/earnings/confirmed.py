"""The route of the coming dates that a provider calls confirmed. They only better an estimate, so it may fail."""

import calendar
import math
from dataclasses import dataclass, replace

from regimes.core.calendars import NYSE
from regimes.tasks.home.outcome import Outcome, noted
from regimes.tasks.intake.earnings.times import first_day_knowing
from regimes.tasks.intake.route import Fetched, Route
from regimes.tasks.sources import providers
from regimes.tasks.sources.interface import EarningsCalendar, Wanted
from regimes.tasks.warehouse.universe import members_on

# Wider than the snapshots' estimate, which a first night does not have yet.
# Holdings have no say, or whoever sees the dates would learn them.
_NEAR = """
    WITH dates AS (
        SELECT ticker,
            $day - max(date) FILTER (announced_on IS NULL) AS quiet_days,
            bool_or(announced_on IS NULL AND date + 364 - $day BETWEEN 0 AND 21) AS was_due_last_year,
            arg_max(date, announced_on) > $day AS is_announced,
            arg_max(source, announced_on) NOT IN $providers AS is_by_user
        FROM earnings_dates GROUP BY ticker
    )
    SELECT ticker, coalesce(is_announced, false) AS is_known
    FROM tickers LEFT JOIN dates USING (ticker)
    WHERE ticker IN $members AND exchange = $exchange AND bars > 0 AND coalesce(kind, 'stock') = 'stock'
        AND NOT coalesce(is_announced AND is_by_user, false)
        AND (is_announced OR quiet_days BETWEEN 70 AND 150 OR (quiet_days < 70 AND was_due_last_year)
            OR (kind = 'stock' AND coalesce(quiet_days > 150, true))
            OR (ticker IN $watched AND NOT starts_with(ticker, '^')))
    ORDER BY is_known, ticker
"""


@dataclass(frozen=True)
class ConfirmedDates(Route):
    source: EarningsCalendar

    def plan(self) -> tuple[list[list[Wanted]], Outcome]:
        """A date that is known may yet move. It is asked for where a request has room, and in any case on Fridays."""
        db, day, size = self.db, self.time.day, self.source.symbols_a_request
        if self.request.as_of and first_day_knowing(NYSE, self.settings.calendars, self.time) > day:
            return [], Outcome()
        names = {"members": members_on(db, day), "watched": list(self.settings.fetch.watch_list)}
        near = db.frame(_NEAR, day=day, exchange=NYSE, providers=list(providers()), **names)
        due = len(near) if day.weekday() == calendar.FRIDAY else len(near) - near["is_known"].sum()
        asked = near["ticker"].head(math.ceil(due / size) * size)
        return [[Wanted(name) for name in asked]] if len(asked) else [], Outcome()

    def ask(self, wanted: list[Wanted]) -> Fetched:
        before = self.source.requests
        seen_on = first_day_knowing(NYSE, self.settings.calendars, self.time)
        delivery = self.source.confirmed_earnings([one.name for one in wanted if one.name])
        # A date goes on being shown for a while after its report.
        rows = delivery.rows.filter(delivery.rows["date"] > seen_on).with_columns(announced_on=seen_on)
        outcome = Outcome({f"{self.source.name}_requests": self.source.requests - before})
        if failures := delivery.failures:
            whose, cause = f"{len(failures):,} of {len(wanted):,} tickers", next(iter(failures.values()))
            outcome += noted(f"{self.source.title} gave no coming earnings dates for {whose}: {cause}")
        return Fetched(replace(delivery, rows=rows), outcome)
