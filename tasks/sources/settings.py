"""Settings of the live providers. This module imports no client, so commands that only read stay quick."""

import datetime as dt
from typing import Annotated

from pydantic import Field, HttpUrl, field_validator

from regimes.core.section import Count, NonNegative, Positive, Section
from regimes.core.symbols import Symbol


class FetchSettings(Section):
    """What a live run asks for."""

    prefer: tuple[str, ...] = ()
    """Providers to use in place of the default ones, for whatever they offer."""
    start: dt.date = dt.date(2000, 1, 1)
    """How far back a new ticker is fetched, unless `--start` says otherwise."""
    overlap_days: Annotated[int, Field(ge=7)] = 21
    """Calendar days of stored bars that a night asks for again, to see restatements and late bars."""
    settle_minutes: NonNegative = 30
    """A bar counts as finished this long after its exchange's close."""
    unknown_nights: Count = 5
    """After this many nights as an unknown symbol, it no longer makes runs partial."""
    unknown_retry_days: Count = 7
    """Days between further tries of such a symbol."""
    batch_symbols: Count = 50
    """Symbols fetched before what came is validated and stored."""
    market_news: tuple[Symbol, ...] = ("^GSPC", "SPY", "QQQ")
    """Symbols whose headlines count as market-wide. With none here or in `watch_list`, no news is fetched."""
    watch_list: tuple[Symbol, ...] = ()
    """Tickers whose own headlines are fetched, and which the report draws."""

    @property
    def news_symbols(self) -> list[str]:
        return list(dict.fromkeys((*self.market_news, *self.watch_list)))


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
