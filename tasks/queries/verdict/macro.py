"""The macro verdict: a day's stored row, or the same calculation for any instant."""

import datetime as dt

import polars as pl

from regimes.core.calendars import NEW_YORK
from regimes.core.errors import BadInputError
from regimes.core.findings import Finding, Kind
from regimes.core.macro.known import Evidence
from regimes.core.macro.snapshots import macro_at
from regimes.core.macro.vote import absent_from
from regimes.core.macro.wild_cards import meeting_list_warning
from regimes.core.news.sentiment import NewsSentiment, assess_news
from regimes.core.symbols import SPY
from regimes.core.verdict.models import MacroVerdict, Row
from regimes.core.verdict.reasons import technical_view
from regimes.core.verdict.risk_wording import exposure_reasons
from regimes.tasks.compute.macro_evidence import stored_evidence, stored_headlines
from regimes.tasks.intake.news import collected_since
from regimes.tasks.queries.freshness import day_findings, instant_findings, trust_fields
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.verdict.tickers import find_ticker, row_at, row_on, strategy_metrics
from regimes.tasks.sources.shipped import load_fed_meetings

_YEARS = range(1900, 2200)
_TICKER_FIELDS = (
    "ticker", "cross_asset_alignment", "intermarket_divergence", "direction", "macro_stance", "conviction",
)  # fmt: skip


def verdict(
    published: Published, *, date: dt.date | None = None, at: dt.datetime | None = None, ticker: str | None = None
) -> MacroVerdict:
    """The stored verdict for `date`, by default the newest, or the verdict `at` an instant.

    An instant without a zone is New York's.
    """
    if date and at:
        raise BadInputError("give a date or an instant, not both")
    if at and at.year not in _YEARS:
        raise BadInputError(f"{at.isoformat()} is outside the years {_YEARS[0]} to {_YEARS[-1]}")
    if at is None:
        return _stored_verdict(published, date, ticker)
    instant = (at if at.tzinfo else at.replace(tzinfo=NEW_YORK)).astimezone(dt.UTC)
    published.require_macro_row(instant.astimezone(NEW_YORK).date())
    evidence = stored_evidence(published.db, published.settings.macro)
    return verdict_at(published, instant, evidence, ticker, instant_findings(published, instant))


def verdict_at(
    published: Published,
    instant: dt.datetime,
    evidence: Evidence,
    ticker: str | None,
    findings: list[Finding],
) -> MacroVerdict:
    listing = None if ticker is None else find_ticker(published, ticker)
    macro = macro_at(evidence, instant, published.settings)
    news = assess_news(evidence.headlines, instant, evidence.news_since, published.settings.news)
    spy_seen = next(iter(macro.inputs.filter(input=SPY)["observation_date"]), None)
    snapshot = macro.snapshots.row(0, named=True)
    row, stale = row_at(published, listing, snapshot, spy_seen) if listing else (None, [])
    return _assembled(published, snapshot, macro.inputs, macro.wild_cards, news, row, findings + stale)


def _stored_verdict(published: Published, day: dt.date | None, ticker: str | None) -> MacroVerdict:
    db, settings = published.db, published.settings.news
    snapshot = published.require_macro_row(day or published.date)
    recent = stored_headlines(db, snapshot["as_of"] - dt.timedelta(days=settings.horizon_days))
    news = assess_news(recent, snapshot["as_of"], collected_since(db), settings)
    inputs = db.frame("FROM macro_inputs WHERE date = $day", day=snapshot["date"])
    cards = db.frame("FROM wild_cards WHERE date = $day", day=snapshot["date"])
    listing = None if ticker is None else find_ticker(published, ticker)
    findings = day_findings(published, day, snapshot, listing.exchange if listing else None)
    row, stale = row_on(published, listing, day or published.date, snapshot) if listing else (None, [])
    return _assembled(published, snapshot, inputs, cards, news, row, findings + stale)


def _assembled(
    published: Published,
    snapshot: Row,
    inputs: pl.DataFrame,
    cards: pl.DataFrame,
    news: NewsSentiment,
    row: Row | None,
    findings: list[Finding],
) -> MacroVerdict:
    if unlisted := meeting_list_warning(load_fed_meetings(), snapshot["as_of"]):
        findings = [*findings, Finding(Kind.FED_MEETINGS, text=unlisted)]
    return MacroVerdict.model_validate(
        {
            **snapshot,
            **trust_fields(published, snapshot, findings),
            **{name: row[name] if row else None for name in _TICKER_FIELDS},
            "as_of": snapshot["as_of"].astimezone(NEW_YORK),
            "technical": row and technical_view(row, strategy_metrics(published)),
            "session_context": {"session": snapshot["session_context"], "risk_note": snapshot["risk_note"]},
            "economic_assessment": snapshot,
            "international_assessment": snapshot,
            "news_sentiment": news,
            "wild_cards": cards.cast({"kind": pl.String}).sort("kind", "evidence").to_dicts(),
            "exposure_reasons": exposure_reasons(snapshot, published.settings.macro.exposure),
            "absent_voters": absent_from(snapshot, published.settings.macro),
            "inputs": inputs.sort("input").to_dicts(),
        }
    )
