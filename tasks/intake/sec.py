"""The route from the SEC: which companies to ask it about, and whose reports are whose.

Its list of the latest filings vouches for each company that is not in it, as far back as it reaches. All others are
asked, so a list that fails or falls short costs time and loses nothing.
"""

import datetime as dt
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import attrgetter
from typing import Any

import polars as pl

from regimes.core.batches import in_batches
from regimes.core.calendars import NEW_YORK
from regimes.core.prose import listed
from regimes.tasks.home.outcome import Outcome, noted
from regimes.tasks.intake.companies import describe_companies
from regimes.tasks.intake.route import Fetched, Route
from regimes.tasks.sources import providers
from regimes.tasks.sources.errors import FetchError
from regimes.tasks.sources.interface import Dataset, Wanted
from regimes.tasks.sources.sec import Sec
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.earnings import LISTED_BY_USER
from regimes.tasks.warehouse.feeds import Feed

_TOLD = "told_of_sec"
_BATCH_COMPANIES = 500
# A filing can take a while to reach the list, or its company's own file.
_LAG = dt.timedelta(hours=1)
# A business day's afternoon always has 8-Ks, so a list with none has stopped.
_LONGEST_LULL = dt.timedelta(hours=2)
# In turn, so that a new industry, or a report that the list left out, is found in the end.
_TURNS_A_NIGHT, _TURN_DAYS = 50, 7

# A date is estimated from the reports of the year before it, and a ticker keeps stale rows for a while after its last
# bar. A shell is followed because it may become a company.
_FOLLOWED = f"""
    SELECT ticker, tickers.cik AS company, kind = 'stock' AS is_stock, industry, first_date - 400 AS start,
        least($day, last_date + 30) AS until, ticker IN ({LISTED_BY_USER}) AS is_listed, feeds.*
    FROM tickers LEFT JOIN (FROM feeds WHERE provider = 'sec') AS feeds ON feeds.name = ticker
    WHERE tickers.cik IS NOT NULL AND kind IN ('stock', 'shell') AND bars > 0
        AND ticker IN (SELECT ticker FROM universe_membership)
"""
_TICKER, _WHOLE_UNTIL, _UNTIL = pl.col("ticker"), pl.col("whole_until"), pl.col("until")
_IS_LISTED = pl.col("is_listed")


def _day_of(instant: pl.Expr) -> pl.Expr:
    return instant.dt.convert_time_zone(NEW_YORK.key).dt.date()


_KNOWN_UNTIL = pl.max_horizontal("delivered_for", _day_of(_WHOLE_UNTIL))
# Nothing that is filed from now on can change its days.
_IS_SETTLED = (
    (_day_of(_WHOLE_UNTIL) > _UNTIL) | (pl.col("delivered_for") >= _UNTIL) & (_day_of(pl.col("delivered_at")) > _UNTIL)
).fill_null(False)


def list_companies(db: Database, sec: Sec) -> Outcome:
    try:
        describe_companies(db, sec.symbols())
    except FetchError as error:
        failures = {"companies": f"the SEC's list of symbols did not come, so a new one has no company yet: {error}"}
        return Outcome(failures=failures)
    return Outcome()


def without_the_sec(db: Database, day: dt.date, *, is_offline: bool) -> Outcome:
    """What a run has to say when it does not ask the SEC."""
    stocks = db.frame(_FOLLOWED, day=day).filter("is_stock", ~_IS_LISTED)
    if stocks["delivered_for"].count():
        if last := stocks.select(_KNOWN_UNTIL.filter(_KNOWN_UNTIL < _UNTIL).max()).item():
            why = "the run is offline" if is_offline else "sec.contact is not set"
            return noted(f"earnings reports after {last} are missing: the SEC was not asked, since {why}")
        return Outcome()
    has_own = db.value("SELECT 1 FROM earnings_dates WHERE source NOT IN $names LIMIT 1", names=list(providers()))
    if is_offline or stocks.is_empty() or has_own or db.state(_TOLD):
        return Outcome()
    db.set_state(_TOLD, str(day))
    return noted(
        "with no dates of past earnings reports, US stocks' risk is too low near the next. The SEC gives them, "
        "and new companies' industries, free to anyone who names an email address: add "
        'sec.contact = "you@example.com" as the first line of regimes.toml. This is said only once'
    )


@dataclass(frozen=True)
class ByCompany(Route):
    """A ticker whose reports are in the run's `--earnings` is asked about only if its industry is not known."""

    source: Sec
    _planned: dict[str, dict[str, Any]] = field(default_factory=dict)
    _missing: dict[str, str] = field(default_factory=dict)

    def plan(self) -> tuple[list[list[Wanted]], Outcome]:
        """Whatever has waited longest comes first, so that a broken night resumes."""
        request, day = self.request, self.time.day
        followed = self.db.frame(_FOLLOWED, day=day).with_columns(_IS_LISTED & bool(request.earnings))
        followed = followed.filter(pl.col("industry").is_null() | ~_IS_LISTED)
        is_replaced = _TICKER.is_in(list(request.replace))
        is_another = (pl.col("cik") != pl.col("company")).fill_null(False)
        cik_from = pl.when(is_another).then(_KNOWN_UNTIL + dt.timedelta(days=1)).otherwise("cik_from")
        is_short = (pl.col("history_from") > pl.col("start")).fill_null(True) | is_replaced
        is_new = pl.col("delivered_for").is_null() | is_another | is_short & pl.col("is_stock") & ~_IS_LISTED
        followed = followed.with_columns(floor=pl.when(~is_replaced).then(cik_from), is_short=is_short, is_new=is_new)

        is_open = ~pl.col("is_new") & ~_IS_SETTLED & ~_IS_LISTED
        vouched, outcome = self._vouched_for(followed.filter(is_open))
        followed = followed.with_columns(is_needed=pl.col("is_new") | is_open & ~_TICKER.is_in(vouched))
        rested = followed.filter(~pl.col("is_needed"), _UNTIL == day).sort("asked_for", "company")
        if not request.refetch:
            rested = rested.filter(pl.col("asked_for") <= day - dt.timedelta(days=_TURN_DAYS)).head(_TURNS_A_NIGHT)
        needed = followed.filter("is_needed").sort(pl.coalesce(_WHOLE_UNTIL, "delivered_at"), "company", "ticker")
        asked = pl.concat([needed, rested]).with_row_index().sort(pl.min("index").over("company"), maintain_order=True)
        return self._batches(asked), outcome

    def _vouched_for(self, followed: pl.DataFrame) -> tuple[list[str], Outcome]:
        """Those of the tickers that have no new report, by the list of the latest filings."""
        followed = followed.drop_nulls("whole_until")
        if followed.is_empty():
            return [], Outcome()
        latest = self.source.latest(followed.select(_WHOLE_UNTIL.min()).item() - _LAG)
        if not latest or latest.until < self.time.cutoff - _LONGEST_LULL:
            return [], noted("the SEC's list of the latest filings is missing or behind, so every company is due")
        reported = pl.col("company").replace_strict(latest.reports, default=None, return_dtype=pl.Datetime("us", "UTC"))
        has_none = (reported < _WHOLE_UNTIL - _LAG).fill_null(True)
        vouched = followed.filter(latest.since <= _WHOLE_UNTIL, has_none).select("ticker")
        self.db.execute(
            "UPDATE feeds SET whole_until = greatest(whole_until, $until) "
            "WHERE provider = 'sec' AND name IN (FROM vouched)",
            until=latest.until,
            vouched=vouched,
        )
        return vouched["ticker"].to_list(), Outcome()

    def _batches(self, asked: pl.DataFrame) -> list[list[Wanted]]:
        """A company's share classes stay together."""
        overlap = dt.timedelta(days=self.settings.fetch.overlap_days)
        begins = _TICKER.replace_strict(self._after_gaps(asked.filter("is_short")), default=None, return_dtype=pl.Date)
        since = pl.when("is_short").then("start").otherwise(pl.col("delivered_for") - overlap)
        since = pl.when(_IS_LISTED).then(self.time.day).otherwise(pl.max_horizontal(since, begins, "floor"))
        self._planned.update(asked.rows_by_key("ticker", named=True, include_key=True, unique=True))
        wanted = [Wanted(name, day, cik=cik) for name, day, cik in asked.select("ticker", since, "company").rows()]
        companies = {tuple(classes): 1 for _, classes in groupby(wanted, attrgetter("cik"))}
        return [[one for classes in batch for one in classes] for batch in in_batches(companies, _BATCH_COMPANIES)]

    def _after_gaps(self, tickers: pl.DataFrame) -> dict[str, dt.date]:
        """A day within each ticker's last long gap, before which the bars may be another company's."""
        query = """
            SELECT ticker, max(date) - $gap::INTEGER FROM (
                SELECT ticker, date FROM prices SEMI JOIN asked USING (ticker)
                QUALIFY date - lag(date) OVER (PARTITION BY ticker ORDER BY date) > $gap
            ) GROUP BY ticker
        """
        gap = self.settings.bars.history_gap_days
        return dict(self.db.rows(query, asked=tickers.select("ticker"), gap=gap)) if len(tickers) else {}

    def ask(self, wanted: list[Wanted]) -> Fetched:
        delivery, day = self.source.deliver(Dataset.EARNINGS, wanted), self.time.day
        # A new company's industry may show that it is a fund or a shell.
        if not (companies := self.source.take_described()).is_empty():
            describe_companies(self.db, companies)
        query = "SELECT ticker, cik FROM tickers WHERE kind = 'stock'"
        stocks = {row for row in self.db.rows(query) if not self._planned.get(row[0], {}).get("is_listed")}
        newest = dict(delivery.rows.group_by("ticker").agg(pl.max("date")).rows())
        feeds, last_days = [], {}
        for name in (one.name for one in wanted if one.name):
            plan, error = self._planned[name], delivery.failures.get(name)
            if not error:
                is_stock, is_whole = (name, plan["company"]) in stocks, newest.get(name, dt.date.min) <= plan["until"]
                feeds.append(self._answered(plan, is_stock=is_stock, is_whole=is_whole))
                if is_stock:
                    # The store counts what is later than the run's day as deferred.
                    last_days[name] = plan["until"] if plan["until"] < day else dt.date.max
            elif plan["is_needed"]:
                self._missing[name] = str(error)
        last_day = _TICKER.replace_strict(last_days, default=None, return_dtype=pl.Date)
        rows = delivery.rows.filter(pl.col("date") <= last_day)
        return Fetched(replace(delivery, rows=rows), has_failed=rows.is_empty(), feeds=feeds)

    def _answered(self, plan: dict[str, Any], *, is_stock: bool, is_whole: bool) -> Feed:
        return Feed(
            Sec.name,
            plan["ticker"],
            Dataset.EARNINGS,
            asked_for=self.time.day,
            delivered_for=plan["until"],
            delivered_at=self.time.now,
            history_from=plan["start"] if is_stock else None,
            cik=plan["company"],
            cik_from=plan["floor"],
            whole_until=self.time.now if is_whole else None,
        )

    def sum_up(self) -> Outcome:
        """Its failures are under one name, so that none passes for a failure of that ticker's prices."""
        failures = {}
        if self._missing:
            is_listed = all(self._planned[name]["is_listed"] for name in self._missing)
            what = "industries are missing" if is_listed else "reports are missing or out of date"
            cause = next(reversed(self._missing.values()))
            failures["earnings"] = f"the SEC's {what} for {listed(self._missing)}: {cause}. The next run asks again"
        return Outcome({f"{Sec.name}_requests": self.source.requests}, failures=failures)
