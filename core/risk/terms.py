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
LOWEST_VOLATILITY = 0.01
# A history's 61st bar has 60 returns. Until a longer window is full, those so far stand for it.
FEWEST_RETURNS = 60
_LARGEST_TREND = 3
# Calm is whole at the first of each pair, and gone at the second.
_CALM_LEVELS, _CALM_CURRENCY_LEVELS = np.log([0.08, 0.12]), np.log([0.15, 0.25])
_GAP_SHARES, _UNCHANGED_SHARES, _UNEVEN_VOLUMES = (0.4, 0.3), (0.1, 0.2), (0.25, 0.5)

_SHORT_TERMS = ("range5", "range21", "range63", "close21", "close63", "return21")
_YEAR_TERMS = ("range252", "close252", "quarter_ago", "year_ago", "return252", "idle")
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
    """Each of `TERMS` on every bar, and NaN where it is not known."""
    basis: Ints
    """The `number` of each bar's `ForecastBasis`."""
    calm: Floats
    """From 0 for what moves like a stock, or may soon, to 1 for a currency or a bond fund."""

    def at(self, rows: Ints) -> "Terms":
        values = {name: each.take(rows) for name, each in self.values.items()}
        return Terms(values, self.basis.take(rows), self.calm.take(rows))

    @property
    def daily_level(self) -> Floats:
        level: Floats = np.exp(longest(self.values, "range")) / np.sqrt(YEAR)
        return level


def forecast_terms(bars: Bars, reads_vix: Flags, is_currency: Flags) -> Terms:
    """`reads_vix` marks the bars whose forecast may use the VIX, which `bars` then has as context."""
    histories = bars.histories
    opening, high, low, close = map(bars.column, ("open", "high", "low", "close"))
    change = np.log(bars.close / histories.earlier(bars.close))
    squared = change * change
    body, span = np.log(close / opening), np.log(high / low)
    # The overnight gap, plus Garman and Klass's variance of the session.
    variance = (change - body) ** 2 + np.maximum(span * span / 2 - (2 * np.log(2) - 1) * body * body, 0)

    values = _range_terms(histories, variance)
    is_closes_only = _lacks_ranges(histories, (high > low) & (opening != close))
    if is_closes_only.any():
        for name, from_closes in _range_terms(histories, squared).items():
            np.copyto(values[name], from_closes, where=is_closes_only)

    squares, changes = Sums(squared), Sums(change)
    values |= {f"close{n}": log_volatility(_mean(histories, squares, n)) for n in (MONTH, YEAR)}
    values["close63"] = log_volatility(mean_of_up_to(histories, squares, QUARTER, FEWEST_RETURNS))
    is_unchanged, volume = close == histories.earlier(close), np.nan_to_num(bars.column("adj_volume"))
    # Days without a trade are not calm ones: their moves come with the next trade.
    traded = _share_of_year(histories, is_currency | ~is_unchanged | (high > low) | (volume > 0))
    values["idle"] = -np.log(np.where(traded == 0, 1, traded))
    for name, window, level in (("return21", MONTH, "range63"), ("return252", YEAR, "range252")):
        usual = np.exp(values[level]) * np.sqrt(window / YEAR)
        values[name] = np.clip(_mean(histories, changes, window) * window / usual, -_LARGEST_TREND, _LARGEST_TREND)
    vix = pl.col("adj_close")
    for name, window in zip(_VIX_TERMS, (QUARTER, YEAR), strict=True):
        # An older close never stands in for that of the bar's own day.
        above_mean = bars.context(VIX, (vix / vix.rolling_mean(window)).log(), max_age_days=0)
        values[name] = np.where(reads_vix, above_mean, np.nan)
    is_young, lacks_vix = np.isnan(values["range252"]), np.isnan(values["vix_year"])
    basis = _YOUNG * is_young + _CLOSES * is_closes_only + _NO_VIX * lacks_vix
    of_closes = longest(values, "close")
    signs = _overnight(histories, np.abs(change - body), span) * _freedom(histories, is_unchanged, volume)
    # Both take a year of bars, so a young ticker is never taken for a bond fund.
    as_fund = np.nan_to_num(_fading(of_closes, *_CALM_LEVELS) * signs)
    return Terms(values, basis, np.where(is_currency, _fading(of_closes, *_CALM_CURRENCY_LEVELS), as_fund))


def longest(values: dict[str, Floats], family: str) -> Floats:
    """The `range` or `close` term of a year, or of a quarter while no year is known."""
    return np.where(np.isnan(values[f"{family}{YEAR}"]), values[f"{family}{QUARTER}"], values[f"{family}{YEAR}"])


def log_volatility(variance: Floats) -> Floats:
    """The log of a year's volatility, from one bar's variance."""
    logs: Floats = np.log(np.maximum(variance * YEAR, LOWEST_VOLATILITY**2)) / 2
    return logs


def _range_terms(histories: Histories, variance: Floats) -> dict[str, Floats]:
    # A mean of deviations, unlike one of variances, is not ruled by the window's one wild day.
    deviations = Sums(np.sqrt(variance))
    means = {n: _mean(histories, deviations, n) for n in (WEEK, MONTH, YEAR)}
    means[QUARTER] = mean_of_up_to(histories, deviations, QUARTER, FEWEST_RETURNS)
    # A young ticker has no year to fall back on, and its days without a trade would read as calm ones.
    moving = rolling_sum(histories, (variance > 0).astype(np.float64), FEWEST_RETURNS) / FEWEST_RETURNS
    moving[~np.isnan(means[YEAR]) | (moving == 0)] = 1
    terms = {f"range{n}": log_volatility((mean / moving) ** 2) for n, mean in means.items()}
    # The months that lie a quarter and a year before the coming one held an earnings date if it does.
    month = log_volatility(_mean(histories, Sums(variance), MONTH))
    for name, cycle in (("quarter_ago", QUARTER), ("year_ago", YEAR)):
        terms[name] = histories.earlier(month, cycle - HORIZON) - terms["range252"]
    return terms


def _overnight(histories: Histories, gap: Floats, span: Floats) -> Floats:
    """0 for a stock, whose price is found in its session. What a bond fund holds also trades while it is shut."""
    gaps, spans = (_mean(histories, Sums(each), YEAR) for each in (gap, span))
    return _fading(np.divide(gaps, spans, out=np.ones_like(gaps), where=spans != 0), *_GAP_SHARES)


def _freedom(histories: Histories, is_unchanged: Flags, volume: Floats) -> Floats:
    """0 for a price that a trust or an offer holds: it often closes unchanged, or its volume comes in bursts."""
    mean = rolling_sum(histories, volume, FEWEST_RETURNS) / FEWEST_RETURNS
    typical = (rolling_sum(histories, np.sqrt(volume), FEWEST_RETURNS) / FEWEST_RETURNS) ** 2
    unevenness = np.log(np.divide(mean, typical, out=np.ones_like(mean), where=mean > 0))
    unchanged = _share_of_year(histories, is_unchanged)
    return _fading(unchanged, *_UNCHANGED_SHARES) * _fading(unevenness, *_UNEVEN_VOLUMES)


def _fading(values: Floats, whole_to: float, none_from: float) -> Floats:
    share: Floats = np.clip((none_from - values) / (none_from - whole_to), 0, 1)
    return share


def _share_of_year(histories: Histories, flags: Flags) -> Floats:
    return _mean(histories, Sums(flags.astype(np.float64)), YEAR)


def _lacks_ranges(histories: Histories, has_range: Flags) -> Flags:
    """A source's missing open, high and low equal its close. A missing open would count each move twice."""
    return rolling_sum(histories, has_range.astype(np.float64), FEWEST_RETURNS) < FEWEST_RETURNS / 2


def _mean(histories: Histories, sums: Sums, window: int) -> Floats:
    return histories.from_bar(window, sums.over(window) / window)
