"""What changed between two days of a home, and the digest that tells of it."""

import datetime as dt
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import partial
from itertools import groupby
from typing import Any

import polars as pl

from regimes.core.risk.terms import YEAR

# A bill fund's unusual day is no news.
_SMALLEST_MOVE = 0.02
# A correction that changes a bar's return by less than this tells nothing new.
_SAME_RETURN = 0.01
_CORRECTED_WITHIN = dt.timedelta(14)


class AlertKind(StrEnum):
    """The most important first."""

    MOVE = auto()
    DOUBT = auto()
    MARKET_REGIME = auto()
    MARKET_EXPOSURE = auto()
    CONFIRMED_REGIME = auto()
    RISK_JUMP = auto()
    LEAVES_IN_DOUBT = auto()
    ENTERS = auto()
    LEAVES = auto()


_KINDS = list(AlertKind)
_HEADINGS = {
    AlertKind.MOVE: "Moved",
    AlertKind.DOUBT: "Came into doubt",
    AlertKind.MARKET_REGIME: "Market",
    AlertKind.MARKET_EXPOSURE: "Market exposure",
    AlertKind.CONFIRMED_REGIME: "New confirmed regime",
    AlertKind.RISK_JUMP: "Volatility forecast up in 5 bars",
    AlertKind.LEAVES_IN_DOUBT: "No longer ranked in {}",
    AlertKind.ENTERS: "Entered {}",
    AlertKind.LEAVES: "Left {}",
}


@dataclass(frozen=True)
class Alert:
    """As in the `alerts` table."""

    date: dt.date
    since: dt.date
    kind: AlertKind
    screen: str | None = None
    ticker: str | None = None
    old_value: str | None = None
    new_value: str | None = None
    price_date: dt.date | None = None
    close: float | None = None
    doubt: str | None = None
    doubt_date: dt.date | None = None
    missing_vote_share: float | None = None
    figures: str | None = None
    """As JSON."""
    warning: str | None = None

    @property
    def gist(self) -> str:
        """The same for two alerts that tell the reader the same thing, whatever they were compared with."""
        outcome = {
            AlertKind.RISK_JUMP: None,
            AlertKind.MOVE: f"{self.price_date} {'down' if '-' in (self.new_value or '') else 'up'}",
            AlertKind.DOUBT: f"{self.doubt_date} {self.doubt}",
        }.get(self.kind, self.new_value)
        return "|".join(part or "" for part in (self.kind, self.screen, self.ticker, outcome))

    @property
    def heading(self) -> str:
        return _HEADINGS[self.kind].format(self.screen)

    @property
    def before(self) -> str | None:
        return self._in_words(self.old_value)

    @property
    def after(self) -> str | None:
        if self.close is None:
            return self._in_words(self.new_value)
        close = f"{self.close:.2f}" if self.close >= 1 else f"{self.close:#.4g}"
        when = "" if self.price_date == self.date else f" on {self.price_date}"
        return f"{self._in_words(self.new_value)} to {close}{when}"

    @property
    def caution(self) -> str | None:
        votes = self.missing_vote_share and f"most votes missing: {self.missing_vote_share:.0%}"
        whose = "" if self.ticker else "SPY or QQQ "
        doubt = self.doubt and f"{whose}in doubt: {self.doubt.replace('_', ' ')} on {self.doubt_date}"
        return "; ".join(filter(None, (votes or None, doubt))) or None

    def _in_words(self, value: str | None) -> str | None:
        forms = {AlertKind.MOVE: "+.1%", AlertKind.MARKET_EXPOSURE: ".0%", AlertKind.RISK_JUMP: ".0%"}
        return value and (format(float(value), forms[self.kind]) if self.kind in forms else value.replace("_", " "))

    def __str__(self) -> str:
        aside = "; ".join(filter(None, (self.before and f"was {self.before}", self.caution)))
        return " ".join(filter(None, (self.ticker, self.after, aside and f"({aside})")))


@dataclass(frozen=True)
class Standings:
    day: dt.date
    market: Mapping[str, Any]
    """Its row of `macro_snapshots`, or nothing."""
    tickers: Mapping[str, Mapping[str, Any]]
    """The row of every one with a label, as on its last bar."""


def label_changes(before: Standings, after: Standings, followed: list[str], risk_jump: float) -> Iterator[Alert]:
    """A ticker without a label on either side has no news: it was only added, or is no longer there."""
    alert, known = partial(Alert, after.day, before.day), before.tickers.keys() & after.tickers.keys()
    for kind, form in ((AlertKind.MARKET_REGIME, ""), (AlertKind.MARKET_EXPOSURE, ".2f")):
        old, new = (None if row.get(kind) is None else f"{row[kind]:{form}}" for row in (before.market, after.market))
        if old and new and old != new:
            yield alert(kind, old_value=old, new_value=new)
    for ticker in filter(known.__contains__, followed):
        then, now = before.tickers[ticker], after.tickers[ticker]
        if (old := then["confirmed_regime"]) and (new := now["confirmed_regime"]) and old != new:
            yield alert(AlertKind.CONFIRMED_REGIME, None, ticker, old, new)
        forecast, rise = now["volatility_forecast"], now["forecast_change"] or 0
        if forecast and rise >= risk_jump > (then["forecast_change"] or 0):
            yield alert(AlertKind.RISK_JUMP, None, ticker, f"{forecast / (1 + rise):.4f}", f"{forecast:.4f}")


def crossings(before: Standings, after: Standings, kind: AlertKind, screen: str, hits: list[list[str]]) -> list[Alert]:
    """Those that entered a screen, or left it, from its `hits` on either day."""
    has, lacks = hits if kind is AlertKind.LEAVES else reversed(hits)
    moved = (before.tickers.keys() & after.tickers.keys()) - set(lacks)
    return [Alert(after.day, before.day, kind, screen, ticker) for ticker in has if ticker in moved]


def moves(
    seen: pl.DataFrame, bars: pl.DataFrame, since: dt.date, day: dt.date, large: float, deviations: float
) -> list[Alert]:
    """The large or unusual ones among the `bars` that were not `seen` by `since`, the largest first.

    Both have `ticker`, `date` and `change`, and `bars` has `close` and the `forecast` that stood before each.
    """
    newest = seen.group_by("ticker").agg(newest=pl.col("date").max())
    # A late or corrected bar is news, but the past of a ticker that was only just added is not.
    start = pl.col("newest").clip(upper_bound=since - _CORRECTED_WITHIN).fill_null(since)
    is_seen = ((pl.col("change") - pl.col("change_seen")).abs() < _SAME_RETURN).fill_null(False)
    size = pl.col("change").abs().round(6)
    unusual = (deviations * pl.col("forecast") / YEAR**0.5).clip(lower_bound=_SMALLEST_MOVE)
    found = (
        bars.join(newest, on="ticker", how="left")
        .join(seen, on=["ticker", "date"], how="left", suffix="_seen")
        .filter(pl.col("date") > start, ~is_seen, size >= pl.min_horizontal(large, unusual))
        .sort(-size, "ticker", "date")
    )
    return [
        Alert(day, since, AlertKind.MOVE, None, ticker, None, f"{change:.4f}", date, close)
        for ticker, date, change, close in found.select("ticker", "date", "change", "close").rows()
    ]


def by_importance(alerts: list[Alert]) -> list[Alert]:
    """The screens take turns, so that a flood in one leaves room for the others."""
    turns = Counter[tuple[dt.date, str]]()

    def place(alert: Alert) -> tuple[int, int, int]:
        turns[_line_of(alert)] += 1
        rank = min(_KINDS.index(alert.kind), _KINDS.index(AlertKind.ENTERS))
        return rank, -alert.date.toordinal(), turns[_line_of(alert)]

    return sorted(alerts, key=place)


def digest_lines(alerts: list[Alert], most: int | None = None) -> list[str]:
    """A line for each kind of news, under each date. The `most` important alerts are told, and the rest counted."""
    told = by_importance(alerts)[:most]
    told.sort(key=lambda alert: (alert.date, _KINDS.index(alert.kind), alert.screen or ""))
    counts, lines = Counter(map(_line_of, alerts)), []
    for date, of_day in groupby(told, lambda alert: alert.date):
        found = list(of_day)
        since = min(alert.since for alert in found)
        lines.append(f"{date}, against {since}:" if since < date else f"{date}, from late or corrected data:")
        for line, group in groupby(found, _line_of):
            items = list(map(str, group))
            rest = counts.pop(line) - len(items)
            lines.append(f"{line[1]}: {', '.join(items)}" + (f" and {rest:,} more" if rest else ""))
    return [*lines, f"{counts.total():,}{' more' if told else ''} left out"] if counts else lines


def _line_of(alert: Alert) -> tuple[dt.date, str]:
    return alert.date, alert.heading
