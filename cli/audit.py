"""Prints the scorecard's audit of risk."""

from typing import Any

import polars as pl

from regimes.cli.figures import money, percent, styled
from regimes.cli.options import Format
from regimes.cli.output import err, out, print_json, print_rows
from regimes.core.evidence.audit import RiskAudit

_SHARES = (
    "odds_from", "odds_to", "mean_odds", "came_true", "var_1d_exceeded", "var_21d_exceeded", "return_a_year",
    "worst_drawdown", "mean_held",
)  # fmt: skip
_STYLES = {"cases": money, "sharpe": "{:.2f}".format, "trades_a_year": money, **dict.fromkeys(_SHARES, percent)}


def as_json(audit: RiskAudit) -> dict[str, Any]:
    tables = {name: table.to_dicts() for name, table in audit.tables().items()}
    return vars(audit) | tables | {"conclusions": audit.sentences()}


def print_audit(audit: RiskAudit, form: Format) -> None:
    if form is Format.JSON:
        print_json(as_json(audit))
        return
    if form is Format.CSV:
        parts = (table.select(pl.lit(name).alias("audit"), pl.all()) for name, table in audit.tables().items())
        print_rows(pl.concat(parts, how="diagonal"), form)
    else:
        _print_tables(audit)
    for sentence in audit.sentences():
        (err if form is Format.CSV else out).print(sentence, style="bold")


def _print_tables(audit: RiskAudit) -> None:
    titles = {
        "losses": "The volatility forecast's loss (QLIKE; smaller is better)",
        "calibration": f"The odds of a {100 * audit.fall:g}% fall, and how often it came",
        "breaches": "How often each value at risk was exceeded (the aim is 5%)",
        "exposure": f"SPY, traded at the next close for {audit.cost_bp:g} bp, with cash earning nothing",
    }
    for name, table in audit.tables().items():
        if "is_fitted" in table.columns:
            table = table.with_columns(note=pl.when("is_fitted").then(pl.lit("fitted")))
        if len(table):
            out.print(f"\n{titles[name]}", style="bold")
            print_rows(styled(table.drop("is_fitted", "brier", strict=False), _STYLES), Format.TABLE, decimals=3)
    out.print("\nfitted: the coefficients were fitted on these years, so they are no test.\n")
