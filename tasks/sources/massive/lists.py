"""Keeps the archive's splits, dividends, delistings and symbols up with its days."""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from regimes.tasks.home.outcome import Outcome, noted
from regimes.tasks.home.progress import with_progress
from regimes.tasks.sources.errors import FetchError
from regimes.tasks.sources.massive.api import Api, NotInPlanError
from regimes.tasks.sources.massive.archive import DATED_BY, Archive, Plan

_DAY = dt.timedelta(days=1)
# How far a night looks back for the dividends and delistings that were listed late.
_LOOK_BACK = 21 * _DAY
# A month's dividends take a few pages, which is all that a stop loses. Each month's turn comes in so many nights.
_MONTH, _ROUND = 30, 24
_IN_ANY_PLAN = 90 * _DAY
# After more days than this, or once the list is this old, listing everything is cheaper than looking symbols up.
_MOST_DAYS_LOOKED_UP, _OLDEST_LIST = 10, 30 * _DAY


@dataclass(frozen=True)
class Lists:
    api: Api
    archive: Archive
    plan: Plan
    is_refetch: bool
    lookups: int

    def renew(self) -> Outcome:
        marks, held, outcome = self.archive.marks, self.archive.days(self.plan.until), Outcome()
        newest = held[-1]
        if has_older_days := held[0] < (marks.reference_from or dt.date.max):
            marks.reached = {}
        # Two years of splits are about one page, so every night asks for them all.
        floor = self._floor("splits", held)
        if (since := self._events("splits", self.api.splits, floor, newest, newest)) > floor:
            self.plan.ends_at(since)
            outcome = noted(f"Massive's plan lists no splits before {since}; those that came earlier stand")
        if has_older_days:
            if since > held[0]:
                marks.refused_until = since - _DAY
                self.archive.forget_days_without_splits(since)
                held = self.archive.days(self.plan.until)
            # A symbol that has since been given up is on no later list.
            day, listed_then = self._within_plan(self.api.listed, max(since, held[0]), newest)
            self._note_sightings(listed_then, day)
            marks.reference_from = held[0]
            self.archive.save_marks()
        self._dividends(held)
        self._symbols(held)
        return outcome

    def _dividends(self, held: list[dt.date]) -> None:
        """The recent ones, and the older months in turn."""
        floor, recent, newest = self._floor("dividends", held), self._since("dividends", held), held[-1]
        months = range(floor.toordinal() // _MONTH, (recent - _DAY).toordinal() // _MONTH + 1) if floor < recent else ()
        in_turn = [dt.date.fromordinal(month * _MONTH) for month in months if (month - len(held)) % _ROUND == 0]
        starts = [*in_turn, *pl.date_range(recent, newest, f"{_MONTH}d", eager=True)]
        for start in with_progress("Months of dividends", starts):
            if (until := min(start + (_MONTH - 1) * _DAY, newest)) >= floor:
                since = self._events("dividends", self.api.dividends, asked := max(start, floor), until, newest)
                floor = since if since > asked else floor

    def _symbols(self, held: list[dt.date]) -> None:
        marks, newest = self.archive.marks, held[-1]
        new_days = sum(day > marks.reached.get("delistings", dt.date.min) for day in held)
        since, rows = self._within_plan(self.api.delisted, self._since("delistings", held), newest)
        self._replace("delistings", since, dt.date.max, rows)
        traded = self.archive.bars(newest, newest).sort(pl.col("close") * pl.col("volume"), descending=True)
        symbols = traded.collect()["symbol"].unique(maintain_order=True).to_list()
        is_old = self.plan.today - (marks.listed_on or dt.date.min) > _OLDEST_LIST
        if is_old or self.is_refetch or new_days > _MOST_DAYS_LOOKED_UP:
            everything = self.api.listed()
            if everything.is_empty():
                raise FetchError("its list of symbols is empty")
            self._note_sightings(everything, self.plan.today)
            # The list may simply be behind on a symbol that is new.
            while_ago = held[-_MOST_DAYS_LOOKED_UP:][0]
            established = {*self.archive.bars(while_ago, while_ago).collect()["symbol"]}
            marks.listed_on, marks.unlisted = self.plan.today, (established & {*symbols}) - {*everything["symbol"]}
        else:
            self._look_up(symbols, newest)
        marks.reached["delistings"] = newest
        self.archive.save_marks()

    def _floor(self, table: str, held: list[dt.date]) -> dt.date:
        """How far back a list may be asked for. Days that have just come are within the plan, whatever it is."""
        reached = self.archive.marks.reached.get(table, dt.date.min)
        return max(held[0], min(self.plan.reach(), next((day for day in held if day > reached), held[-1])))

    def _since(self, table: str, held: list[dt.date]) -> dt.date:
        floor, reached = self._floor(table, held), self.archive.marks.reached.get(table)
        return max(floor, min(reached, held[-1]) - _LOOK_BACK) if reached and not self.is_refetch else floor

    def _within_plan(
        self, ask: Callable[[dt.date], pl.DataFrame], since: dt.date, newest: dt.date
    ) -> tuple[dt.date, pl.DataFrame]:
        """The answer from `since` on, or from a later day if the plan has turned out shorter."""
        step = 0
        while True:
            try:
                return since, ask(since)
            except NotInPlanError:
                if since >= newest:
                    raise
                step = max(1, min(2 * step, (newest - since).days // 2))
                since += step * _DAY

    def _events(
        self,
        table: str,
        ask: Callable[[dt.date, dt.date], pl.DataFrame],
        since: dt.date,
        until: dt.date,
        newest: dt.date,
    ) -> dt.date:
        """Returns the day from which they came."""
        marks, dated = self.archive.marks, pl.col(DATED_BY[table])
        since, rows = self._within_plan(lambda day: ask(day, max(day, until)), since, newest)
        reached = marks.reached.get(table, dt.date.min)
        late = rows.filter(dated <= reached).join(self.archive.table(table), rows.columns, "anti", nulls_equal=True)
        if len(late):
            self.archive.save("late", self.archive.table("late").vstack(late.select("symbol", date=dated)).unique())
        self._replace(table, since, max(since, until), rows)
        marks.reached[table] = max(reached, until)
        self.archive.save_marks()
        return since

    def _replace(self, table: str, since: dt.date, until: dt.date, rows: pl.DataFrame) -> None:
        """Old rows stand unless the reply shows that it reaches back to them: a plan may leave them out in silence."""
        dated = pl.col(DATED_BY[table])
        rows = rows.filter(dated.is_between(since, until))
        shown = min([*rows[DATED_BY[table]].sort().head(1), max(since, self.plan.now - _IN_ANY_PLAN)])
        self.archive.save(table, pl.concat([self.archive.table(table).remove(dated.is_between(shown, until)), rows]))

    def _look_up(self, most_traded_first: list[str], day: dt.date) -> None:
        """A page of the list starts at each symbol that trades without a known listing, and may hold others."""
        tried = set(self.archive.marks.unlisted)
        for _ in range(self.lookups):
            settled = tried | self._known(day)
            if not (unknown := [symbol for symbol in most_traded_first if symbol not in settled]):
                return
            page = self.api.page_from(unknown[0])
            self._note_sightings(page, self.plan.today)
            tried |= {unknown[0], *page["symbol"]}

    def _known(self, day: dt.date) -> set[str]:
        """The symbols that are listed, and whose security has been neither delisted nor seen under a newer one."""
        seen, last_seen = self.archive.table("sightings"), pl.col("last_seen")
        delisted = self.archive.table("delistings").filter(pl.col("delisted_on") <= day)
        current = seen.filter(
            last_seen >= self.archive.marks.listed_on,
            last_seen >= pl.max("first_seen").over(pl.coalesce("figi", pl.concat_str("cik", "kind"), "symbol")),
        ).join(delisted.group_by("symbol").agg(pl.max("delisted_on")), on="symbol", how="left")
        return set(current.remove(pl.col("delisted_on") >= last_seen)["symbol"])

    def _note_sightings(self, tickers: pl.DataFrame, day: dt.date) -> None:
        rows = pl.concat([self.archive.table("sightings"), tickers.with_columns(first_seen=day, last_seen=day)])
        merged = (
            rows.sort("last_seen", maintain_order=True)
            .group_by("symbol", "figi", "cik")
            .agg(pl.col("name", "kind").drop_nulls().last(), pl.min("first_seen"), pl.max("last_seen"))
        )
        self.archive.save("sightings", merged)
