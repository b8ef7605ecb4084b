"""The changes that the `[alerts]` settings ask to hear of."""

import datetime as dt
from dataclasses import dataclass

import polars as pl

from regimes.core.alerts import Alert, AlertKind, Standing, State, changes
from regimes.core.errors import BadInputError
from regimes.core.spelling import known_name
from regimes.core.symbols import match_symbols, normalise_symbol
from regimes.tasks.publish.alerts.digest import as_frame, stored_alerts, unsent
from regimes.tasks.queries.findings import Finding, Kind, Rows, naming
from regimes.tasks.queries.freshness import behind
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.scan.screens import all_screens
from regimes.tasks.queries.scan.search import scan_universe
from regimes.tasks.queries.scan.watchlist import named_tickers

_STANDINGS = """
    SELECT ticker, is_stale, price_date, confirmed_regime, volatility_forecast, forecast_change FROM scan_as_of($day)
"""


@dataclass(frozen=True)
class Alerts(Rows):
    """`rows` are as in the `alerts` table, without `run_id`."""

    alerts: list[Alert]
    day: dt.date
    waiting: int = 0
    """How many of the stored alerts the next run will try to send again."""


def alerts_on(published: Published, date: dt.date | None = None) -> Alerts:
    """What a run for `date` would send under today's settings, had the trading day before been published."""
    day = date or published.date
    published.require_published(day)
    published.require_column("latest_scan", "forecast_change")
    if not published.current_settings.alerts.has_rules:
        file = published.home.settings_file
        raise BadInputError(f'no alerts are set: under [alerts] in {file}, try market = true or enters = ["dips"]')
    published.require_macro_row(day)
    found = alerts_between(published, published.require_macro_row(day - dt.timedelta(days=1))["date"], published, day)
    findings = [
        *[Finding(Kind.SIMULATED)] * published.is_simulated,
        *([] if date else behind(published)),
        *found.findings,
    ]
    waiting = unsent(published.home, stored_alerts(published.db, published.date))
    return Alerts(found.rows, findings, found.alerts, day, len(waiting))


def alerts_between(earlier: Published, since: dt.date, later: Published, day: dt.date) -> Alerts:
    """The two may be one file. The rules are the later one's."""
    rules, screens = later.current_settings.alerts, all_screens(later)
    enters, leaves = ({known_name("screen", name, screens) for name in names} for names in (rules.enters, rules.leaves))
    before, after = _state(earlier, since, enters | leaves), _state(later, day, enters | leaves)
    followed, findings = _followed(later, day)
    findings += naming(Kind.NOT_FOLLOWED, [ticker for ticker in followed if ticker not in after.tickers])
    alerts = list(changes(before, after, followed, rules.risk_jump, enters, leaves))
    return Alerts(as_frame(alerts), findings, alerts, day)


def _state(published: Published, day: dt.date, screens: set[str]) -> State:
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
        for screen in screens:
            chosen = all_screens(published)[screen]
            # A screen of stale rows is about the gap itself.
            on = day if chosen.include_carried else date
            found = scan_universe(published, screen, date=on, columns=(*chosen.columns, "ticker")).rows
            hits[screen] += [ticker for ticker in found["ticker"] if ticker in own]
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


def _followed(published: Published, day: dt.date) -> tuple[list[str], list[Finding]]:
    """The holdings, and then the watched tickers."""
    db, rules = published.db, published.current_settings.alerts
    held: list[str] = []
    if rules.holdings and db.has_table("portfolio_snapshots"):
        # A day before the first stored book is tried with that book.
        query = """
            SELECT ticker FROM portfolio_snapshots WHERE status <> 'cash' AND date = (
                SELECT coalesce(max(date) FILTER (date <= $day), min(date)) FROM portfolio_snapshots
            ) ORDER BY abs(weight) DESC, ticker
        """
        held = db.frame(query, day=day)["ticker"].to_list()
    watchlist = rules.watchlist and published.home.root / rules.watchlist.expanduser()
    listed, findings = named_tickers(published, (), watchlist)
    named = list(map(normalise_symbol, rules.tickers))
    respelt = match_symbols(named, {*db.frame("SELECT ticker FROM tickers")["ticker"]})
    findings += [Finding(Kind.NO_HOLDINGS)] * (rules.holdings and not held)
    return list(dict.fromkeys([*held, *(respelt.get(name, name) for name in named), *listed])), findings
