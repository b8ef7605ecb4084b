"""The changes that the `[alerts]` settings ask to hear of."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import polars as pl

from regimes.core.alerts import Alert, AlertKind, Standings, crossings, label_changes, moves
from regimes.core.errors import BadInputError
from regimes.core.findings import Finding, Kind, Rows, naming
from regimes.core.macro.vote import lacks_most_votes
from regimes.core.spelling import known_name
from regimes.core.vocabulary import Doubt
from regimes.tasks.publish.alerts.digest import alert_rows, digest_problem, stored_alerts, unsent
from regimes.tasks.queries.doubt import doubt_findings, doubts_on
from regimes.tasks.queries.freshness import home_findings, market_doubts
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.scan.screens import all_screens
from regimes.tasks.queries.scan.search import scan_universe
from regimes.tasks.queries.scan.selection import Selection
from regimes.tasks.queries.scan.watchlist import as_stored, named_tickers
from regimes.tasks.settings.screens import DOUBT_COLUMNS

_STANDINGS = """
    SELECT ticker, is_stale, price_date, confirmed_regime, volatility_forecast, forecast_change, $day AS read_on
    FROM scan_as_of($day)
"""
# From the bars and not the labels, which a young ticker lacks. A longer gap than this starts a new history.
_RETURNS = """
    SELECT ticker, date, close, adj_close / lag(adj_close) OVER bars - 1 AS change
    FROM prices CROSS JOIN view_settings
    WHERE ticker IN (FROM followed) AND date BETWEEN $since - history_gap_days AND $day
    WINDOW bars AS (PARTITION BY ticker ORDER BY date)
    QUALIFY date - lag(date) OVER bars <= history_gap_days
"""
_WITH_FORECASTS = f"""
    SELECT bars.*, forecast FROM ({_RETURNS}) AS bars ASOF LEFT JOIN (
        SELECT ticker, date, volatility_forecast AS forecast FROM regime_snapshots
        WHERE ticker IN (FROM followed) AND date BETWEEN $since - 365 AND $day AND forecast IS NOT NULL
    ) AS known ON bars.ticker = known.ticker AND bars.date > known.date
"""
# A day before the first stored book is tried with that book.
_HELD = """
    SELECT ticker FROM portfolio_snapshots WHERE status <> 'cash'
        AND date = (SELECT coalesce(max(date) FILTER (date <= $day), min(date)) FROM portfolio_snapshots)
    ORDER BY abs(weight) DESC, ticker
"""


@dataclass(frozen=True)
class Alerts(Rows):
    """`rows` are as in the `alerts` table, without `run_id`."""

    alerts: list[Alert]
    day: dt.date


def alerts_on(published: Published, date: dt.date | None = None) -> Alerts:
    """What a run for `date` would send under today's settings, had the trading day before been published."""
    day, home = published.checked_day(date), published.home
    if not published.current_settings.alerts.has_rules:
        advice = 'try market = true or enters = ["dips"]'
        raise BadInputError(f"no alerts are set: under [alerts] in {home.settings_file}, {advice}")
    found = alerts_between(published, published.require_macro_row(day - dt.timedelta(days=1))["date"], published, day)
    if broken := [each.message for each in found.findings if each.kind is Kind.BROKEN_RULE]:
        raise BadInputError("; ".join(broken))
    doubts = doubt_findings(found.rows.drop_nulls("ticker").unique("ticker", maintain_order=True))
    findings = home_findings(published, date) + found.findings + doubts
    if problem := digest_problem(home):
        findings.append(Finding(Kind.UNDELIVERED_ALERT, text=f"After the last run: {problem}."))
    if (waiting := unsent(home, stored_alerts(published.db, published.date))) and not published.is_simulated:
        findings.append(Finding(Kind.UNDELIVERED_ALERT, text=f"Waiting to be sent by the next run: {len(waiting):,}."))
    return replace(found, findings=findings)


def alerts_between(earlier: Published, since: dt.date, later: Published, day: dt.date) -> Alerts:
    """The two may be one file. The rules are the later one's, and one that is broken silences no other."""
    rules = later.current_settings.alerts
    followed, findings = _followed(later, day)
    # What the user was last told is the measure, so that a late bar is not missed. But labels from another
    # method differ for no reason in the market.
    is_comparable = all(earlier.db.state(key) == later.db.state(key) for key in ("method", "blueprint"))
    labelled = earlier if is_comparable else later
    before, after = _standings(labelled, since), _standings(later, day)

    names = pl.DataFrame({"ticker": followed}, {"ticker": pl.String})
    seen = earlier.db.frame(_RETURNS, followed=names, since=since, day=since)
    bars = later.db.frame(_WITH_FORECASTS, followed=names, since=since, day=day)
    heard = {*after.tickers, *bars.filter(pl.col("date") >= since)["ticker"]}
    findings += naming(Kind.NOT_FOLLOWED, [ticker for ticker in followed if ticker not in heard])
    old_doubts = {*doubts_on(earlier, since, followed).rows()}
    new_doubts = [row[0] for row in doubts_on(later, day, followed).rows() if row not in old_doubts]
    alerts = [
        *moves(seen, bars, since, day, rules.large_move, rules.unusual_move),
        *(Alert(day, since, AlertKind.DOUBT, ticker=ticker) for ticker in new_doubts),
        *label_changes(before, after, followed, rules.risk_jump),
    ]
    hits = cache(lambda screen: [_hits(labelled, before, screen), _hits(later, after, screen)])
    for kind, screens in ((AlertKind.ENTERS, rules.enters), (AlertKind.LEAVES, rules.leaves)):
        for name in sorted(screens):
            try:
                screen = known_name("screen", name, all_screens(later))
                alerts += crossings(before, after, kind, screen, hits(screen))
            except BadInputError as error:
                findings.append(Finding(Kind.BROKEN_RULE, text=str(error)))
    alerts = list(_marked(later, day, list(dict.fromkeys(alerts))))
    return Alerts(alert_rows(alerts), list(dict.fromkeys(findings)), alerts, day)


def _marked(published: Published, day: dt.date, alerts: list[Alert]) -> Iterator[Alert]:
    doubts = doubts_on(published, day, (alert.ticker for alert in alerts if alert.ticker))
    marks = doubts.rows_by_key("ticker", named=True, unique=True)
    if macro := published.macro_row(day):
        marks[None] = next(market_doubts(published, macro).drop("ticker").sort("doubt").iter_rows(named=True), {})
        marks[None]["missing_vote_share"] = macro["missing_vote_share"] if lacks_most_votes(macro) else None
    for alert in alerts:
        mark = marks.get(alert.ticker, {})
        leaves_after_a_jump = alert.kind is AlertKind.LEAVES and mark.get("doubt") == Doubt.POSSIBLE_SPLIT
        if leaves_after_a_jump and Selection(published, alert.screen).leaves_out_splits:
            # That is no reason to sell.
            mark = mark | {"kind": AlertKind.LEAVES_IN_DOUBT}
        yield replace(alert, **mark)


def _standings(published: Published, day: dt.date) -> Standings:
    """A ticker that has missed its bar stands as it did on its last one, so that a gap in a feed is no news."""
    db, rows = published.db, published.db.frame(_STANDINGS, day=day)
    stale = rows.filter("is_stale").group_by("price_date")
    earlier = (db.frame(_STANDINGS, day=date).join(part, on="ticker", how="semi") for (date,), part in stale)
    tickers = pl.concat([rows.remove("is_stale"), *earlier]).rows_by_key("ticker", named=True, unique=True)
    market = published.macro_row(day) if published.current_settings.alerts.market else None
    return Standings(day, market or {}, tickers)


def _hits(published: Published, standings: Standings, name: str) -> list[str]:
    """Each ticker as on the day that it stands on. But a screen of stale rows is about the gap itself."""
    screen, day = all_screens(published)[name], standings.day
    read_on = {ticker: row["read_on"] for ticker, row in standings.tickers.items()}
    # A number in its ranking counts its columns.
    columns = [each for each in (*screen.columns, "ticker") if each not in DOUBT_COLUMNS]
    hits = []
    for date in sorted({*read_on.values()}, reverse=True):
        found = scan_universe(published, name, date=day if screen.include_carried else date, columns=columns)
        hits += [ticker for ticker in found.rows["ticker"] if read_on.get(ticker) == date]
    return hits


def _followed(published: Published, day: dt.date) -> tuple[list[str], list[Finding]]:
    """The holdings, and then the watched tickers."""
    rules = published.current_settings.alerts
    held = published.db.column(_HELD, day=day) if rules.holdings else []
    try:
        watchlist = rules.watchlist and published.home.root / rules.watchlist.expanduser()
        listed, findings = named_tickers(published, (), watchlist)
    except BadInputError as error:
        listed, findings = [], [Finding(Kind.BROKEN_RULE, text=str(error))]
    if rules.holdings and not held:
        findings.append(Finding(Kind.NO_HOLDINGS))
    return list(dict.fromkeys([*held, *as_stored(published, rules.tickers), *listed])), findings
