"""The macro verdict: a day's stored row, or the same calculation for any instant."""

import datetime as dt
from dataclasses import dataclass

import polars as pl

from regimes.core.calendars import NEW_YORK
from regimes.core.errors import BadInputError
from regimes.core.macro.snapshots import macro_at
from regimes.core.news.scoring import SCORED_HEADLINES
from regimes.core.news.sentiment import NewsSentiment, assess_news, daily_news, news_votes
from regimes.core.news.wild_cards import meeting_list_warning, wild_cards
from regimes.core.schemas import EVENTS
from regimes.core.symbols import CONTEXT, SPY
from regimes.core.verdict.models import MacroVerdict, Notice, NoticeKind
from regimes.core.verdict.ticker import Row, technical_view
from regimes.tasks.edition import Edition, HomeLike, open_edition
from regimes.tasks.reference import load_fed_meetings
from regimes.tasks.verdict.standing import day_notices, instant_notices, standing
from regimes.tasks.verdict.strategies import strategy_metrics
from regimes.tasks.verdict.tickers import find_ticker, row_at, row_on

_YEARS = range(1900, 2200)
_TICKER_FIELDS = (
    "ticker", "cross_asset_alignment", "intermarket_divergence", "direction", "macro_stance", "conviction",
)  # fmt: skip


@dataclass(frozen=True)
class Evidence:
    """What a verdict for an instant reads, besides the stored series and events."""

    bars: pl.DataFrame
    """The context markets' `ticker`, `date`, `close` and `adj_close`."""
    headlines: pl.DataFrame
    news_since: dt.datetime | None


@dataclass(frozen=True)
class _Market:
    snapshot: Row
    inputs: pl.DataFrame
    cards: pl.DataFrame
    news: NewsSentiment


def macro_verdict(
    home: HomeLike = None, *, date: dt.date | None = None, at: dt.datetime | None = None, ticker: str | None = None
) -> MacroVerdict:
    """The stored verdict for `date`, by default the newest, or the verdict `at` an instant.

    An instant without a zone is New York's. `home` defaults as it does for the commands.
    """
    if date and at:
        raise BadInputError("give a date or an instant, not both")
    if at and at.year not in _YEARS:
        raise BadInputError(f"{at.isoformat()} is outside the years {_YEARS[0]} to {_YEARS[-1]}")
    with open_edition(home) as edition:
        if at is None:
            return _stored_verdict(edition, date, ticker)
        instant = (at if at.tzinfo else at.replace(tzinfo=NEW_YORK)).astimezone(dt.UTC)
        edition.require_macro_row(instant.astimezone(NEW_YORK).date())
        return verdict_at(edition, instant, stored_evidence(edition), ticker, instant_notices(edition, instant))


def stored_evidence(edition: Edition) -> Evidence:
    query = "SELECT ticker, date, close, adj_close FROM prices WHERE ticker IN $context ORDER BY ALL"
    return Evidence(edition.db.frame(query, context=list(CONTEXT)), _headlines(edition), _news_since(edition))


def verdict_at(
    edition: Edition, instant: dt.datetime, evidence: Evidence, ticker: str | None, notices: list[Notice]
) -> MacroVerdict:
    listing = None if ticker is None else find_ticker(edition, ticker)
    market = _market_at(edition, instant, evidence)
    if listing is None:
        return _assembled(edition, market, None, notices)
    spy_seen = next(iter(market.inputs.filter(input=SPY)["observation_date"]), None)
    row, stale = row_at(edition, listing, market.snapshot, spy_seen)
    return _assembled(edition, market, row, [*notices, *stale])


def _stored_verdict(edition: Edition, day: dt.date | None, ticker: str | None) -> MacroVerdict:
    db, settings = edition.db, edition.settings.news
    snapshot = edition.require_macro_row(day or edition.date)
    as_of = snapshot["as_of"]
    recent = _headlines(edition, as_of - dt.timedelta(days=settings.horizon_days))
    market = _Market(
        snapshot,
        db.frame("FROM macro_inputs WHERE date = $day", day=snapshot["date"]),
        db.frame("FROM wild_cards WHERE date = $day", day=snapshot["date"]),
        assess_news(recent, as_of, _news_since(edition), settings),
    )
    listing = None if ticker is None else find_ticker(edition, ticker)
    notices = day_notices(edition, day, snapshot, listing.exchange if listing else None)
    if listing is None:
        return _assembled(edition, market, None, notices)
    row, stale = row_on(edition, listing, day or edition.date, snapshot)
    return _assembled(edition, market, row, [*notices, *stale])


def _market_at(edition: Edition, instant: dt.datetime, evidence: Evidence) -> _Market:
    db, settings, headlines, since = edition.db, edition.settings, evidence.headlines, evidence.news_since

    def votes(instants: pl.DataFrame) -> pl.Series:
        return news_votes(daily_news(headlines, instants, since, settings.news))

    macro = macro_at(
        evidence.bars, db.frame("FROM macro_observations"), instant, settings.macro, settings.calendars, votes
    )
    snapshot, flags = macro.snapshots.row(0, named=True), settings.wild_cards
    # Older bars raise no flag, and would have the calendars of their decades built. Two more may still be open.
    reach = max(flags.yen_bars, flags.dollar_bars) + flags.max_missing_bars + 3
    recent = evidence.bars.filter(pl.col("date") <= snapshot["date"]).group_by("ticker").tail(reach)
    events = db.frame("FROM events").cast(EVENTS)
    cards = wild_cards(
        macro.snapshots,
        recent,
        headlines,
        load_fed_meetings(),
        events,
        flags,
        settings.calendars,
        settings.macro.markets,
    )
    return _Market(snapshot, macro.inputs, cards, assess_news(headlines, instant, since, settings.news))


def _headlines(edition: Edition, since: dt.datetime | None = None) -> pl.DataFrame:
    query = "SELECT * EXCLUDE (source) FROM headlines WHERE coalesce(published_at >= $since::TIMESTAMPTZ, true)"
    return edition.db.frame(query, since=since).cast(SCORED_HEADLINES)


def _news_since(edition: Edition) -> dt.datetime | None:
    began = edition.db.state("news_since")
    return dt.datetime.fromisoformat(began) if began else None


def _assembled(edition: Edition, market: _Market, row: Row | None, notices: list[Notice]) -> MacroVerdict:
    snapshot = market.snapshot
    if unlisted := meeting_list_warning(load_fed_meetings(), snapshot["as_of"]):
        notices = [*notices, Notice(kind=NoticeKind.FED_MEETINGS, message=unlisted)]
    return MacroVerdict.model_validate(
        {
            **snapshot,
            **standing(edition, snapshot, notices),
            **{name: row[name] if row else None for name in _TICKER_FIELDS},
            "as_of": snapshot["as_of"].astimezone(NEW_YORK),
            "technical": row and technical_view(row, strategy_metrics(edition)),
            "session_context": {"session": snapshot["session_context"], "risk_note": snapshot["risk_note"]},
            "economic_assessment": snapshot,
            "international_assessment": snapshot,
            "news_sentiment": market.news,
            "wild_cards": market.cards.cast({"kind": pl.String}).sort("kind", "evidence").to_dicts(),
            "inputs": market.inputs.sort("input").to_dicts(),
        }
    )
