"""What changed between two states of a home, and the digest that tells of it."""

import datetime as dt
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum, auto
from itertools import groupby


class AlertKind(StrEnum):
    """In the digest's order."""

    MARKET_REGIME = auto()
    MARKET_EXPOSURE = auto()
    CONFIRMED_REGIME = auto()
    RISK_JUMP = auto()
    ENTERS = auto()
    LEAVES = auto()


@dataclass(frozen=True)
class Alert:
    date: dt.date
    since: dt.date
    kind: AlertKind
    screen: str | None = None
    ticker: str | None = None
    old_value: str | None = None
    new_value: str | None = None

    @property
    def news(self) -> str:
        """The same for two alerts that tell the reader the same thing, whatever they were compared with."""
        outcome = None if self.kind == AlertKind.RISK_JUMP else self.new_value
        return "|".join(part or "" for part in (self.kind, self.screen, self.ticker, outcome))


@dataclass(frozen=True)
class Standing:
    """A ticker's, on its last bar."""

    confirmed_regime: str | None
    volatility_forecast: float | None
    forecast_change: float | None


@dataclass(frozen=True)
class State:
    day: dt.date
    market: Mapping[AlertKind, str | None]
    tickers: Mapping[str, Standing]
    """Every one with a label."""
    hits: Mapping[str, list[str]]
    """By screen, in its order."""


def changes(
    before: State, after: State, followed: list[str], risk_jump: float, enters: set[str], leaves: set[str]
) -> Iterator[Alert]:
    """A ticker without a label on either side has no news: it was only added, or is no longer there."""
    days, known = (after.day, before.day), before.tickers.keys() & after.tickers.keys()
    for kind, new in after.market.items():
        if (old := before.market[kind]) and new and old != new:
            yield Alert(*days, kind, old_value=old, new_value=new)
    for ticker in filter(known.__contains__, followed):
        then, now = before.tickers[ticker], after.tickers[ticker]
        if then.confirmed_regime and now.confirmed_regime not in (None, then.confirmed_regime):
            yield Alert(*days, AlertKind.CONFIRMED_REGIME, None, ticker, then.confirmed_regime, now.confirmed_regime)
        if (forecast := now.volatility_forecast) and (rise := now.forecast_change or 0) >= risk_jump > (
            then.forecast_change or 0
        ):
            yield Alert(*days, AlertKind.RISK_JUMP, None, ticker, f"{forecast / (1 + rise):.4f}", f"{forecast:.4f}")
    for kind, screens, has, lacks in (
        (AlertKind.ENTERS, enters, after, before),
        (AlertKind.LEAVES, leaves, before, after),
    ):
        for screen in sorted(screens):
            moved = known - set(lacks.hits[screen])
            yield from (Alert(*days, kind, screen, ticker) for ticker in has.hits[screen] if ticker in moved)


def digest_lines(alerts: list[Alert], most_names: int) -> list[str]:
    """A line for each kind of news, under each date. `most_names` tickers are named on a line."""
    kinds, lines = list(AlertKind), []
    ordered = sorted(alerts, key=lambda alert: (alert.date, kinds.index(alert.kind), alert.screen or ""))
    for date, of_day in groupby(ordered, lambda alert: alert.date):
        found = list(of_day)
        since = min(alert.since for alert in found)
        lines.append(f"{date}, against {since}:" if since < date else f"{date}, from late or corrected data:")
        for (kind, screen), group in groupby(found, lambda alert: (alert.kind, alert.screen)):
            told = list(map(_told, group))
            rest = f" and {len(told) - most_names:,} more" * (len(told) > most_names)
            lines.append(f"{_HEADINGS[kind].format(screen)}: {', '.join(told[:most_names])}{rest}")
    return lines


_HEADINGS = {
    AlertKind.MARKET_REGIME: "Market",
    AlertKind.MARKET_EXPOSURE: "Market exposure",
    AlertKind.CONFIRMED_REGIME: "New confirmed regime",
    AlertKind.RISK_JUMP: "Volatility forecast up in 5 bars",
    AlertKind.ENTERS: "Entered {}",
    AlertKind.LEAVES: "Left {}",
}


def _told(alert: Alert) -> str:
    if not (alert.old_value and alert.new_value):
        return alert.ticker or ""
    is_figure = alert.kind in (AlertKind.MARKET_EXPOSURE, AlertKind.RISK_JUMP)
    old, new = (
        f"{float(each):.0%}" if is_figure else each.replace("_", " ") for each in (alert.old_value, alert.new_value)
    )
    return f"{alert.ticker or ''} {new} (was {old})".lstrip()
