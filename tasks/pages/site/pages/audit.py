"""The part of Evidence that sets the risk forecast and the exposure rule against what followed."""

from typing import Any

import polars as pl

from regimes.core.evidence.audit import RiskAudit
from regimes.tasks.pages.site.tables import Form, Heading
from regimes.tasks.pages.site.visit import Visit

_LOSS = "Mean QLIKE loss of {}. Lower is better."
_HEADINGS = {
    "years": Heading("Years", "Before, during or after the fit."),
    "year": Heading("Year", "The year of the forecast."),
    "is_fitted": Heading("Fitted", "Whether the model was fitted on these years, which are then no test.", Form.FLAG),
    "tickers": Heading("Tickers", "Their kind. Young ones have under a year of bars."),
    "cases": Heading("Cases", "One ticker on one day is a case.", Form.COUNT),
    "forecast_loss": Heading("Forecast", _LOSS.format("the forecast"), Form.NUMBER),
    "trailing_loss": Heading("Trailing", _LOSS.format("trailing volatility"), Form.NUMBER),
    "ewma_loss": Heading("EWMA", _LOSS.format("an exponentially weighted average"), Form.NUMBER),
    "odds_from": Heading("Odds from", "The low end of this band of odds.", Form.PERCENT),
    "odds_to": Heading("To", "Its high end.", Form.PERCENT),
    "mean_odds": Heading("Said", "The mean odds of a fall that were given.", Form.PERCENT),
    "came_true": Heading("Came true", "How often the fall came.", Form.PERCENT),
    "var_1d_exceeded": Heading("1 day", "How often the 1-day value at risk was exceeded.", Form.PERCENT),
    "var_21d_exceeded": Heading("21 days", "How often the 21-day value at risk was exceeded.", Form.PERCENT),
    "rule": Heading("Rule", "How much of SPY is held."),
    "return_a_year": Heading("A year", "Compound return in a year, after costs.", Form.CHANGE),
    "sharpe": Heading("Sharpe", "Mean return over volatility, with cash earning nothing.", Form.NUMBER),
    "worst_drawdown": Heading("Drawdown", "The deepest fall from a high.", Form.PERCENT),
    "mean_held": Heading("Held", "The mean share of the usual position.", Form.PERCENT),
}


def audit_tables(visit: Visit, audit: RiskAudit) -> dict[str, dict[str, Any]]:
    """By title. The latest years come first, since only they test the model."""
    rule = pl.col("rule").str.replace_all("_", " ")
    tables = {
        "The forecast beside simpler ones": audit.losses.sort("years", descending=True, maintain_order=True),
        f"Exposure, trading SPY at {audit.cost_bp:g} bp": audit.exposure.with_columns(rule),
        f"The odds of a {audit.fall:.0%} fall": audit.calibration.sort("years", descending=True, maintain_order=True),
        "Value at risk exceeded (the aim is 5%)": audit.breaches.reverse().cast({"year": pl.String}),
    }
    return {
        name: visit.table(rows.select(column for column in rows.columns if column in _HEADINGS), **_HEADINGS)
        for name, rows in tables.items()
        if len(rows)
    }
