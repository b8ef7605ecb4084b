"""The loopback server: its state, its routes and its scripted faults."""

import datetime as dt
import json
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import polars as pl

from regimes.core.schemas import BARS, HEADLINES, OBSERVATIONS
from support.providers import ecb, fred, sec, yahoo
from support.providers.replies import NO_BARS, NOT_FOUND, STALL, Reply

KEY = "f4kef4ke0123456789abcdeff4kef4ke"

# A request's `route`. A fault aimed at one of these strikes every symbol or series on it.
CHARTS, NEWS, FRED, HANDSHAKE = "charts", "news", "fred", "handshake"
QUOTES, ECB = "quotes", "ecb"


@dataclass(frozen=True)
class Request:
    route: str
    name: str | None  # the symbol, the series or the CIK
    path: str
    query: dict
    agent: str = ""


@dataclass
class _Fault:
    target: str
    reply: Reply | str
    after: int
    times: float


class Providers:
    """Serves whatever its frames hold at the moment of each request. A name with no rows is unknown.

    bars          BARS. Optional columns: `capital_gain`; `is_absent`, to serve only a row's events
    metadata      by symbol, fields that replace those of the chart's `meta`, such as `currency`
    headlines     HEADLINES, served under their `ticker`
    quotes        by symbol, the fields of its quote
    observations  OBSERVATIONS. A series with only null `realtime_start` is one without vintages
    rates         a `Date`, and for each currency its units to the euro
    edgar         the SEC's companies and clock
    today         FRED's date: later vintages are hidden, and a question about a later day is refused
    log           every Request so far
    """

    def __init__(self):
        self.bars = BARS.to_frame()
        self.metadata = {}
        self.headlines = HEADLINES.to_frame()
        self.quotes = {}
        self.observations = OBSERVATIONS.to_frame()
        self.rates = pl.DataFrame({"Date": [dt.date(1999, 1, 4)], "USD": [1.1789]})
        self.edgar = sec.Edgar()
        self.today = dt.date(2100, 1, 1)
        self.log = []
        self._faults = []
        self._healed = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.providers = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.heal()
        self._server.shutdown()
        self._server.server_close()

    @property
    def settings(self):
        """Fields for `YahooSettings` or `FredSettings` that lead here, with no waiting."""
        waits = ("throttle_seconds", "backoff_seconds", "rate_limit_backoff_seconds")
        return {"base_url": self.url, **dict.fromkeys(waits, 0)}

    @property
    def env(self):
        """The same for each provider, as environment variables. Add `FRED_API_KEY=KEY` for vintages."""
        return {
            f"REGIMES_{provider}__{name.upper()}": str(value)
            for provider in ("YAHOO", "FRED", "SEC", "ECB")
            for name, value in self.settings.items()
        }

    def fail(self, target, reply, *, after=0, times=float("inf")):
        """Answer a symbol, a series or a whole route with `reply`, once `after` requests have passed."""
        self._faults.append(_Fault(target, reply, after, times))

    def heal(self):
        self._faults = []
        self._healed.set()
        self._healed = threading.Event()

    def asked(self, route):
        """The symbol or series of each request on a route, in order."""
        return [request.name for request in self.log if request.route == route]

    def answer(self, url, body, headers=None):
        request = replace(_parse(url, body), agent=(headers or {}).get("User-Agent", ""))
        self.log.append(request)
        fault = self._fault_for(request)
        if isinstance(fault, Reply):
            return fault
        if fault is STALL:
            self._healed.wait()
            return Reply(504, "")
        if request.route == HANDSHAKE:
            return Reply(200, "crumb" if request.path.endswith("/getcrumb") else "<html></html>")
        if request.route == QUOTES:
            return yahoo.quotes(self.quotes, request.query["symbols"].split(","))
        if request.route == ECB:
            return ecb.history(self.rates)
        if ".sec.gov/" in request.path:
            return self.edgar.answer(request)
        return {CHARTS: self._chart, NEWS: self._news, FRED: self._fred}[request.route](request, fault)

    def _fault_for(self, request):
        for fault in self._faults:
            if fault.target in (request.name, request.route):
                fault.after -= 1
                if -fault.times <= fault.after < 0:
                    return fault.reply
        return None

    def _chart(self, request, fault):
        rows = self.bars.filter(ticker=request.name)
        if fault is NOT_FOUND or rows.is_empty():
            return yahoo.UNKNOWN_SYMBOL
        rows = rows.clear() if fault is NO_BARS else rows
        return yahoo.chart(request.name, rows, request.query, self.metadata.get(request.name, {}))

    def _news(self, request, fault):
        return yahoo.news(self.headlines.filter(ticker=request.name), 0 if fault else request.query["mlRecsFirst"])

    def _fred(self, request, fault):
        is_published = (pl.col("realtime_start") <= self.today).fill_null(True)
        rows = self.observations.filter(is_published, series_id=request.name)
        is_unknown = fault is NOT_FOUND or rows.is_empty()
        if request.path.endswith("/fredgraph.csv"):
            if is_unknown:
                return Reply(404, "<html><body>Page not found</body></html>")
            return fred.public_csv(request.name, rows.clear() if fault is NO_BARS else rows)
        if request.query.get("api_key") != KEY:
            return fred.WRONG_KEY
        if is_unknown:
            return fred.NO_SUCH_SERIES
        if fault is NO_BARS:
            return fred.page("observations", [], request.query, 100_000)
        if request.path.endswith("/vintagedates"):
            return fred.vintage_dates(rows, request.query)
        return fred.observations(rows, request.query, self.today)


def _parse(url, body):
    parts = urlsplit(url)
    path, query = unquote(parts.path), dict(parse_qsl(parts.query))
    if "/v8/finance/chart/" in path:
        return Request(CHARTS, path.rpartition("/")[2], path, query)
    if "/v7/finance/quote" in path:
        return Request(QUOTES, None, path, query)
    if b"tickerSymbol" in body:
        variables = json.loads(body)["variables"]
        return Request(NEWS, variables["listInput"]["queryVariables"]["tickerSymbol"][0], path, variables)
    if path == "/www.ecb.europa.eu/stats/eurofxref/eurofxref-hist.zip":
        return Request(ECB, None, path, query)
    if ".stlouisfed.org/" in path:
        return Request(FRED, query.get("series_id") or query.get("id"), path, query)
    if "data.sec.gov/submissions/CIK" in path:
        return Request(sec.FILINGS, path.rpartition("CIK")[2].removesuffix(".json").lstrip("0"), path, query)
    if "www.sec.gov/" in path:
        return Request(
            sec.SYMBOLS if path.endswith("/company_tickers_exchange.json") else sec.LATEST, None, path, query
        )
    return Request(HANDSHAKE, None, path, query)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.providers.answer(self.path, sent, self.headers)
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        with suppress(ConnectionError):  # a client that timed out has gone
            self.send_response(reply.status)
            for name, value in {"Content-Length": len(body), **reply.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass
