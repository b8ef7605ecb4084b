import datetime as dt
import json

import pytest

from regimes.core.simulation import random_walks
from regimes.tasks.home import Home
from regimes.tasks.home.journal import Run, Status, exclusive
from regimes.tasks.publish.alerts import alert_about_run, undelivered_alert
from regimes.tasks.settings.outputs import AlertSettings
from support.homes import configure, query, regimes, run, tables
from support.operations import STALL, TOKEN, closed_port, files_holding, live_market, webhook
from support.providers import FRED, KEY, Reply

DAY = dt.date(2024, 3, 8)


@pytest.fixture
def home(tmp_path):
    (tmp_path / "work").mkdir()
    return Home(tmp_path)


def alert(home, url, status=Status.FAILED, **fields):
    ended = Run(run_id=7, started_at=dt.datetime(2024, 3, 8, tzinfo=dt.UTC), as_of=DAY, status=status, **fields)
    return alert_about_run(home, AlertSettings(webhook=url, backoff_seconds=0, timeout_seconds=1), ended)


@pytest.mark.parametrize(
    ("status", "fields", "says"),
    [
        (Status.FAILED, {"message": "the disk is full"}, "ended as failed\nthe disk is full"),
        (Status.BLOCKED, {"message": "only 1 of 9"}, "ended as blocked\nonly 1 of 9"),
        (Status.PARTIAL, {"failures": {"AAA": "no reply"}}, "ended as partial\nFailed: AAA: no reply."),
        (Status.PUBLISHED, {"overdue_inputs": ["PCEPI"]}, "ended as published\nOverdue inputs: PCEPI."),
        (Status.PUBLISHED, {"stale_inputs": ["PCEPI"]}, None),
        (Status.INTERRUPTED, {}, None),
        (Status.PUBLISHED, {"overdue_inputs": ["PCEPI"], "is_simulated": True}, None),
    ],
)
def test_which_runs_alert(home, status, fields, says):
    with webhook() as receiver:
        assert alert(home, receiver.url, status, **fields) is None
    expected = [(f"regimes in {home.root}: run 7 for 2024-03-08 {says}", status, 7, "2024-03-08")] if says else []
    assert [(body["text"], body["status"], body["run_id"], body["as_of"]) for body in receiver.bodies] == expected


def test_a_providers_text_cannot_mention_a_channel_or_overflow_the_message(home):
    with webhook() as receiver:
        alert(home, receiver.url, message="<!channel> " + "x" * 5000)
    assert "&lt;!channel&gt;" in receiver.bodies[0]["text"]
    assert len(receiver.bodies[0]["text"]) == 2000


@pytest.mark.parametrize(
    ("replies", "tries", "failure"),
    [
        ((500, 429), 3, None),
        ((STALL,), 2, None),
        ((503, 503, 503), 3, "answered HTTP 503"),
        ((404,), 1, "answered HTTP 404"),
        ((302,), 1, "answered HTTP 302"),
    ],
)
def test_only_what_waiting_may_cure_is_retried(home, replies, tries, failure):
    with webhook(*replies) as receiver:
        outcome = alert(home, receiver.url)
    assert len(receiver.bodies) == tries
    assert outcome == undelivered_alert(home) == (failure and f"the alert was not delivered: the webhook {failure}")


def test_an_undelivered_alert_names_no_address_and_is_forgotten_after_a_good_run(home):
    with closed_port() as port:
        url = f"http://127.0.0.1:{port}/{TOKEN}"
        assert alert(home, url) == "the alert was not delivered: the webhook gave no reply (ConnectionError)"
        alert(home, url, Status.PUBLISHED)
    assert undelivered_alert(home) is None


def test_a_failing_webhook_changes_no_outcome_and_no_secret_gets_out(tmp_path, monkeypatch):
    with live_market(DAY) as providers, webhook(410) as receiver:
        for name, value in (providers.env | {"FRED_API_KEY": KEY}).items():
            monkeypatch.setenv(name, value)
        configure(tmp_path, f'[alerts]\nwebhook = "{receiver.url}"\n')
        providers.fail(FRED, Reply(400, f'<error code="400" message="Cannot parse api_key={KEY}" />'))
        result = regimes("run", "--direct", "--home", tmp_path, "--tickers", "AAA", "--as-of", DAY)
    status = regimes("status", "--home", tmp_path, "--format", "json")
    assert result.code == 3
    assert "the webhook answered HTTP 410" in result.err
    assert "the webhook answered HTTP 410" in status.out
    assert "Cannot parse" in receiver.bodies[0]["text"]
    stored = [rows.to_dicts() for rows in tables(tmp_path, *query(tmp_path, "SHOW TABLES")["name"])]
    for secret in (KEY, TOKEN):
        assert secret not in f"{result} {status} {json.dumps(receiver.bodies)} {stored}"
        assert files_holding(secret, tmp_path) == []


@pytest.mark.parametrize("where", ["file", "variable"])
def test_refused_settings_alert_if_the_webhook_can_be_read(tmp_path, monkeypatch, where):
    with webhook() as receiver:
        if where == "file":
            configure(tmp_path, f'[alerts]\nwebhook = "{receiver.url}"\nretrys = 1\n')
        else:
            configure(tmp_path, "[alerts\n")
            monkeypatch.setenv("REGIMES_ALERTS__WEBHOOK", receiver.url)
        result = regimes("run", "--direct", "--offline", "--home", tmp_path)
    assert result.code == 2
    assert f"a run could not start\n{tmp_path / 'regimes.toml'}" in receiver.bodies[0]["text"]
    assert TOKEN not in result.err + json.dumps(receiver.bodies)


def test_a_bad_address_is_refused_without_being_quoted(tmp_path):
    configure(tmp_path, f'[alerts]\nwebhook = "{TOKEN}"\n')
    result = regimes("run", "--direct", "--offline", "--home", tmp_path)
    assert result.code == 2
    assert "alerts.webhook: must be an http or https address" in result.err
    assert TOKEN not in result.err


def test_a_blocked_run_alerts_and_a_second_run_does_not(tmp_path):
    home = tmp_path / "home"
    with webhook() as receiver:
        configure(home, f'[alerts]\nwebhook = "{receiver.url}"\n')
        with pytest.raises(Exception, match="no ticker has a recent bar"):
            run(home, random_walks(1, 70, 1), as_of=DAY)
        with exclusive(Home(home)):
            assert "another run" in regimes("run", "--direct", "--offline", "--home", home).err
    assert [body["status"] for body in receiver.bodies] == ["blocked"]
