"""What EDGAR's replies hold. Each reader raises `ValueError` for a reply of another shape."""

import datetime as dt
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal
from xml.etree import ElementTree

from pydantic import BaseModel, Field

from regimes.core.calendars import NEW_YORK
from regimes.core.clock import US_CLOCK

_RESULTS = "2.02"
# An 8-K that is accepted later gets the next business day's date.
_FILING_DAY_ENDS = dt.time(17, 30)
_ATOM = "{http://www.w3.org/2005/Atom}"
_FILER = re.compile(r"\((\d{10})\) \([^()]*\)\s*$")
_ITEM = re.compile(r"Item (\d\.\d\d)")

Row = tuple[str, int, str | None, int | None, dt.date | None]
"""A symbol, and its company's CIK, name, SIC code and first day."""
_Cik = Annotated[int, Field(ge=0, lt=10**10)]


class Symbols(BaseModel):
    """Today's holder of each symbol."""

    fields: tuple[Literal["cik"], Literal["name"], Literal["ticker"], Literal["exchange"]]
    data: Annotated[list[tuple[_Cik, str | None, str | None, str | None]], Field(min_length=1)]

    def rows(self) -> list[Row]:
        return [(ticker, cik, name, None, None) for cik, name, ticker, _ in self.data if ticker]


class Filings(BaseModel):
    """A stretch of one company's filings, as columns."""

    form: list[str]
    items: list[str | None]
    filed_on: list[dt.date] = Field(alias="filingDate")
    accepted: list[str | None] = Field(alias="acceptanceDateTime")

    @cached_property
    def reports(self) -> list[tuple[dt.date, dt.datetime | None]]:
        """Each one's day in New York, and its time. An 8-K/A only corrects a report that is already out."""
        reports = []
        for form, items, day, accepted in zip(self.form, self.items, self.filed_on, self.accepted, strict=True):
            if form == "8-K" and items and _RESULTS in items:
                instant = known_at(accepted, day) if accepted else None
                reports.append((instant.astimezone(NEW_YORK).date() if instant else day, instant))
        return reports

    def model_post_init(self, context: object) -> None:
        _ = self.reports  # so that a bad date makes a bad reply


class OlderFile(BaseModel):
    name: str = Field(pattern=r"^CIK\d{10}-submissions-\d+\.json$")
    first_day: dt.date = Field(alias="filingFrom")
    last_day: dt.date = Field(alias="filingTo")


class _History(BaseModel):
    recent: Filings
    files: list[OlderFile]


class Submissions(BaseModel):
    """A company, and its newest filings."""

    cik: _Cik
    name: str
    tickers: list[str | None]
    sic: Annotated[str, Field(pattern=r"^\d{0,4}$")] | None
    filings: _History

    def rows(self) -> list[Row]:
        days = [*self.filings.recent.filed_on[-1:], *(file.first_day for file in self.filings.files)]
        sic, first_day = int(self.sic or 0) or None, min(days, default=None)
        return [(ticker, self.cik, self.name, sic, first_day) for ticker in self.tickers if ticker]


def known_at(accepted: str, filed_on: dt.date) -> dt.datetime:
    """The latest that a filing can have come out: EDGAR writes `Z` after both UTC and New York's time."""
    clock = dt.datetime.fromisoformat(accepted)
    if not accepted.endswith("Z") and clock.tzinfo:
        return clock.astimezone(dt.UTC)
    later = US_CLOCK.instant(clock.date(), clock.time())
    is_backdated = clock.replace(tzinfo=dt.UTC).astimezone(NEW_YORK).date() > filed_on
    return later if is_backdated else min(later, US_CLOCK.instant(filed_on, _FILING_DAY_ENDS))


@dataclass(frozen=True)
class Entry:
    """An 8-K in the list of the latest filings."""

    cik: int
    accepted_at: dt.datetime
    may_be_report: bool


def read_latest(page: bytes) -> list[Entry]:
    try:
        feed = ElementTree.fromstring(page)
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError("not XML") from error
    if feed.tag != f"{_ATOM}feed":
        raise ValueError("not a feed")
    entries = []
    for entry in feed.iter(f"{_ATOM}entry"):
        title, summary, updated = (entry.findtext(_ATOM + tag, "") for tag in ("title", "summary", "updated"))
        filer, accepted_at, items = _FILER.search(title), dt.datetime.fromisoformat(updated), _ITEM.findall(summary)
        if not (filer and accepted_at.tzinfo):
            raise ValueError("an entry lacks its filer or time zone")
        entries.append(Entry(int(filer[1]), accepted_at, _RESULTS in items or not items))
    return entries
