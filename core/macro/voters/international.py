"""Asia and Europe vote by their last sessions, which matter most before the home's market opens."""

import datetime as dt

import polars as pl

from regimes.core.columns import Column, label
from regimes.core.macro.known import WHEN, Known
from regimes.core.macro.labels import GapBias, RegionSentiment, Relevance, Session, banded, percent
from regimes.core.macro.thresholds import Thresholds
from regimes.core.macro.voter import Reading, Reason, Voter, points
from regimes.core.symbols import ASIA, EUROPE, exchange_of
from regimes.core.vocabulary import first_match

IN_ASIA = label("asia_sentiment", RegionSentiment, "Tokyo and Hong Kong, but for the home's own market")
IN_EUROPE = label("europe_sentiment", RegionSentiment, "Frankfurt and London, but for the home's own market")
GAP = label("gap_bias", GapBias, "What the two regions suggest for the open")
RELEVANCE = label("relevance", Relevance, "How much the two regions count at as_of")
_MOODS = {RegionSentiment.BULLISH: 1, RegionSentiment.NEUTRAL: 0, RegionSentiment.BEARISH: -1}


def read(known: Known) -> Reading:
    asia, europe = _region(known, "Asia", ASIA, IN_ASIA), _region(known, "Europe", EUROPE, IN_EUROPE)
    sentiments = {**asia.columns, **europe.columns}

    def both(sentiment: RegionSentiment) -> pl.Expr:
        return pl.all_horizontal(region == sentiment.value for region in sentiments.values())

    gap = first_match(
        (both(RegionSentiment.BULLISH), GapBias.GAP_UP),
        (both(RegionSentiment.BEARISH), GapBias.GAP_DOWN),
        (both(RegionSentiment.NEUTRAL), GapBias.FLAT),
        (both(RegionSentiment.UNAVAILABLE), GapBias.UNKNOWN),
        otherwise=GapBias.UNCERTAIN,
    )
    opens, opening = pl.col("opens_at"), dt.timedelta(minutes=known.settings.sessions.opening_minutes)
    relevance = first_match(
        (both(RegionSentiment.UNAVAILABLE) | (pl.col("session_context") == Session.CLOSED.value), Relevance.NONE),
        (WHEN.lt(opens), Relevance.HIGH),
        (WHEN.lt(opens + opening), Relevance.MEDIUM),
        otherwise=Relevance.LOW,
    )
    freshness = pl.mean_horizontal(asia.freshness, europe.freshness)
    return Reading({**sentiments, GAP: gap, RELEVANCE: relevance}, freshness, [*asia.reasons, *europe.reasons])


def _region(known: Known, title: str, symbols: tuple[str, ...], column: Column) -> Reading:
    moves, weights, days = [], [], []
    # The home's own index has its vote as the benchmark, and is no news from abroad.
    for market in (known.markets[symbol] for symbol in symbols if exchange_of(symbol) != known.clock.exchange):
        move = market.move(1)
        # A one-day return says nothing about today once a newer session has closed.
        if_current = pl.when(market.is_current, move.is_not_null())
        moves.append(if_current.then(move))
        weights.append(if_current.then(market.weight))
        days.append(if_current.then(market.day))
    move = pl.mean_horizontal(moves)
    sentence = pl.format(f"{title} {{}}: {{}} on the day ({{}})", column.name, percent(move), pl.max_horizontal(days))
    sentiment = banded(move, known.settings.markets.region_band, RegionSentiment)
    return Reading({column: sentiment}, pl.mean_horizontal(weights), [Reason(sentence, points(column, _MOODS))])


def vote(settings: Thresholds) -> pl.Expr:
    hours = settings.sessions
    shares = {Relevance.HIGH: hours.high_weight, Relevance.MEDIUM: hours.medium_weight, Relevance.LOW: hours.low_weight}
    return pl.mean_horizontal(points(IN_ASIA, _MOODS), points(IN_EUROPE, _MOODS)) * points(RELEVANCE, shares)


VOTER = Voter(
    "international",
    "Asia and Europe.",
    weight=0.05,
    title="international",
    symbols=(*ASIA, *EUROPE),
    columns=(IN_ASIA, IN_EUROPE, GAP, RELEVANCE),
    inputs_of={IN_ASIA: ASIA, IN_EUROPE: EUROPE},
    read=read,
    vote=vote,
)
