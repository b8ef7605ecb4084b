"""Which security traded under a symbol when. Companies change their symbols, and symbols pass to other companies."""

import datetime as dt
import re
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

_DAY = dt.timedelta(days=1)
_SUFFIXES = {".WS": "-WT", ".U": "-UN"}


@dataclass(eq=False)
class Holder:
    """One security's time under one symbol."""

    symbol: str
    figi: str | None = None
    name: str | None = None
    kind: str | None = None
    first_seen: dt.date = dt.date.max
    last_seen: dt.date = dt.date.min
    """The last day on which it is known to have been listed."""
    delisted_on: dt.date | None = None
    first_date: dt.date = dt.date.max
    last_date: dt.date = dt.date.min
    bars: int = 0
    is_displaced: bool = False
    """Whether another security has the symbol now."""
    successor: "Holder | None" = None
    """The same security under its next symbol."""

    @property
    def newest(self) -> "Holder":
        return self.successor.newest if self.successor else self

    @property
    def ticker(self) -> str:
        last = self.newest
        return spelt(last.symbol) + (f"-{last.last_date:%Y%m%d}" if last.is_displaced else "")

    def end_date(self, listed_on: dt.date, newest: dt.date) -> dt.date | None:
        """Its last day in the market. `listed_on` is the day of the last whole list, and `newest` that of any bar."""
        if self.is_displaced:
            return self.last_date
        if self.last_date == newest or self.last_seen == dt.date.min:
            return None
        # A move to another exchange is a delisting too, but then it trades on and is listed again.
        if self.delisted_on and min(self.last_date, self.last_seen) <= self.delisted_on:
            return max(self.last_date, self.delisted_on - _DAY)
        return self.last_date if self.last_seen < listed_on else None

    def absorb(self, later: "Holder") -> None:
        self.figi, self.name, self.kind = later.figi or self.figi, later.name or self.name, later.kind or self.kind
        self.delisted_on = later.delisted_on or self.delisted_on
        self.last_seen = max(self.last_seen, later.last_seen)


def spelt(symbol: str) -> str:
    """In the home's spelling. Case matters to Massive: `BCpC` is a preferred share, and `BCPC` another company."""
    stem, dot, suffix = symbol.rpartition(".")
    symbol = stem + _SUFFIXES.get(dot + suffix, dot + suffix)
    return re.sub(r"\.|(?=[a-z])", "-", symbol).upper()


def find_holders(
    sightings: pl.DataFrame,
    delistings: pl.DataFrame,
    spans: pl.DataFrame,
    sessions: list[dt.date],
    days_traded: Callable[[Collection[str]], dict[str, list[dt.date]]],
) -> list[Holder]:
    """Those with bars. `spans` has each `symbol`'s `first_date`, `last_date` and number of `bars`."""
    claims = _claims(sightings, delistings)
    traded = {symbol: span for symbol, *span in spans.select("symbol", "first_date", "last_date", "bars").rows()}
    holders, contested = [], {}
    for symbol, (first, last, bars) in traded.items():
        rivals = claims.get(symbol) or [Holder(symbol)]
        if (delisted_on := rivals[-1].delisted_on) and last > delisted_on >= rivals[-1].last_seen:
            rivals = [*rivals, Holder(symbol)]
        if len(rivals) > 1:
            contested[symbol] = rivals
        else:
            rivals[0].first_date, rivals[0].last_date, rivals[0].bars = first, last, bars
            holders += rivals
    starts = defaultdict(set)
    for holder in holders:
        starts[holder.figi].add(holder.first_date)
    starts.pop(None, None)
    position = {day: number for number, day in enumerate(sessions)}
    for symbol, days in days_traded(contested).items():
        holders += _share_out(contested[symbol], days, position, starts)
    _link(holders)
    return holders


def _claims(sightings: pl.DataFrame, delistings: pl.DataFrame) -> dict[str, list[Holder]]:
    """By symbol, the securities that the lists name, oldest first."""
    ended = delistings.with_columns(first_seen="delisted_on", last_seen=pl.col("delisted_on") - _DAY)
    rows = pl.concat([sightings, ended], how="diagonal").sort("first_seen", "last_seen", "figi")
    claims: dict[str, list[Holder]] = defaultdict(list)
    for row in rows.iter_rows(named=True):
        claim, earlier = Holder(**row), claims[row["symbol"]]
        same = [other for other in earlier if claim.figi and other.figi == claim.figi]
        if not same and earlier and not (claim.figi and earlier[-1].figi):
            same = earlier
        if same and (claim.delisted_on or not same[-1].delisted_on or (claim.figi and claim.figi == same[-1].figi)):
            same[-1].absorb(claim)
        else:
            earlier.append(claim)
    return claims


def _share_out(
    rivals: list[Holder], days: list[dt.date], position: dict[dt.date, int], starts: dict[str | None, set[dt.date]]
) -> list[Holder]:
    """A symbol changed hands at the longest break in its trading, or on the day that its holder began under another.

    With neither, the same business carried on under a new identifier, as after a move to another country.
    """
    missed = {day: position[day] - position[before] - 1 for before, day in pairwise(days)} | {
        days[0]: position[days[0]]
    }
    holders, handovers = rivals[:1], [dt.date.min]
    for rival in rivals[1:]:
        holder = holders[-1]
        latest = next((day for day in days if day >= rival.first_seen), days[-1])
        window = [day for day in days if holder.last_seen <= day <= latest and day > handovers[-1]]
        if not window:
            continue
        moved = [day for day in window if day in starts.get(holder.figi, ())]
        handover = moved[0] if moved else max(window, key=missed.__getitem__)
        if moved or missed[handover]:
            holders.append(rival)
            handovers.append(handover)
        else:
            holder.absorb(rival)
    for holder, (since, until) in zip(holders, pairwise([*handovers, dt.date.max]), strict=True):
        if own := [day for day in days if since <= day < until]:
            holder.first_date, holder.last_date, holder.bars = own[0], own[-1], len(own)
        holder.is_displaced = holder is not holders[-1]
    return [holder for holder in holders if holder.bars]


def _link(holders: list[Holder]) -> None:
    """A change of symbol is one FIGI that stops under one symbol before it begins under another."""
    by_figi = defaultdict(list)
    for holder in sorted(holders, key=lambda holder: (holder.first_date, holder.symbol)):
        by_figi[holder.figi].append(holder)
    by_figi.pop(None, None)
    for same in by_figi.values():
        for later in same[1:]:
            # Beside the real one, there may be a few days of when-issued trading.
            if ended := [one for one in same if one.last_date < later.first_date and not one.successor]:
                max(ended, key=lambda one: one.bars).successor = later
