"""What a valid bar is. The library filters by these rules, and intake hands the same ones to Great Expectations."""

import sys
from dataclasses import dataclass

import polars as pl

from regimes.core.section import Count, Ratio, Section, Share

OHLC = ("open", "high", "low", "close")
EVENT_COLUMNS = ("dividend", "split")
LARGEST = sys.float_info.max
# No setting, since the price that is filled in cannot be taken back.
_NEARLY_ZERO = 50
# One rule about a measure costs Great Expectations a quarter of one about each price.
_MEASURES = {
    "span": pl.max_horizontal(OHLC) / pl.min_horizontal(OHLC),
    "lowest": pl.min_horizontal(pl.col(OHLC).fill_nan(None)),
    "largest_size": pl.max_horizontal(pl.col(OHLC).abs().fill_nan(float("inf"))),
}


class QualitySettings(Section):
    """The checks on incoming bars."""

    huge_move: Ratio = 1.5
    """A close this many times the one before, or as small a part of it, gets a warning."""
    mixed_units: Ratio = 50
    """A bar whose prices span this ratio mixes two units, and is quarantined."""
    far_high_low: Ratio = 2
    """A high this many times both the open and the close, or a low as small a part of both, gets a warning."""
    off_calendar_bars: Count = 2
    """In a US or coin home, a plain symbol leaves NYSE once it has really traded on this many of its days off."""
    off_calendar_share: Share = 0.01
    """Those days must also be this share of its bars."""


@dataclass(frozen=True)
class Present:
    column: str

    def holds(self) -> pl.Expr:
        return pl.col(self.column).is_not_null()


@dataclass(frozen=True)
class Between:
    """A blank passes, and NaN lies above every bound."""

    column: str
    low: float | None = None
    high: float | None = None
    excludes_low: bool = False

    def holds(self) -> pl.Expr:
        value = pl.col(self.column)
        above = [] if self.low is None else [value > self.low if self.excludes_low else value >= self.low]
        return pl.all_horizontal(*above, *([] if self.high is None else [value <= self.high])).fill_null(True)


@dataclass(frozen=True)
class NotBelow:
    column: str
    other: str

    def holds(self) -> pl.Expr:
        return (pl.col(self.column) >= pl.col(self.other)).fill_null(True)


Rule = Present | Between | NotBelow


def bar_rules(settings: QualitySettings) -> dict[str, list[Rule]]:
    """By the reason that a bar is given for breaking one. The bars have `_MEASURES` beside their own columns."""
    return {
        "missing_ticker": [Present("ticker")],
        "missing_date": [Present("date")],
        "missing_price": [Present("close")],
        "non_finite_price": [Between("largest_size", high=LARGEST)],
        "non_positive_price": [Between("lowest", 0, excludes_low=True)],
        "high_below_low": [NotBelow("high", "low")],
        "negative_volume": [Between("volume", 0)],
        "non_finite_volume": [Between("volume", -LARGEST, LARGEST)],
        "mixed_units": [Between("span", high=settings.mixed_units)],
    }


def with_validity(bars: pl.LazyFrame, settings: QualitySettings) -> pl.LazyFrame:
    """Mends what need not cost a bar its close, and adds `is_valid`, with the measures behind it.

    `has_filled_price` marks an open, high or low that was blank, 0 or nearly so, and `has_impossible_adj_close` an
    adjusted close that is now blank. NaN outside the close is a blank.
    """
    rules = (rule.holds() for rules in bar_rules(settings).values() for rule in rules)
    close, adjusted = pl.col("close"), pl.col("adj_close")
    is_priced = ((close > 0) & close.is_finite()).fill_null(False)
    lacks = {name: is_priced & (pl.col(name).fill_null(0) == 0) for name in ("open", "high", "low")}
    # Against the high too, or else it may be the close that strays.
    near_zero = pl.min_horizontal(close, "high") / _NEARLY_ZERO
    for name in ("open", "low"):
        is_stray = pl.col(name).is_between(0, near_zero, closed="none") & (close / pl.col("high") < 2)
        lacks[name] |= is_priced & is_stray.fill_null(False)
    is_impossible = is_priced & ((adjusted <= 0) | adjusted.is_infinite()).fill_null(False)
    given = [close, *(pl.when(~lacking).then(name) for name, lacking in lacks.items())]
    fills = {"open": close, "high": pl.max_horizontal(given), "low": pl.min_horizontal(given)}
    return (
        bars.with_columns(pl.col(*lacks, "adj_close", "volume", "dividend", "split").fill_nan(None))
        .with_columns(
            **{name: pl.when(lacks[name]).then(fill).otherwise(name) for name, fill in fills.items()},
            adj_close=pl.when(~is_impossible).then(adjusted),
            has_filled_price=pl.any_horizontal(lacks.values()),
            has_impossible_adj_close=is_impossible,
        )
        .with_columns(**_MEASURES)
        .with_columns(is_valid=pl.all_horizontal(rules))
    )
