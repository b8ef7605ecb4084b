"""Asks for the days that the archive lacks, and saves each answer as it comes."""

import datetime as dt
from dataclasses import dataclass

from regimes.core.calendars import NYSE, Calendars
from regimes.core.prose import listed
from regimes.tasks.home.outcome import Outcome, noted
from regimes.tasks.home.progress import with_progress
from regimes.tasks.sources.errors import FetchError
from regimes.tasks.sources.interface import Span
from regimes.tasks.sources.massive import MassiveSettings
from regimes.tasks.sources.massive.api import Api, NotInPlanError, NotYetError
from regimes.tasks.sources.massive.archive import Archive, Plan
from regimes.tasks.sources.massive.lists import Lists

_DAY = dt.timedelta(days=1)
_EMPTY_DAYS_AT_THE_EDGE = 5
_REFETCHED_DAYS = 10


@dataclass(frozen=True)
class Downloader:
    api: Api
    archive: Archive
    settings: MassiveSettings
    span: Span
    today: dt.date

    @property
    def plan(self) -> Plan:
        return Plan(self.archive.marks, self.settings.history_days, self.today, self.span.until)

    def bring_up_to_date(self, calendars: Calendars) -> tuple[dt.date, Outcome]:
        """Returns the newest day of the span that has come."""
        marks, span = self.archive.marks, self.span
        if span.start:
            marks.start, marks.refused_until = min(span.start, marks.start or span.start), dt.date.min
        # Once the bars too have ended short, a retry would only be refused again.
        self.plan.reconsider(is_retried=bool(span.start or span.is_refetch) and marks.refused_until == dt.date.min)
        marks.start = marks.start or min(max(self.plan.reach(), span.needed_from or dt.date.min), span.until - 7 * _DAY)
        self.archive.save_marks()
        self.archive.forget_days_without_splits(self.plan.reach())
        sessions = calendars.sessions(NYSE, max(marks.start, marks.refused_until + _DAY), span.until)["date"].to_list()
        outcome = self._days(sessions)
        if not (held := self.archive.days(self.span.until)):
            raise FetchError(next(iter(outcome.failures.values()), f"it has no day up to {span.until}"))
        return held[-1], outcome + Lists(
            self.api, self.archive, self.plan, span.is_refetch, self.settings.lookups
        ).renew()

    def _days(self, sessions: list[dt.date]) -> Outcome:
        """Newest first, so that the first refusal is the edge of the plan. The last day held may be revised."""
        marks, held = self.archive.marks, self.archive.days(self.span.until)
        marks.unsettled |= {*held[-_REFETCHED_DAYS if self.span.is_refetch else -1 :]}
        self.archive.save_marks()
        wanted = {*sessions} - {*held} | {day for day in marks.unsettled & {*held} if day >= self.plan.reach()}
        # Days that a long pause has let out of the plan.
        reach = dt.date.min if self.span.start or not held else self.plan.reach(self.settings.history_days)
        edge = max((day for day in wanted if day < reach and day > held[0]), default=dt.date.min)
        oldest, lacking, refused = min(held, default=dt.date.max), list[dt.date](), dict[str, str]()
        reason = "it has no bars"
        for day in with_progress("Days", sorted((day for day in wanted if day > edge), reverse=True)):
            try:
                bars = self.api.day(day)
            except NotInPlanError as error:
                if isinstance(error, NotYetError) or day >= self.today:
                    lacking, reason = [*lacking, day], "its plan does not have that day yet"
                    continue
                if not any(day < other for other in self.archive.days()):
                    raise
                # Taken for the edge, it would leave a hole for good.
                if day >= max(oldest, self.plan.reach()):
                    refused |= {} if day in held else {str(day): f"Massive refused it: {error}. Run again later"}
                    continue
                edge = day
                break
            if bars.is_empty():
                lacking.append(day)
                # A plan may leave out what it does not cover, and not refuse it.
                if len(beyond := [one for one in lacking if one < oldest < dt.date.max]) >= _EMPTY_DAYS_AT_THE_EDGE:
                    edge = beyond[0]
                    break
            else:
                self.archive.save_day(day, bars)
                oldest = min(oldest, day)
                self.plan.covers(day)
        edge = max([edge, *(day for day in lacking if day < self.plan.reach())])
        outcome = self._note_edge(edge) if edge > dt.date.min else Outcome()
        marks.unsettled -= {*held}
        self.archive.save_marks()
        lacking = sorted(day for day in {*lacking} - {*held} if day > edge)
        return outcome + self._failures(lacking, reason) + Outcome(failures=refused)

    def _note_edge(self, day: dt.date) -> Outcome:
        marks, held = self.archive.marks, self.archive.days(self.span.until)
        marks.refused_until = day
        if day >= self.plan.reach():
            self.plan.ends_at(min((one for one in held if one > day), default=day))
        before = max((other for other in held if other <= day), default=day)
        gap = f", so the bars after {before} and up to {day} are missing, with their splits" if before < day else ""
        return noted(f"Massive's plan reaches no further back than {day + _DAY}{gap}")

    def _failures(self, lacking: list[dt.date], reason: str) -> Outcome:
        newest = max(self.archive.days(), default=dt.date.min)
        failures = {str(day): f"Massive gave nothing, since {reason}. Run again later" for day in lacking}
        if holes := [str(day) for day in lacking if day < newest]:
            advice = f"Massive has no bars. If NYSE was shut, add {listed(holes)} to [calendars.closures]"
            failures |= dict.fromkeys(holes, advice)
        return Outcome(failures=failures)
