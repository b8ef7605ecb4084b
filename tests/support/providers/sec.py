"""EDGAR's list of symbols, its companies' filings and its list of the latest 8-Ks, in the recordings' shape."""

import datetime as dt
import re
from dataclasses import dataclass, field
from xml.sax.saxutils import escape

from regimes.core.calendars import NEW_YORK
from support.providers.replies import Reply, as_json

SYMBOLS, FILINGS, LATEST = "symbols", "filings", "latest"
CONTACT = "trader@example.org"
UNDECLARED = Reply(403, "<html><title>SEC.gov | Your Request Originates from an Undeclared Automated Tool</title>")
THROTTLED = Reply(403, "<html><title>SEC.gov | Request Rate Threshold Exceeded</title></html>")
_NO_SUCH_KEY = Reply(404, "<Error><Code>NoSuchKey</Code></Error>")
_UNREAD = {
    "accessionNumber": "0000000001-24-000001", "reportDate": "2024-01-01", "act": "34", "fileNumber": "001-00001",
    "filmNumber": "240000001", "size": 8579, "isXBRL": 0, "isInlineXBRL": 0,
    "primaryDocument": "xslF345X03/document.xml", "primaryDocDescription": "PRIMARY DOCUMENT",
}  # fmt: skip


@dataclass(frozen=True)
class Filing:
    accepted: dt.datetime
    form: str = "8-K"
    items: str = "2.02,9.01"

    @property
    def filed_on(self):
        day = self.accepted.date() + dt.timedelta(days=self.accepted.time() > dt.time(17, 30))
        return day + dt.timedelta(days={5: 2, 6: 1}.get(day.weekday(), 0))


def filed(time, *rest):
    """`time` is New York's."""
    return Filing(dt.datetime.fromisoformat(str(time)).replace(tzinfo=NEW_YORK), *rest)


@dataclass
class Company:
    cik: int
    name: str
    tickers: list
    filings: list = field(default_factory=list)
    sic: str = "3571"


@dataclass
class Edgar:
    """Serves what had been filed by `now`."""

    companies: list = field(default_factory=list)
    now: dt.datetime = dt.datetime(2100, 1, 1, tzinfo=dt.UTC)
    zone: dt.tzinfo = NEW_YORK
    """That of the times which it marks with Z."""
    file_size: int = 1000
    latest_size: int = 2000
    recorded: dict = field(default_factory=dict)
    """Bodies to serve as they are, by the last part of their address."""

    def answer(self, request):
        if "@" not in request.agent:
            return UNDECLARED
        if body := self.recorded.get(request.path.rpartition("/")[2]):
            return Reply(200, body)
        return {SYMBOLS: self._symbols, FILINGS: self._filings, LATEST: self._latest}[request.route](request)

    def _symbols(self, request):
        data = [[one.cik, one.name, ticker, "Nasdaq"] for one in self.companies for ticker in one.tickers]
        return as_json({"fields": ["cik", "name", "ticker", "exchange"], "data": data})

    def _filings(self, request):
        cik, part = re.search(r"CIK(\d{10})(?:-submissions-(\d+))?\.json$", request.path).groups()
        company = next((one for one in self.companies if one.cik == int(cik)), None)
        if company is None:
            return _NO_SUCH_KEY
        out = sorted((one for one in company.filings if one.accepted <= self.now), key=lambda one: one.accepted)[::-1]
        recent, *older = [out[at : at + self.file_size] for at in range(0, len(out) or 1, self.file_size)]
        if part:
            return as_json(self._columns(older[int(part) - 1]))
        files = [
            {
                "name": f"CIK{cik}-submissions-{number:03}.json",
                "filingCount": len(held),
                "filingFrom": str(held[-1].filed_on),
                "filingTo": str(held[0].filed_on),
            }
            for number, held in enumerate(older, 1)
        ]
        about = {"cik": str(company.cik), "entityType": "operating", "sic": company.sic, "name": company.name}
        filings = {"recent": self._columns(recent), "files": files}
        return as_json({**about, "tickers": company.tickers, "formerNames": [], "filings": filings})

    def _columns(self, filings):
        return {
            **{name: [value] * len(filings) for name, value in _UNREAD.items()},
            "filingDate": [str(one.filed_on) for one in filings],
            "acceptanceDateTime": [f"{one.accepted.astimezone(self.zone):%Y-%m-%dT%H:%M:%S}.000Z" for one in filings],
            "form": [one.form for one in filings],
            "items": [one.items for one in filings],
        }

    def _latest(self, request):
        out = [
            (filing, company)
            for company in self.companies
            for filing in company.filings
            if filing.form.startswith(request.query["type"]) and filing.accepted <= self.now
        ]
        listed = sorted(out, key=lambda pair: pair[0].accepted, reverse=True)[: self.latest_size]
        start = int(request.query["start"])
        entries = "".join(_entry(*pair) for pair in listed[start : start + int(request.query["count"])])
        head = '<?xml version="1.0" encoding="ISO-8859-1" ?>\n<feed xmlns="http://www.w3.org/2005/Atom">'
        return Reply(200, f"{head}<title>Latest Filings</title>{entries}</feed>".encode("latin-1"))


def _entry(filing, company):
    items = "".join(f"\n<br>Item {item}: Its title" for item in filing.items.split(","))
    return (
        f"<entry><title>{filing.form} - {escape(company.name)} ({company.cik:010}) (Filer)</title>"
        f'<summary type="html">{escape(f" <b>Filed:</b> {filing.filed_on} <b>Size:</b> 219 KB{items}")}</summary>'
        f"<updated>{filing.accepted.isoformat()}</updated></entry>"
    )
