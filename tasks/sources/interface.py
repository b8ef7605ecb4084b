"""What every source of prices, series, news, events, earnings and rates does, be it a provider or files."""

import datetime as dt
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, ClassVar

import polars as pl

from regimes.core.bars.adjust import Basis
from regimes.core.calendars import Calendars
from regimes.core.schemas import BARS, DETAILS, EARNINGS, EVENTS, HEADLINES, OBSERVATIONS, RATES
from regimes.core.section import Section
from regimes.tasks.home.outcome import Outcome
from regimes.tasks.home.progress import with_progress
from regimes.tasks.sources.errors import FetchError, NotAskedError, RateLimitedError, SilentError, WrongKeyError
from regimes.tasks.sources.settings import ProviderSettings

# Where a row came from: the provider or file, its line there, and its text if it could not be read.
ORIGIN = pl.Schema({"source": pl.String(), "line": pl.Int64(), "unreadable": pl.String()})
# Ends the `source` of a provider's row whose close is from its quote, for want of the bar's own.
QUOTE = " quote"

# One row per security and symbol that it has traded under. `ticker` is what the security is stored as: its newest
# symbol, unless another has taken that. `is_share` marks common stocks and ETFs. `end_date` is set once it is delisted.
LISTINGS = pl.Schema(
    {
        **dict.fromkeys(("ticker", "symbol", "name", "sector"), pl.String()),
        **dict.fromkeys(("first_date", "last_date", "end_date"), pl.Date()),
        "bars": pl.Int64(),
        "is_share": pl.Boolean(),
    }
)


class Dataset(StrEnum):
    PRICES = "prices"
    MACRO = "macro"
    NEWS = "news"
    EVENTS = "events"
    EARNINGS = "earnings"
    RATES = "rates"

    @property
    def schema(self) -> pl.Schema:
        return dict(zip(Dataset, (BARS, OBSERVATIONS, HEADLINES, EVENTS, EARNINGS, RATES), strict=True))[self]


@dataclass(frozen=True)
class Wanted:
    """One symbol or series. A source may deliver more than is wanted."""

    name: str | None
    """None stands for a file's rows that name nothing."""
    since: dt.date | None = None
    """The first bar or vintage. None for all of them."""
    event_days: Sequence[dt.date] = ()
    """Days whose stored bar holds a dividend or a split."""
    cik: int | None = None
    """The SEC's number for the company behind the symbol."""


@dataclass(frozen=True)
class Delivery:
    """What came. Each wanted name is either answered or among the `failures`."""

    rows: pl.DataFrame
    """The dataset's schema with `ORIGIN`."""
    basis: Basis = Basis.AS_GIVEN
    details: pl.DataFrame = field(default_factory=DETAILS.to_frame)
    """What the source says that the symbols are."""
    failures: Mapping[str, FetchError] = field(default_factory=dict)
    is_the_users: bool = False
    """Whether its details take the place of those that are known."""


class Source(ABC):
    name: ClassVar[str]
    title: ClassVar[str] = "files"
    """Its name in a sentence."""
    datasets: Collection[Dataset]
    is_live: ClassVar[bool] = False
    """Whether a delivery shows what is public at the moment of asking."""

    def contents(self, dataset: Dataset) -> Mapping[str | None, int]:
        """How many rows it holds under each name. A provider of one name at a time cannot tell."""
        return {}

    def delivered_bars(self) -> pl.LazyFrame:
        """The bars that it holds, to be looked through without being loaded."""
        return BARS.to_frame().lazy()

    @abstractmethod
    def deliver(self, dataset: Dataset, wanted: Sequence[Wanted]) -> Delivery: ...


@dataclass(frozen=True)
class Reply:
    """A provider's answer about one name. Of the dataset's columns, those that `rows` lacks are null."""

    rows: pl.DataFrame
    name: str | None = None
    exchange: str | None = None
    currency: str | None = None


class Service(Source):
    """A source on the web. Its module is imported by every command, so it imports its client only when first asked."""

    settings_model: ClassVar[type[Section]] = ProviderSettings
    """Its table in `regimes.toml`, which is called `name`."""
    basis: ClassVar[Basis] = Basis.AS_GIVEN
    is_live = True

    def __init__(self, settings: Any, cache: Path, now: dt.datetime) -> None:
        """`cache` is a folder in which it may keep a subfolder."""
        self.settings, self.cache, self.now = settings, cache, now

    @property
    def requests(self) -> int:
        """HTTP requests so far, retries included."""
        return 0


class Provider(Service):
    """A service that is asked for one name at a time, and for nothing more once it has refused a run outright."""

    _refusal: FetchError | None = None

    @property
    def series(self) -> Sequence[str]:
        """The economic series to ask it for."""
        return ()

    @property
    def has_vintages(self) -> bool:
        """Whether its series come with their real release dates, so that only new vintages need asking for."""
        return False

    @abstractmethod
    def fetch(self, dataset: Dataset, name: str, wanted: Wanted) -> Reply:
        """Raises a `FetchError` in place of an empty success."""

    def _refusal_after(self, error: FetchError) -> FetchError | None:
        """What the names that have yet to be asked for fail with, if this error ends the asking."""
        if isinstance(error, RateLimitedError | SilentError):
            why = "is limiting requests" if isinstance(error, RateLimitedError) else "has stopped answering"
            return NotAskedError(f"not asked, because {self.title} {why}")
        return error if isinstance(error, WrongKeyError) else None

    def deliver(self, dataset: Dataset, wanted: Sequence[Wanted]) -> Delivery:
        replies: dict[str, Reply] = {}
        failures: dict[str, FetchError] = {}
        for one in with_progress(f"Ask {self.title}", wanted):
            assert one.name
            if self._refusal:
                failures[one.name] = self._refusal
                continue
            try:
                replies[one.name] = self.fetch(dataset, one.name, one)
            except FetchError as error:
                failures[one.name] = error
                self._refusal = self._refusal_after(error)
        shape = pl.Schema({**dataset.schema, **ORIGIN})
        rows = pl.concat([shape.to_frame(), *(reply.rows for reply in replies.values())], how="diagonal_relaxed")
        details = [(name, reply.name, None, reply.exchange, reply.currency) for name, reply in replies.items()]
        return Delivery(
            rows.select(shape.names()).cast(shape).with_columns(pl.col("source").fill_null(self.name)),
            self.basis,
            pl.DataFrame(details, DETAILS, orient="row"),
            failures,
        )


class EarningsCalendar(Provider):
    """A provider that can also tell which days companies have named for their next reports."""

    symbols_a_request: ClassVar[int]

    @abstractmethod
    def confirmed_earnings(self, symbols: Sequence[str]) -> Delivery:
        """As `EARNINGS`, and with no estimate among them."""


@dataclass(frozen=True)
class Span:
    """The days that a run wants of a whole market."""

    until: dt.date
    start: dt.date | None = None
    """As far back as the user has asked for."""
    needed_from: dt.date | None = None
    """Where the stored histories need continuing from. None if some have yet to begin."""
    is_refetch: bool = False


@dataclass(frozen=True)
class Download:
    newest: dt.date
    """The last day that the provider has given: before `Span.until`, if that day is not out yet."""
    listings: pl.DataFrame
    """`LISTINGS` of all that has traded up to then."""
    outcome: Outcome
    """Its failures are by day."""
    inventory: frozenset[tuple[str | None, dt.date]] = frozenset()
    """The ticker and day of each split, late dividend and earlier symbol that it has, and with None each day of bars.

    One that is new has that history delivered again, however long ago its day is.
    """


class BulkProvider(Service):
    """A service that gives a day of the whole US market at once. It keeps what it downloads, and delivers from that."""

    datasets = (Dataset.PRICES,)

    @abstractmethod
    def check(self) -> None:
        """Raises `BadInputError` if its client or key is missing."""

    @abstractmethod
    def download(self, span: Span, calendars: Calendars) -> Download:
        """Comes before `deliver`. After a `FetchError` or a stop, the next download carries on from there."""
