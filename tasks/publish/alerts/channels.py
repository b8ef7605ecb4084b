"""Sends a message to an address, and records one that did not arrive.

An address is a secret, so no error or log quotes it.
"""

import hashlib
import html
import logging
import re
import sys
from bisect import bisect_left
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import SecretStr

from regimes.core.prose import printable
from regimes.tasks.home import Home
from regimes.tasks.settings.outputs import AlertSettings

# Discord's limit, the smallest among a webhook's usual receivers.
_LONGEST_WEBHOOK_TEXT = 2000
_LOOK_ALIKES = str.maketrans(
    "@#*~|<>[]`",
    "\N{FULLWIDTH COMMERCIAL AT}\N{FULLWIDTH NUMBER SIGN}\N{ASTERISK OPERATOR}\N{TILDE OPERATOR}\N{BROKEN BAR}"
    "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}()'",
)
# An underscore inside a word is plain everywhere.
_EMPHASIS_OR_CONTROL = re.compile(r"(?<![^\W_])_|_(?![^\W_])|[\x00-\x09\x0b-\x1f\x7f]")


class _RefusedError(Exception):
    """The address did not take the message."""


class _UnavailableError(_RefusedError):
    """It may take it later."""


@dataclass(frozen=True)
class Message:
    title: str
    size: int
    body: Callable[[int], str]
    """With that many of its `size` parts, the most important ones. It says what it leaves out."""
    about: Mapping[str, Any]
    """More fields for the webhook's JSON."""

    @classmethod
    def of_lines(cls, title: str, lines: list[str], about: Mapping[str, Any]) -> Self:
        text = "\n".join(lines)

        def start(length: int) -> str:
            if length >= len(text):
                return text
            rest = text[length:].count("\n")
            return f"{text[:length]}... {rest:,} more left out" if rest else f"{text[:length]}..."

        return cls(title, len(text), start, about)

    def fitted(self, room: int, as_sent: Callable[[str], str]) -> str:
        """The fullest body that takes no more than `room` characters once it is in the service's form."""

        def is_too_long(parts: int) -> bool:
            return len(as_sent(self.body(parts))) > room

        if not is_too_long(self.size):
            return self.body(self.size)
        # Every other part takes a character at least.
        return self.body(bisect_left(range(1, min(self.size, 2 * room)), True, key=is_too_long))


@dataclass(frozen=True)
class Channel:
    name: str
    """For people, as "the webhook"."""
    address: SecretStr
    try_once: Callable[[SecretStr, float, Message], None]
    settings: AlertSettings

    @property
    def key(self) -> str:
        """Stays the same while the address does, and is too short to give it away."""
        return hashlib.sha256(self.address.get_secret_value().encode()).hexdigest()[:6]

    def send(self, message: Message) -> str | None:
        """Returns why the message was not taken, if it was not."""
        from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

        retrying = Retrying(
            retry=retry_if_exception_type(_UnavailableError),
            stop=stop_after_attempt(1 + self.settings.retries),
            wait=wait_exponential(self.settings.backoff_seconds),
            reraise=True,
        )
        try:
            retrying(self.try_once, self.address, self.settings.timeout_seconds, message)
        except _RefusedError as error:
            return f"{self.name} {error}"
        return None


def channels(settings: AlertSettings) -> list[Channel]:
    found = [Channel("the webhook", settings.webhook, _post, settings)] if settings.webhook else []
    for number, url in enumerate(settings.urls, 1):
        found.append(Channel(f"address {number} of alerts.urls", url, _notify, settings))
    return list({channel.key: channel for channel in found}.values())


def note_undelivered(home: Home, what: Literal["alert", "digest"], problem: str | None) -> str | None:
    """Warns of the problem, and keeps it for `status` in place of the last one."""
    path = home.work / f"undelivered-{what}.txt"
    with suppress(OSError):
        if problem:
            path.write_text(problem, "utf-8")
        else:
            path.unlink()
    if problem:
        print(f"Warning: {printable(problem)}.", file=sys.stderr)
    return problem


def undelivered(home: Home, what: Literal["alert", "digest"]) -> str | None:
    with suppress(FileNotFoundError):
        return (home.work / f"undelivered-{what}.txt").read_text("utf-8")
    return None


def harmless(text: str) -> str:
    """Reads the same, but is no mention, link or markup in any chat."""
    return _EMPHASIS_OR_CONTROL.sub(" ", text.translate(_LOOK_ALIKES)).replace("://", ": //")


def _post(webhook: SecretStr, timeout_seconds: float, message: Message) -> None:
    # curl bounds the whole exchange and not each read, and it logs no address.
    from curl_cffi import CurlError, requests

    def for_slack(text: str) -> str:
        """Slack reads <...> as a link or a mention, and Mattermost a bare @all."""
        return html.escape(text, quote=False).replace("@", harmless("@"))

    def fitted(as_sent: Callable[[str], str]) -> str:
        title = as_sent(f"{_shortened(message.title, _LONGEST_WEBHOOK_TEXT // 5)}\n")
        return title + as_sent(message.fitted(_LONGEST_WEBHOOK_TEXT - len(title), as_sent))

    body = {"text": fitted(for_slack), "content": fitted(harmless), "allowed_mentions": {"parse": []}, **message.about}
    try:
        reply = requests.post(webhook.get_secret_value(), json=body, timeout=timeout_seconds, allow_redirects=False)
    except CurlError as error:
        raise _UnavailableError(f"gave no reply ({type(error).__name__})") from None
    if (status := reply.status_code) >= 300:
        raise (_UnavailableError if status == 429 or status >= 500 else _RefusedError)(f"answered HTTP {status}")


def _notify(url: SecretStr, timeout_seconds: float, message: Message) -> None:
    import apprise
    from apprise.conversion import convert_between

    # Its warnings can quote an address.
    logging.getLogger("apprise").propagate = False
    asset = apprise.AppriseAsset(app_id="regimes", app_desc="regimes", image_url_mask="", image_url_logo="")
    if (service := apprise.Apprise.instantiate(url.get_secret_value(), asset=asset)) is None:
        raise _RefusedError("is not an address that Apprise can use")
    service.socket_connect_timeout = service.socket_read_timeout = timeout_seconds
    plain = apprise.NotifyFormat.TEXT

    def as_given(text: str) -> str:
        # Apprise drops the lines past a service's count.
        return harmless(text).replace("\n", "; " if service.body_max_line_count else "\n")

    def as_sent(text: str) -> str:
        return str(convert_between(plain, service.resolve_format(plain), as_given(text)))  # type: ignore[no-untyped-call]

    room = service.body_maxlen
    title = _shortened(harmless(message.title), min(service.title_maxlen or room, room // 2))
    if not service.title_maxlen or service.overflow_amalgamate_title:
        # The title shares the body's room, with a line break or with Apprise's markup.
        is_bare = not service.title_maxlen and service.resolve_format(plain) == plain
        room -= len(as_sent(title)) + (2 if is_bare else 16)
    if not apprise.Apprise(service, asset=asset).notify(
        as_given(message.fitted(room, as_sent)), title, body_format=plain
    ):
        raise _UnavailableError(f"({service.service_name}) did not take it")


def _shortened(title: str, most: int) -> str:
    """A title ends with what happened."""
    return title if len(title) <= most else f"...{title[3 - most :]}"
