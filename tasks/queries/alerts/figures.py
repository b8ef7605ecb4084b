"""The close and the figures behind each alert about a ticker."""

import datetime as dt
import json
from collections import defaultdict
from dataclasses import replace
from functools import cache

import polars as pl
import polars.selectors as cs

from regimes.core.alerts import Alert, AlertKind
from regimes.core.vocabulary import MarketRegime
from regimes.tasks.queries.formulas.reading import read_columns
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.scan.day_rows import as_shown, stored_rows, with_look_backs
from regimes.tasks.queries.scan.selection import Selection
from regimes.tasks.settings.screens import DOUBT_COLUMNS

_TREND, _NO_TREND = ("adx", "cumulative_return"), ("adx", "hurst")
_OF_REGIME: dict[str | None, tuple[str, ...]] = {
    MarketRegime.VOLATILE: ("volatility",),
    MarketRegime.TRENDING_UP: _TREND,
    MarketRegime.TRENDING_DOWN: _TREND,
    MarketRegime.MEAN_REVERTING: _NO_TREND,
    MarketRegime.SIDEWAYS: _NO_TREND,
}
_OF_KIND = {AlertKind.RISK_JUMP: ("forecast_change", "earnings_effect", "return_1d"), AlertKind.DOUBT: ("return_1d",)}
# Said only where it is the reason for leaving a screen.
_WHILE_TRADABLE = {"is_trading": True, "is_liquid": True, "is_pinned": False}
_SAID_ANYWAY = ("ticker", "date", "close", *DOUBT_COLUMNS)
_LAST_BARS = """
    SELECT ticker, max(date) AS price_date, arg_max(close, date) AS close
    FROM prices WHERE ticker IN $tickers AND date BETWEEN $day - 365 AND $day GROUP BY ticker
"""


def with_figures(published: Published, day: dt.date, alerts: list[Alert]) -> list[Alert]:
    """Those of the ticker's last bar. A move and a stop that is reached come with their own."""
    selection = cache(lambda screen: Selection(published, screen))
    bare = [alert for alert in alerts if alert.ticker and alert.close is None]
    if not bare:
        return alerts
    bars = published.db.frame(_LAST_BARS, tickers=[alert.ticker for alert in bare], day=day)
    last_bars, groups = bars.rows_by_key("ticker", named=True, unique=True), defaultdict(list)
    for alert in (alert for alert in bare if alert.ticker in last_bars):
        names = _OF_KIND.get(alert.kind) or _OF_REGIME.get(alert.new_value, ())
        date, reasons = last_bars[alert.ticker]["price_date"], tuple[str, ...]()
        if alert.screen:
            chosen = selection(alert.screen)
            names = tuple(name for name in chosen.figures if name not in _SAID_ANYWAY)
            date = day if chosen.includes_carried else date
            if alert.kind is not AlertKind.ENTERS and not chosen.includes_carried:
                reasons = tuple(_WHILE_TRADABLE)[: None if chosen.is_tradable_only else 1]
        groups[date, names, reasons].append(alert)
    told = {}
    for (date, names, reasons), group in groups.items():
        rows = _figures_on(published, date, [*names, *reasons], [str(alert.ticker) for alert in group])
        for alert in group:
            row = rows.get(alert.ticker, {})
            figures = {name: x for name, x in row.items() if name in names or x != _WHILE_TRADABLE[name]}
            text = json.dumps(figures, default=str) if figures else None
            told[alert] = replace(alert, figures=alert.figures or text, **last_bars[alert.ticker])
    return [told.get(alert, alert) for alert in alerts]


def _figures_on(
    published: Published, day: dt.date, names: list[str], tickers: list[str]
) -> dict[object, dict[str, object]]:
    if not names:
        return {}
    shown = read_columns(published, ["ticker", *names])
    rows = stored_rows(published, day, list(shown.values())).filter(pl.col("ticker").is_in(tickers))
    rows = as_shown(published, with_look_backs(published, rows, list(shown.values())), shown)
    rows = rows.with_columns(pl.when(cs.float().is_finite()).then(cs.float()))
    return rows.rows_by_key("ticker", named=True, unique=True)
