"""A run's alerts: found before it publishes, so that the file holds them, and sent afterwards."""

import datetime as dt
from contextlib import ExitStack, suppress
from dataclasses import replace

import duckdb

from regimes.core.alerts import BACKFILL_DAYS, STOP_KINDS, AlertKind
from regimes.core.errors import RegimesError, message_of
from regimes.core.findings import Finding, Kind
from regimes.tasks.home import Home
from regimes.tasks.home.journal import Run
from regimes.tasks.home.outcome import noted
from regimes.tasks.publish.alerts import alert
from regimes.tasks.publish.alerts.channels import note_undelivered
from regimes.tasks.publish.alerts.digest import send_digest, start_ledger, store_alerts, stored_alerts
from regimes.tasks.queries.published import Published, read_published
from regimes.tasks.settings import Settings
from regimes.tasks.warehouse.database import Database

# A backfill tells only what happened to the prices of the user's own tickers.
_AFTER_A_BACKFILL = (*STOP_KINDS, AlertKind.MOVE, AlertKind.DOUBT, AlertKind.EARNINGS)


def find_alerts(db: Database, home: Home, settings: Settings, run: Run) -> list[Finding]:
    """Compares the finished draft with the published one. Returns what went wrong, which stops no run."""
    # Imported here because it brings the scans with it.
    from regimes.tasks.queries.alerts import alerts_between, first_alerts

    try:
        with ExitStack() as stack:
            old, new = None, Published(home, db, run.started_at)
            # There is nothing to compare a first run with, or one that replaces a damaged file.
            with suppress(RegimesError, duckdb.Error):
                old = stack.enter_context(read_published(home))
            # A run that died before it published may have left some.
            db.execute("DELETE FROM alerts WHERE run_id > $last", last=old.run.run_id if old else run.run_id)
            start_ledger(home, stored_alerts(db, new.date))
            if old and new.date < old.date:
                return []
            new.current_settings = (old or new).current_settings = settings
            found = alerts_between(old, old.date, new, new.date) if old else first_alerts(new, new.date)
        is_backfill = old and (new.date - old.date).days > BACKFILL_DAYS
        alerts = [each for each in found.alerts if not is_backfill or each.kind in _AFTER_A_BACKFILL]
        store_alerts(db, run.run_id, alerts, new.date)
    except Exception as error:
        return [Finding(Kind.UNDELIVERED_ALERT, text=f"no alerts could be worked out: {message_of(error)}")]
    broken = [finding for finding in found.findings if finding.kind is Kind.BROKEN_RULE]
    run.add(noted(*(replace(each, text=f"alerts: {each}") for each in found.findings if each not in broken)))
    said = f"some alerts could not be worked out: {'; '.join(map(str, broken))}"
    return [Finding(Kind.UNDELIVERED_ALERT, text=said)] if broken else []


def send_alerts(home: Home, settings: Settings, day: dt.date, problems: list[Finding]) -> None:
    try:
        with read_published(home) as published:
            alerts = stored_alerts(published.db, day)
        send_digest(home, settings.alerts, alerts, day, problems)
        # Silence would pass for a quiet night.
        if problems:
            alert(home, settings.alerts, "alerts are missing", list(map(str, problems)), status="alerts_failed")
    except Exception as error:
        # A notifier's own message could quote its address.
        note_undelivered(home, "digest", f"the alerts were not sent ({type(error).__name__})")
