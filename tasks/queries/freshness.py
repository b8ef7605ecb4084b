"""How the stored rows fall short of what was asked: too old, too thin, or in doubt."""

import datetime as dt
from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from regimes.core.findings import Finding, Kind, naming
from regimes.core.macro.vote import absent_from, lacks_most_votes
from regimes.core.markets import US
from regimes.core.symbols import QQQ
from regimes.core.verdict.models import Row
from regimes.tasks.queries.days import is_past
from regimes.tasks.queries.doubt import doubt_findings, doubts_on
from regimes.tasks.queries.published import Published
from regimes.tasks.warehouse.benchmark import missing_benchmark
from regimes.tasks.warehouse.earnings import missing_reports


def simulated(published: Published) -> list[Finding]:
    return [Finding(Kind.SIMULATED)] if published.is_simulated else []


def behind(published: Published) -> list[Finding]:
    """For someone who takes the newest labels for the present ones."""
    is_behind = not published.is_simulated and published.lacks_a_night(published.now)
    return [Finding(Kind.OUT_OF_DATE, known=published.date)] if is_behind else []


def home_findings(published: Published, date: dt.date | None) -> list[Finding]:
    """With no date, or one past the published day, the question is about the present."""
    return simulated(published) + ([] if date and date <= published.date else behind(published))


def report_findings(published: Published, day: dt.date, tickers: Iterable[str]) -> list[Finding]:
    missing = missing_reports(published.db) if not is_past(published, day) else []
    return naming(Kind.REPORTS_MISSING, sorted({*missing}.intersection(tickers)))


def day_findings(published: Published, day: dt.date | None, macro: Row, exchange: str | None = None) -> list[Finding]:
    """With no day, the question is about the present."""
    end = published.date
    if day is None and (findings := behind(published)):
        return findings
    if day and day > end and published.lacks_a_night(published.row_time(min(day, dt.date(9999, 1, 1)))):
        return [Finding(Kind.OUT_OF_DATE, known=end, wanted=day, case="day")]
    findings = instant_findings(published, macro["as_of"])
    if exchange and _has_traded_since(published, exchange, day):
        findings = [Finding(Kind.OUT_OF_DATE, known=end, case="own market")]
    if day and day != macro["date"]:
        findings.append(published.not_a_trading_day(day, macro["date"]))
    return findings


def _has_traded_since(published: Published, exchange: str, day: dt.date | None) -> bool:
    """Crypto trades at weekends, and other exchanges on the home's holidays."""
    last = day or (published.date if published.is_simulated else published.now.date())
    if last <= published.date:
        return False
    sessions = published.settings.calendars.sessions(exchange, published.date + dt.timedelta(days=1), last)
    return bool((sessions["closes_at"] <= published.now).any())


def instant_findings(published: Published, instant: dt.datetime) -> list[Finding]:
    until = published.collected_until
    return [Finding(Kind.OUT_OF_DATE, known=until, case="instant")] if instant > until else []


def market_doubts(published: Published, macro: Row) -> pl.DataFrame:
    """Its votes, and every beta, rest on the prices of the benchmark and QQQ."""
    return doubts_on(published, macro["date"], (published.settings.market.benchmark, QQQ))


def market_findings(published: Published, macro: Row) -> list[Finding]:
    """For wherever a row of `macro_snapshots` shows."""
    doubts = doubt_findings(market_doubts(published, macro))
    missing = missing_benchmark(published.db, published.settings.market.benchmark, macro["date"])
    return missing + _missing_votes(published, macro) + doubts + naming(Kind.OVERDUE_INPUTS, macro["overdue_inputs"])


def _missing_votes(published: Published, macro: Row) -> list[Finding]:
    """Someone with another market's files has no reason to know that American series vote on it."""
    if not lacks_most_votes(macro):
        return []
    market = published.settings.market
    values = {"share": macro["missing_vote_share"], "benchmark": market.benchmark}
    if market.exchange == US.exchange or market.benchmark in (absent := absent_from(macro, published.settings)):
        return [Finding(Kind.MOST_VOTES_MISSING, values=values)]
    return [Finding(Kind.MOST_VOTES_MISSING, values=values | {"absent": ", ".join(absent)}, case="backdrop")]


def ticker_findings(published: Published, row: Row, macro: Row) -> list[Finding]:
    ticker, last_bar = (row["ticker"],), row["price_date"]
    doubts = doubt_findings(pl.DataFrame([row])) if row["doubt"] else []
    if row["is_stale"] or nights_after(published, last_bar, macro):
        return [Finding(Kind.STALE_TICKER, ticker, last_bar, case=None if row["is_stale"] else "older"), *doubts]
    return doubts if row["is_trading"] else [Finding(Kind.STALE_TICKER, ticker, case="not trading"), *doubts]


def nights_after(published: Published, day: dt.date, macro: Row) -> int:
    query = "SELECT count(*) FROM macro_snapshots WHERE date > $day AND as_of <= $instant"
    return int(published.db.value(query, day=day, instant=macro["as_of"]))


def trust_fields(published: Published, macro: Row, findings: list[Finding]) -> Row:
    """The fields that a verdict and an explanation share."""
    findings = simulated(published) + findings + market_findings(published, macro)
    if macro["is_estimated"]:
        findings.append(Finding(Kind.ESTIMATED_RELEASES))
    return {
        "published_as_of": published.date,
        "is_out_of_date": any(each.kind in (Kind.OUT_OF_DATE, Kind.FETCH_FAILED) for each in findings),
        "is_simulated": published.is_simulated,
        "warnings": [
            replace(each, case="verdict") if each.kind is Kind.OVERDUE_INPUTS else each
            for each in dict.fromkeys(findings)
        ],
    }
