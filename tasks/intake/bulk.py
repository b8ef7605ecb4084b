"""The route from a provider that gives a whole market at once."""

import datetime as dt
import json
from dataclasses import dataclass, replace

import polars as pl

from regimes.core.bars.histories import KEY
from regimes.core.bars.reconcile import HALF_CENT, jump_across
from regimes.core.batches import in_batches
from regimes.core.calendars import NYSE
from regimes.core.macro.settings import macro_symbols
from regimes.core.prose import listed
from regimes.core.symbols import is_plain
from regimes.tasks.home.outcome import Outcome, counted, noted
from regimes.tasks.home.waiting import DAYS_AWAITED, overdue_at
from regimes.tasks.intake.route import Fetched, Route
from regimes.tasks.intake.timing import RunTime
from regimes.tasks.settings import Settings
from regimes.tasks.settings.request import RunRequest
from regimes.tasks.sources.interface import BulkProvider, Dataset, Download, Span, Wanted
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.published import published_date
from regimes.tasks.warehouse.universe import ever_in_universe, is_whole_market, members_on

# The provider's inventory as it was when its bars were last all taken in.
_INVENTORY = "provider_inventory"
_DAYS_COMPARED = 5
# A thinly traded share's last trade and its official close can differ by this much.
_WIDEST_STRAY = 0.1


def download(db: Database, provider: BulkProvider, request: RunRequest, settings: Settings, time: RunTime) -> Download:
    members = list(filter(is_plain, members_on(db, time.day)))
    ends = db.column("SELECT last_date FROM tickers WHERE ticker IN $members", members=members)
    has_new_members = not ends or None in ends or is_whole_market(db)
    needed_from = None if has_new_members else min(ends) - dt.timedelta(days=settings.fetch.overlap_days)
    before = provider.requests
    # Abroad, the newest US day may be the one before.
    day = time.day if time.clock.is_us else settings.calendars.last_closed(NYSE, time.cutoff)
    came = provider.download(Span(day, request.start, needed_from, request.refetch), settings.calendars)
    counts = {f"{provider.name}_requests": provider.requests - before}
    lacking = [one for one in came.outcome.failures if one > str(came.newest)]
    if lacking == [str(day)] and time.now < overdue_at(day, settings.calendars):
        counts[DAYS_AWAITED] = 1
    return replace(came, outcome=came.outcome + Outcome(counts))


def day_delivered(db: Database, came: Download, request: RunRequest, time: RunTime) -> RunTime:
    """While its own day is not out, a US home's run is for the last one that is. It is partial, and says why."""
    if request.as_of or not time.clock.is_us:
        return time
    return time.on(max(came.newest, published_date(db) or came.newest))


@dataclass(frozen=True)
class WholeMarket(Route):
    source: BulkProvider
    came: Download

    def plan(self) -> tuple[list[list[Wanted]], Outcome]:
        """A short overlap as a rule. Another source's bars are continued, and never gone over any further back."""
        db, came, request, settings = self.db, self.came, self.request, self.settings
        overlap = dt.timedelta(days=settings.fetch.overlap_days)
        wanted = db.frame(
            """
            SELECT offered.*, tickers.last_date AS stored_until, left_on
            FROM offered JOIN tickers ON tickers.ticker = stored_as
            JOIN (
                SELECT ticker, max(coalesce(end_date, DATE '9999-12-31')) AS left_on
                FROM universe_membership GROUP BY ALL
            ) AS stays ON stays.ticker = stored_as
            """,
            offered=_offered(came.listings, settings),
        )
        stored_until, is_whole, settled = pl.col("stored_until"), pl.col("is_whole"), came.newest - overlap
        overlap_from = stored_until.clip(upper_bound=came.newest) - overlap
        is_missed = self._first_change() <= overlap_from
        wanted = wanted.with_columns(is_whole=is_missed.fill_null(False) | bool(request.refetch or request.start))
        is_complete = pl.min_horizontal("last_date", "left_on") <= pl.min_horizontal(stored_until, settled)
        is_new = stored_until.is_null() | pl.col("stored_as").is_in(list(request.replace))
        wanted = wanted.filter(is_new | is_whole | ~is_complete)
        if wanted["is_whole"].any():
            query = "SELECT ticker AS stored_as, max(date) AS theirs FROM prices WHERE source <> $source GROUP BY ALL"
            wanted = wanted.join(db.frame(query, source=self.source.name), on="stored_as", how="left")
            wanted = wanted.with_columns(stored_until=pl.when(is_whole).then("theirs").otherwise(stored_until))
        since = pl.when(~is_new).then(overlap_from)
        size = pl.min_horizontal("bars", (pl.col("last_date") - since).dt.total_days())
        sizes = {
            Wanted(name, day): bars
            for name, day, bars in wanted.sort("ticker").select("ticker", since, size.alias("size")).rows()
        }
        return in_batches(sizes, settings.compute.batch_bars), Outcome()

    def ask(self, wanted: list[Wanted]) -> Fetched:
        """Of a history from another source whose last shared closes agree, only the later bars are taken.

        Two vendors never agree on every digit, above all of volume, and that is no reason to restate what is stored.
        Where the closes differ, the shared days stay in, to be rescaled or refused as any restatement is.
        """
        delivery = self.source.deliver(Dataset.PRICES, wanted)
        rows = delivery.rows
        is_continued = ~pl.col("ticker").is_in(list(self.request.replace))
        priced = rows.filter(pl.col("close") > 0, is_continued).select(*KEY, "close")
        firsts = priced.group_by("ticker").agg(pl.col("date", "close").sort_by("date").first())
        stored = self.db.frame(
            """
            SELECT ticker, prices.date, prices.close AS stored, prices.date = last_date AS is_last
            FROM prices JOIN firsts USING (ticker) JOIN tickers USING (ticker)
            WHERE source <> $source AND prices.date >= least(firsts.date, last_date)
                AND prices.date >= (SELECT min(least(date, last_date)) FROM firsts JOIN tickers USING (ticker))
            """,
            firsts=firsts,
            source=self.source.name,
        )
        if stored.is_empty():
            return Fetched(delivery)
        miss = ((pl.col("close") - pl.col("stored")).abs() - HALF_CENT) / pl.col("stored")
        last_misses = miss.sort_by("date").tail(_DAYS_COMPARED)
        shared = (
            stored.join(priced, on=KEY)
            .group_by("ticker")
            .agg(
                last_shared=pl.max("date"),
                agrees=(last_misses.median() <= self.settings.restatements.ratio_tolerance)
                & (last_misses.max() < _WIDEST_STRAY),
            )
        )
        kept = rows.join(shared, on="ticker", how="left", maintain_order="left")
        kept = kept.remove(pl.col("agrees"), pl.col("date") <= pl.col("last_shared")).select(rows.columns)
        ends = stored.filter("is_last")
        outcome = counted(Dataset.PRICES, repeated=len(rows) - len(kept))
        if agreed := {*shared.filter("agrees")["ticker"]} & {*ends["ticker"]} & {*kept["ticker"]}:
            outcome += Outcome({"seams_agreed": len(agreed)})
        unshared = ends.join(shared, on="ticker", how="anti").join(firsts, on="ticker", suffix="_new")
        refused = self._without_a_shared_day(unshared.filter(pl.col("date_new") > pl.col("date")).sort("ticker"))
        kept = kept.filter(~pl.col("ticker").is_in(list(refused.failures)))
        return Fetched(replace(delivery, rows=kept), outcome + refused)

    def note_inventory(self) -> None:
        """Once every batch is stored."""
        self.db.set_state(_INVENTORY, json.dumps(sorted(self.came.inventory, key=str), default=str))

    def covered(self) -> frozenset[str]:
        """What no other provider need be asked for. That leaves foreign ones, indices and unlisted shares."""
        members, listings = {*members_on(self.db, self.time.day)}, self.came.listings
        former_members = {*ever_in_universe(self.db)} - members
        # `plan` takes only the universe's bars, and the benchmark or a voter's symbol may be outside it.
        outsiders = {*macro_symbols(self.settings)} - members
        known = frozenset([*listings["ticker"], *listings["symbol"], *filter(is_plain, former_members)])
        return known - outsiders

    def _first_change(self) -> pl.Expr:
        """Each `ticker`'s first change in the inventory: a late day, a withdrawn split, or a stopped run's download."""
        if (stored := self.db.state(_INVENTORY)) is None:
            self.note_inventory()
            return pl.lit(None, pl.Date)
        known = {(ticker, dt.date.fromisoformat(day)) for ticker, day in json.loads(stored)}
        withdrawn = {(ticker, day) for ticker, day in known - self.came.inventory if ticker}
        new = (self.came.inventory - known) | withdrawn
        firsts = dict(sorted(new, key=lambda item: item[1], reverse=True))
        of_all = pl.lit(firsts.pop(None, None), pl.Date)
        return pl.min_horizontal(of_all, pl.col("ticker").replace_strict(firsts, default=None, return_dtype=pl.Date))

    def _without_a_shared_day(self, ends: pl.DataFrame) -> Outcome:
        title, settings, failures = self.source.title, self.settings, {}
        joined, begun = list[str](), list[str]()
        for ticker, last, stored, first, close in ends.select("ticker", "date", "stored", "date_new", "close").rows():
            if jump := jump_across((last, stored), (first, close), settings.bars, settings.restatements):
                failures[ticker] = (
                    f"{title}'s bars {jump}. `--start {last}` may find one; `--replace {ticker}` accepts it"
                )
            else:
                (begun if (first - last).days > settings.bars.history_gap_days else joined).append(ticker)
        notes = (
            (joined, "share no day with the stored ones, so a dividend or small split between them is missed"),
            (begun, "come so long after the stored ones that they start a new history"),
        )
        return Outcome(failures=failures, undelivered=frozenset(failures)) + noted(
            *(f"{title}'s bars of {listed(tickers)} {finding}" for tickers, finding in notes if tickers)
        )


def _offered(listings: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """A symbol that the user has renamed counts only if it had stopped trading when the new one began."""
    spans = listings.group_by("ticker").agg(pl.min("first_date"), pl.max("last_date"), pl.sum("bars"))
    spans = spans.with_columns(stored_as=pl.col("ticker").replace(settings.universe.stored_as))
    is_own = pl.col("ticker") == pl.col("stored_as")
    own_start = pl.col("first_date").filter(is_own).first().over("stored_as")
    return spans.filter(is_own | (pl.col("last_date") < own_start).fill_null(True))
