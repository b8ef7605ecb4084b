"""A ticker's history out of the archive: under all its symbols, with its events, and adjusted for its splits."""

import datetime as dt
import math
from collections.abc import Collection, Mapping
from functools import cached_property

import polars as pl

from regimes.core.bars.histories import KEY
from regimes.core.bars.left_out import with_totals
from regimes.tasks.sources.interface import LISTINGS
from regimes.tasks.sources.massive.archive import Archive
from regimes.tasks.sources.massive.holders import Holder, find_holders, spelt
from regimes.tasks.sources.massive.splits import one_split_a_day

_FUNDS = ("ETF", "ETV", "ETS")


class ArchivedMarket:
    def __init__(self, archive: Archive, until: dt.date, share_types: Collection[str]) -> None:
        self._archive, self._until = archive, until
        every_bar = archive.bars(dt.date.min, until)
        spans = every_bar.group_by("symbol").agg(first_date=pl.min("date"), last_date=pl.max("date"), bars=pl.len())

        def days_traded(symbols: Collection[str]) -> dict[str, list[dt.date]]:
            chosen = every_bar.filter(pl.col("symbol").is_in(pl.Series(list(symbols), dtype=pl.String).implode()))
            return dict(chosen.group_by("symbol").agg(pl.col("date").unique().sort()).collect().rows())

        lists, listed_on = (archive.table("sightings"), archive.table("delistings")), archive.marks.listed_on or until
        holders = find_holders(
            *lists, spans.collect(engine="streaming"), archive.days(), listed_on, days_traded, self._move
        )
        rows = [
            {
                **{name: getattr(holder, name) for name in ("ticker", "first_date", "last_date", "bars")},
                "theirs": holder.symbol,
                "symbol": spelt(holder.symbol),
                "name": holder.newest.name,
                "sector": "ETF" if holder.newest.kind in _FUNDS else None,
                "end_date": holder.newest.end_date(listed_on, until),
                "is_share": holder.newest.kind in share_types,
            }
            for holder in holders
        ]
        self._holders = pl.DataFrame(rows, {**LISTINGS, "theirs": pl.String}).sort("ticker", "first_date")
        self.listings = self._holders.drop("theirs")
        listed = self._by_ticker(self._listed_splits)
        self._splits, self.rivals = one_split_a_day(listed, self._as_traded)
        self._dividends = self._by_ticker(self._listed_dividends())
        self.inventory = frozenset(
            [
                *((None, day) for day in archive.days(until)),
                *listed.select("ticker", "date").rows(),
                *self.rivals.select("ticker", "day_before").rows(),
                *self._by_ticker(archive.table("late")).select("ticker", "date").rows(),
                *self.listings.filter(pl.col("symbol") != pl.col("ticker")).select("ticker", "first_date").rows(),
            ]
        )

    def _move(self, old: Holder, new: Holder) -> float:
        def close(holder: Holder, day: dt.date) -> float:
            closes = self._archive.bars(day, day).filter(symbol=holder.symbol).collect()["close"]
            return closes[0] or math.nan

        is_between = pl.col("date").is_between(old.last_date, new.first_date, closed="right")
        splits = self._listed_splits.filter(is_between, pl.col("symbol").is_in([old.symbol, new.symbol]))["split"]
        return close(new, new.first_date) / close(old, old.last_date) * splits.unique().product()

    def _as_traded(self, starts: Mapping[str, dt.date]) -> pl.DataFrame:
        wanted = pl.DataFrame(list(starts.items()), {"ticker": pl.String, "since": pl.Date}, orient="row")
        spells = self._holders.join(wanted, on="ticker").select(
            "ticker", "last_date", symbol="theirs", since=pl.max_horizontal("since", "first_date")
        )
        return (
            self._archive.bars(spells.select(pl.min("since")).item() or self._until, self._until)
            .filter(pl.col("symbol").is_in(spells["symbol"].implode()))
            .join(spells.lazy(), on="symbol")
            .filter(pl.col("date").is_between("since", "last_date"))
            .drop("symbol", "since", "last_date")
            .collect()
        )

    def since(self, starts: Mapping[str, dt.date]) -> pl.DataFrame:
        """Each ticker's bars from its own day on, on the basis of the newest. A repeated row is there twice."""
        bars = self._as_traded(starts)
        days = bars.select(KEY).unique().sort(KEY)
        split, later = pl.col("split"), pl.col("later_splits")
        firsts = dict(days.group_by("ticker").min().rows())
        first = pl.col("ticker").replace_strict(firsts, default=None, return_dtype=pl.Date)
        splits, dividends = (
            rows.filter(pl.col("date") >= first).sort("date", maintain_order=True)
            for rows in (self._splits, self._dividends)
        )
        events = with_totals(with_totals(days, splits, split=split.product()), dividends, dividend=pl.sum("dividend"))
        events = events.with_columns(
            later_splits=split.fill_null(1).shift(-1, fill_value=1).cum_prod(reverse=True).over("ticker")
        )
        # A first bar may hold an event from before it, so there no event is not known to be none.
        none = pl.when(~pl.col("ticker").is_first_distinct()).then(0.0)
        events = events.with_columns(pl.col("split", "dividend").fill_null(none))
        adjusted = pl.col("open", "high", "low", "close", "dividend") / later, pl.col("volume") * later
        return bars.join(events, on=KEY).with_columns(*adjusted).drop("later_splits").sort(KEY)

    @cached_property
    def _listed_splits(self) -> pl.DataFrame:
        ratio = pl.col("split_to") / pl.col("split_from")
        splits = self._archive.table("splits").select("symbol", date="split_on", split=ratio)
        return splits.filter(pl.col("split") > 0, pl.col("split").is_finite(), pl.col("split") != 1)

    def _listed_dividends(self) -> pl.DataFrame:
        """Foreign money is not converted."""
        return (
            self._archive.table("dividends")
            .filter(pl.col("currency").str.to_uppercase().fill_null("USD") == "USD", pl.col("cash_amount") > 0)
            .select("symbol", "distribution_type", date="ex_date", dividend="cash_amount")
        )

    def _by_ticker(self, events: pl.DataFrame) -> pl.DataFrame:
        """An event is for the symbol's holder at the time; failing that, for its first. A repeat counts once."""
        since = pl.when(pl.col("first_date") == pl.min("first_date").over("theirs")).then(dt.date.min)
        holders = self._holders.select("ticker", symbol="theirs", date=since.otherwise("first_date")).sort("date")
        named = events.sort("date").join_asof(holders, on="date", by="symbol", check_sortedness=False)
        return named.drop_nulls("ticker").drop("symbol").unique().sort(pl.all())
