"""Errors whose message is meant for the user."""


class RegimesError(Exception):
    """The work failed for a known cause. Whatever was published before still stands."""


class BadInputError(RegimesError, ValueError):
    """A file, flag or setting cannot be used. Nothing was changed."""


class UnknownTickerError(BadInputError):
    """The home has no such ticker."""


class TooFewBarsError(BadInputError):
    """A ticker's history is shorter than the first label needs."""


def message_of(error: object) -> str:
    """An error with no text of its own goes by its kind."""
    return str(error) or type(error).__name__
