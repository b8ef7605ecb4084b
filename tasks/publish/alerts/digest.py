"""Sends the stored alerts, each at least once to each address.

What was sent is kept outside DuckDB, so that neither an undo nor a restore forgets it.
"""

import datetime as dt
import json
from collections import Counter
from copy import deepcopy
from dataclasses import asdict, replace
from typing import Any

import polars as pl
from pydantic import BaseModel, ValidationError

from regimes.core.alerts import Alert, AlertKind, by_importance, digest_lines
from regimes.core.findings import Finding
from regimes.core.prose import many
from regimes.tasks.home import Home
from regimes.tasks.home.atomic import replacing
from regimes.tasks.publish.alerts.channels import Message, channels, harmless, note_undelivered, undelivered
from regimes.tasks.settings.outputs import AlertSettings
from regimes.tasks.warehouse.database import Database

_RETRIED_DAYS = 60
_REMEMBERED_DAYS = 90
_NAMES_PER_SCREEN = 25
_MOST_ROWS = 200
_LEDGER, _EVERYWHERE = "alerts-sent.json", "all"
_SCHEMA = pl.Schema(
    {"date": pl.Date, "since": pl.Date}
    | dict.fromkeys(("kind", "screen", "ticker", "old_value", "new_value"), pl.String)
    | {"price_date": pl.Date, "close": pl.Float64, "doubt": pl.String, "doubt_date": pl.Date}
    | {"missing_vote_share": pl.Float64, "figures": pl.String, "warning": pl.String}
)


class _Ledger(BaseModel):
    sent: dict[str, dict[str, list[dt.date]]] = {}
    """By channel and `Alert.gist`, the dates of the alerts that told it."""

    def unsent(self, alerts: list[Alert], channel: str) -> list[Alert]:
        """After an undo, the same news can come again under a later date. A bar moves only once."""
        told = self.sent.get(channel, {})
        return [
            alert
            for alert in alerts
            for is_of_a_bar in [alert.kind in (AlertKind.MOVE, AlertKind.STOP)]
            if not any(is_of_a_bar or day == alert.date or day > alert.since for day in told.get(alert.gist, ()))
        ]

    def mark(self, alerts: list[Alert], channel: str) -> None:
        for alert in alerts:
            self.sent.setdefault(channel, {}).setdefault(alert.gist, []).append(alert.date)

    def forget_before(self, oldest: dt.date) -> None:
        self.sent = {
            channel: {gist: kept for gist, days in told.items() if (kept := [day for day in days if day >= oldest])}
            for channel, told in self.sent.items()
        }


def alert_rows(alerts: list[Alert]) -> pl.DataFrame:
    return pl.DataFrame([asdict(alert) for alert in alerts], _SCHEMA)


def alert_records(alerts: list[Alert]) -> list[dict[str, Any]]:
    """For JSON, with the figures as an object."""
    rows = alert_rows(alerts).cast({pl.Date: pl.String}).to_dicts()
    return [row | {"figures": alert.named_figures} for row, alert in zip(rows, alerts, strict=True)]


def stored_alerts(db: Database, day: dt.date) -> list[Alert]:
    """Those that are still worth sending on `day`."""
    rows = db.frame(
        "SELECT * EXCLUDE (run_id) FROM alerts WHERE date >= $oldest", oldest=day - dt.timedelta(_RETRIED_DAYS)
    )
    return [Alert(date, since, AlertKind(kind), *rest) for date, since, kind, *rest in rows.rows()]


def store_alerts(db: Database, run_id: int, alerts: list[Alert], day: dt.date) -> None:
    """Corrected data can bring back what an earlier run for the same day found."""
    known = {(alert.date, alert.gist) for alert in stored_alerts(db, day)}
    new = [alert for alert in alerts if (alert.date, alert.gist) not in known]
    db.insert("alerts", alert_rows(new).with_columns(run_id=run_id))


def start_ledger(home: Home, earlier: list[Alert]) -> None:
    """Where the record is lost, as in a home copied without its work folder, earlier alerts count as sent."""
    if not _read(home):
        ledger = _Ledger()
        ledger.mark(earlier, _EVERYWHERE)
        _write(home, ledger)


def unsent(home: Home, alerts: list[Alert]) -> list[Alert]:
    return ledger.unsent(alerts, _EVERYWHERE) if (ledger := _read(home)) else []


def digest_problem(home: Home) -> str | None:
    """What went wrong with the last run's alerts."""
    return undelivered(home, "digest")


def _digest(home: Home, alerts: list[Alert]) -> Message:
    day = max(alert.date for alert in alerts)
    title = f"regimes: {many(len(alerts), 'alert')} for {day}"
    plain = list(map(_plain, alerts))
    hits = Counter((each.date, each.heading) for each in alerts if each.kind in (AlertKind.ENTERS, AlertKind.LEAVES))
    named = len(alerts) - sum(max(count - _NAMES_PER_SCREEN, 0) for count in hits.values())
    rows = alert_records(by_importance(alerts)[:_MOST_ROWS])
    about = {"home": str(home.root), "status": "alerts", "alerts": rows, "alerts_left_out": len(alerts) - len(rows)}

    def body(parts: int) -> str:
        # No ticker gives up its place for another's figures.
        most = min(parts, named)
        lines = digest_lines(plain, most, explained=parts - most)
        # A text message has room for one alert only if the title stands for its date.
        is_tight = most == 1 < len(alerts) and lines[0].startswith(str(day))
        return "\n".join(lines[1:] if is_tight else lines)

    return Message(title, 2 * named, body, about)


def send_digest(
    home: Home, settings: AlertSettings, alerts: list[Alert], day: dt.date, problems: list[Finding]
) -> str | None:
    """Call it with the home's lock held. Returns what went wrong, starting with the `problems` in finding them."""
    ledger, failed = _read(home) or _Ledger(), []
    ledger.forget_before(day - dt.timedelta(_REMEMBERED_DAYS))
    for channel in channels(settings):
        # A new address gets no backlog. A known one gets all that it has missed, even through a run that lacked it.
        ledger.sent.setdefault(channel.key, deepcopy(ledger.sent.get(_EVERYWHERE, {})))
        if not (due := ledger.unsent(alerts, channel.key)):
            continue
        if failure := channel.send(_digest(home, due)):
            failed.append(f"the alerts were not delivered, and the next run tries again: {failure}")
            continue
        # Marked afterwards: a kill in between repeats the message, which is better than losing it.
        ledger.mark(due, channel.key)
        _write(home, ledger)
    if not failed:
        ledger.mark(ledger.unsent(alerts, _EVERYWHERE), _EVERYWHERE)
    _write(home, ledger)
    return note_undelivered(home, "digest", "; ".join([*map(str, problems), *failed]) or None)


def _plain(alert: Alert) -> Alert:
    """Without markup in what a user or a file has named."""
    figures = {_one_line(name): _one_line(x) if isinstance(x, str) else x for name, x in alert.named_figures.items()}
    ticker, screen, warning = map(_one_line, (alert.ticker, alert.screen, alert.warning))
    return replace(alert, ticker=ticker, screen=screen, warning=warning, figures=json.dumps(figures))


def _one_line(name: str | None) -> str | None:
    return name and " ".join(harmless(name).split())


def _read(home: Home) -> _Ledger | None:
    try:
        return _Ledger.model_validate_json((home.work / _LEDGER).read_bytes())
    except (OSError, ValidationError):
        return None


def _write(home: Home, ledger: _Ledger) -> None:
    with replacing(home.work / _LEDGER) as draft:
        draft.write_text(ledger.model_dump_json(), "utf-8")
