"""The route from a provider of one name at a time: what to ask it for, and what its failure means."""

import datetime as dt
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace

import polars as pl

from regimes.core.bars.reconcile import is_on_another_basis, jump_across
from regimes.core.batches import in_batches
from regimes.core.macro.settings import macro_symbols
from regimes.core.prose import listed
from regimes.tasks.home.outcome import Outcome, noted
from regimes.tasks.intake.route import Fetched, Route
from regimes.tasks.intake.series import is_replay
from regimes.tasks.sources.errors import FetchError, NotAskedError, RateLimitedError, UnknownSymbolError
from regimes.tasks.sources.interface import Dataset, Delivery, Provider, Wanted
from regimes.tasks.warehouse.feeds import Feed, load_feeds
from regimes.tasks.warehouse.prices import bars_since
from regimes.tasks.warehouse.universe import members_on

_HAS_EVENT = (pl.col("dividend") > 0) | (pl.col("split") > 0)
_IS_PRICED = pl.col("close") > 0


@dataclass(frozen=True)
class NameByName(Route):
    source: Provider
    covered: Set[str] = frozenset()
    """The symbols whose prices another provider has given."""

    def plan(self) -> tuple[list[list[Wanted]], Outcome]:
        """A name that has long been unknown is reported, and asked for only now and then."""
        limits, is_prices = self.settings.fetch, self.dataset is Dataset.PRICES
        if self.dataset is Dataset.NEWS:
            return [[Wanted(name) for name in limits.news_symbols]] if limits.news_symbols else [], Outcome()
        feeds = self._price_feeds() if is_prices else self._feeds(self._series_names())
        parked = dict.fromkeys(
            feed.name
            for feed in feeds
            if feed.unknown_nights >= limits.unknown_nights
            and (self.time.day - (feed.asked_for or dt.date.min)).days < limits.unknown_retry_days
            and not self.request.refetch
        )
        asked = {Wanted(feed.name): 1 for feed in feeds if feed.name not in parked}
        size = limits.batch_symbols if is_prices else len(asked)
        return in_batches(asked, size), Outcome(unknown_symbols=tuple(parked))

    def ask(self, wanted: list[Wanted]) -> Fetched:
        before = self.source.requests
        ask = {Dataset.PRICES: self._prices, Dataset.MACRO: self._series, Dataset.NEWS: self._news}[self.dataset]
        fetched = ask([one.name for one in wanted if one.name])
        requests = Outcome({f"{self.source.name}_requests": self.source.requests - before})
        has_failed = len(fetched.delivery.failures) == len(wanted)
        return replace(fetched, has_failed=has_failed, outcome=fetched.outcome + requests)

    def _feeds(self, names: Sequence[str]) -> list[Feed]:
        return load_feeds(self.db, self.source.name, self.dataset, names)

    def _series_names(self) -> list[str]:
        voted_on = (voter.series for voter in self.settings.macro.own_voters.values() if voter.series and voter.fetch)
        return list(dict.fromkeys([*self.source.series, *voted_on]))

    def _price_feeds(self) -> list[Feed]:
        """Whatever has waited longest comes first, so that a broken night resumes; among equals, context series."""
        context = macro_symbols(self.settings)
        current, day = {*members_on(self.db, self.time.day), *context}, self.time.day
        # A ticker that has left the universe is fetched until its stay is covered, for scans of the past.
        ended = dict(self.db.rows("SELECT ticker, max(end_date) FROM universe_membership GROUP BY ticker"))
        wanted = [
            feed
            for feed in self._feeds(sorted({*current, *ended} - self.covered))
            if feed.name in current or (feed.delivered_for or dt.date.min) < min(ended[feed.name] or day, day)
        ]
        return sorted(wanted, key=lambda feed: (feed.delivered_for or dt.date.min, feed.name not in context))

    def _news(self, names: Sequence[str]) -> Fetched:
        delivery = self.source.deliver(Dataset.NEWS, [Wanted(name) for name in names])
        ticker = pl.when(pl.col("ticker").is_in(self.settings.fetch.watch_list)).then("ticker")
        failures = {"news": str(next(iter(delivery.failures.values())))} if delivery.failures else {}
        return Fetched(replace(delivery, rows=delivery.rows.with_columns(ticker)), outcome=Outcome(failures=failures))

    def _series(self, names: Sequence[str]) -> Fetched:
        feeds, overlap = self._feeds(names), dt.timedelta(days=self.settings.fetch.overlap_days)
        wanted = [
            Wanted(feed.name, feed.delivered_for - overlap)
            if feed.delivered_for
            and feed.has_vintages
            and not (self.request.refetch or feed.name in self.request.replace)
            else Wanted(feed.name)
            for feed in feeds
        ]
        delivery = self.source.deliver(Dataset.MACRO, wanted)
        seen = {feed.name: self._seen_until(feed) for feed in feeds}
        answered = {feed.name: replace(feed, has_vintages=self.source.has_vintages) for feed in feeds}
        return replace(self._with_feeds(delivery, feeds, answered), previous_fetches=seen)

    def _seen_until(self, feed: Feed) -> dt.datetime | None:
        """What a replay deferred is missing from the store without having been late."""
        if not (feed.delivered_for and feed.delivered_at):
            return None
        cutoff = self.time.on(feed.delivered_for).cutoff
        return cutoff if is_replay(cutoff, feed.delivered_at) else feed.delivered_at

    def _prices(self, names: Sequence[str]) -> Fetched:
        """A short overlap as a rule; the whole history if it is new, asked for, or on another basis."""
        feeds = {feed.name: feed for feed in self._feeds(names)}
        query = "SELECT ticker, first_date, last_date FROM tickers WHERE ticker IN $names AND bars > 0"
        spans = {ticker: span for ticker, *span in self.db.rows(query, names=list(names))}
        overlap = dt.timedelta(days=self.settings.fetch.overlap_days)
        short = {
            name: min(last, self.time.day) - overlap
            for name, (_, last) in spans.items()
            if not self._wants_history(feeds[name])
        }
        starts = {
            name: min([self.request.start or feed.history_from or self.settings.fetch.start, *spans.get(name, ())])
            for name, feed in feeds.items()
        }
        delivery, stored = self._deliver(starts | short)
        rebased = [
            name
            for name in short
            if name not in delivery.failures and self._is_rebased(stored[name], delivery.rows.filter(ticker=name))
        ]
        if rebased:
            whole, histories = self._deliver({name: starts[name] for name in rebased})
            rows = pl.concat([delivery.rows.filter(~pl.col("ticker").is_in(rebased)), whole.rows])
            delivery = replace(delivery, rows=rows, failures={**delivery.failures, **whole.failures})
            stored |= histories
        in_full = [name for name in feeds if name not in delivery.failures and (name not in short or name in rebased)]
        # Until its bars agree with the stored ones, these may be another company's.
        strangers = [
            name
            for name in in_full
            if len(stored[name]) and self._is_rebased(stored[name], delivery.rows.filter(ticker=name))
        ]
        named = pl.when(~pl.col("ticker").is_in(strangers)).then("name")
        delivery = replace(delivery, details=delivery.details.with_columns(named))
        delivery, lost = self._without_lost_histories(delivery, {name: stored[name] for name in in_full})
        answered = feeds | {name: replace(feeds[name], history_from=starts[name]) for name in in_full}
        fetched = self._with_feeds(delivery, list(feeds.values()), answered)
        awaited = _awaited_closes(delivery.rows, self.time.day, self.source.title)
        return replace(fetched, outcome=lost + awaited + fetched.outcome)

    def _deliver(self, starts: dict[str, dt.date]) -> tuple[Delivery, dict[str, pl.DataFrame]]:
        """The delivery, and the stored bars that it is to be compared with."""
        kept = {name: start for name, start in starts.items() if name not in self.request.replace}
        bars = bars_since(
            self.db, pl.DataFrame(list(kept.items()), {"ticker": pl.String, "from": pl.Date}, orient="row")
        )
        stored = {name: bars.filter(ticker=name) for name in starts}
        wanted = [
            Wanted(name, start, stored[name].filter(_HAS_EVENT)["date"].to_list()) for name, start in starts.items()
        ]
        return self.source.deliver(Dataset.PRICES, wanted), stored

    def _wants_history(self, feed: Feed) -> bool:
        request = self.request
        wants_more = request.start is not None and request.start < (feed.history_from or dt.date.max)
        return request.refetch or wants_more or feed.name in request.replace

    def _is_rebased(self, tail: pl.DataFrame, bars: pl.DataFrame) -> bool:
        due = bars.filter(pl.col("date") <= self.time.day)
        return _follows(bars, tail) or is_on_another_basis(tail, due, self.settings.restatements)

    def _without_lost_histories(self, delivery: Delivery, stored: dict[str, pl.DataFrame]) -> tuple[Delivery, Outcome]:
        """A history that has lost its start leaves the stored bars standing, unless it would open a jump."""
        title, failures, notes = self.source.title, dict(delivery.failures), []
        for name, old in stored.items():
            new = delivery.rows.filter(ticker=name)
            if old.is_empty() or new.is_empty():
                continue
            if _follows(new, old):
                last, first = old.select("date", "close").row(-1), new.filter(_IS_PRICED).select("date", "close").row(0)
                if jump := jump_across(last, first, self.settings.bars, self.settings.restatements):
                    failures[name] = FetchError(f"{title}'s bars {jump}. `--replace {name}` accepts it")
                    continue
            if (begins := new["date"][0]) > (began := old["date"][0]):
                notes.append(f"{name}: {title}'s history now begins on {begins}; the bars from {began} stand")
        rows = delivery.rows.filter(~pl.col("ticker").is_in(list(failures)))
        return replace(delivery, rows=rows, failures=failures), noted(*notes)

    def _with_feeds(self, delivery: Delivery, feeds: list[Feed], answered: dict[str, Feed]) -> Fetched:
        """Each feed's new state, and which failures count. `answered` is what a feed becomes if it came."""
        day, updated, outcome = self.time.day, [], Outcome()
        for feed in feeds:
            error = delivery.failures.get(feed.name)
            if error is None:
                came = {"asked_for": day, "delivered_for": day, "delivered_at": self.time.now}
                updated.append(replace(answered[feed.name], **came, unknown_nights=0, error=None))  # type: ignore[arg-type]
                continue
            has_this_day = feed.dataset == Dataset.PRICES and feed.delivered_for == day
            if isinstance(error, RateLimitedError) and has_this_day and not self._wants_history(feed):
                continue
            is_unknown = isinstance(error, UnknownSymbolError)
            nights = feed.unknown_nights + (is_unknown and not (feed.asked_for == day and feed.unknown_nights))
            if not isinstance(error, NotAskedError):
                updated.append(replace(feed, asked_for=day, error=str(error), unknown_nights=nights))
            if nights >= self.settings.fetch.unknown_nights:
                outcome += Outcome(unknown_symbols=(feed.name,))
            else:
                undelivered = frozenset(() if is_unknown else [feed.name])
                outcome += Outcome(failures={feed.name: str(error)}, undelivered=undelivered)
        return Fetched(delivery, outcome=outcome, feeds=updated)


def _follows(bars: pl.DataFrame, stored: pl.DataFrame) -> bool:
    """Whether the first delivered price is later than every stored bar."""
    priced = bars.filter(_IS_PRICED)["date"]
    return len(priced) > 0 and priced[0] > stored["date"][-1]


def _awaited_closes(rows: pl.DataFrame, day: dt.date, provider: str) -> Outcome:
    """A provider that lists the day and leaves its close blank is late: the exchange was not shut."""
    follows_a_bar = pl.col("close").is_not_null().shift().over("ticker")
    late = rows.filter(pl.col("date") == day, pl.col("close").is_null(), follows_a_bar)["ticker"].to_list()
    note = f"{provider} has no close yet for {day}, which can take some hours, so run again later: {listed(late)}"
    return noted(note) + Outcome(undelivered=frozenset(late)) if late else Outcome()
