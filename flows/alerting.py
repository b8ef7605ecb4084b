"""A run's alerts: found before it publishes, so that the file holds them, and sent afterwards."""

import datetime as dt
import sys
from contextlib import ExitStack, suppress

import duckdb

from regimes.core.errors import RegimesError, message_of
from regimes.tasks.home import Home
from regimes.tasks.home.journal import Run
from regimes.tasks.publish.alerts.digest import FRESH_DAYS, send_digest, start_ledger, store_alerts, stored_alerts
from regimes.tasks.queries.published import Published, read_published
from regimes.tasks.settings import Settings
from regimes.tasks.warehouse.database import Database


def find_alerts(db: Database, home: Home, settings: Settings, run: Run) -> list[str]:
    """Compares the finished working file with the published one. Returns what went wrong, which stops no run."""
    # Imported here because it brings the scans with it.
    from regimes.tasks.queries.alerts import alerts_between

    try:
        with ExitStack() as stack:
            old, new = None, Published(home, db, run.started_at)
            # There is nothing to compare a first run with, or one that replaces a damaged file.
            with suppress(RegimesError, duckdb.Error):
                old = stack.enter_context(read_published(home))
            # A run that died before it published may have left some.
            db.execute("DELETE FROM alerts WHERE run_id > $last", last=old.run.run_id if old else run.run_id)
            start_ledger(home, stored_alerts(db, new.date))
            if old is None or not 0 <= (new.date - old.date).days <= FRESH_DAYS:
                return []
            old.current_settings = new.current_settings = settings
            # What the user was last told is the measure, so that a late bar is not missed. But labels from
            # another method differ for no reason in the market.
            is_comparable = all(old.db.state(key) == db.state(key) for key in ("method", "layout"))
            found = alerts_between(old if is_comparable else new, old.date, new, new.date)
        store_alerts(db, run.run_id, found.alerts, new.date)
    except Exception as error:
        return [f"no alerts could be worked out: {message_of(error)}"]
    for finding in found.findings:
        run.notes.append(f"alerts: {finding}")
    return []


def send_alerts(home: Home, settings: Settings, day: dt.date, problems: list[str]) -> None:
    try:
        with read_published(home) as published:
            alerts = stored_alerts(published.db, day)
        problem = send_digest(home, settings.alerts, alerts, day, problems)
    except Exception as error:
        # A notifier's own message could quote its address.
        problem = f"the alerts were not sent ({type(error).__name__})"
    warn_if_undelivered(problem)


def warn_if_undelivered(problem: str | None) -> None:
    if problem:
        print(f"Warning: {problem}.", file=sys.stderr)
