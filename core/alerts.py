"""What changed between two days of a home, and the digest that tells of it."""

import datetime as dt
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from functools import partial
from itertools import groupby
from typing import Any

import polars as pl

from regimes.core.prose import printable
from regimes.core.risk.terms import YEAR
from regimes.core.verdict.earnings_wording import report_words

# A bill fund's unusual day is no news.
_SMALLEST_MOVE = 0.02
# A correction that changes a bar's return by less than this tells nothing new.
_SAME_RETURN = 0.01
_CORRECTED_WITHIN = dt.timedelta(14)
# A run that adds more days than this is a backfill.
BACKFILL_DAYS = 14
# A ticker that is back in a screen before it has been out for this many bars is flickering.
SETTLING_BARS = 5
_SIGNED = re.compile(r"gain|return_\w+|\w+_return|forecast_change|earnings_effect|from_high")
_SHARES = re.compile(r"volatility(_forecast)?|fall_odds|earnings_move")


class AlertKind(StrEnum):
    """The most important first."""

    STOP = auto()
    STOP_UNWATCHED = auto()
    MOVE = auto()
    DOUBT = auto()
    EARNINGS = auto()
    MARKET_REGIME = auto()
    MARKET_EXPOSURE = auto()
    CONFIRMED_REGIME = auto()
    RISK_JUMP = auto()
    LEAVES_IN_DOUBT = auto()
    ENTERS = auto()
    LEAVES = auto()


_KINDS = list(AlertKind)
STOP_KINDS = (AlertKind.STOP, AlertKind.STOP_UNWATCHED)
_HEADINGS = {
    AlertKind.STOP: "Stop reached",
    AlertKind.STOP_UNWATCHED: "Stop not watched",
    AlertKind.MOVE: "Moved",
    AlertKind.DOUBT: "Came into doubt",
    AlertKind.EARNINGS: "Earnings this week",
    AlertKind.MARKET_REGIME: "Market",
    AlertKind.MARKET_EXPOSURE: "Market exposure",
    AlertKind.CONFIRMED_REGIME: "New confirmed regime",
    AlertKind.RISK_JUMP: "Volatility forecast up in 5 bars",
    AlertKind.LEAVES_IN_DOUBT: "No longer ranked in {}",
    AlertKind.ENTERS: "Entered {}",
    AlertKind.LEAVES: "Left {}",
}


def doubt_words(doubt: str, day: dt.date | None) -> str:
    return f"in doubt: {doubt.replace('_', ' ')} on {day}"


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
            AlertKind.STOP: f"{self.price_date} {self.new_value}",
            AlertKind.RISK_JUMP: None,
            AlertKind.EARNINGS: None,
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
        """With the close and the figures."""
        if self.kind is AlertKind.EARNINGS and self.new_value:
            return report_words(self.date, dt.date.fromisoformat(self.new_value), **self.named_figures)
        now, when = self._in_words(self.new_value), "" if self.price_date == self.date else f" on {self.price_date}"
        if self.kind is AlertKind.MOVE and self.close:
            return f"{now} to {_price(self.close)}{when}"
        figures = (_figure(name, value) for name, value in self.named_figures.items() if value is not None)
        close = f"close {_price(self.close)}{when}" if self.close else None
        return ", ".join(filter(None, (now, close, *figures))) or None

    @property
    def named_figures(self) -> dict[str, Any]:
        return dict(json.loads(self.figures or "{}"))

    @property
    def caution(self) -> str | None:
        """A screen's warning is not among them, since a digest gives that once."""
        votes = self.missing_vote_share and f"most votes missing: {self.missing_vote_share:.0%}"
        # The market's warning tells its doubt, and whose that is.
        doubt = self.doubt and (self.ticker or not self.warning) and doubt_words(self.doubt, self.doubt_date)
        return "; ".join(filter(None, (votes or None, doubt or None, None if self.screen else self.warning))) or None

    def _in_words(self, value: str | None) -> str | None:
        if value and self.kind in STOP_KINDS:
            return f"stop {_price(float(value))}"
        forms = {AlertKind.MOVE: "+.1%", AlertKind.MARKET_EXPOSURE: ".0%", AlertKind.RISK_JUMP: ".0%"}
        return value and (format(float(value), forms[self.kind]) if self.kind in forms else value.replace("_", " "))

    def __str__(self) -> str:
        aside = "; ".join(filter(None, (self.before and f"was {self.before}", self.caution)))
        return " ".join(filter(None, (self.ticker, self.after, aside and f"({aside})")))


def _price(price: float) -> str:
    return f"{price:.2f}" if abs(price) >= 1 else f"{price:#.4g}"


def _figure(name: str, value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, int | float):
        shown = str(value).lower() if isinstance(value, bool) else str(value).replace("_", " ")
    elif _SIGNED.fullmatch(name) or _SHARES.fullmatch(name):
        shown = format(value, "+z.1%" if _SIGNED.fullmatch(name) else ".1%")
    elif abs(value) >= 1e6:
        shown = f"{value / 1e6:,.1f}M"
    else:
        shown = f"{value:,.0f}" if value == int(value) else _price(value) if abs(value) >= 1 else f"{value:.4g}"
    return printable(" ".join(f"{name} {shown}".split()))


@dataclass(frozen=True)
class Standings:
    day: dt.date
    market: Mapping[str, Any]
    """Its row of `macro_snapshots`, or nothing."""
    tickers: Mapping[str, Mapping[str, Any]]
    """The row of every one with a label."""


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
        if forecast and (now["unscheduled_rise"] or 0) >= risk_jump > (then["unscheduled_rise"] or 0):
            yield alert(AlertKind.RISK_JUMP, None, ticker, f"{forecast / (1 + rise):.4f}", f"{forecast:.4f}")


def crossing(before: Sequence[bool], after: Sequence[bool], *, tells_leaves: bool) -> AlertKind | None:
    """What to tell of a ticker, from whether it matched a screen on the bars up to either day, the newest first.

    Entries and exits take turns, so one who hears of both hears again of a ticker that is back to stay.
    """
    was_in, is_in = _counts_as_in(before), _counts_as_in(after)
    if was_in and not is_in:
        return AlertKind.LEAVES
    return AlertKind.ENTERS if is_in and not was_in and (tells_leaves or not before[0]) else None


def _counts_as_in(matches: Sequence[bool]) -> bool:
    """At once after a real absence, but after a short one only when it has stayed."""
    stay = [*matches, False].index(False)
    return stay >= SETTLING_BARS or (stay > 0 and not any(matches[stay : stay + SETTLING_BARS]))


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


def digest_lines(alerts: list[Alert], most: int | None = None, explained: int | None = None) -> list[str]:
    """Each kind of news under its date, with stops at the top.

    The `most` important alerts are told and the rest counted. Past the first `explained`, only a stop has figures.
    """
    told = by_importance(alerts)[:most]
    if explained is not None:
        told[explained:] = (
            each if each.kind in STOP_KINDS else replace(each, figures=None) for each in told[explained:]
        )
    told.sort(
        key=lambda alert: (alert.kind not in STOP_KINDS, alert.date, _KINDS.index(alert.kind), alert.screen or "")
    )
    counts, lines = Counter(map(_line_of, alerts)), []
    for date, of_day in groupby(told, lambda alert: alert.date):
        found = list(of_day)
        since = min(alert.since for alert in found)
        lines.append(f"{date}, against {since}:" if since < date else f"{date}, from late or corrected data:")
        for line, group in groupby(found, _line_of):
            lines += _group_lines(line[1], list(group), counts.pop(line))
    return [*lines, f"{counts.total():,}{' more' if told else ''} left out"] if counts else lines


def _group_lines(heading: str, alerts: list[Alert], count: int) -> list[str]:
    """So that a phone can show them, tickers with figures get a line each."""
    items, rest = list(map(str, alerts)), [f"and {count - len(alerts):,} more"] * (count > len(alerts))
    notes = dict.fromkeys(f"Note: {alert.warning}" for alert in alerts if alert.screen and alert.warning)
    if len(alerts) > 1 and any(alert.close and alert.kind is not AlertKind.MOVE for alert in alerts):
        return [f"{heading}:", *(f"\N{BULLET} {item}" for item in items), *rest, *notes]
    return [" ".join([f"{heading}: {', '.join(items)}", *rest]), *notes]


def _line_of(alert: Alert) -> tuple[dt.date, str]:
    return alert.date, alert.heading
