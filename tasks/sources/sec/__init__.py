"""Companies and their earnings reports from the SEC's EDGAR, which knows a company by its CIK."""

import datetime as dt
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar

import polars as pl

from regimes.core.calendars import NEW_YORK
from regimes.core.schemas import COMPANIES, EARNINGS
from regimes.tasks.sources.errors import (
    FetchError,
    NotAskedError,
    OutageError,
    RateLimitedError,
    UnknownSymbolError,
)
from regimes.tasks.sources.interface import Dataset, Reply, Wanted
from regimes.tasks.sources.sec.replies import Filings, Row, Submissions, Symbols, read_latest
from regimes.tasks.sources.sec.settings import SecSettings
from regimes.tasks.sources.web import WebProvider

T = TypeVar("T")

_SYMBOLS = "https://www.sec.gov/files/company_tickers_exchange.json"
_SUBMISSIONS = "https://data.sec.gov/submissions/"
_LATEST = "https://www.sec.gov/cgi-bin/browse-edgar?action=getcurrent&type=8-K&owner=include&output=atom&count=100"
_PAGE, _MOST_PAGES = 100, 20
_MOST_FAILURES = 10
# Item 2.02 dates from this day, so older files hold no report.
_FIRST_REPORT = dt.date(2004, 8, 23)
# A file's last filing can be later than the day that is listed for it.
_FILE_SLACK = dt.timedelta(days=7)


@dataclass(frozen=True)
class Latest:
    """The 8-Ks of all companies, from one instant to another."""

    since: dt.datetime
    until: dt.datetime
    reports: dict[int, dt.datetime]
    """By CIK, when the newest report among them was accepted."""


@dataclass
class _Company:
    submissions: Submissions
    older: dict[str, Filings] = field(default_factory=dict)


class Sec(WebProvider):
    name, title = "sec", "the SEC"
    settings_model = SecSettings
    datasets = ()  # it is asked beside the other providers, by a route of its own, and never in their place
    most_stalls = 4

    def __init__(self, settings: SecSettings, cache: Path, now: dt.datetime) -> None:
        super().__init__(settings, cache, now)
        self._described: list[Row] = []
        self._last: _Company | None = None
        self._failures_in_a_row = 0

    @property
    def user_agent(self) -> str:
        return f"regimes {self.settings.contact.get_secret_value()}"

    def symbols(self) -> pl.DataFrame:
        """The `COMPANIES` behind today's symbols, without their industries."""
        return self._companies(self._get(_SYMBOLS, Symbols.model_validate_json).rows())

    def take_described(self) -> pl.DataFrame:
        """The `COMPANIES` that have been asked for their reports since the last call."""
        rows, self._described = self._described, []
        return self._companies(rows)

    def _companies(self, rows: list[Row]) -> pl.DataFrame:
        described = pl.DataFrame(rows, COMPANIES.to_frame().drop("listed_on").schema, orient="row")
        return described.with_columns(listed_on=self.now.astimezone(NEW_YORK).date()).select(COMPANIES.names())

    def latest(self, back_to: dt.datetime) -> Latest | None:
        """As far as the list reaches, or answers. Unlike the daily index, it has today's filings, and their items."""
        entries = []
        for start in range(0, _PAGE * _MOST_PAGES, _PAGE):
            try:
                entries += (page := self._get(f"{_LATEST}&start={start}", read_latest))
            except FetchError:
                break
            if len(page) < _PAGE or page[-1].accepted_at <= back_to:
                break
        reports = {entry.cik: entry.accepted_at for entry in reversed(entries) if entry.may_be_report}
        return Latest(entries[-1].accepted_at, entries[0].accepted_at, reports) if entries else None

    def fetch(self, dataset: Dataset, name: str, wanted: Wanted) -> Reply:
        """Share classes that are asked for one after another share their requests."""
        since = max(wanted.since or _FIRST_REPORT, _FIRST_REPORT)
        if wanted.cik is None:
            raise UnknownSymbolError(f"the SEC knows no company behind {name}")
        reports = [report for filings in self._filings(wanted.cik, since) for report in filings.reports][::-1]
        rows = [(name, day, instant, None, None) for day, instant in reports if day >= since]
        return Reply(pl.DataFrame(rows, EARNINGS, orient="row"))

    def _filings(self, cik: int, since: dt.date) -> list[Filings]:
        if not (self._last and self._last.submissions.cik == cik):
            about = self._get(f"{_SUBMISSIONS}CIK{cik:010}.json", Submissions.model_validate_json)
            if about.cik != cik:
                raise FetchError("the reply is about another company")
            self._last = _Company(about)
            self._described += about.rows()
        history, older = self._last.submissions.filings, self._last.older
        for file in history.files:
            if file.last_day + _FILE_SLACK >= since and file.name not in older:
                older[file.name] = self._get(_SUBMISSIONS + file.name, Filings.model_validate_json)
        return [history.recent, *older.values()]

    @cached_property
    def _deadline(self) -> float:
        return time.monotonic() + 60 * float(self.settings.most_minutes)

    def _get(self, url: str, read: Callable[[bytes], T]) -> T:
        if not self._refusal and time.monotonic() > self._deadline:
            self._refusal = NotAskedError(
                f"the SEC's {self.settings.most_minutes:g} minutes (sec.most_minutes) ran out"
            )
        if self._refusal:
            raise self._refusal
        try:
            answer = self.session.retrying(lambda: self._once(url, read))
        except FetchError as error:
            self._failures_in_a_row += 1
            self._refusal = self._refusal_after(error)
            raise
        self._failures_in_a_row = 0
        return answer

    def _once(self, url: str, read: Callable[[bytes], T]) -> T:
        # A redirect would take the user's address to another host.
        reply = self.session.request_data("GET", url, allow_redirects=False)
        if reply.status_code == HTTPStatus.FORBIDDEN:
            raise RateLimitedError("refused (HTTP 403), as after too many requests, or for the address in sec.contact")
        if reply.status_code != HTTPStatus.OK:
            raise FetchError(f"HTTP {reply.status_code}")
        try:
            return read(reply.content)
        except (ValueError, OverflowError):
            # The reply is not quoted, since a page of refusal may repeat the user's address.
            raise OutageError("the reply is not in the SEC's usual form") from None

    def _refusal_after(self, error: FetchError) -> FetchError | None:
        """With thousands of companies to go, a general failure ends the asking too."""
        is_over = super()._refusal_after(error) or self._failures_in_a_row >= _MOST_FAILURES
        return self._refusal or (NotAskedError(str(error)) if is_over else None)
