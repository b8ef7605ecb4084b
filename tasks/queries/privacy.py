"""Keeps the holdings out of what is shared: the report, the API and an assistant."""

import re
from dataclasses import replace

from regimes.core.findings import Kind
from regimes.tasks.home.journal import Run
from regimes.tasks.queries.health import Health
from regimes.tasks.queries.published import Published
from regimes.tasks.settings import Settings
from regimes.tasks.settings.screens import Screen

_PRIVATE_TABLES = ("portfolio_snapshots", "portfolio_totals", "alerts")
_WITHHELD = "see `regimes status`"


def hide_holdings(published: Published) -> None:
    """From every question and every saved screen at once. Alerts and the run's notes can name a holding too."""
    for table in _PRIVATE_TABLES:
        # For this connection alone, a temporary table hides the stored one of its name.
        published.db.execute(f"CREATE TEMP TABLE {table} AS FROM {table} LIMIT 0")
    run = _discreet(published.run)
    failures = {name: cause for name, cause in run.failures.items() if name != "portfolio"}
    published.run = run.model_copy(update={"failures": failures})
    usual = Settings()
    published.current_settings = published.current_settings.model_copy(
        update={"portfolio": usual.portfolio, "alerts": usual.alerts}
    )


def reads_holdings(screen: Screen) -> bool:
    """With them hidden, such a screen would give a wrong answer and no error."""
    texts = " ".join([screen.where, screen.sort, screen.side_sql, *screen.columns])
    return any(word in _PRIVATE_TABLES for word in re.findall(r"\w+", texts.lower()))


def without_holdings(health: Health) -> Health:
    """Every problem stays, so that the judgement is the same, but none says more than that it is there."""
    problems = [
        replace(each, text=f"an alert was not delivered: {_WITHHELD}") if each.kind is Kind.UNDELIVERED_ALERT else each
        for each in health.problems
    ]
    return Health(health.published and _discreet(health.published), list(map(_discreet, health.runs)), problems)


def _discreet(run: Run) -> Run:
    return run.model_copy(
        update={
            "findings": [each for each in run.findings if each.kind is Kind.NO_BENCHMARK],
            "failures": {name: _WITHHELD if name == "portfolio" else cause for name, cause in run.failures.items()},
            # A rate that no member needs is of a currency in the book. Read back, a finding has only its words.
            "rate_warnings": [each for each in run.rate_warnings if "the book needs" not in each.message],
        }
    )
