"""What the providers that speak HTTP share."""

from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

from regimes.tasks.sources.interface import Provider

if TYPE_CHECKING:
    from regimes.tasks.sources.transport import PacedSession


class WebProvider(Provider):
    """Its session opens at the first request, so that a command which only reads imports no HTTP client."""

    most_stalls: ClassVar[int] = 12
    """Timeouts in a row after which a run gives up on it."""

    @property
    def user_agent(self) -> str:
        return "regimes (market-regime batch pipeline)"

    @cached_property
    def session(self) -> "PacedSession":
        from regimes.tasks.sources.transport import PacedSession

        return PacedSession(self.settings, self.most_stalls, headers={"User-Agent": self.user_agent})

    @property
    def requests(self) -> int:
        return self.session.requests
