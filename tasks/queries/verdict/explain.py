"""Why a ticker has its label on a day."""

import datetime as dt

import numpy as np
import polars as pl

from regimes.core.findings import Finding
from regimes.core.money.units import unit_findings
from regimes.core.portfolio.risk import shared_year, value_at_risk, with_reports
from regimes.core.risk.fitted import TRACK_RECORD
from regimes.core.risk.forecast import ForecastDrivers, newest_drivers
from regimes.core.risk.terms import HORIZON
from regimes.core.schemas import ADJUSTED_BARS
from regimes.core.symbols import VIX
from regimes.core.verdict import reasons
from regimes.core.verdict.models import Explanation, Row
from regimes.tasks.queries.earnings import earnings_of
from regimes.tasks.queries.freshness import day_findings, report_findings, ticker_findings, trust_fields
from regimes.tasks.queries.published import Published
from regimes.tasks.queries.verdict.tickers import (
    Listing,
    benchmark_fields,
    find_ticker,
    row_on,
    strategy_weights,
    technical,
)
from regimes.tasks.warehouse.rates import rate_findings

_ROUNDING = 1e-4
_LABELLED = """
    SELECT ticker, date, regime, volatility, adx, cumulative_return, hurst FROM regime_snapshots
    WHERE ticker = $ticker AND date <= $day AND NOT is_stale ORDER BY date
"""
_PRICE = """
    SELECT close, relative_strength FROM prices LEFT JOIN strength_between($day, $day) USING (ticker)
    WHERE ticker = $ticker AND prices.date = $price_date
"""


def explain(published: Published, ticker: str, *, date: dt.date | None = None) -> Explanation:
    """The explanation for `date`, by default the newest published. Raises `BadInputError` if there is no label."""
    settings, day = published.settings, date or published.date
    listing, macro = find_ticker(published, ticker), published.require_macro_row(day)
    row = row_on(published, listing.ticker, day)
    findings = day_findings(published, date, macro, listing.exchange) + ticker_findings(published, row, macro)
    findings += report_findings(published, day, [listing.ticker])
    findings += _money_findings(published, listing, row["price_date"])
    labelled = published.db.frame(_LABELLED, ticker=listing.ticker, day=day)
    history = reasons.latest_history(labelled, settings.bars.history_gap_days)
    price = published.db.row(_PRICE, ticker=listing.ticker, day=row["date"], price_date=row["price_date"])
    return Explanation.model_validate(
        {
            **row,
            **trust_fields(published, macro, findings),
            "name": listing.name,
            "path": reasons.path(row, settings.regime),
            "next_labels": reasons.boundaries(row, history, settings.regime),
            "spell": reasons.latest_spell(history),
            "rsi": reasons.rsi_readings(row, settings.signals),
            "signal_threshold": settings.strategies.signal_threshold,
            "strategies": reasons.strategy_shares(technical(published, row).strategies, strategy_weights(published)),
            "macro": row | macro | benchmark_fields(published, row),
            "signals_disagree": bool(row["signals_disagree"]),
            "price": row | (price or {}) | _currencies(published, listing),
            "risk": _risk(published, listing, row, history),
            "earnings": earnings_of(published, listing.ticker, row["date"]),
        }
    )


def _currencies(published: Published, listing: Listing) -> Row:
    return {
        "quoted_in": listing.unit.code,
        "is_currency_assumed": listing.unit.is_assumed,
        "home_currency": None if listing.is_unit_plain else published.settings.market.currency,
    }


def _money_findings(published: Published, listing: Listing, day: dt.date) -> list[Finding]:
    doubts = unit_findings({listing.ticker: listing.unit})
    return doubts + rate_findings(published.db, published.settings, day, [listing.ticker])


def _risk(published: Published, listing: Listing, row: Row, history: pl.DataFrame) -> Row | None:
    """Flat bars with no trades behind them would read as the least risk there is, so they get none."""
    if row["volatility_forecast"] is None or not row["is_trading"]:
        return None
    fall, drivers = published.settings.risk.fall, _drivers(published, listing, row)
    first, last = TRACK_RECORD.judged_years
    record = vars(TRACK_RECORD.band_of(row["fall_odds"])) | {"first_year": first, "last_year": last}
    alone = pl.DataFrame([row], dict.fromkeys(("volatility_forecast", "earnings_effect", "var_1d"), pl.Float64))
    sold, year = -np.ones(1), shared_year(history, published.settings.regime)
    short = {
        bars: value_at_risk(sold, *with_reports(sold, alone, np.eye(1), bars), bars, year) for bars in (1, HORIZON)
    }
    return row | {
        **{f"short_var_{bars}d": round(loss, 4) for bars, loss in short.items()},
        "fall": fall,
        "usual": drivers and round(drivers.usual, 4),
        "drivers": {name: round(factor, 4) for name, factor in drivers.factors.items()} if drivers else {},
        "record": record if fall == TRACK_RECORD.fall else None,
    }


def _drivers(published: Published, listing: Listing, row: Row) -> ForecastDrivers | None:
    """None unless they come to the stored forecast: they are worked out anew, from the bars as they stand."""
    db, settings, day = published.db, published.settings, row["price_date"]
    query = f"SELECT {', '.join(ADJUSTED_BARS)} FROM prices WHERE ticker = $ticker AND date <= $day ORDER BY date"
    bars, vix = (db.frame(query, ticker=ticker, day=day) for ticker in (listing.ticker, VIX))
    drivers = newest_drivers(bars, settings, {VIX: vix}, {listing.ticker: listing.exchange})
    if drivers and row["earnings_effect"] is not None:
        drivers = drivers.with_earnings(row["earnings_effect"])
    stored = row["volatility_forecast"]
    return drivers if drivers and abs(drivers.volatility_forecast - stored) <= _ROUNDING * (1 + stored) else None
