"""Through the real Apprise, to servers on loopback."""

import datetime as dt
import email
import email.policy
import html
import logging
import re
from contextlib import contextmanager
from dataclasses import replace

import apprise
import pytest
from aiosmtpd.controller import Controller

from regimes.core.alerts import Alert, AlertKind
from regimes.tasks.home import Home
from regimes.tasks.publish.alerts import alert, undelivered_alert
from regimes.tasks.publish.alerts.channels import Channel
from regimes.tasks.publish.alerts.digest import send_digest
from regimes.tasks.settings.outputs import AlertSettings
from support.homes import configure, regimes
from support.operations import TOKEN, closed_port, files_holding, webhook

DAY = dt.date(2024, 3, 8)


@pytest.fixture
def home(tmp_path):
    (tmp_path / "work").mkdir()
    return Home(tmp_path)


@contextmanager
def mail_server():
    class Inbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    with closed_port() as port:
        pass
    controller = Controller(Inbox(), hostname="127.0.0.1", port=port, server_hostname="localhost")
    controller.start()
    try:
        yield f"mailto://127.0.0.1:{port}?from=regimes@example.com&to=me@example.com", controller.handler
    finally:
        controller.stop()


def as_apprise(receiver):
    return receiver.url.replace("http", "json", 1)


def entered(*tickers, day=DAY, nights=1):
    return [Alert(day, day - dt.timedelta(nights), AlertKind.ENTERS, "dips", ticker) for ticker in tickers]


def send(home, alerts, **addresses):
    return send_digest(home, AlertSettings(**addresses, retries=0), alerts, DAY, [])


def test_one_digest_reaches_mail_apprise_and_the_webhook_once(home):
    with mail_server() as (mail, inbox), webhook() as service, webhook() as hook:
        for _ in range(2):
            assert send(home, entered("AAA", "BRK-B"), urls=[mail, as_apprise(service)], webhook=hook.url) is None
    title, body = "regimes: 2 alerts for 2024-03-08", "2024-03-08, against 2024-03-07:\nEntered dips: AAA, BRK-B"
    assert [(letter["Subject"], letter["To"]) for letter in inbox] == [(title, "me@example.com")]
    assert "Entered dips: AAA, BRK-B" in inbox[0].get_body(["plain"]).get_content()
    assert [(sent["title"], sent["message"]) for sent in service.bodies] == [(title, body)]
    assert [(sent["text"], sent["content"]) for sent in hook.bodies] == [(f"{title}\n{body}",) * 2]


def test_only_the_address_that_failed_is_tried_again(home, caplog):
    caplog.set_level(logging.WARNING)
    with webhook() as good, webhook(500) as flaky:
        urls = [as_apprise(good), as_apprise(flaky)]
        problem = send(home, entered("AAA"), urls=urls)
        assert problem == undelivered_alert(home)
        assert "address 2 of alerts.urls (JSON) did not take it" in problem
        assert send(home, entered("AAA") + entered("BBB", day=DAY + dt.timedelta(1)), urls=urls) is None
    assert [re.findall("AAA|BBB", sent["message"]) for sent in good.bodies] == [["AAA"], ["BBB"]]
    assert [re.findall("AAA|BBB", sent["message"]) for sent in flaky.bodies] == [["AAA"], ["AAA", "BBB"]]
    assert undelivered_alert(home) is None
    assert TOKEN not in caplog.text + problem
    assert files_holding(TOKEN, home.root) == []


def test_a_mended_address_gets_what_waits_but_a_new_one_no_backlog(home):
    assert "not an address that Apprise can use" in send(home, entered("AAA"), urls=f"nonsense://{TOKEN}")
    with webhook() as mended, webhook() as new:
        send(home, entered("AAA"), urls=as_apprise(mended))
        send(home, entered("AAA"), urls=[as_apprise(mended), as_apprise(new)])
    assert (len(mended.bodies), len(new.bodies)) == (1, 0)


@pytest.mark.parametrize("has_arrived", [False, True])
@pytest.mark.parametrize("fatal", ["the webhook", "address 1 of alerts.urls"])
def test_a_death_while_sending_loses_nothing_and_repeats_only_that_message(home, monkeypatch, fatal, has_arrived):
    def send_or_die(channel, message, send=Channel.send):
        if has_arrived or channel.name != fatal:
            send(channel, message)
        if channel.name == fatal:
            raise SystemExit

    with webhook() as hook, webhook() as service:
        addresses = {"webhook": hook.url, "urls": as_apprise(service)}
        send(home, [], **addresses)
        with monkeypatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr(Channel, "send", send_or_die)
            send(home, entered("AAA"), **addresses)
        # A run by hand, without the variables that hold the addresses.
        send(home, entered("AAA"))
        for _ in range(2):
            assert send(home, entered("AAA"), **addresses) is None
    repeats = (has_arrived and fatal == "the webhook", has_arrived and fatal != "the webhook")
    assert (len(hook.bodies), len(service.bodies)) == (1 + repeats[0], 1 + repeats[1])


def test_the_same_news_under_a_later_date_is_not_sent_but_a_new_entry_is(home):
    with webhook() as hook:
        for alerts in (entered("AAA"), entered("AAA", day=DAY + dt.timedelta(3), nights=4)):
            send(home, alerts, webhook=hook.url)
        assert len(hook.bodies) == 1
        send(home, entered("AAA", day=DAY + dt.timedelta(4)), webhook=hook.url)
    assert len(hook.bodies) == 2


def test_names_carry_no_mention_or_markup(home):
    names = ("@everyone", "<!channel>", "<b>X</b>", "**X**", "__X__", "[X](https://x.example)", "`X`\n# X", "||X||")
    with webhook() as service, webhook() as hook:
        addresses = {"urls": as_apprise(service), "webhook": hook.url}
        send(home, entered(*names), **addresses)
        alert(home, AlertSettings(**addresses), "a run could not start", [" ".join(names)])
    texts = [*(sent["message"] for sent in service.bodies), *(sent["content"] for sent in hook.bodies)]
    for text in (*texts, hook.bodies[0]["text"]):
        assert "everyone" in text
        assert not re.search(r"[@<>*`|#\[]|__|://", text)
    assert not re.search("[@<>]", hook.bodies[1]["text"])


def test_a_flood_is_one_short_message(home):
    with webhook() as hook:
        send(home, entered(*(f"T{number}" for number in range(3000))), webhook=hook.url)
    assert [sent["content"][-18:] for sent in hook.bodies] == ["T24 and 2,975 more"]
    assert (len(hook.bodies[0]["alerts"]), hook.bodies[0]["alerts_left_out"]) == (200, 2800)


@pytest.mark.parametrize(
    "limits",
    [
        {"body_maxlen": 1024},
        {"body_maxlen": 140, "title_maxlen": 0},
        {"body_maxlen": 300, "title_maxlen": 0, "notify_format": apprise.NotifyFormat.HTML},
        {"body_maxlen": 200, "overflow_amalgamate_title": True},
        {"body_maxlen": 500, "body_max_line_count": 2},
    ],
)
def test_a_message_fits_its_service_with_the_most_important_first_and_the_rest_counted(home, monkeypatch, limits):
    fall = Alert(DAY, DAY - dt.timedelta(1), AlertKind.MOVE, None, "NYCB", None, "-0.2589", DAY, 3.55, "repaired", DAY)
    hits = [replace(each, screen=f"s{place % 9}") for place, each in enumerate(entered(*map("T{}".format, range(900))))]
    with webhook() as service:
        for name, value in limits.items():
            monkeypatch.setattr(type(apprise.Apprise.instantiate(as_apprise(service))), name, value)
        send(home, [*hits, fall], urls=as_apprise(service))
        alert(home, AlertSettings(urls=as_apprise(service)), "a run could not start", ["why " * 900])
    for sent in service.bodies:
        assert len(sent["message"] + sent["title"] * ("overflow_amalgamate_title" in limits)) <= limits["body_maxlen"]
    digest, failure = (html.unescape(sent["message"]).replace("\xa0", " ") for sent in service.bodies)
    assert "Moved: NYCB -25.9% to 3.55 (in doubt: repaired on 2024-03-08)" in digest
    assert len(re.findall(r"T\d", digest)) + sum(map(int, re.findall(r"(\d+) more", digest))) == 900
    assert "why why" in failure


def test_the_sample(home):
    assert regimes("alerts", "--test", "--home", home.root).code == 2
    with mail_server() as (mail, inbox), webhook(404) as hook:
        configure(home.root, f'[alerts]\nurls = "{mail}"\nwebhook = "{hook.url}"')
        result = regimes("alerts", "--test", "--home", home.root)
    assert (result.code, result.out) == (1, "Sent a sample to address 1 of alerts.urls.\n")
    assert "the webhook answered HTTP 404" in result.err
    assert [letter["Subject"] for letter in inbox] == ["regimes: a test"]
