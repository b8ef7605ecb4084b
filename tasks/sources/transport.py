"""What a provider's requests go through: the mirror, the throttle, the timeout and the retries."""

import time
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.parse import urlsplit

from curl_cffi.requests import Response, Session
from curl_cffi.requests.exceptions import Timeout
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt

from regimes.tasks.home.progress import announce
from regimes.tasks.sources.errors import OutageError, RateLimitedError, SilentError
from regimes.tasks.sources.settings import ProviderSettings

T = TypeVar("T")


class Pace:
    """A provider's throttle and retries, whatever sends the requests."""

    def __init__(self, settings: ProviderSettings) -> None:
        self.settings = settings
        self.requests = 0
        self._outages_in_a_row = 0
        self._next_request_at = time.monotonic()

    def wait_for_turn(self) -> None:
        time.sleep(max(0.0, self._next_request_at - time.monotonic()))
        self._next_request_at = time.monotonic() + self.settings.throttle_seconds
        self.requests += 1

    def retrying(self, attempt: Callable[[], T]) -> T:
        """Bounded retries. In a general outage it stops retrying, or a large universe would take all night."""
        is_down = self._outages_in_a_row >= self.settings.outage_after
        retrying = Retrying(
            retry=retry_if_exception_type(RateLimitedError if is_down else (RateLimitedError, OutageError)),
            stop=stop_after_attempt(1 + self.settings.retries),
            wait=self._backoff,
            before_sleep=_announce_wait,
            reraise=True,
        )
        try:
            result = retrying(attempt)
        except OutageError:
            self._outages_in_a_row += 1
            raise
        self._outages_in_a_row = 0
        return result

    def _backoff(self, state: RetryCallState) -> float:
        is_limited = state.outcome is not None and isinstance(state.outcome.exception(), RateLimitedError)
        first = self.settings.rate_limit_backoff_seconds if is_limited else self.settings.backoff_seconds
        return first * 2.0 ** (state.attempt_number - 1)


def _announce_wait(state: RetryCallState) -> None:
    if state.outcome and state.upcoming_sleep:
        cause = "a rate limit" if isinstance(state.outcome.exception(), RateLimitedError) else "an outage"
        announce(f"Wait {state.upcoming_sleep:.0f} s after {cause}")


def raise_if_passing(status: int) -> None:
    """For the failures that waiting may cure."""
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        raise RateLimitedError("too many requests (HTTP 429)")
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        raise OutageError(f"a server error (HTTP {status})")


def no_reply(url: str, error: OSError) -> str:
    # curl's own account ends with a link to its manual.
    return f"no reply from {urlsplit(url).hostname} ({str(error).partition('. See ')[0]})"


class PacedSession(Pace, Session[Response]):
    """An HTTP session that obeys a provider's settings, whatever the library above it asks for."""

    def __init__(self, settings: ProviderSettings, most_stalls: int, **options: Any) -> None:
        """It gives up once `most_stalls` requests for data in a row have timed out."""
        # Behind a mirror nothing may reach another host, so neither a proxy variable nor a redirect counts.
        Session.__init__(self, trust_env=settings.base_url is None, **options)
        Pace.__init__(self, settings)
        self._most_stalls, self._stalls = most_stalls, 0

    def request(self, method: Any, url: str, **options: Any) -> Response:  # type: ignore[override]
        options["timeout"] = self.settings.timeout_seconds
        if self.settings.base_url:
            url = f"{self.settings.base_url}/{url.partition('://')[2]}"
            options["allow_redirects"] = False
        self.wait_for_turn()
        return super().request(method, url, **options)

    def request_data(self, method: Any, url: str, **options: Any) -> Response:
        """The reply, unless it is one of the failures that waiting may cure."""
        try:
            reply = PacedSession.request(self, method, url, **options)
        except OSError as error:
            self._stalls = self._stalls + 1 if isinstance(error, Timeout) else 0
            if self._stalls >= self._most_stalls:
                raise SilentError(f"{self._stalls} requests in a row timed out, so no more are made") from error
            raise OutageError(no_reply(url, error)) from error
        self._stalls = 0
        raise_if_passing(reply.status_code)
        return reply
