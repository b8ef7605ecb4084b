"""Asks for what the archive lacks, and saves each answer as it comes."""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from regimes.core.calendars import NYSE, Calendars
from regimes.tasks.home.outcome import Outcome, noted
from regimes.tasks.home.progress import counted
from regimes.tasks.home.summary import listed
from regimes.tasks.sources.errors import FetchError
from regimes.tasks.sources.interface import Span
from regimes.tasks.sources.massive.api import Api, NotInPlanError, NotYetError
from regimes.tasks.sources.massive.archive import Archive
from regimes.tasks.sources.massive.settings import MassiveSettings

_DAY = dt.timedelta(days=1)
# How far a night looks back for what was listed late. Each is about a page.
_LOOK_BACK = {"splits": 90 * _DAY, "dividends": 7 * _DAY, "delistings": 14 * _DAY}
# So many dividends take a few pages, which is all that a stop loses.
_DIVIDENDS_AT_ONCE = 30 * _DAY
_REFETCHED_DAYS = 10
# After more days than this, or once the list is this old, listing everything is cheaper than looking symbols up.
_MOST_DAYS_LOOKED_UP, _OLDEST_LIST = 10, 30 * _DAY


@dataclass(frozen=True)
class Downloader:
    api: Api
    archive: Archive
    settings: MassiveSettings
    span: Span
    today: dt.date

    def bring_up_to_date(self, calendars: Calendars) -> tuple[dt.date, Outcome]:
        """Returns the newest day of the span that has come."""
        marks, span = self.archive.marks, self.span
        if span.start:
            marks.start, marks.refused_until = min(span.start, marks.start or span.start), dt.date.min
        earliest = span.until - self.settings.history_days * _DAY
        marks.start = marks.start or min(max(earliest, span.needed_from or earliest), span.until - 7 * _DAY)
        self.archive.save_marks()
        sessions = calendars.sessions(NYSE, max(marks.start, marks.refused_until + _DAY), span.until)["date"].to_list()
        outcome = self._days(sessions)
        if not (held := [day for day in self.archive.days() if day <= span.until]):
            raise FetchError(next(iter(outcome.failures.values()), f"it has no day up to {span.until}"))
        self._reference(held)
        return held[-1], outcome

    def _days(self, sessions: list[dt.date]) -> Outcome:
        """Newest first, so that the first refusal is the edge of the plan. The last day held may be revised."""
        marks, held = self.archive.marks, [day for day in self.archive.days() if day <= self.span.until]
        marks.unsettled |= {*held[-_REFETCHED_DAYS if self.span.is_refetch else -1 :]}
        self.archive.save_marks()
        outcome, lacking, refused, reason = Outcome(), list[dt.date](), dict[str, str](), "it has no bars"
        for day in counted("Days", sorted({*sessions} - {*held} | marks.unsettled & {*held}, reverse=True)):
            try:
                bars = self.api.day(day)
            except NotInPlanError as error:
                if isinstance(error, NotYetError) or day >= self.today:
                    lacking, reason = [*lacking, day], "its plan does not have that day yet"
                    continue
                if not any(day < other for other in self.archive.days()):
                    raise
                # Taken for the edge, it would leave a hole for good.
                if held and held[0] <= day and (self.today - day).days < self.settings.history_days:
                    refused |= {} if day in held else {str(day): f"Massive refused it: {error}. Run again later"}
                    continue
                outcome = self._note_edge(day, held)
                break
            if bars.is_empty():
                lacking.append(day)
            else:
                self.archive.save_day(day, bars)
        marks.unsettled -= {*held}
        self.archive.save_marks()
        return outcome + self._failures(sorted({*lacking} - {*held}), reason) + Outcome(failures=refused)

    def _note_edge(self, day: dt.date, held: list[dt.date]) -> Outcome:
        self.archive.marks.refused_until = day
        before = max((other for other in held if other <= day), default=day)
        gap = f", so the bars after {before} and up to {day} are missing" if before < day else ""
        return noted(f"Massive's plan reaches no further back than {day + _DAY}{gap}")

    def _failures(self, lacking: list[dt.date], reason: str) -> Outcome:
        newest = max(self.archive.days(), default=dt.date.min)
        failures = {str(day): f"Massive gave nothing, since {reason}. Run again later" for day in lacking}
        if holes := [str(day) for day in lacking if day < newest]:
            advice = f"Massive has no bars. If NYSE was shut, add {listed(holes)} to [calendars.closures]"
            failures |= dict.fromkeys(holes, advice)
        return Outcome(failures=failures)

    def _reference(self, held: list[dt.date]) -> None:
        marks, first, newest = self.archive.marks, held[0], held[-1]
        if first < (marks.reference_from or dt.date.max):
            # A symbol that has since been given up is on no later list.
            self._note_sightings(self.api.listed(first), first)
            marks.reference_from, marks.reached = first, {}
        elif self.span.is_refetch:
            marks.reached = {}
        self.archive.save_marks()
        new_days = sum(day > marks.reached.get("delistings", dt.date.min) for day in held)
        self._events("splits", "split_on", self.api.splits, first, newest, newest - first + _DAY)
        self._events("dividends", "ex_date", self.api.dividends, first, newest, _DIVIDENDS_AT_ONCE)
        since = self._since("delistings", first)
        self._replace("delistings", pl.col("delisted_on") >= since, self.api.delisted(since))
        traded = self.archive.bars(newest, newest).sort(pl.col("close") * pl.col("volume"), descending=True)
        symbols = traded.collect()["symbol"].unique(maintain_order=True).to_list()
        is_old = self.today - (marks.listed_on or dt.date.min) > _OLDEST_LIST
        if is_old or self.span.is_refetch or new_days > _MOST_DAYS_LOOKED_UP:
            everything = self.api.listed()
            if everything.is_empty():
                raise FetchError("its list of symbols is empty")
            self._note_sightings(everything, self.today)
            # The list may simply be behind on a symbol that is new.
            while_ago = held[-_MOST_DAYS_LOOKED_UP:][0]
            established = {*self.archive.bars(while_ago, while_ago).collect()["symbol"]}
            marks.listed_on, marks.unlisted = self.today, (established & {*symbols}) - {*everything["symbol"]}
        else:
            self._look_up(symbols, newest)
        marks.reached["delistings"] = newest
        self.archive.save_marks()

    def _since(self, table: str, first: dt.date) -> dt.date:
        return max(first, self.archive.marks.reached.get(table, first) - _LOOK_BACK[table])

    def _events(
        self,
        table: str,
        dated_by: str,
        ask: Callable[[dt.date, dt.date], pl.DataFrame],
        first: dt.date,
        newest: dt.date,
        at_once: dt.timedelta,
    ) -> None:
        starts = pl.date_range(self._since(table, first), newest, at_once, eager=True).to_list()
        for since in counted(f"Months of {table}", starts):
            until = min(since + at_once - _DAY, newest)
            self._replace(table, pl.col(dated_by).is_between(since, until), ask(since, until))
            self.archive.marks.reached[table] = until
            self.archive.save_marks()

    def _replace(self, table: str, is_asked_for: pl.Expr, rows: pl.DataFrame) -> None:
        self.archive.save(table, pl.concat([self.archive.table(table).remove(is_asked_for), rows.filter(is_asked_for)]))

    def _look_up(self, most_traded_first: list[str], day: dt.date) -> None:
        """A page of the list starts at each symbol that trades without a known listing, and may hold others."""
        tried = set(self.archive.marks.unlisted)
        for _ in range(self.settings.lookups):
            settled = tried | self._known(day)
            if not (unknown := [symbol for symbol in most_traded_first if symbol not in settled]):
                return
            page = self.api.page_from(unknown[0])
            self._note_sightings(page, self.today)
            tried |= {unknown[0], *page["symbol"]}

    def _known(self, day: dt.date) -> set[str]:
        """The symbols that are listed, and whose security has been neither delisted nor seen under a newer one."""
        seen, last_seen = self.archive.table("sightings"), pl.col("last_seen")
        delisted = self.archive.table("delistings").filter(pl.col("delisted_on") <= day)
        current = seen.filter(
            last_seen >= self.archive.marks.listed_on,
            pl.col("figi").is_null() | (last_seen >= pl.max("first_seen").over("figi")),
        ).join(delisted.group_by("symbol").agg(pl.max("delisted_on")), on="symbol", how="left")
        return set(current.remove(pl.col("delisted_on") >= last_seen)["symbol"])

    def _note_sightings(self, tickers: pl.DataFrame, day: dt.date) -> None:
        rows = pl.concat([self.archive.table("sightings"), tickers.with_columns(first_seen=day, last_seen=day)])
        merged = (
            rows.sort("last_seen", maintain_order=True)
            .group_by("symbol", "figi")
            .agg(pl.col("name", "kind").drop_nulls().last(), pl.min("first_seen"), pl.max("last_seen"))
        )
        self.archive.save("sightings", merged)
