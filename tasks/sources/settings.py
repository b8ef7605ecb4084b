"""Settings of the live providers. This module imports no client, so commands that only read stay quick."""

import re
from typing import Annotated

from pydantic import Field, HttpUrl, field_validator

from regimes.core.section import NonNegative, Positive, Section

DEFAULT_SERIES = ("CPIAUCSL", "CPILFESL", "PCEPI", "PCEPILFE", "DGS2", "DGS10", "DFF")
SERIES_ID = re.compile(r"[A-Z0-9_]{1,64}")


class ProviderSettings(Section):
    """How a provider is asked."""

    throttle_seconds: NonNegative = 0.6
    """The least time from one request to the next."""

    timeout_seconds: Annotated[Positive, Field(ge=0.01)] = 30
    """The longest that one request may take, from connecting to the last byte."""

    retries: Annotated[int, Field(ge=0, le=8)] = 2
    """How many more times to ask after a timeout, a server error, a malformed reply or a rate limit."""

    backoff_seconds: NonNegative = 2
    """The wait before the first retry; it doubles for each further one."""

    rate_limit_backoff_seconds: NonNegative = 30
    """The same wait when the provider has answered 429, Too Many Requests."""

    outage_after: Annotated[int, Field(ge=1)] = 3
    """After this many symbols in a row have used up their retries, each gets one try until one succeeds."""

    base_url: str | None = None
    """A mirror that gets every request instead: `https://HOST/PATH` goes to `BASE_URL/HOST/PATH`."""

    @field_validator("base_url")
    @classmethod
    def _plain_address(cls, text: str | None) -> str | None:
        if text is None:
            return None
        url = HttpUrl(text)
        if url.username or url.password or url.query or url.fragment:
            raise ValueError("must be an http or https address with no login, query or fragment")
        return str(url).rstrip("/")


class YahooSettings(ProviderSettings):
    """Prices and headlines from Yahoo Finance."""

    headlines_per_symbol: Annotated[int, Field(ge=1, le=200)] = 20
    """How many of a symbol's newest headlines to ask for."""


class FredSettings(ProviderSettings):
    """Economic series from FRED. The API key is not a setting: it comes from `FRED_API_KEY`."""

    extra_series: tuple[str, ...] = ()
    """FRED series to fetch and store besides the seven that the macro verdict uses, as `["UNRATE"]`."""

    @field_validator("extra_series")
    @classmethod
    def _valid_ids(cls, texts: tuple[str, ...]) -> tuple[str, ...]:
        ids = tuple(text.strip().upper() for text in texts)
        for series_id in ids:
            if not SERIES_ID.fullmatch(series_id):
                raise ValueError(f"{series_id!r} is not a FRED series id: use letters, digits and _")
        return ids

    @property
    def series(self) -> tuple[str, ...]:
        """Every series to fetch, each once."""
        return tuple(dict.fromkeys((*DEFAULT_SERIES, *self.extra_series)))
