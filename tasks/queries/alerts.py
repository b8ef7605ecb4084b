"""The changes that the `[alerts]` settings ask to hear of."""

import datetime as dt
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import polars as pl

from regimes.core.alerts import Alert, AlertKind, Standing, State, changes, moves
from regimes.core.errors import BadInputError
from regimes.core.findings import Finding, Kind, Rows, naming
from regimes.core.macro.vote import lacks_most_votes
from regimes.core.spelling import known_name
from regimes.core.symbols import match_symbols, normalise_symbol
from regimes.core.vocabulary import Doubt
from regimes.tasks.publish.alerts.digest import as_frame, stored_alerts, unsent
from regimes.tasks.queries.doubt import doubt_findings, doubts_on
from regimes.tasks.queries.freshness import home_findings, market_doubts
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.scan.screens import all_screens
from regimes.tasks.queries.scan.search import scan_universe
from regimes.tasks.queries.scan.selection import select
from regimes.tasks.queries.scan.watchlist import named_tickers
from regimes.tasks.settings.screens import DOUBT_COLUMNS

_STANDINGS = """
    SELECT ticker, is_stale, price_date, confirmed_regime, volatility_forecast, forecast_change FROM scan_as_of($day)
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
    problems: list[str]
    """Why a screen or the watchlist was passed over."""
    waiting: int = 0
    """How many of the stored alerts the next run will try to send again."""


def alerts_on(published: Published, date: dt.date | None = None) -> Alerts:
    """What a run for `date` would send under today's settings, had the trading day before been published."""
    day = date or published.date
    published.require_published(day)
    if not published.current_settings.alerts.has_rules:
        file = published.home.settings_file
        raise BadInputError(f'no alerts are set: under [alerts] in {file}, try market = true or enters = ["dips"]')
    published.require_macro_row(day)
    found = alerts_between(published, published.require_macro_row(day - dt.timedelta(days=1))["date"], published, day)
    if found.problems:
        raise BadInputError("; ".join(found.problems))
    findings = [
        *home_findings(published, date),
        *found.findings,
        *doubt_findings(found.rows.drop_nulls("ticker").unique("ticker", maintain_order=True)),
    ]
    waiting = unsent(published.home, stored_alerts(published.db, published.date))
    return replace(found, findings=findings, waiting=len(waiting))


def alerts_between(earlier: Published, since: dt.date, later: Published, day: dt.date) -> Alerts:
    """The two may be one file. The rules are the later one's, and one that is broken silences no other."""
    rules, problems = later.current_settings.alerts, list[str]()
    followed, findings = _followed(later, day, problems)
    # What the user was last told is the measure, so that a late bar is not missed. But labels from another
    # method differ for no reason in the market.
    is_comparable = all(earlier.db.state(key) == later.db.state(key) for key in ("method", "blueprint"))
    enters, leaves = (_screens(later, names, problems) for names in (rules.enters, rules.leaves))
    before = _state(earlier if is_comparable else later, since, enters | leaves, problems)
    after = _state(later, day, {*before.hits}, problems)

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
        *changes(before, after, followed, rules.risk_jump, enters & {*after.hits}, leaves & {*after.hits}),
    ]
    alerts = list(_marked(later, day, alerts))
    return Alerts(as_frame(alerts), findings, alerts, day, list(dict.fromkeys(problems)))


@contextmanager
def _noting(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except BadInputError as error:
        problems.append(str(error))


def _screens(published: Published, names: tuple[str, ...], problems: list[str]) -> set[str]:
    found = set()
    for name in names:
        with _noting(problems):
            found.add(known_name("screen", name, all_screens(published)))
    return found


def _marked(published: Published, day: dt.date, alerts: list[Alert]) -> Iterator[Alert]:
    doubts = doubts_on(published, day, (alert.ticker for alert in alerts if alert.ticker))
    marks = doubts.rows_by_key("ticker", named=True, unique=True)
    if macro := published.macro_row(day):
        marks[None] = next(market_doubts(published, macro).drop("ticker").sort("doubt").iter_rows(named=True), {})
        marks[None]["missing_vote_share"] = macro["missing_vote_share"] if lacks_most_votes(macro) else None
    for alert in alerts:
        mark = marks.get(alert.ticker, {})
        leaves_after_a_jump = alert.kind is AlertKind.LEAVES and mark.get("doubt") == Doubt.POSSIBLE_SPLIT
        if leaves_after_a_jump and select(published, alert.screen).leaves_out_splits:
            # That is no reason to sell.
            mark = mark | {"kind": AlertKind.LEAVES_IN_DOUBT}
        yield replace(alert, **mark)


def _state(published: Published, day: dt.date, screens: set[str], problems: list[str]) -> State:
    """A ticker that has missed its bar stands as it did on its last one, so that a gap in a feed is no news."""
    rows = published.db.frame(_STANDINGS, day=day).with_columns(
        read_on=pl.when("is_stale").then("price_date").otherwise(pl.lit(day))
    )
    tickers: dict[str, Standing] = {}
    hits: dict[str, list[str]] = {screen: [] for screen in screens}
    for (date,), part in sorted(rows.partition_by("read_on", as_dict=True).items(), reverse=True):
        own = set(part["ticker"])
        figures = part if date == day else published.db.frame(_STANDINGS, day=date)
        standings = figures.select("ticker", "confirmed_regime", "volatility_forecast", "forecast_change").rows()
        tickers |= {ticker: Standing(*rest) for ticker, *rest in standings if ticker in own}
        for screen in sorted(hits):
            chosen, so_far = all_screens(published)[screen], hits.pop(screen)
            # A screen of stale rows is about the gap itself.
            on = day if chosen.include_carried else date
            # A number in its ranking counts its columns.
            columns = [name for name in (*chosen.columns, "ticker") if name not in DOUBT_COLUMNS]
            with _noting(problems):
                found = scan_universe(published, screen, date=on, columns=columns).rows
                hits[screen] = so_far + [ticker for ticker in found["ticker"] if ticker in own]
    return State(day, _market(published, day), tickers, hits)


def _market(published: Published, day: dt.date) -> dict[AlertKind, str | None]:
    if not published.current_settings.alerts.market:
        return {}
    row = published.macro_row(day) or {}
    exposure = row.get("market_exposure")
    return {
        AlertKind.MARKET_REGIME: row.get("market_regime"),
        AlertKind.MARKET_EXPOSURE: None if exposure is None else f"{exposure:.2f}",
    }


def _followed(published: Published, day: dt.date, problems: list[str]) -> tuple[list[str], list[Finding]]:
    """The holdings, and then the watched tickers."""
    db, rules = published.db, published.current_settings.alerts
    held: list[str] = []
    if rules.holdings:
        # A day before the first stored book is tried with that book.
        query = """
            SELECT ticker FROM portfolio_snapshots WHERE status <> 'cash' AND date = (
                SELECT coalesce(max(date) FILTER (date <= $day), min(date)) FROM portfolio_snapshots
            ) ORDER BY abs(weight) DESC, ticker
        """
        held = db.column(query, day=day)
    watchlist = rules.watchlist and published.home.root / rules.watchlist.expanduser()
    listed, findings = list[str](), list[Finding]()
    with _noting(problems):
        listed, findings = named_tickers(published, (), watchlist)
    named = list(map(normalise_symbol, rules.tickers))
    respelt = match_symbols(named, {*db.column("SELECT ticker FROM tickers")})
    if rules.holdings and not held:
        findings.append(Finding(Kind.NO_HOLDINGS))
    return list(dict.fromkeys([*held, *(respelt.get(name, name) for name in named), *listed])), findings
