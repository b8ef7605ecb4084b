"""The morning brief: the verdict for now, from the published file and what has come since. It stores nothing."""

import datetime as dt
from dataclasses import replace

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.findings import Finding, Kind, naming
from regimes.core.macro.settings import macro_symbols
from regimes.core.verdict.models import MacroVerdict
from regimes.tasks.compute.macro_facts import stored_facts
from regimes.tasks.home import Home
from regimes.tasks.intake.overnight import fetch_overnight
from regimes.tasks.queries.freshness import instant_findings
from regimes.tasks.queries.published import Published, read_published
from regimes.tasks.queries.verdict.macro import verdict_at
from regimes.tasks.queries.verdict.tickers import find_ticker
from regimes.tasks.settings import Settings
from regimes.tasks.warehouse.prices import whole_histories


def brief_verdict(home: Home, settings: Settings, now: dt.datetime, ticker: str | None = None) -> MacroVerdict:
    """`settings` say how to fetch. The labels follow the published file's own. A failed fetch is only a warning."""
    now = now.astimezone(dt.UTC)
    with read_published(home) as published:
        if published.is_simulated:
            raise BadInputError(
                f"{home.root} holds a simulated market, which real quotes cannot join: try `regimes macro`"
            )
        if ticker is not None:
            find_ticker(published, ticker)
        stored = whole_histories(published.db, macro_symbols(published.settings))
    # The file is closed meanwhile, since on Windows an open one would keep a run from publishing.
    overnight = fetch_overnight(stored, settings.model_copy(update=dict(published.settings)), now)
    with read_published(home) as published:
        facts = stored_facts(published.db, published.settings)
        headlines, since = facts.headlines, facts.news_since
        if overnight.headlines is not None:
            headlines = pl.concat([headlines, overnight.headlines])
            since = min(since or now, now)
        facts = replace(facts, bars=overnight.bars, headlines=headlines, news_since=since)
        until = published.collected_until
        findings = [
            *naming(Kind.FETCH_FAILED, overnight.failures, cause=next(iter(overnight.failures.values()), None)),
            *naming(Kind.MISSING_BAR, (f"{symbol} ({day})" for symbol, day in overnight.lacking.items())),
            *naming(Kind.RESTATED, overnight.restated),
            Finding(
                Kind.OUT_OF_DATE if published.lacks_a_night(now) else Kind.NOT_REFRESHED, known=until, case="brief"
            ),
        ]
        return verdict_at(published, now, ticker, findings, facts)


def offline_verdict(published: Published, ticker: str | None = None) -> MacroVerdict:
    """The verdict for now from the published file alone, with its inputs aged to this instant."""
    unfetched = Finding(Kind.NOT_REFRESHED, known=published.collected_until, case="offline")
    return verdict_at(published, published.now, ticker, [unfetched, *instant_findings(published, published.now)])
