"""The morning brief: the verdict for now, from the published file and what Yahoo has had since. It stores nothing."""

import datetime as dt

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.news.scoring import score_headlines
from regimes.core.symbols import CONTEXT
from regimes.core.verdict.models import MacroVerdict, Notice, NoticeKind
from regimes.core.verdict.wording import verdict_text
from regimes.tasks.config import Settings
from regimes.tasks.edition import Edition, open_edition
from regimes.tasks.home import Home
from regimes.tasks.reference import load_lexicon
from regimes.tasks.verdict.macro import Evidence, stored_evidence, verdict_at
from regimes.tasks.verdict.overnight import fetch_overnight
from regimes.tasks.verdict.standing import collected_until, out_of_date
from regimes.tasks.verdict.tickers import find_ticker
from regimes.tasks.warehouse.prices import whole_histories


def brief_text(home: Home, settings: Settings, now: dt.datetime) -> str:
    """The brief as plain text. A fetch that failed is a warning in it, not an exception."""
    return verdict_text(brief_verdict(home, settings, now))


def brief_verdict(home: Home, settings: Settings, now: dt.datetime, ticker: str | None = None) -> MacroVerdict:
    """`settings` say how to fetch. The labels follow the settings that the published file was built with."""
    now = now.astimezone(dt.UTC)
    with open_edition(home) as edition:
        if edition.is_simulated:
            raise BadInputError(
                f"{home.root} holds a simulated market, which real quotes cannot join: try `regimes macro`"
            )
        if ticker is not None:
            find_ticker(edition, ticker)
        stored = whole_histories(edition.db, list(CONTEXT))
    # The file is closed meanwhile, since on Windows an open one would keep a run from publishing.
    overnight = fetch_overnight(stored, edition.settings, settings, now)
    with open_edition(home) as edition:
        evidence = stored_evidence(edition)
        headlines, since = evidence.headlines, evidence.news_since
        if overnight.headlines is not None:
            headlines = pl.concat([headlines, score_headlines(overnight.headlines, load_lexicon())])
            since = min(since or now, now)
        notices = [*overnight.notices, _not_fetched(edition, now)]
        return verdict_at(edition, now, Evidence(overnight.bars, headlines, since), ticker, notices)


def _not_fetched(edition: Edition, now: dt.datetime) -> Notice:
    message = f"FRED's series and the tickers' labels are as published, up to {collected_until(edition)}."
    if edition.lacks_a_night(now):
        return out_of_date(f"{message} A later night is missing: run `regimes run`.")
    return Notice(kind=NoticeKind.NOT_REFRESHED, message=message)
