"""Audits the published risk forecasts and market exposure against the bars that followed them."""

import polars as pl

from regimes.core.bars.histories import number_bars
from regimes.core.calendars import IS_WEEKEND
from regimes.core.evidence import forecasts
from regimes.core.evidence.accounts import exposure_record
from regimes.core.evidence.audit import RiskAudit
from regimes.tasks.queries.past_days import IN_BATCH, IS_SPLIT, batches, benchmark_closes, of_batch
from regimes.tasks.queries.published import Published
from regimes.tasks.warehouse.benchmark import missing_benchmark

_BARS = f"SELECT ticker, date, adj_close, {IS_SPLIT} FROM prices WHERE {IN_BATCH}"
_FORECASTS = f"""
    SELECT ticker, date, volatility_forecast, fall_odds, var_1d, var_21d, forecast_basis, is_liquid,
        earnings_effect, last_earnings_date, days_to_earnings
    FROM member_snapshots WHERE {IN_BATCH} AND is_trading
"""
_EXPOSURE = "SELECT date, adj_close, market_exposure FROM closes LEFT JOIN macro_snapshots USING (date) ORDER BY date"


def audit_risk(published: Published) -> RiskAudit:
    """The stored forecasts, odds, values at risk and exposure, each beside what followed."""
    db, cost_bp = published.db, published.current_settings.scorecard.cost_bp
    tickers = db.frame("SELECT ticker, bars FROM tickers ORDER BY ticker")
    parts, left_out = zip(*(_tally(published, batch) for batch in batches(tickers) or [tickers]), strict=True)
    tallies = pl.concat(parts)
    benchmark, index = published.settings.market.benchmark, db.frame(_EXPOSURE, closes=benchmark_closes(published))
    year = index.select(published.settings.regime.bars_a_year(IS_WEEKEND.mean())).item()
    return RiskAudit(
        forecasts.losses(tallies),
        forecasts.calibration(tallies),
        forecasts.breaches(tallies),
        forecasts.near_reports(tallies),
        exposure_record(index, cost_bp / 10_000, year),
        forecasts.fitted_until(tallies),
        published.settings.risk.fall,
        cost_bp,
        benchmark,
        sum(left_out),
        next(iter(missing_benchmark(db, benchmark)), None),
    )


def _tally(published: Published, batch: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """With how many cases a possible split left out."""
    db, settings = published.db, published.settings
    bars = db.frame(_BARS, **of_batch(batch)).sort("ticker", "date")
    bars = number_bars(bars, settings.bars.history_gap_days)
    days_a_year = settings.regime.bars_a_year(IS_WEEKEND.mean().over("ticker"))
    cases = forecasts.what_followed(bars).join(db.frame(_FORECASTS, **of_batch(batch)), ["ticker", "date"])
    cases = cases.with_columns(forecast=pl.col("volatility_forecast") ** 2 / days_a_year)
    return forecasts.tally(cases.remove("holds_split"), settings.risk.fall), int(cases["holds_split"].sum())
