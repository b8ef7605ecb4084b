"""What both providers' requests go through: the mirror, the throttle, the timeout and the retries."""

import time
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, TypeVar

from curl_cffi.requests import Response, Session
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt

from regimes.tasks.sources.errors import OutageError, RateLimitedError
from regimes.tasks.sources.settings import ProviderSettings

T = TypeVar("T")


class PacedSession(Session[Response]):
    """An HTTP session that obeys a provider's settings, whatever the library above it asks for."""

    def __init__(self, settings: ProviderSettings, **options: Any) -> None:
        # Behind a mirror nothing may reach another host, so neither a proxy variable nor a redirect counts.
        super().__init__(trust_env=settings.base_url is None, **options)
        self.settings = settings
        self.requests = 0
        self._next_request_at = time.monotonic()

    def request(self, method: Any, url: str, **options: Any) -> Response:  # type: ignore[override]
        options["timeout"] = self.settings.timeout_seconds
        if self.settings.base_url:
            url = f"{self.settings.base_url}/{url.partition('://')[2]}"
            options["allow_redirects"] = False
        time.sleep(max(0.0, self._next_request_at - time.monotonic()))
        self._next_request_at = time.monotonic() + self.settings.throttle_seconds
        self.requests += 1
        return super().request(method, url, **options)

    def request_data(self, method: Any, url: str, **options: Any) -> Response:
        """The reply, unless it is one of the failures that waiting may cure."""
        try:
            reply = PacedSession.request(self, method, url, **options)
        except OSError as error:
            # curl's own account ends with a link to its manual.
            raise OutageError(f"no reply ({str(error).partition('. See ')[0]})") from error
        if reply.status_code == HTTPStatus.TOO_MANY_REQUESTS:
            raise RateLimitedError("too many requests (HTTP 429)")
        if reply.status_code >= HTTPStatus.INTERNAL_SERVER_ERROR:
            raise OutageError(f"a server error (HTTP {reply.status_code})")
        return reply


class Retrier:
    """Bounded retries. In a general outage it stops retrying, or a large universe would take all night."""

    def __init__(self, settings: ProviderSettings) -> None:
        self._settings = settings
        self._outages_in_a_row = 0

    def __call__(self, attempt: Callable[[], T]) -> T:
        is_down = self._outages_in_a_row >= self._settings.outage_after
        retrying = Retrying(
            retry=retry_if_exception_type(RateLimitedError if is_down else (RateLimitedError, OutageError)),
            stop=stop_after_attempt(1 + self._settings.retries),
            wait=self._backoff,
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
        first = self._settings.rate_limit_backoff_seconds if is_limited else self._settings.backoff_seconds
        return first * 2.0 ** (state.attempt_number - 1)
