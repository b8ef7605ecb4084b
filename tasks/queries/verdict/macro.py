"""The macro verdict: a day's stored row, or the same calculation for any instant."""

import datetime as dt

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.findings import Finding, Kind
from regimes.core.macro.known import MacroFacts
from regimes.core.macro.snapshots import Macro, macro_at
from regimes.core.macro.vote import absent_from
from regimes.core.macro.wild_cards import meeting_list_warning
from regimes.core.news.sentiment import NewsSentiment, assess_news
from regimes.core.verdict.models import MacroVerdict, Row
from regimes.core.verdict.risk_wording import exposure_reasons
from regimes.tasks.compute.macro_facts import stored_facts
from regimes.tasks.intake.news import collected_since, stored_headlines
from regimes.tasks.queries.freshness import day_findings, instant_findings, ticker_findings, trust_fields
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.verdict.similar import similar_to
from regimes.tasks.queries.verdict.tickers import benchmark_fields, find_ticker, row_at, row_on, technical
from regimes.tasks.sources.shipped import load_fed_meetings

_YEARS = range(1900, 2200)
_TABLES = ("macro_snapshots", "macro_inputs", "wild_cards", "macro_votes")
_TICKER_FIELDS = (
    "ticker", "cross_asset_alignment", "intermarket_divergence", "direction", "macro_stance", "conviction",
)  # fmt: skip


def verdict(
    published: Published, *, date: dt.date | None = None, at: dt.datetime | None = None, ticker: str | None = None
) -> MacroVerdict:
    """The stored verdict for `date`, by default the newest, or the verdict `at` an instant.

    An instant without a zone is in the market's local time.
    """
    if date and at:
        raise BadInputError("give a date or an instant, not both")
    if at and at.year not in _YEARS:
        raise BadInputError(f"{at.isoformat()} is outside the years {_YEARS[0]} to {_YEARS[-1]}")
    if at:
        instant = published.settings.clock.local(at).astimezone(dt.UTC)
        published.require_macro_row(published.settings.clock.day_of(instant))
        return verdict_at(published, instant, ticker, instant_findings(published, instant))
    db, settings, day = published.db, published.settings.news, date or published.date
    snapshot = published.require_macro_row(day)
    macro = Macro(*(db.frame(f"FROM {table} WHERE date = $day", day=snapshot["date"]) for table in _TABLES))
    recent = stored_headlines(db, snapshot["as_of"] - dt.timedelta(days=settings.horizon_days))
    news = assess_news(recent, snapshot["as_of"], collected_since(db), settings)
    listing = None if ticker is None else find_ticker(published, ticker)
    row = row_on(published, listing.ticker, day) if listing else None
    return _assembled(
        published, macro, news, row, day_findings(published, date, snapshot, listing.exchange if listing else None)
    )


def verdict_at(
    published: Published,
    instant: dt.datetime,
    ticker: str | None,
    findings: list[Finding],
    facts: MacroFacts | None = None,
) -> MacroVerdict:
    """Worked out from the stored inputs, unless other `facts` are given."""
    listing = None if ticker is None else find_ticker(published, ticker)
    facts = facts or stored_facts(published.db, published.settings)
    macro = macro_at(facts, instant, published.settings)
    news = assess_news(facts.headlines, instant, facts.news_since, published.settings.news)
    return _assembled(published, macro, news, row_at(published, listing, macro) if listing else None, findings)


def _assembled(
    published: Published, macro: Macro, news: NewsSentiment, row: Row | None, findings: list[Finding]
) -> MacroVerdict:
    snapshot, settings = macro.snapshots.row(0, named=True), published.settings.macro
    findings = findings + (ticker_findings(published, row, snapshot) if row else [])
    if unlisted := meeting_list_warning(load_fed_meetings(), snapshot["as_of"]):
        findings.append(Finding(Kind.FED_MEETINGS, text=unlisted))
    return MacroVerdict.model_validate(
        {
            **snapshot,
            **trust_fields(published, snapshot, findings),
            **benchmark_fields(published, row),
            **{name: row and row[name] for name in _TICKER_FIELDS},
            "as_of": published.settings.clock.local(snapshot["as_of"]),
            "technical": row and technical(published, row),
            "session_context": snapshot | {"session": snapshot["session_context"]},
            "economic_assessment": snapshot,
            "international_assessment": snapshot,
            "news_sentiment": news,
            "wild_cards": macro.wild_cards.cast({"kind": pl.String}).sort("kind", "evidence").to_dicts(),
            "exposure_reasons": exposure_reasons(snapshot, settings.exposure, published.settings.market.benchmark),
            "absent_voters": absent_from(snapshot, published.settings),
            "inputs": macro.inputs.sort("input").to_dicts(),
            "votes": macro.votes.sort("weight", "voter", descending=[True, False]).to_dicts(),
            "similar_days": similar_to(published, snapshot["as_of"]),
        }
    )
