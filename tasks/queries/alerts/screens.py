"""The tickers that entered or left a screen, without those that only flicker."""

import datetime as dt
from functools import cache

from regimes.core.alerts import BACKFILL_DAYS, SETTLING_BARS, Alert, AlertKind, Standings, crossing
from regimes.core.errors import BadInputError
from regimes.core.findings import Finding, Kind
from regimes.core.spelling import known_name
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.scan.screens import all_screens
from regimes.tasks.queries.scan.search import matches_on
from regimes.tasks.queries.scan.selection import Selection

# With the day itself, enough for a stay that is too short to settle, and a full absence before it.
_REACH = 2 * SETTLING_BARS - 2
_NIGHTS = f"""
    WITH nights AS (SELECT DISTINCT as_of AS night FROM runs WHERE status IN ('published', 'partial')),
    gaps AS (SELECT night, lead(night) OVER (ORDER BY night) AS next FROM nights)
    SELECT coalesce(night, date)
    FROM (SELECT date FROM macro_snapshots UNION FROM nights)
    LEFT JOIN gaps ON night < date AND date < next AND next <= $day AND next - night <= {BACKFILL_DAYS}
    WHERE date < $day ORDER BY date DESC LIMIT {_REACH}
"""
_STALE = "SELECT date, ticker, price_date FROM regime_snapshots WHERE is_stale AND date BETWEEN $first AND $since"


def nights_before(published: Published, day: dt.date) -> list[dt.date]:
    """The trading days before `day`, the newest first. In place of a missed night is the one last heard of."""
    return published.db.column(_NIGHTS, day=day)


def screen_alerts(
    earlier: Published, before: Standings, later: Published, after: Standings
) -> tuple[list[Alert], list[Finding]]:
    rules, alerts, findings = later.current_settings.alerts, list[Alert](), list[Finding]()
    wanted: dict[str, set[AlertKind]] = {}
    for kind, names in ((AlertKind.ENTERS, rules.enters), (AlertKind.LEAVES, rules.leaves)):
        for name in names:
            try:
                wanted.setdefault(known_name("screen", name, all_screens(later)), set()).add(kind)
            except BadInputError as error:
                findings.append(Finding(Kind.BROKEN_RULE, text=str(error)))
    for screen, kinds in sorted(wanted.items()):
        try:
            warnings = Selection(later, screen).findings
            found = _crossings(earlier, before, later, after, screen, kinds)
        except BadInputError as error:
            findings.append(Finding(Kind.BROKEN_RULE, text=f"The screen {screen}: {error}"))
            continue
        warning = " ".join(each.sentence() for each in warnings) or None
        alerts += (Alert(after.day, before.day, kind, screen, ticker, warning=warning) for ticker, kind in found)
        findings += (Finding(each.kind, text=f"The screen {screen}: {each}") for each in warnings)
    return alerts, findings


def _crossings(
    earlier: Published, before: Standings, later: Published, after: Standings, screen: str, kinds: set[AlertKind]
) -> list[tuple[str, AlertKind]]:
    """The days up to the earlier one are read as they were published, since that is what the user has heard."""
    since, day, known = before.day, after.day, before.tickers.keys() & after.tickers.keys()
    selections = {published: Selection(published, screen) for published in (earlier, later)}
    ends = {end: matches_on(end[0], selections[end[0]], end[1]) for end in ((later, day), (earlier, since))}
    pasts = [[since, *nights_before(later, since)], [min(since, night) for night in nights_before(later, day)]]
    # A ticker that has missed its bar stands as on its last one. But a screen of stale rows is about the gap itself.
    behind: dict[tuple[Published, dt.date], dict[str, dt.date]] = {}
    if not selections[later].includes_carried:
        for date, ticker, price_date in earlier.db.rows(_STALE, first=min(pasts[0]), since=since):
            behind.setdefault((earlier, date), {})[ticker] = price_date
        for published, standings in ((earlier, before), (later, after)):
            last_bars = ((ticker, row["price_date"]) for ticker, row in standings.tickers.items())
            behind[published, standings.day] = {ticker: date for ticker, date in last_bars if date < standings.day}
    now, then = ({*ends[end]} for end in ((later, day), (earlier, since)))
    changing = now | then if len(kinds) > 1 else now - then if AlertKind.ENTERS in kinds else then - now
    among = (changing | {ticker for end in ends for ticker in behind.get(end, ())}) & known

    @cache
    def matches(published: Published, date: dt.date) -> set[str]:
        end = published, date
        return {*(ends[end] if end in ends else matches_on(published, selections[published], date, among))}

    def is_in(ticker: str, published: Published, date: dt.date) -> bool:
        if last_bar := behind.get((published, date), {}).get(ticker):
            is_late = last_bar > before.tickers[ticker]["price_date"]
            return ticker in matches(published if is_late else earlier, last_bar)
        return ticker in matches(published, date)

    found = []
    for ticker in filter(among.__contains__, dict.fromkeys([*ends[later, day], *ends[earlier, since], *sorted(among)])):
        is_in_now = is_in(ticker, later, day)
        if is_in_now or is_in(ticker, earlier, since):
            old, new = ([is_in(ticker, earlier, night) for night in nights] for nights in pasts)
            kind = crossing(old, [is_in_now, *new], tells_leaves=AlertKind.LEAVES in kinds)
            found += [(ticker, kind)] if kind in kinds else []
    return found
