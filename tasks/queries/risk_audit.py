"""Audits the published risk forecasts and market exposure against the bars that followed them."""

import polars as pl

from regimes.core.bars.histories import number_bars
from regimes.core.batches import in_batches
from regimes.core.evidence import forecasts
from regimes.core.evidence.audit import RiskAudit
from regimes.core.evidence.exposure import exposure_record
from regimes.core.symbols import SPY
from regimes.tasks.queries.published import Published

_BATCH_BARS = 500_000
_NEEDED = ("volatility_forecast", "is_trading")
# BETWEEN lets DuckDB skip the other batches' rows.
_BARS = "SELECT ticker, date, adj_close FROM prices WHERE ticker BETWEEN $first AND $last"
_FORECASTS = """
    SELECT ticker, date, volatility_forecast, fall_odds, var_1d, var_21d, forecast_basis, is_liquid
    FROM member_snapshots WHERE ticker BETWEEN $first AND $last AND is_trading
"""
_SPY = """
    SELECT date, adj_close, market_exposure FROM prices LEFT JOIN macro_snapshots USING (date)
    WHERE ticker = $spy ORDER BY date
"""


def can_audit(published: Published) -> bool:
    return all(published.has_column("regime_snapshots", column) for column in _NEEDED)


def audit_risk(published: Published) -> RiskAudit:
    """The stored forecasts, odds, values at risk and exposure, each beside what followed."""
    for column in _NEEDED:
        published.require_column("regime_snapshots", column)
    db, cost_bp = published.db, published.current_settings.scorecard.cost_bp
    batches = in_batches(dict(db.rows("SELECT ticker, bars FROM tickers ORDER BY ticker")), _BATCH_BARS)
    tallies = pl.concat(_tally(published, batch[0], batch[-1]) for batch in batches or [[""]])
    return RiskAudit(
        forecasts.losses(tallies),
        forecasts.calibration(tallies),
        forecasts.breaches(tallies),
        exposure_record(db.frame(_SPY, spy=SPY), cost_bp / 10_000),
        published.settings.risk.fall,
        cost_bp,
    )


def _tally(published: Published, first: str, last: str) -> pl.DataFrame:
    db, settings, regime = published.db, published.settings, published.settings.regime
    bars = number_bars(db.frame(_BARS, first=first, last=last).sort("ticker", "date"), settings.bars.history_gap_days)
    is_seven_day = (pl.col("date").dt.weekday() > 5).mean().over("ticker") > regime.seven_day_share
    days_a_year = pl.when(is_seven_day).then(regime.days_a_year_seven_day).otherwise(regime.days_a_year)
    cases = forecasts.outcomes(bars).join(db.frame(_FORECASTS, first=first, last=last), ["ticker", "date"])
    cases = cases.with_columns(forecast=pl.col("volatility_forecast") ** 2 / days_a_year)
    return forecasts.tally(cases, settings.risk.fall)
