"""The ways in which a fetch fails. None of them is ever an empty success."""

from regimes.core.errors import RegimesError


class FetchError(RegimesError):
    """A provider did not deliver. That says nothing about whether the symbol exists."""


class OutageError(FetchError):
    """A timeout, a server error or a reply that is not data: asking again may help."""


class SilentError(FetchError):
    """Too many requests in a row have timed out. Ask the provider for nothing more in this run."""


class UnknownSymbolError(FetchError):
    """The provider says that it has no such symbol or series."""


class RateLimitedError(FetchError):
    """The provider still refuses after the back-off. Ask it for nothing more in this run."""


class NotAskedError(RateLimitedError):
    """An earlier request of this run met the rate limit, or silence."""


class WrongKeyError(FetchError):
    """The provider rejects the API key, as it will for every other request."""
