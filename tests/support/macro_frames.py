"""Small made-up series and bars for the macro tests."""

import datetime as dt
from types import SimpleNamespace

import polars as pl

from regimes.core.calendars import NEW_YORK, Calendars
from regimes.core.clock import Clock
from regimes.core.macro.dating import STORED
from regimes.core.macro.known import MARKET_BARS, MacroFacts
from regimes.core.macro.settings import MacroSettings, WildCardSettings
from regimes.core.macro.snapshots import compute_macro, macro_at
from regimes.core.macro.vintages import merge_observations
from regimes.core.news.scoring import score_headlines
from regimes.core.news.settings import NewsSettings
from regimes.core.schemas import HEADLINES, OBSERVATIONS
from regimes.core.settings import MarketSettings
from regimes.core.symbols import exchange_of
from regimes.tasks.sources.shipped import load_lexicon

SETTINGS, CALENDARS = MacroSettings(), Calendars()
NOTHING = STORED.to_frame()
day = dt.date.fromisoformat


def at(text):
    """A New York time, as an instant."""
    return dt.datetime.fromisoformat(text).replace(tzinfo=NEW_YORK).astimezone(dt.UTC)


def delivery(series_id, *rows):
    """Rows of (observation date, value) or (observation date, value, vintage date)."""
    typed = [(series_id, day(row[0]), day(row[2]) if row[2:] else None, row[1]) for row in rows]
    return pl.DataFrame(typed, OBSERVATIONS, orient="row")


def monthly(series_id, last, values, vintage=None):
    months = pl.date_range(day("1990-01-01"), day(last), "1mo", eager=True).tail(len(values))
    dated = (vintage,) if vintage else ()
    return delivery(series_id, *((str(m), v, *dated) for m, v in zip(months, values, strict=True)))


def daily(series_id, last, values):
    """One value for every calendar day up to `last`."""
    days = [day(last) - dt.timedelta(days=back) for back in reversed(range(len(values)))]
    return delivery(series_id, *zip(map(str, days), values, strict=True))


def merge(stored, *deliveries, now="2029-01-01", is_live=False, previous=None, settings=SETTINGS):
    incoming = pl.concat(deliveries)
    merged = merge_observations(
        stored,
        incoming,
        cutoff=at(now),
        seen_at=at(now),
        is_live=is_live,
        settings=settings,
        previous_fetch=at(previous) if previous else None,
    )
    assert merged.stored + merged.repeats + merged.deferred + merged.blanks == len(incoming)
    assert merged.observations.schema == STORED
    assert merged.observations.select("observation_date", "vintage_date").is_unique().all()
    return merged


def store(*deliveries, settings=SETTINGS):
    """Several series, each backfilled from one delivery."""
    return pl.concat(merge(NOTHING, one, settings=settings).observations for one in deliveries)


def bars(symbol, last, closes):
    """One bar for each of the symbol's own trading days up to `last`."""
    first = day(last) - dt.timedelta(days=2 * len(closes) + 20)
    days = CALENDARS.sessions(exchange_of(symbol), first, day(last))["date"].tail(len(closes))
    prices = pl.Series(closes, dtype=pl.Float64, strict=False)
    return pl.DataFrame({"ticker": symbol, "date": days, **dict.fromkeys(MARKET_BARS.names()[2:], prices)})


def scored(*rows):
    """Rows of (published_at, headline, and optionally publisher), scored with the shipped lists."""
    records = [dict(zip(("published_at", "headline", "publisher"), row, strict=False)) for row in rows]
    return score_headlines(pl.DataFrame(records, schema=HEADLINES), load_lexicon())


def home_settings(macro=SETTINGS, **wild_cards):
    return SimpleNamespace(
        calendars=CALENDARS,
        clock=Clock(known_by=macro.known_by),
        market=MarketSettings(),
        macro=macro,
        news=NewsSettings(),
        wild_cards=WildCardSettings(**wild_cards),
    )


def macro(when, *prices, settings=SETTINGS, **facts):
    """The stored row for a date, or the verdict for a date with a time."""
    facts = MacroFacts(pl.concat(prices or [MARKET_BARS.to_frame()]), **facts)
    if "T" in when:
        return macro_at(facts, at(when), home_settings(settings))
    return compute_macro(facts, day(when), day(when), home_settings(settings))


def snapshot(*args, **options):
    return macro(*args, **options).snapshots.row(0, named=True)
