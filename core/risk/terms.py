"""What the volatility forecast reads from a ticker's bars and from the VIX."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from regimes.core.figures.indicator import Bars
from regimes.core.figures.windows import Histories, Sums, mean_of_up_to, rolling_sum
from regimes.core.schemas import Flags, Floats, Ints
from regimes.core.symbols import VIX
from regimes.core.vocabulary import Label

# The coefficients were fitted with these, so none is a setting.
WEEK, MONTH, QUARTER, YEAR = 5, 21, 63, 252
HORIZON = MONTH
LOWEST_VOLATILITY = 0.002
# Only trades prove a calm. Without them a price may be pegged or, if it is unchanged, stale. Either may be let go.
_LOWEST_UNTRADED, _LOWEST_STALE = 0.01, 0.025
# Up to the first level a series is calm, like a currency or a bond fund, and from the second it is like a stock.
_CALM_LEVELS = np.log([0.10, 0.25])
_UNEVEN_VOLUMES = 0.25, 0.5
# A history's 61st bar has 60 returns. Until a longer window is full, those so far stand for it.
FEWEST_RETURNS = 60
_LARGEST_TREND = 3
_DEEPEST_LULL = -1.5

_SHORT_TERMS = ("level", "ranges", "range5", "range21", "close21", "return21")
_YEAR_TERMS = ("range63", "close63", "quarter_ago", "year_ago", "return252")
_VIX_TERMS = ("vix", "vix_year")
TERMS = (*_SHORT_TERMS, *_YEAR_TERMS, *_VIX_TERMS)


class ForecastBasis(Label):
    """What a row's forecast had to do without, and whether it allows for the dates of earnings."""

    FULL = "full"
    NO_VIX = "no_vix"
    CLOSES = "closes"
    CLOSES_NO_VIX = "closes_no_vix"
    YOUNG = "young"
    YOUNG_NO_VIX = "young_no_vix"
    YOUNG_CLOSES = "young_closes"
    YOUNG_CLOSES_NO_VIX = "young_closes_no_vix"
    FULL_WITH_EARNINGS = "full_with_earnings"
    NO_VIX_WITH_EARNINGS = "no_vix_with_earnings"
    CLOSES_WITH_EARNINGS = "closes_with_earnings"
    CLOSES_NO_VIX_WITH_EARNINGS = "closes_no_vix_with_earnings"
    YOUNG_WITH_EARNINGS = "young_with_earnings"
    YOUNG_NO_VIX_WITH_EARNINGS = "young_no_vix_with_earnings"
    YOUNG_CLOSES_WITH_EARNINGS = "young_closes_with_earnings"
    YOUNG_CLOSES_NO_VIX_WITH_EARNINGS = "young_closes_no_vix_with_earnings"

    @property
    def number(self) -> int:
        """Its place in this list, whose binary digits are the three things that a row may lack, and the dates."""
        return list(ForecastBasis).index(self)

    @property
    def is_closes_only(self) -> bool:
        return bool(self.number & _CLOSES)

    @property
    def terms(self) -> tuple[str, ...]:
        lacks = self.number
        return (*_SHORT_TERMS, *(() if lacks & _YOUNG else _YEAR_TERMS), *(() if lacks & _NO_VIX else _VIX_TERMS))


_NO_VIX, _CLOSES, _YOUNG, WITH_EARNINGS = 1, 2, 4, 8
PLAIN_BASES = tuple(ForecastBasis)[:WITH_EARNINGS]
"""Each has coefficients of its own."""


@dataclass(frozen=True)
class Terms:
    values: dict[str, Floats]
    """Each of `TERMS`, and `steady`, on every bar. One that the bar's basis lacks may be NaN."""
    basis: Ints
    """The `number` of each bar's `ForecastBasis`."""

    def at(self, rows: Ints) -> "Terms":
        return Terms({name: values.take(rows) for name, values in self.values.items()}, self.basis.take(rows))

    @property
    def calm(self) -> Floats:
        """From 0 at a stock's level of volatility to 1 at a currency's, as far as its trade is steady."""
        share: Floats = _fading(self.values["level"], *_CALM_LEVELS) * self.values["steady"]
        return share

    @property
    def daily_level(self) -> Floats:
        """A usual bar's range."""
        level: Floats = np.exp(self.values["level"] + self.values["ranges"]) / np.sqrt(YEAR)
        return level


def forecast_terms(bars: Bars, reads_vix: Flags, *, as_young: bool = False) -> Terms:
    """`reads_vix` marks the bars whose forecast may use the VIX, which `bars` then has as context.

    The level comes from closes, and ranges count only against their own usual. So it does not matter that some sources'
    ranges are too wide, as Yahoo's are for currencies. `as_young` lets the fit see every bar as a young one.
    """
    histories, floor = bars.histories, lowest_volatility(bars)
    is_young = (histories.position < YEAR) | as_young
    opening, high, low, close = map(bars.column, ("open", "high", "low", "close"))
    change = np.log(bars.close / histories.earlier(bars.close))
    squared = change * change
    body, span = np.log(close / opening), np.log(high / low)
    # The overnight gap, plus Garman and Klass's variance of the session.
    variance = (change - body) ** 2 + np.maximum(span * span / 2 - (2 * np.log(2) - 1) * body * body, 0)

    values = _range_terms(histories, variance, floor, is_young)
    is_closes_only = _lacks_ranges(histories, (high > low) & (opening != close))
    if is_closes_only.any():
        for name, from_closes in _range_terms(histories, squared, floor, is_young).items():
            np.copyto(values[name], from_closes, where=is_closes_only)

    squares, changes = Sums(squared), Sums(change)
    closes = {n: log_volatility(_mean(histories, squares, n), floor) for n in (MONTH, QUARTER, YEAR)}
    values["level"] = level = np.where(is_young, closes[QUARTER], closes[YEAR])
    values |= {f"close{n}": _against(closes[n], level) for n in (MONTH, QUARTER)}
    values["ranges"] -= level
    for window, volatility in ((MONTH, closes[QUARTER]), (YEAR, level)):
        trend = _mean(histories, changes, window) * np.sqrt(window * YEAR) / np.exp(volatility)
        values[f"return{window}"] = np.clip(trend, -_LARGEST_TREND, _LARGEST_TREND)
    values["steady"] = _steadiness(bars, is_young)
    vix = pl.col("adj_close")
    for name, window in zip(_VIX_TERMS, (QUARTER, YEAR), strict=True):
        # An older close never stands in for that of the bar's own day.
        above_mean = bars.context(VIX, (vix / vix.rolling_mean(window)).log(), max_age_days=0)
        values[name] = np.where(reads_vix, above_mean, np.nan)
    return Terms(values, _YOUNG * is_young + _CLOSES * is_closes_only + _NO_VIX * np.isnan(values["vix_year"]))


def lowest_volatility(bars: Bars) -> Floats:
    untraded = np.where(bars.returns == 0, _LOWEST_STALE, _LOWEST_UNTRADED)
    return _lately(bars.histories, np.where(bars.column("volume") > 0, LOWEST_VOLATILITY, untraded))


def log_volatility(variance: Floats, floor: Floats) -> Floats:
    """The log of a year's volatility, from one bar's variance."""
    logs: Floats = np.log(variance * YEAR + floor * floor) / 2
    return logs


def _range_terms(histories: Histories, variance: Floats, floor: Floats, is_young: Flags) -> dict[str, Floats]:
    # A mean of deviations, unlike one of variances, is not ruled by the window's one wild day.
    deviations, moves = Sums(np.sqrt(variance)), Sums((variance > 0).astype(np.float64))
    # Days without a trade are not calm ones: their moves come with the next trade.
    moving = {n: np.maximum(_mean(histories, moves, n), 1 / n) for n in (QUARTER, YEAR)}
    ranges = {
        n: log_volatility(_mean(histories, deviations, n) ** 2 / moving[max(n, QUARTER)], floor)
        for n in (WEEK, MONTH, QUARTER, YEAR)
    }
    usual = np.where(is_young, ranges[QUARTER], ranges[YEAR])
    terms = {f"range{n}": _against(ranges[n], usual) for n in (WEEK, MONTH, QUARTER)}
    # The months that lie a quarter and a year before the coming one held an earnings date if it does.
    variances = _mean(histories, Sums(variance), MONTH)
    for name, cycle in (("quarter_ago", QUARTER), ("year_ago", YEAR)):
        terms[name] = _against(log_volatility(histories.earlier(variances, cycle - HORIZON), floor), usual)
    return terms | {"ranges": usual}


def _steadiness(bars: Bars, is_young: Flags) -> Floats:
    """A SPAC is calm only until it merges. Its volume comes in bursts, and any young ticker with volume may be one."""
    volume = np.nan_to_num(bars.column("adj_volume"))
    mean, typical = _lately(bars.histories, volume), _lately(bars.histories, np.sqrt(volume)) ** 2
    unevenness = np.log(np.divide(mean, typical, out=np.ones_like(mean), where=mean > 0))
    return _fading(unevenness, *_UNEVEN_VOLUMES) * ~(is_young & (mean > 0))


def _fading(values: Floats, whole_to: float, none_from: float) -> Floats:
    share: Floats = np.clip((none_from - values) / (none_from - whole_to), 0, 1)
    return share


def _against(recent: Floats, usual: Floats) -> Floats:
    return np.maximum(recent - usual, _DEEPEST_LULL)


def _lacks_ranges(histories: Histories, has_range: Flags) -> Flags:
    """A source's missing open, high and low equal its close. A missing open would count each move twice."""
    return _lately(histories, has_range.astype(np.float64)) < 1 / 2


def _lately(histories: Histories, values: Floats) -> Floats:
    return rolling_sum(histories, values, FEWEST_RETURNS) / FEWEST_RETURNS


def _mean(histories: Histories, sums: Sums, window: int) -> Floats:
    if window == QUARTER:
        return mean_of_up_to(histories, sums, QUARTER, FEWEST_RETURNS)
    return histories.from_bar(window, sums.over(window) / window)
