"""Sends one message to one address. An address is a secret, so no error or log quotes it."""

import hashlib
import html
import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pydantic import SecretStr

from regimes.core.errors import RegimesError
from regimes.tasks.settings.alerts import AlertSettings

# Discord's limit, the smallest among the usual receivers.
LONGEST_TEXT = 2000
_LOOK_ALIKES = str.maketrans(
    {
        "@": "\N{FULLWIDTH COMMERCIAL AT}",
        "#": "\N{FULLWIDTH NUMBER SIGN}",
        "*": "\N{ASTERISK OPERATOR}",
        "~": "\N{TILDE OPERATOR}",
        "|": "\N{BROKEN BAR}",
        **dict(
            zip(
                "<>",
                "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}",
                strict=True,
            )
        ),
        **dict(zip("[]`", "()'", strict=True)),
    }
)
# An underscore inside a word is plain everywhere.
_EMPHASIS_OR_CONTROL = re.compile(r"(?<![^\W_])_|_(?![^\W_])|[\x00-\x09\x0b-\x1f\x7f]")


class RefusedError(RegimesError):
    """The address did not take the message."""


class _UnavailableError(RefusedError):
    """It may take it later."""


@dataclass(frozen=True)
class Message:
    title: str
    lines: list[str]
    about: Mapping[str, Any] = field(default_factory=dict)
    """More fields for the webhook's JSON."""


@dataclass(frozen=True)
class Channel:
    name: str
    """For people, as "the webhook"."""
    key: str
    """Stays the same while the address does, and is too short to give it away."""
    _try_once: Callable[[Message], None] = field(repr=False)
    _settings: AlertSettings = field(repr=False)

    def send(self, message: Message) -> None:
        from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

        retrying = Retrying(
            retry=retry_if_exception_type(_UnavailableError),
            stop=stop_after_attempt(1 + self._settings.retries),
            wait=wait_exponential(self._settings.backoff_seconds),
            reraise=True,
        )
        try:
            retrying(self._try_once, message)
        except RefusedError as error:
            raise RefusedError(f"{self.name} {error}") from None


def channels(settings: AlertSettings) -> list[Channel]:
    found = [
        Channel(
            f"address {number} of alerts.urls", _key(url), _through_apprise(url, settings.timeout_seconds), settings
        )
        for number, url in enumerate(settings.urls, 1)
    ]
    if hook := settings.webhook:
        found.insert(0, Channel("the webhook", _key(hook), partial(_post, hook, settings.timeout_seconds), settings))
    return list({channel.key: channel for channel in found}.values())


def harmless(text: str) -> str:
    """Reads the same, but is no mention, link or markup in any chat."""
    return _EMPHASIS_OR_CONTROL.sub(" ", text.translate(_LOOK_ALIKES)).replace("://", ": //")


def _key(address: SecretStr) -> str:
    return hashlib.sha256(address.get_secret_value().encode()).hexdigest()[:6]


def _post(webhook: SecretStr, timeout_seconds: float, message: Message) -> None:
    # curl bounds the whole exchange and not each read, and it logs no address.
    from curl_cffi import CurlError, requests

    text = "\n".join([message.title, *message.lines])
    body = {
        # Slack reads <...> as a link or a mention, and Mattermost a bare @all.
        "text": html.escape(text, quote=False).replace("@", harmless("@"))[:LONGEST_TEXT],
        "content": harmless(text)[:LONGEST_TEXT],
        "allowed_mentions": {"parse": []},
        **message.about,
    }
    try:
        reply = requests.post(webhook.get_secret_value(), json=body, timeout=timeout_seconds, allow_redirects=False)
    except CurlError as error:
        raise _UnavailableError(f"gave no reply ({type(error).__name__})") from None
    if (status := reply.status_code) >= 300:
        raise (_UnavailableError if status == 429 or status >= 500 else RefusedError)(f"answered HTTP {status}")


def _through_apprise(url: SecretStr, timeout_seconds: float) -> Callable[[Message], None]:
    """The slow import comes here, before anything is marked as being sent."""
    import apprise

    # Its warnings can quote an address.
    logging.getLogger("apprise").propagate = False
    asset = apprise.AppriseAsset(app_id="regimes", app_desc="regimes", image_url_mask="", image_url_logo="")
    service = apprise.Apprise.instantiate(url.get_secret_value(), asset=asset)

    def notify(message: Message) -> None:
        if service is None:
            raise RefusedError("is not an address that Apprise can use")
        service.socket_connect_timeout = service.socket_read_timeout = timeout_seconds
        title = harmless(message.title)
        body = harmless("\n".join(message.lines))[: LONGEST_TEXT - len(title) - 10]
        if not apprise.Apprise(service, asset=asset).notify(body, title, body_format=apprise.NotifyFormat.TEXT):
            raise _UnavailableError(f"({service.service_name}) did not take it")

    return notify
