"""What a voter may read: each input as it stood at each instant, so that no formula can look ahead.

A timeline has one row per instant, oldest first: `instant`, and `date`, which is its day by the home's clock.
"""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

from regimes.core.calendars import INSTANT
from regimes.core.clock import Clock
from regimes.core.macro.dating import OBSERVED, RELEASED, STORED, VALUE
from regimes.core.macro.thresholds import Thresholds
from regimes.core.news.scoring import SCORED_HEADLINES
from regimes.core.news.settings import NewsSettings
from regimes.core.schemas import EVENTS

MARKET_BARS = pl.Schema(
    {
        "ticker": pl.String(),
        "date": pl.Date(),
        **dict.fromkeys(("open", "high", "low", "close", "adj_close"), pl.Float64()),
    }
)
# `date` is the day of the Fed's statement. `announced_at` is null for a scheduled meeting.
MEETINGS = pl.Schema({"date": pl.Date(), "is_scheduled": pl.Boolean(), "announced_at": INSTANT})
WHEN = pl.col("instant")
NO_FIGURE = pl.lit(None, pl.Float64)


@dataclass(frozen=True)
class MacroFacts:
    """Everything stored that bears on the whole market. Any of it may be empty, or later than the question."""

    bars: pl.DataFrame = field(default_factory=MARKET_BARS.to_frame)
    observations: pl.DataFrame = field(default_factory=STORED.to_frame)
    headlines: pl.DataFrame = field(default_factory=SCORED_HEADLINES.to_frame)
    news_since: dt.datetime | None = None
    """When the collection of news began, if it has."""
    meetings: pl.DataFrame = field(default_factory=MEETINGS.to_frame)
    events: pl.DataFrame = field(default_factory=EVENTS.to_frame)
    never_came: tuple[str, ...] = ()
    """Series that a provider has failed to deliver, and of which nothing is stored. They are overdue on every day."""


class VoterInput:
    """The newest value at each instant, with its `day`, `age` and `weight`. All are null while it is missing."""

    def __init__(self, view: pl.DataFrame, history: pl.DataFrame | None) -> None:
        self._view, self._history = view, history
        self.value, self.day = pl.lit(view["value"]), pl.lit(view["observation_date"])
        self.age, self.weight = pl.lit(view["age_days"]), pl.lit(view["weight"])


class MarketInput(VoterInput):
    """A symbol, whose value is its newest final close."""

    @property
    def is_current(self) -> pl.Expr:
        """Whether no later session has closed, and the market is not on holiday."""
        return pl.lit(self._view["is_current"])

    def figure(self, formula: pl.Expr) -> pl.Expr:
        """A formula over the prices in `MARKET_BARS`, oldest bar first, as it stood on the newest bar."""
        if self._history is None:
            return NO_FIGURE
        return pl.lit(self._history.select(formula).to_series().gather(self._view["bar"]))

    def figures(self, compute: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
        """The same for a calculation that gives several columns."""
        if self._history is None:
            return compute(MARKET_BARS.to_frame()).clear(len(self._view))
        return compute(self._history).select(pl.all().gather(self._view["bar"]))

    def move(self, bars: int) -> pl.Expr:
        """The adjusted return over this many bars."""
        price = pl.col("adj_close")
        return self.figure(price / price.shift(bars) - 1)


class SeriesInput(VoterInput):
    """An economic series, which can also say what any earlier observation's value was at each instant."""

    @property
    def is_stored(self) -> bool:
        return self._history is not None

    @property
    def changed_at(self) -> pl.Expr:
        """When the series last gained or revised a value."""
        return pl.lit(self._view["changed_at"])

    def value_on(self, day: pl.Expr, median_of: int = 1, within_days: int | None = None) -> pl.Expr:
        """The value for `day`, or the median of the last few within some days of it, as revised by each instant."""
        if not self.is_stored:
            return NO_FIGURE
        # Twice as many calendar days leave room for a source that skips weekends.
        earlier = self.looking_back(WHEN, day, within_days or 2 * median_of - 1, "d")
        median = pl.when(pl.len() >= median_of).then(VALUE.sort_by("back").head(median_of).median())
        return pl.lit(self.answers(WHEN, earlier.group_by(WHEN).agg(median=median))["median"])

    def looking_back(self, instant: pl.Expr, day: pl.Expr, steps: int, unit: str) -> pl.LazyFrame:
        """The `value` and `dated_by`, as known at `instant`, of `day` and of the days or months `back` from it."""
        assert self._history is not None
        earlier = OBSERVED - pl.duration(days="back")
        if unit != "d":
            earlier = OBSERVED.dt.offset_by(pl.format(f"-{{}}{unit}", "back"))
        return (
            self._view.select(instant=instant, observation_date=day)
            .lazy()
            .drop_nulls()
            .unique()
            .join(pl.LazyFrame({"back": range(steps)}), how="cross")
            .with_columns(earlier)
            .join(self._history.lazy(), on="observation_date")
            .filter(WHEN >= RELEASED, WHEN.lt(pl.col("revised_at")).fill_null(True))
        )

    def answers(self, instant: pl.Expr, by_instant: pl.LazyFrame) -> pl.DataFrame:
        """Figures worked out from `looking_back` with the same `instant`, laid along the timeline."""
        instants = self._view.select(instant=instant).lazy()
        return instants.join(by_instant, on="instant", how="left", maintain_order="left").collect(engine="in-memory")


@dataclass(frozen=True)
class Known:
    timeline: pl.DataFrame
    markets: dict[str, MarketInput]
    """By symbol. The benchmark is under `BENCHMARK` too."""
    series: dict[str, SeriesInput]
    facts: MacroFacts
    settings: Thresholds
    news_settings: NewsSettings
    weights: dict[str, float]
    """Each voter's share of the score."""
    benchmark: str
    clock: Clock
