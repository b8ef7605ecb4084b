"""Every US stock's bars from Massive, formerly Polygon.

`api` asks, `archive` keeps the answers, `download` and `lists` decide what to ask within the plan, `holders` works
out which security traded under a symbol when, `splits` settles rival splits, and `bars` puts a history together.
"""

import datetime as dt
import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

import polars as pl
from pydantic import Field

from regimes.core.bars.adjust import Basis
from regimes.core.calendars import NEW_YORK, Calendars
from regimes.core.errors import BadInputError
from regimes.core.section import NonNegative
from regimes.tasks.home.outcome import noted
from regimes.tasks.sources.errors import FetchError
from regimes.tasks.sources.interface import ORIGIN, BulkProvider, Dataset, Delivery, Download, Span, Wanted
from regimes.tasks.sources.settings import ProviderSettings

if TYPE_CHECKING:
    from regimes.tasks.sources.massive.api import Api
    from regimes.tasks.sources.massive.bars import ArchivedMarket

_KEY_VARIABLE = "MASSIVE_API_KEY"


class MassiveSettings(ProviderSettings):
    """The whole US market from Massive. The API key is not a setting: it comes from `MASSIVE_API_KEY`."""

    throttle_seconds: NonNegative = 12.5
    """The least time from one request to the next. The free plan allows five a minute; a paid one can have 0."""
    retries: Annotated[int, Field(ge=0, le=8)] = 3
    """How many more times to ask after a timeout, a server error, a malformed reply or a rate limit."""
    rate_limit_backoff_seconds: NonNegative = 60
    """The wait before the first retry when the provider has answered 429, Too Many Requests."""
    history_days: Annotated[int, Field(ge=1, le=20_000)] = 730
    """Calendar days that your plan reaches back. A first run asks for them all, unless `--start` says otherwise."""
    lookups: Annotated[int, Field(ge=0)] = 30
    """The most requests that a night spends on symbols that are new. The least traded wait for the next night."""
    share_types: tuple[str, ...] = ("CS", "OS", "ADRC", "NYRS", "ETF", "ETV", "ETS")
    """The ticker types that make up `--universe us`: common and ordinary shares, their receipts, and funds."""


class Massive(BulkProvider):
    name, title = "massive", "Massive"
    settings_model = MassiveSettings
    basis = Basis.SPLIT_ADJUSTED
    _market: "ArchivedMarket | None" = None

    @cached_property
    def _api(self) -> "Api":
        from regimes.tasks.sources.massive.api import Api

        return Api(self.settings, _key())

    @property
    def requests(self) -> int:
        return self._api.pace.requests

    def check(self) -> None:
        if not find_spec("massive"):
            raise BadInputError("Massive needs the `massive` extra: install this package again with [massive]")
        _key()

    def download(self, span: Span, calendars: Calendars) -> Download:
        from regimes.tasks.sources.massive.archive import Archive
        from regimes.tasks.sources.massive.bars import ArchivedMarket
        from regimes.tasks.sources.massive.download import Downloader

        archive, today = Archive(self.cache / self.name), self.now.astimezone(NEW_YORK).date()
        had_until = dt.date.min if span.is_refetch else archive.marks.reached.get("delistings", dt.date.min)
        try:
            with archive.reading():
                newest, outcome = Downloader(self._api, archive, self.settings, span, today).bring_up_to_date(calendars)
                self._market = ArchivedMarket(archive, newest, self.settings.share_types)
        except FetchError as error:
            kept = f". The {days:,} days that came are kept for the next run" if (days := len(archive.days())) else ""
            raise type(error)(f"Massive did not deliver: {error}{kept}") from None
        unsettled = self._market.rivals.filter(pl.col("split").is_null(), pl.col("date") >= had_until)
        outcome += noted(
            *(
                f"{ticker}: Massive lists several splits for {day}, and the prices bear out none, so none is applied. "
                "If there was one, declare it under [bars.splits]"
                for ticker, day in unsettled.select("ticker", "date").rows()
            )
        )
        return Download(newest, self._market.listings, outcome, self._market.inventory)

    def contents(self, dataset: Dataset) -> Mapping[str | None, int]:
        return dict(self._market.listings.group_by("ticker").agg(pl.sum("bars")).rows()) if self._market else {}

    def deliver(self, dataset: Dataset, wanted: Sequence[Wanted]) -> Delivery:
        assert self._market, "a download comes first"
        bars = self._market.since({one.name: one.since or dt.date.min for one in wanted if one.name})
        rows = bars.match_to_schema({**dataset.schema, **ORIGIN}, missing_columns="insert")
        return Delivery(rows.with_columns(source=pl.lit(self.name)), self.basis)


def _key() -> str:
    key = os.environ.get(_KEY_VARIABLE, "").strip()
    if not key:
        raise BadInputError(f"Massive needs an API key, even on its free plan: set {_KEY_VARIABLE}")
    # An HTTP library would refuse such a header, and quote it.
    if not re.fullmatch(r"[!-~]+", key):
        raise BadInputError(f"{_KEY_VARIABLE} holds a space or another character that no key has")
    return key
