"""Sends the stored alerts, each once to each address.

What was sent is kept outside DuckDB, so that neither an undo nor a restore forgets it.
"""

import datetime as dt
from dataclasses import asdict, replace
from pathlib import Path

import polars as pl
from pydantic import BaseModel, ValidationError

from regimes.core.alerts import Alert, AlertKind, digest_lines
from regimes.tasks.home import Home
from regimes.tasks.home.atomic import replacing
from regimes.tasks.publish.alerts.channels import LONGEST_TEXT, Message, RefusedError, channels, harmless
from regimes.tasks.settings.alerts import AlertSettings
from regimes.tasks.warehouse.database import Database

FRESH_DAYS = 14
"""An alert older than this is no longer sent, and a run that adds more than this many days is a backfill."""
_REMEMBERED_DAYS = 90
_MOST_NAMES = (25, 12, 6, 3, 1)
_EVERYWHERE = "all"
_SCHEMA = {"date": pl.Date, "since": pl.Date} | dict.fromkeys(
    ("kind", "screen", "ticker", "old_value", "new_value"), pl.String
)


class _Ledger(BaseModel):
    sent: dict[str, dict[str, list[dt.date]]] = {}
    """By channel and `Alert.news`, the dates of the alerts that told it."""
    sending: str | None = None
    """The channel that a message is on its way to."""
    problem: str | None = None
    is_started: bool = False

    def unsent(self, alerts: list[Alert], channel: str) -> list[Alert]:
        """After an undo, the same news can come again under a later date."""
        told = self.sent.get(channel, {})
        return [
            alert
            for alert in alerts
            if not any(day == alert.date or day > alert.since for day in told.get(alert.news, ()))
        ]

    def mark(self, alerts: list[Alert], channel: str) -> None:
        for alert in alerts:
            self.sent.setdefault(channel, {}).setdefault(alert.news, []).append(alert.date)

    def forget_before(self, oldest: dt.date) -> None:
        self.sent = {
            channel: {news: kept for news, days in told.items() if (kept := [day for day in days if day >= oldest])}
            for channel, told in self.sent.items()
        }


def as_frame(alerts: list[Alert]) -> pl.DataFrame:
    return pl.DataFrame([asdict(alert) for alert in alerts], _SCHEMA)


def stored_alerts(db: Database, day: dt.date) -> list[Alert]:
    """Those still fresh on `day`."""
    if not db.has_table("alerts"):
        return []
    rows = db.frame(
        "SELECT * EXCLUDE (run_id) FROM alerts WHERE date >= $oldest", oldest=day - dt.timedelta(FRESH_DAYS)
    )
    return [Alert(date, since, AlertKind(kind), *rest) for date, since, kind, *rest in rows.rows()]


def store_alerts(db: Database, run_id: int, alerts: list[Alert], day: dt.date) -> None:
    """Corrected data can bring back what an earlier run for the same day found."""
    known = {(alert.date, alert.news) for alert in stored_alerts(db, day)}
    new = [alert for alert in alerts if (alert.date, alert.news) not in known]
    db.insert("alerts", as_frame(new).with_columns(run_id=run_id))


def start_ledger(home: Home, earlier: list[Alert]) -> None:
    """Where the record is lost, as in a home copied without its work folder, earlier alerts count as sent."""
    if not (ledger := _read(home)).is_started:
        ledger.is_started = True
        ledger.mark(earlier, _EVERYWHERE)
        _write(home, ledger)


def unsent(home: Home, alerts: list[Alert]) -> list[Alert]:
    ledger = _read(home)
    return ledger.unsent(alerts, _EVERYWHERE) if ledger.is_started else []


def digest_problem(home: Home) -> str | None:
    """What went wrong with the last run's alerts."""
    return _read(home).problem


def digest(home: Home, alerts: list[Alert]) -> Message:
    """As many tickers are named as fit in one chat message."""
    title = f"regimes: {len(alerts):,} alert{'s' * (len(alerts) != 1)} for {max(alert.date for alert in alerts)}"
    plain = [replace(alert, ticker=_one_line(alert.ticker), screen=_one_line(alert.screen)) for alert in alerts]
    for most in _MOST_NAMES:
        lines = digest_lines(plain, most)
        if len("\n".join([title, *lines])) < LONGEST_TEXT - 20:
            break
    rows = as_frame(alerts).cast(pl.String).to_dicts()
    return Message(title, lines, {"home": str(home.root), "status": "alerts", "alerts": rows})


def send_digest(
    home: Home, settings: AlertSettings, alerts: list[Alert], day: dt.date, problems: list[str]
) -> str | None:
    """Call it with the home's lock held. Returns what went wrong, starting with the `problems` in finding them."""
    ledger, problems = _read(home), list(problems)
    if ledger.sending:
        problems.append(f"a run was stopped while sending to {ledger.sending}: `regimes alerts` shows what it held")
    ledger.sending, failed = None, []
    ledger.forget_before(day - dt.timedelta(_REMEMBERED_DAYS))
    waiting = ledger.unsent(alerts, _EVERYWHERE)
    for channel in channels(settings) if waiting else ():
        if not (due := ledger.unsent(waiting, channel.key)):
            continue
        # Marked first, since after a kill nothing can tell whether the message arrived.
        marked = ledger.model_copy(update={"sending": channel.name}, deep=True)
        marked.mark(due, channel.key)
        _write(home, marked)
        try:
            channel.send(digest(home, due))
            ledger.mark(due, channel.key)
        except RefusedError as error:
            failed.append(f"the alerts were not delivered, and the next run tries again: {error}")
        _write(home, ledger)
    if not failed:
        ledger.mark(waiting, _EVERYWHERE)
    ledger.problem = "; ".join([*problems, *failed]) or None
    _write(home, ledger)
    return ledger.problem


def _one_line(name: str | None) -> str | None:
    return name and " ".join(harmless(name).split())


def _read(home: Home) -> _Ledger:
    try:
        return _Ledger.model_validate_json(_path(home).read_bytes())
    except (OSError, ValidationError):
        return _Ledger()


def _write(home: Home, ledger: _Ledger) -> None:
    with replacing(_path(home)) as draft:
        draft.write_text(ledger.model_dump_json(), "utf-8")


def _path(home: Home) -> Path:
    return home.work / "alerts-sent.json"
