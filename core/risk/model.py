"""The fitted part of the forecast: from terms to a volatility, and from a volatility to odds and losses."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from regimes.core.risk.terms import HORIZON, LOWEST_VOLATILITY, PLAIN_BASES, TERMS, YEAR, ForecastBasis, Terms, longest
from regimes.core.schemas import Floats, Ints
from regimes.core.vocabulary import Label


class Driver(Label):
    """The terms, grouped as a trader would name them."""

    PAST_WEEK = "past_week"
    PAST_QUARTER = "past_quarter"
    EARNINGS_SEASON = "earnings_season"
    PRICE_TREND = "price_trend"
    MARKET_FEAR = "market_fear"
    COMING_REPORT = "coming_report"

    def is_in(self, basis: ForecastBasis) -> bool:
        return any(term in basis.terms for term in _DRIVER_TERMS.get(self, ()))


_DRIVER_TERMS = {
    Driver.PAST_WEEK: ("range5",),
    Driver.PAST_QUARTER: ("range21", "range63", "close21", "close63"),
    Driver.EARNINGS_SEASON: ("quarter_ago", "year_ago"),
    Driver.PRICE_TREND: ("return21", "return252"),
    Driver.MARKET_FEAR: ("vix", "vix_year"),
}

ByBasis = Mapping[str, Mapping[str, float]]


@dataclass(frozen=True)
class Model:
    coefficients: ByBasis
    """For each of `PLAIN_BASES`, the `constant` and the coefficient of each term that a stock's forecast reads."""
    calm_coefficients: ByBasis
    """What is added to those, times the bar's `calm`."""
    typical_pushes: ByBasis
    """For each basis, each driver's median push in the fitted years."""
    loss_multiples: Mapping[int, float]
    """For a number of bars, the fall in logs that one case in 20 exceeded, over the forecast scaled to those bars."""
    rise_multiples: Mapping[int, float]
    """The same for a rise, which is a short's loss."""
    fall_shares: Mapping[float, float]
    """For a depth, in forecasts scaled to the horizon, the share of cases whose lowest close was at least that deep."""

    def daily_volatility(self, terms: Terms) -> Floats:
        """The forecast of one bar's deviation; NaN before a history's 61st bar."""
        yearly = np.exp(self._sum(("constant", *TERMS), terms))
        daily: Floats = np.maximum(yearly, LOWEST_VOLATILITY) / np.sqrt(YEAR)
        return daily

    def value_at_risk(self, daily: Floats, bars: int) -> Floats:
        loss: Floats = -np.expm1(daily * (-self.loss_multiples[bars] * np.sqrt(bars)))
        return loss

    def fall_odds(self, daily: Floats, fall: float) -> Floats:
        depth = -np.log1p(-fall) / np.sqrt(HORIZON) / daily
        odds: Floats = np.interp(depth, list(self.fall_shares), list(self.fall_shares.values()), right=0)
        return odds

    def pushes(self, terms: Terms) -> dict[Driver, Floats]:
        """What each driver adds to the log of the forecast, beyond what it adds on a typical day."""
        values = dict(terms.values)
        # A recent volatility counts by how far it is from the longest one known. A currency's ranges may be too wide
        # to hold its closes against.
        ranges = longest(values, "range")
        closes = ranges + terms.calm * (longest(values, "close") - ranges)
        for name in (*_DRIVER_TERMS[Driver.PAST_WEEK], *_DRIVER_TERMS[Driver.PAST_QUARTER]):
            values[name] = values[name] - (closes if name.startswith("close") else ranges)
        return {
            driver: self._sum(names, replace(terms, values=values))
            - _of_basis(self.typical_pushes, driver, terms.basis)
            for driver, names in _DRIVER_TERMS.items()
        }

    def _sum(self, names: tuple[str, ...], terms: Terms) -> Floats:
        total = np.zeros(len(terms.basis))
        for name in names:
            weights = _of_basis(self.coefficients, name, terms.basis)
            weights += terms.calm * _of_basis(self.calm_coefficients, name, terms.basis)
            total += np.multiply(weights, terms.values.get(name, 1), out=weights, where=weights != 0)
        return total


def _of_basis(table: ByBasis, name: str, basis: Ints) -> Floats:
    values: Floats = np.array([table[each].get(name, 0.0) for each in PLAIN_BASES]).take(basis)
    return values


@dataclass(frozen=True)
class OddsBand:
    """How the odds from `lowest` up to, but not including, `highest` fared."""

    lowest: float
    highest: float
    cases: int
    mean_odds: float
    came_true: float


@dataclass(frozen=True)
class TrackRecord:
    """Which years a model was fitted on, and how its odds fared in the later ones."""

    fitted_years: tuple[int, int]
    judged_years: tuple[int, int]
    fall: float
    """The size of fall that the bands are about. They say nothing of another."""
    bands: tuple[OddsBand, ...]

    def band_of(self, odds: float) -> OddsBand:
        return next(band for band in reversed(self.bands) if odds >= band.lowest)
