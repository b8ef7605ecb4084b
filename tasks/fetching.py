"""A live run's requests: what to ask Yahoo and FRED for, and what a failure means."""

import datetime as dt
import os
from itertools import islice

import polars as pl

from regimes.core.adjust import Basis
from regimes.core.reconcile import is_on_another_basis
from regimes.core.symbols import CONTEXT
from regimes.tasks.context import Context
from regimes.tasks.macro_intake import is_replay, take_in_observations
from regimes.tasks.news_intake import take_in_headlines
from regimes.tasks.price_intake import take_in_bars
from regimes.tasks.sources.errors import FetchError, RateLimitedError, WrongKeyError
from regimes.tasks.sources.fred import Fred
from regimes.tasks.sources.yahoo import Quote, Yahoo
from regimes.tasks.warehouse.feeds import Feed, load_feeds, note_delivery, note_failure, save_feeds
from regimes.tasks.warehouse.prices import bars_since
from regimes.tasks.warehouse.tickers import DETAILS, describe
from regimes.tasks.warehouse.universe import everyone, members_on

_HAS_EVENT = (pl.col("dividend") > 0) | (pl.col("split") > 0)
_IS_PRICED = pl.col("close") > 0


def _follows(quote: Quote, day: dt.date) -> bool:
    """Whether the quote's first price is later than `day`."""
    priced = quote.bars.filter(_IS_PRICED)["date"]
    return len(priced) > 0 and priced[0] > day


def _from_provider(rows: pl.DataFrame, provider: str) -> pl.DataFrame:
    return rows.with_columns(source=pl.lit(provider), line=pl.lit(None, pl.Int64), unreadable=pl.lit(None, pl.String))


class YahooNight:
    """One run's dealings with Yahoo. After a rate limit it asks for nothing more."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._yahoo = Yahoo(context.settings.yahoo, context.home.work / "yfinance")
        self._rate_limit: RateLimitedError | None = None

    def batches(self) -> list[list[Feed]]:
        """Whatever has waited longest comes first, so that a broken night resumes; among equals, context series."""
        context = self._context
        members = {*members_on(context.db, context.as_of), *CONTEXT}
        # A former member is fetched until its spell is covered, for scans of the past.
        ended = dict(context.db.rows("SELECT ticker, max(end_date) FROM universe_membership GROUP BY ticker"))
        feeds = load_feeds(context, "yahoo", sorted({*members, *everyone(context.db)}))
        wanted = [
            feed
            for feed in feeds
            if feed.name in members
            or (feed.delivered_for or dt.date.min) < min(ended[feed.name] or dt.date.max, context.as_of)
        ]
        wanted.sort(key=lambda feed: (feed.delivered_for or dt.date.min, feed.name not in CONTEXT))
        remaining = iter(wanted)
        return list(iter(lambda: list(islice(remaining, context.settings.fetch.batch_symbols)), []))

    def fetch_prices(self, feeds: list[Feed]) -> None:
        context = self._context
        quotes = {}
        for feed in feeds:
            if self._rate_limit:
                if self._is_owed(feed):
                    context.run.failures[feed.name] = "not asked, because Yahoo is limiting requests"
                    context.undelivered.add(feed.name)
                continue
            try:
                quotes[feed.name] = self._quote(feed)
                note_delivery(context, feed)
            except FetchError as error:
                self._rate_limit = error if isinstance(error, RateLimitedError) else None
                if not self._rate_limit or self._is_owed(feed):
                    note_failure(context, feed, error)
        context.run.counts["yahoo_requests"] = self._yahoo.requests
        if quotes:
            self._store(quotes)
        save_feeds(context, feeds)

    def fetch_news(self) -> None:
        context, settings = self._context, self._context.settings.fetch
        frames = []
        for symbol in dict.fromkeys((*settings.market_news, *settings.watch_list)):
            try:
                if self._rate_limit:
                    raise self._rate_limit
                headlines = self._yahoo.headlines(symbol)
            except FetchError as error:
                context.run.failures["news"] = str(error)
                self._rate_limit = error if isinstance(error, RateLimitedError) else None
            else:
                frames.append(headlines.with_columns(pl.when(symbol in settings.watch_list).then("ticker")))
        context.run.counts["yahoo_requests"] = self._yahoo.requests
        if frames:
            take_in_headlines(context, _from_provider(pl.concat(frames), "yahoo"), is_live=True)

    def _is_owed(self, feed: Feed) -> bool:
        """Whether the run wants more of a symbol than an earlier one for the same day has got."""
        return feed.delivered_for != self._context.as_of or self._wants_history(feed)

    def _wants_history(self, feed: Feed) -> bool:
        request = self._context.request
        wants_more = request.start is not None and request.start < (feed.history_from or dt.date.max)
        return request.refetch or wants_more or feed.name in request.replace

    def _quote(self, feed: Feed) -> Quote:
        context, request = self._context, self._context.request
        spans = context.db.rows(
            "SELECT first_date, last_date FROM tickers WHERE ticker = $name AND bars > 0", name=feed.name
        )
        first, last = spans[0] if spans else (None, None)
        if last and not self._wants_history(feed):
            overlap = min(last, context.as_of) - dt.timedelta(days=context.settings.fetch.overlap_days)
            tail = self._stored(feed, overlap)
            quote = self._yahoo.bars(feed.name, overlap, tail.filter(_HAS_EVENT)["date"])
            due = quote.bars.filter(pl.col("date") <= context.as_of)
            if not (_follows(quote, last) or is_on_another_basis(tail, due, context.settings.restatements)):
                return quote
        start = min(request.start or feed.history_from or context.settings.fetch.start, first or dt.date.max)
        if not first or feed.name in request.replace:
            quote = self._yahoo.bars(feed.name, start)
        else:
            stored = self._stored(feed, first)
            quote = self._yahoo.bars(feed.name, start, stored.filter(_HAS_EVENT)["date"])
            self._check_lost_history(feed, stored, quote)
        feed.history_from = start
        return quote

    def _stored(self, feed: Feed, since: dt.date) -> pl.DataFrame:
        return bars_since(self._context.db, pl.DataFrame({"ticker": [feed.name], "from": [since]}))

    def _check_lost_history(self, feed: Feed, stored: pl.DataFrame, quote: Quote) -> None:
        """With no shared day to show the basis, a jump is likelier a split or another company than a return."""
        settings, (first, last) = self._context.settings, (stored["date"][0], stored["date"][-1])
        if _follows(quote, last):
            day, close = quote.bars.filter(_IS_PRICED).select("date", "close").row(0)
            ratio = close / stored["close"][-1]
            is_same_history = (day - last).days <= settings.bars.history_gap_days
            if is_same_history and max(ratio, 1 / ratio) >= settings.restatements.seam_jump:
                raise FetchError(
                    f"Yahoo's history now begins on {day}, at {ratio:.4g} times the last stored close, "
                    f"and shares no day with the stored bars. `--replace {feed.name}` accepts it"
                )
        if (begins := quote.bars["date"][0]) > first:
            self._context.run.notes.append(
                f"{feed.name}: Yahoo's history now begins on {begins}; the bars from {first} stand"
            )

    def _store(self, quotes: dict[str, Quote]) -> None:
        context = self._context
        details = [(symbol, quote.name, None, quote.exchange, quote.currency) for symbol, quote in quotes.items()]
        with context.db.transaction():
            describe(context.db, pl.DataFrame(details, DETAILS, orient="row"), overrides=False)
        # Yahoo's adjusted close wobbles and goes out of date with each dividend, so ours comes from the events.
        bars = pl.concat(quote.bars for quote in quotes.values()).with_columns(
            adj_close=pl.lit(None, pl.Float64), basis=pl.lit(Basis.SPLIT_ADJUSTED.value)
        )
        take_in_bars(context, _from_provider(bars, "yahoo"))
        context.undelivered |= quotes.keys() & context.run.failures.keys()


def _seen_until(context: Context, feed: Feed) -> dt.datetime | None:
    """What a replay deferred is missing from the store without having been late."""
    if not (feed.delivered_for and feed.delivered_at):
        return None
    cutoff = context.cutoff_on(feed.delivered_for)
    return cutoff if is_replay(cutoff, feed.delivered_at) else feed.delivered_at


def fetch_macro(context: Context) -> None:
    fred = Fred(context.settings.fred, os.environ.get("FRED_API_KEY"))
    feeds = load_feeds(context, "fred", list(context.settings.fred.series))
    previous_fetches = {feed.name: _seen_until(context, feed) for feed in feeds}
    frames = []
    refusal: FetchError | None = None
    for feed in feeds:
        overlap = dt.timedelta(days=context.settings.fetch.overlap_days)
        is_short = feed.has_vintages and not context.request.refetch
        since = feed.delivered_for - overlap if is_short and feed.delivered_for else None
        try:
            if refusal:
                raise refusal
            frames.append(fred.observations(feed.name, since, context.now))
        except FetchError as error:
            note_failure(context, feed, error)
            refusal = error if isinstance(error, WrongKeyError | RateLimitedError) else None
        else:
            note_delivery(context, feed)
            feed.has_vintages = fred.has_key
    context.run.counts["fred_requests"] = fred.requests
    if frames:
        take_in_observations(context, _from_provider(pl.concat(frames), "fred"), previous_fetches)
    save_feeds(context, feeds)
