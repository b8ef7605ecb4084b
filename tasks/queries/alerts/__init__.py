"""The changes that the `[alerts]` settings ask to hear of."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from regimes.core.alerts import Alert, AlertKind, Standings, doubt_words, label_changes, moves
from regimes.core.errors import BadInputError
from regimes.core.findings import Finding, Kind, Rows, naming
from regimes.core.labels.previous import REACH
from regimes.core.macro.vote import lacks_most_votes
from regimes.core.vocabulary import Doubt
from regimes.tasks.compute.portfolio import watches_stops
from regimes.tasks.publish.alerts.digest import alert_rows, digest_problem, stored_alerts, unsent
from regimes.tasks.queries.alerts.figures import with_figures
from regimes.tasks.queries.alerts.reports import report_alerts
from regimes.tasks.queries.alerts.screens import nights_before, screen_alerts
from regimes.tasks.queries.alerts.stops import stop_alerts, stored_book
from regimes.tasks.queries.doubt import doubt_findings, doubts_on
from regimes.tasks.queries.earnings import unscheduled_rise
from regimes.tasks.queries.freshness import home_findings, market_doubts
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.scan.selection import Selection
from regimes.tasks.queries.scan.watchlist import as_stored, named_tickers
from regimes.tasks.warehouse.tickers import ticker_frame

_STANDINGS = f"""
    SELECT ticker, is_stale, price_date, confirmed_regime, volatility_forecast, forecast_change,
        {unscheduled_rise("forecast_change", "earnings_effect", "effect_before")} AS unscheduled_rise
    FROM scan_as_of($day) LEFT JOIN (
        SELECT ticker, date, lag(earnings_effect, {REACH}) OVER (PARTITION BY ticker ORDER BY date) AS effect_before
        FROM regime_snapshots WHERE ticker IN (FROM followed) AND date BETWEEN $day - 90 AND $day AND NOT is_stale
    ) USING (ticker, date)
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


@dataclass(frozen=True)
class Alerts(Rows):
    """`rows` are as in the `alerts` table, without `run_id`."""

    alerts: list[Alert]
    day: dt.date


def alerts_on(published: Published, date: dt.date | None = None) -> Alerts:
    """What the run for `date` sent, or would have, under today's settings."""
    day, home = published.checked_day(date), published.home
    if not (published.current_settings.alerts.has_rules or watches_stops(published.db, published.current_settings)):
        advice = 'try market = true or enters = ["dips"]'
        raise BadInputError(f"no alerts are set: under [alerts] in {home.settings_file}, {advice}")
    published.require_macro_row(day - dt.timedelta(days=1))
    found = alerts_between(published, nights_before(published, day)[0], published, day)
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
    rules, stops = later.current_settings.alerts, stop_alerts(earlier, since, later, day)
    if not rules.has_rules:
        return _finished(later, day, stops, [])
    followed, findings = followed_tickers(later, day)
    # What the user was last told is the measure, so that a late bar is not missed. But labels from another
    # method differ for no reason in the market.
    is_comparable = all(earlier.db.state(key) == later.db.state(key) for key in ("method", "blueprint"))
    labelled = earlier if is_comparable else later
    before, after = _standings(labelled, since, followed), _standings(later, day, followed)

    names = ticker_frame(followed)
    seen = earlier.db.frame(_RETURNS, followed=names, since=since, day=since)
    bars = later.db.frame(_WITH_FORECASTS, followed=names, since=since, day=day)
    heard = {*after.tickers, *bars.filter(pl.col("date") >= since)["ticker"]}
    findings += naming(Kind.NOT_FOLLOWED, [ticker for ticker in followed if ticker not in heard])
    old_doubts = {*doubts_on(earlier, since, followed).rows()}
    new_doubts = [row[0] for row in doubts_on(later, day, followed).rows() if row not in old_doubts]
    alerts = [
        *stops,
        *moves(seen, bars, since, day, rules.large_move, rules.unusual_move),
        *(Alert(day, since, AlertKind.DOUBT, ticker=ticker) for ticker in new_doubts),
        *report_alerts(later, since, day, followed, is_replay=earlier is later),
        *label_changes(before, after, followed, rules.risk_jump),
    ]
    of_screens, about_screens = screen_alerts(labelled, before, later, after)
    return _finished(later, day, alerts + of_screens, findings + about_screens)


def first_alerts(published: Published, day: dt.date) -> Alerts:
    """With no earlier run to compare with, the only news is a stop that is past or cannot be watched."""
    return _finished(published, day, stop_alerts(None, day, published, day), [])


def _finished(published: Published, day: dt.date, alerts: list[Alert], findings: list[Finding]) -> Alerts:
    alerts = with_figures(published, day, list(_marked(published, day, alerts)))
    return Alerts(alert_rows(alerts), list(dict.fromkeys(findings)), alerts, day)


def _marked(published: Published, day: dt.date, alerts: list[Alert]) -> Iterator[Alert]:
    doubts = doubts_on(published, day, (alert.ticker for alert in alerts if alert.ticker))
    marks = doubts.rows_by_key("ticker", named=True, unique=True)
    if macro := published.macro_row(day):
        marks[None] = next(market_doubts(published, macro).sort("doubt", maintain_order=True).iter_rows(named=True), {})
        if symbol := marks[None].pop("ticker", None):
            marks[None]["warning"] = f"{symbol} {doubt_words(*marks[None].values())}"
        marks[None]["missing_vote_share"] = macro["missing_vote_share"] if lacks_most_votes(macro) else None
    for alert in alerts:
        mark = marks.get(alert.ticker, {})
        leaves_after_a_jump = alert.kind is AlertKind.LEAVES and mark.get("doubt") == Doubt.POSSIBLE_SPLIT
        if leaves_after_a_jump and Selection(published, alert.screen).leaves_out_splits:
            # That is no reason to sell.
            mark = mark | {"kind": AlertKind.LEAVES_IN_DOUBT}
        yield replace(alert, **mark)


def _standings(published: Published, day: dt.date, followed: list[str]) -> Standings:
    """A followed ticker that has missed its bar stands as on its last one, so that a gap in a feed is no news."""
    on = partial(published.db.frame, _STANDINGS, followed=ticker_frame(followed))
    rows = on(day=day)
    is_behind = pl.col("is_stale") & pl.col("ticker").is_in(followed)
    stale = rows.filter(is_behind).group_by("price_date")
    earlier = (on(day=date).join(part, on="ticker", how="semi") for (date,), part in stale)
    tickers = pl.concat([rows.remove(is_behind), *earlier]).rows_by_key("ticker", named=True, unique=True)
    market = published.macro_row(day) if published.current_settings.alerts.market else None
    return Standings(day, market or {}, tickers)


def followed_tickers(published: Published, day: dt.date, *, or_first: bool = True) -> tuple[list[str], list[Finding]]:
    """The holdings, and then the watched tickers. `or_first` is as for `stored_book`."""
    rules = published.current_settings.alerts
    book = stored_book(published, day, or_first=or_first).remove(status="cash")
    held = book["ticker"].to_list() if rules.holdings else []
    try:
        watchlist = rules.watchlist and published.home.root / rules.watchlist.expanduser()
        listed, findings = named_tickers(published, (), watchlist)
    except BadInputError as error:
        listed, findings = [], [Finding(Kind.BROKEN_RULE, text=str(error))]
    if rules.holdings and not held:
        findings.append(Finding(Kind.NO_HOLDINGS))
    return list(dict.fromkeys([*held, *as_stored(published, rules.tickers), *listed])), findings
