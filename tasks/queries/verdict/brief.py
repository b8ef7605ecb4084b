"""The morning brief: the verdict for now, from the published file and what has come since. It stores nothing."""

import datetime as dt
from dataclasses import replace

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.verdict.models import MacroVerdict, Notice, NoticeKind
from regimes.core.verdict.wording import verdict_text
from regimes.tasks.compute.macro_evidence import stored_evidence
from regimes.tasks.home import Home
from regimes.tasks.intake.overnight import Overnight, fetch_overnight
from regimes.tasks.queries.freshness import instant_findings
from regimes.tasks.queries.published import Published, read_published
from regimes.tasks.queries.verdict.macro import verdict_at
from regimes.tasks.queries.verdict.notices import collected_until, out_of_date
from regimes.tasks.queries.verdict.tickers import find_ticker
from regimes.tasks.settings import Settings
from regimes.tasks.warehouse.prices import whole_histories


def brief_text(home: Home, settings: Settings, now: dt.datetime) -> str:
    """The brief as plain text. A fetch that failed is a warning in it, not an exception."""
    return verdict_text(brief_verdict(home, settings, now))


def brief_verdict(home: Home, settings: Settings, now: dt.datetime, ticker: str | None = None) -> MacroVerdict:
    """`settings` say how to fetch. The labels follow the settings that the published file was built with."""
    now = now.astimezone(dt.UTC)
    with read_published(home) as published:
        if published.is_simulated:
            raise BadInputError(
                f"{home.root} holds a simulated market, which real quotes cannot join: try `regimes macro`"
            )
        if ticker is not None:
            find_ticker(published, ticker)
        stored = whole_histories(published.db, published.settings.macro.symbols)
    # The file is closed meanwhile, since on Windows an open one would keep a run from publishing.
    overnight = fetch_overnight(stored, settings.model_copy(update=dict(published.settings)), now)
    with read_published(home) as published:
        evidence = stored_evidence(published.db, published.settings.macro)
        headlines, since = evidence.headlines, evidence.news_since
        if overnight.headlines is not None:
            headlines = pl.concat([headlines, overnight.headlines])
            since = min(since or now, now)
        notices = [*_notices(overnight), _not_fetched(published, now)]
        evidence = replace(evidence, bars=overnight.bars, headlines=headlines, news_since=since)
        return verdict_at(published, now, evidence, ticker, notices)


def offline_verdict(published: Published, ticker: str | None = None) -> MacroVerdict:
    """The verdict for now from the published file alone, with its inputs aged to this instant."""
    evidence = stored_evidence(published.db, published.settings.macro)
    message = f"Nothing was fetched: every figure and headline is as published, up to {collected_until(published)}."
    notice = Notice(kind=NoticeKind.NOT_REFRESHED, message=message)
    return verdict_at(published, published.now, evidence, ticker, [notice, *instant_findings(published, published.now)])


def _notices(overnight: Overnight) -> list[Notice]:
    cause = next(iter(overnight.failures.values()), "")
    lacking = [f"{symbol} ({day})" for symbol, day in overnight.lacking.items()]
    sentences = (
        (NoticeKind.FETCH_FAILED, overnight.failures, "Not updated, so as published: ", f". First cause: {cause}."),
        (NoticeKind.MISSING_BAR, lacking, "No valid bar came for the last session of ", "."),
        (NoticeKind.RESTATED, overnight.restated, "The provider has restated ", "; this brief uses its new basis."),
    )
    return [Notice(kind=kind, message=a + ", ".join(names) + b) for kind, names, a, b in sentences if names]


def _not_fetched(published: Published, now: dt.datetime) -> Notice:
    message = f"The economic series and the tickers' labels are as published, up to {collected_until(published)}."
    if published.lacks_a_night(now):
        return out_of_date(f"{message} A later night is missing: run `regimes run`.")
    return Notice(kind=NoticeKind.NOT_REFRESHED, message=message)
