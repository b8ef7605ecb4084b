"""A fake Yahoo, FRED, SEC and ECB on loopback, for the real clients to talk to.

with Providers() as providers:
    providers.bars = night_one                      # replace any frame between nights
    providers.fail("AAPL", NOT_FOUND)
    providers.fail(CHARTS, RATE_LIMIT, after=50)
    subprocess.run(..., env=os.environ | providers.env)
    providers.heal()
"""

from support.providers.replies import (
    BE_RIGHT_BACK,
    EMPTY,
    GRAPHQL_ERROR,
    HTML,
    NO_BARS,
    NOT_FOUND,
    RATE_LIMIT,
    SERVER_ERROR,
    STALL,
    UNAUTHORISED,
    Reply,
)
from support.providers.server import CHARTS, ECB, FRED, HANDSHAKE, KEY, NEWS, QUOTES, Providers

__all__ = [
    "BE_RIGHT_BACK", "CHARTS", "ECB", "EMPTY", "FRED", "GRAPHQL_ERROR", "HANDSHAKE", "HTML", "KEY", "NEWS",
    "NOT_FOUND", "NO_BARS", "QUOTES", "RATE_LIMIT", "SERVER_ERROR", "STALL", "UNAUTHORISED", "Providers", "Reply",
]  # fmt: skip
